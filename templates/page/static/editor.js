// A plain textarea, so that input methods and screen readers work. Its letters are transparent: a mirror
// behind it shows them in colour, with line numbers, verdicts and the mistake.

const TOKENS = {
  problem: {
    prose: /"""[^]*?(?:"""|$)|"[^"\n]*"|#.*/,
    keyword: /\b(?:minimi[sz]e|maximi[sz]e|over|assert|assume|for|in|if|as)\b/,
    type: /(?<=:[ \w]*)\b(?:scalar|vector|matrix|labels|function|symmetric|spd|diagonal|lower|upper|orthogonal|positive|simplex)\b/,
    call: /\b[a-z]\w*(?=\()/,
    number: /\b\d+(?:\.\d+)?\b/,
  },
  notes: { keyword: /\$+|\\[[\]()]|^#+ .*/, call: /\\[a-zA-Z]+/ },
};

// The text's lines, each a list of [text, class] pieces.
function coloured(text, kind) {
  const kinds = Object.entries(TOKENS[kind]).map(([name, pattern]) => `(?<${name}>${pattern.source})`);
  const lines = [[]];
  const add = (piece, name = "") =>
    piece.split("\n").forEach((part, k) => (k ? lines.push([[part, name]]) : lines.at(-1).push([part, name])));
  let done = 0;
  for (const match of text.matchAll(new RegExp(kinds.join("|"), kind === "notes" ? "gm" : "g"))) {
    add(text.slice(done, match.index));
    add(match[0], Object.keys(match.groups).find((name) => match.groups[name] !== undefined));
    done = match.index + match[0].length;
  }
  add(text.slice(done));
  return lines;
}

// The server counts characters, and JavaScript counts UTF-16 units.
export const units = (line, characters) => [...line].slice(0, characters).join("").length;

export class Editor {
  kind = "problem";
  #marks = [];
  #lines = [];

  constructor(textarea, mirror, onEdit) {
    this.textarea = textarea;
    this.mirror = mirror;
    textarea.addEventListener("input", () => {
      // Until the next answer comes, marks stay only where they are sure to be on the right line.
      const lines = this.text.split("\n");
      this.show(this.#marks.filter((mark) => lines[mark.line - 1] === this.#lines[mark.line - 1]));
      this.revealCaret();
      onEdit();
    });
  }

  get text() {
    return this.textarea.value;
  }

  set text(text) {
    this.textarea.value = text;
    this.textarea.setSelectionRange(0, 0);
    this.show([]);
  }

  revealCaret() {
    const line = this.text.slice(0, this.textarea.selectionEnd).split("\n").length;
    this.mirror.children[line - 1].scrollIntoView({ block: "nearest" });
  }

  show(marks, mistake = null) {
    this.#marks = marks;
    this.#lines = this.text.split("\n");
    const rows = coloured(this.text, this.kind).map((pieces) => {
      const row = document.createElement("div");
      for (const [textContent, className] of pieces.filter(([text]) => text)) {
        row.append(className ? Object.assign(document.createElement("span"), { textContent, className }) : textContent);
      }
      return row;
    });
    for (const { line, verdict } of marks) {
      rows[line - 1]?.setAttribute("data-mark", verdict);
    }
    if (rows[mistake?.line - 1]) {
      const [start, end] = this.#span(mistake);
      const text = this.#lines[mistake.line - 1];
      const mark = Object.assign(document.createElement("mark"), { textContent: text.slice(start, end) });
      rows[mistake.line - 1].replaceChildren(text.slice(0, start), mark, text.slice(end));
      rows[mistake.line - 1].setAttribute("data-mark", "mistake");
    }
    // Rows that are unchanged stay, so that a keystroke in a long text lays out one line.
    const old = [...this.mirror.children];
    old.forEach((row, k) => (rows[k] ? row.isEqualNode(rows[k]) || row.replaceWith(rows[k]) : row.remove()));
    this.mirror.append(...rows.slice(old.length));
  }

  goTo(place) {
    if (!this.mirror.children[place.line - 1]) return;
    const before = this.#lines.slice(0, place.line - 1).reduce((total, line) => total + line.length + 1, 0);
    this.textarea.focus({ preventScroll: true });
    this.textarea.setSelectionRange(...this.#span(place).map((offset) => before + offset));
    this.mirror.children[place.line - 1].scrollIntoView({ block: "center" });
  }

  #span({ line, column = 1, width = 0 }) {
    return [column - 1, column - 1 + width].map((characters) => units(this.#lines[line - 1], characters));
  }
}
