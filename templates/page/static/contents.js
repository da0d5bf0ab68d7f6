// A content is all that makes up one text: its kind, the text, and for notes the shapes and the markup.

const MARKUPS = ["md", "tex"];
const string = (value) => (typeof value === "string" ? value : "");

// The content in fields that come from storage or from a link, and so may hold anything.
export function content({ kind, text, given, markup }) {
  const isNotes = kind === "notes";
  return {
    kind: isNotes ? "notes" : "problem",
    text: string(text).replace(/\r\n?/g, "\n"), // as a textarea has it
    given: isNotes ? string(given) : "",
    markup: isNotes && MARKUPS.includes(markup) ? markup : "",
  };
}

export const isSameWriting = (a, b) => a.kind === b.kind && a.text === b.text && a.given === b.given;
export const isBlank = ({ text, given }) => !text.trim() && !given.trim();

// The one stretch in which two strings differ: where it starts, and its length in each.
export function difference(before, after) {
  const shorter = Math.min(before.length, after.length);
  let start = 0;
  while (start < shorter && before[start] === after[start]) start++;
  let tail = 0;
  while (tail < shorter - start && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  return { start, removed: before.length - start - tail, added: after.length - start - tail };
}

export const FIRST_PROBLEM = content({
  kind: "problem",
  text: `"""Least squares"""
X: matrix(m, n)
y: vector(m)
w: vector(n)

r = y - X @ w
L = sum(r**2) / m
minimize L over w
`,
});

export const FIRST_NOTES = content({
  kind: "notes",
  text: String.raw`# My homework

Let $X \in \mathbb{R}^{m \times n}$, $y \in \mathbb{R}^m$ and $w \in \mathbb{R}^n$.
Paste Markdown or LaTeX here, and each equation is checked. One of these is wrong.

$$ L = \|y - Xw\|^2 $$

$$ L = y^\top y - 2 y^\top X w + w^\top X^\top X w $$

$$ \nabla_w L = 2 X^\top (y - Xw) $$
`,
});
