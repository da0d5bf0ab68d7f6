// One open text, with its own undo history. It keeps what the user writes as a draft.
// The browser's history will not do: it has one for the whole page, which mixes the problem with the notes.

import { difference, isBlank, isSameWriting } from "./contents.js";
import * as drafts from "./drafts.js";

const UNDO_STEPS = 500;
const BURST = 1000; // ms between keystrokes that are undone together
const WORTH_KEEPING = 20; // characters

export class Sheet {
  #undos = [];
  #redos = [];
  #typedAt = 0;
  #key = drafts.newKey();
  #opened;
  #setAside = [];

  // `example` is the bundled problem that the content is, if any.
  constructor(content, example = "") {
    this.content = content;
    this.#opened = { content, example };
  }

  get example() {
    return isSameWriting(this.content, this.#opened.content) ? this.#opened.example : "";
  }

  edit(fields) {
    const after = { ...this.content, ...fields };
    const { removed, added } = difference(written(this.content), written(after));
    const isKeystroke = removed <= 1 && added <= 1 && removed + added > 0;
    if (!isKeystroke || Date.now() - this.#typedAt > BURST) this.#undos.push(this.content);
    if (this.#undos.length > UNDO_STEPS) this.#undos.shift();
    this.#typedAt = isKeystroke ? Date.now() : 0;
    this.#redos = [];

    // Pasting over a text starts another, and the old one stays.
    if (removed >= WORTH_KEEPING && removed > this.content.text.length / 2) {
      this.#setAside.push(this.#key);
      this.#key = drafts.newKey();
    }
    this.#become(after);
  }

  undo() {
    this.#travel(this.#undos, this.#redos);
  }

  redo() {
    this.#travel(this.#redos, this.#undos);
  }

  #travel(from, to) {
    if (!from.length) return;
    to.push(this.content);
    this.#typedAt = 0;
    this.#become(from.pop());
  }

  #become(content) {
    const { start, added } = difference(written(this.content), written(content));
    this.content = content;
    if (this.#isNew()) drafts.keep(this.#key, content, Date.now(), lineAt(written(content), start + added));
    else drafts.forget(this.#key);
  }

  #isNew() {
    const known = [this.#opened, ...this.#setAside.map(drafts.find).filter(Boolean)];
    return !isBlank(this.content) && !known.some(({ content }) => isSameWriting(content, this.content));
  }
}

const written = ({ text, given }) => `${text}\n${given}`;

// The last line with something on it, of those that start before this offset.
function lineAt(text, offset) {
  const end = `${text}\n`.indexOf("\n", offset);
  return text.slice(0, end).trimEnd().split("\n").at(-1).trim().slice(0, 80);
}
