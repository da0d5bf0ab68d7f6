// The first release kept all of its state under one key:
// { kind, problem, notes, given, lang, layout, example, drafts: [{ kind, text }] }.

import { content, FIRST_NOTES, isSameWriting } from "./contents.js";
import * as drafts from "./drafts.js";
import { browserStorage } from "./storage.js";

const KEY = "derive";

// Makes a draft of each text under that key, and gives the state in today's form, if there is one.
export function migrate(storage) {
  const old = storage.get(KEY);
  if (typeof old?.problem !== "string") return null;
  const problem = content({ kind: "problem", text: old.problem });
  const notes = content({ kind: "notes", text: old.notes, given: old.given });

  const own = [];
  if (!old.example) own.push(problem);
  if (!isSameWriting(notes, FIRST_NOTES)) own.push(notes);
  if (Array.isArray(old.drafts)) own.push(...old.drafts.filter(Boolean).map(content));
  own.forEach((written, age) => drafts.keepOnce(written, -age)); // they have no time, but keep their order

  if (!browserStorage.trouble) storage.remove(KEY); // until then, it is the only stored copy
  return { kind: old.kind, lang: old.lang, layout: old.layout, example: old.example, problem, notes };
}
