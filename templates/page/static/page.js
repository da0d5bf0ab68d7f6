// The page: it sends the text as it is typed, and shows the newest answer.

import { Editor } from "./editor.js";
import * as store from "./store.js";

const PAUSE = 50; // ms of quiet after a keystroke, before the text is sent
const GRAVEST_FIRST = ["refuted", "undecided", "tested", "proved", "skipped"];
const DRAFTS = 10;
const NO_ANSWER = "derive does not answer; start it again with derive serve. Your text is kept.";
const LOOKS_LIKE_NOTES = /\$\$|\\\[|\\begin\{|\\frac|\\nabla|\\partial/;
const FIRST_NOTES = String.raw`# My homework

Let $X \in \mathbb{R}^{m \times n}$, $y \in \mathbb{R}^m$ and $w \in \mathbb{R}^n$.
Paste Markdown or LaTeX here, and each equation is checked. One of these is wrong.

$$ L = \|y - Xw\|^2 $$

$$ L = y^\top y - 2 y^\top X w + w^\top X^\top X w $$

$$ \nabla_w L = 2 X^\top (y - Xw) $$
`;

const $ = (id) => document.getElementById(id);
const kinds = [...document.getElementsByName("kind")];
const state = {
  kind: "problem",
  problem: $("text").defaultValue,
  notes: FIRST_NOTES,
  given: "",
  lang: "en",
  layout: "numerator",
  example: "least_squares", // the bundled problem that the text still is
  drafts: [], // the user's own texts, newest first, whose place an example or a link has taken
  ...store.saved(),
};
let newest = null;
let timer = 0;

const editor = new Editor($("text"), $("mirror"), () => {
  state[state.kind] = editor.text;
  if (state.kind === "problem") state.example = "";
  showExample();
  changed(PAUSE);
});

// Asking

async function ask(format, signal) {
  const { kind, lang, layout, given } = state;
  const body = JSON.stringify({ text: state[kind], kind, format, lang, layout, given });
  const headers = { "Content-Type": "application/json" };
  try {
    return await (await fetch("/answer", { method: "POST", body, headers, signal })).json();
  } catch {
    return { error: { message: NO_ANSWER } };
  }
}

function changed(pause = 0) {
  store.save(state);
  newest?.abort();
  const { signal } = (newest = new AbortController());
  $("answer").ariaBusy = true;
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const answer = await ask("html", signal);
    if (!signal.aborted) show(answer);
  }, pause);
}

// Showing

function show({ error, result = "", steps = "", symbols = [], equations, marks, summary }) {
  $("answer").ariaBusy = false;
  $("reading").classList.toggle("stale", Boolean(error));
  $("message").textContent = error?.message ?? "";
  $("to-mistake").hidden = !error?.line;
  $("to-mistake").textContent = `Line ${error?.line}`;
  $("as-notes").hidden = !(error && state.kind === "problem" && LOOKS_LIKE_NOTES.test(state.problem));
  $("text").ariaInvalid = Boolean(error?.line);
  editor.show(marks, error);
  if (error) return;
  fill($("result"), result);
  fill($("steps"), steps);
  $("nothing-asked").hidden = !result || Boolean(steps || summary);
  $("symbols").hidden = !symbols.length;
  $("symbols").querySelector("ul").replaceChildren(...symbols.map(readAs));
  $("equations").replaceChildren(...(equations ?? []).map(listed));
  $("no-equations").hidden = equations?.length !== 0;
  $("summary").textContent = summary;
  $("summary").dataset.mark = GRAVEST_FIRST.find((verdict) => marks.some((mark) => mark.verdict === verdict));
  for (const button of $("contents").children) {
    button.hidden = !steps || !$("answer").querySelector(button.dataset.target);
  }
}

// The content security policy refuses style attributes, which MathML has for spacing, but lets a script set styles.
function fill(element, html) {
  element.innerHTML = html.replaceAll(/(<m[^<>]*) style="/g, '$1 data-style="');
  for (const styled of element.querySelectorAll("[data-style]")) styled.style.cssText = styled.dataset.style;
  for (const button of element.querySelectorAll("button.copy")) button.hidden = false;
  return element;
}

function readAs({ reading, assumed }) {
  return Object.assign(document.createElement("li"), { textContent: reading, className: assumed ? "assumed" : "" });
}

function listed({ line, verdict, html }) {
  const item = fill(document.createElement("li"), html);
  const button = Object.assign(document.createElement("button"), { textContent: `Line ${line}` });
  button.onclick = () => editor.goTo({ line });
  item.dataset.mark = verdict;
  item.prepend(button);
  return item;
}

function jumpTo(selector) {
  const part = $("answer").querySelector(selector);
  part.tabIndex = -1;
  part.focus({ preventScroll: true });
  part.scrollIntoView();
}

// Puts the state into the controls, after anything but typing has changed it.
function restore() {
  if (!kinds.some((radio) => radio.value === state.kind)) state.kind = "problem";
  for (const radio of kinds) radio.checked = radio.value === state.kind;
  for (const name of ["lang", "layout"]) {
    if (![...$(name).options].some((option) => option.value === state[name])) state[name] = $(name).options[0].value;
    $(name).value = state[name];
  }
  $("given").value = state.given;
  $("drafts").hidden = !state.drafts.length;
  $("drafts").replaceChildren(...state.drafts.map(({ text }, k) => new Option(firstWords(text), k)));
  showExample();
  if (editor.kind !== state.kind) show({ marks: [], summary: "" });
  document.body.className = editor.kind = state.kind;
  editor.text = state[state.kind];
  changed();
}

const firstWords = (text) => text.replace(/^["#\s]+/, "").split("\n")[0].replace(/"+$/, "").slice(0, 40);

function showExample() {
  $("examples").value = state.kind === "problem" ? state.example : "";
}

function toast(message) {
  $("toast").textContent = message;
  setTimeout(() => $("toast").textContent === message && ($("toast").textContent = ""), 2500);
}

// Replacing the text

function replaceText(kind, text, example = "") {
  const own = kind === "notes" ? state.notes !== FIRST_NOTES : !state.example;
  const drafts = own && state[kind].trim() ? [{ kind, text: state[kind] }, ...state.drafts] : state.drafts;
  state.drafts = drafts.filter((draft) => draft.text !== text).slice(0, DRAFTS);
  Object.assign(state, { kind, [kind]: text }, kind === "problem" && { example });
  restore();
  $("sheet").scrollTop = $("answer").scrollTop = 0;
}

async function openExample(name) {
  const example = await fetch(`/catalog/${state.lang}/${name}`).then((response) => response.json(), () => ({}));
  if (!example.text) toast(NO_ANSWER);
  else if ($("examples").value === name) replaceText("problem", example.text, name); // unless the user has moved on
}

function followLink() {
  const { text, kind, ...settings } = store.followed() ?? {};
  Object.assign(state, settings);
  if (text === undefined) restore();
  else replaceText(kind === "notes" ? kind : "problem", text);
}

// Exporting

async function copy(text) {
  await navigator.clipboard.writeText(text).then(
    () => toast("Copied"),
    () => toast("The browser did not allow copying"),
  );
}

async function exportAs({ action, format }) {
  const { error, name, text } = await ask(format);
  $("export").open = false;
  $("export").firstElementChild.focus();
  if (error) return toast(error.line ? `Mend line ${error.line} first` : error.message);
  if (action === "copy") return copy(text);
  const href = URL.createObjectURL(new Blob([text]));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Controls

for (const radio of kinds) {
  radio.onchange = () => {
    state.kind = radio.value;
    restore();
  };
}
for (const name of ["lang", "layout", "given"]) {
  $(name).oninput = () => {
    state[name] = $(name).value;
    changed(PAUSE);
    if (name === "lang" && state.kind === "problem" && state.example) openExample(state.example);
  };
}
$("examples").onchange = ({ target: { value } }) => {
  if (Object.hasOwn(state.drafts, value)) replaceText(state.drafts[value].kind, state.drafts[value].text);
  else openExample(value);
};
$("link").onclick = () => copy(store.link(state));
$("to-mistake").onclick = () => editor.goTo();
$("as-notes").onclick = () => replaceText("notes", state.problem);
addEventListener("click", ({ target }) => {
  if (!$("export").contains(target)) $("export").open = false;
  if (target.dataset.action) exportAs(target.dataset);
  if (target.dataset.target) jumpTo(target.dataset.target);
  if (target.matches("button.copy")) copy(target.dataset.latex ?? target.parentNode.querySelector("code").textContent);
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") $("export").open = false;
  else if (event.key === "F8") editor.goTo();
  else if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) $(event.target === $("text") ? "answer" : "text").focus();
  else return;
  event.preventDefault();
});
addEventListener("hashchange", followLink);
followLink();
