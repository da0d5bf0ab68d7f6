// The page: it ties the controls to the state, sends the text as it is typed, and shows the newest answer.

import { placeName, showAnswer } from "./answer.js";
import { content, difference } from "./contents.js";
import { $, toast } from "./dom.js";
import * as drafts from "./drafts.js";
import { listDrafts, tidy } from "./earlier.js";
import { Editor, units } from "./editor.js";
import { copy, exportAs } from "./exporting.js";
import { followed, link } from "./links.js";
import { jumpTo, readingPlace, returnTo } from "./navigation.js";
import { ask, fetchExample } from "./server.js";
import { Sheet } from "./sheet.js";
import { save, state } from "./state.js";
import { browserStorage } from "./storage.js";
import { say, setLanguage } from "./words.js";

const PAUSE = 50; // ms of quiet after a keystroke, before the text is sent
const LOOKS_LIKE_NOTES = /\$\$|\\\[|\\begin\{|\\frac|\\nabla|\\partial/;

const kinds = [...document.getElementsByName("kind")];
const editor = new Editor($("text"), $("mirror"), () => edit({ text: editor.text }));
let newest = null;
let timer = 0;
let mistake = null;

// Asking, and showing the answer

function changed({ pause = 0, place = null } = {}) {
  store();
  newest?.abort();
  newest = new AbortController();
  const { signal } = newest;
  $("answer").ariaBusy = true;
  clearTimeout(timer);
  timer = setTimeout(async () => {
    const answer = await ask(state, "html", signal);
    if (signal.aborted) return;
    show(answer);
    showDrafts();
    if (place) returnTo(place);
    $("answer").ariaBusy = false;
  }, pause);
}

function show(answer) {
  const { error, marks = [], markup } = answer;
  mistake = error?.field ? error : null;
  $("message").textContent = error?.message ?? "";
  $("to-mistake").hidden = !mistake;
  $("to-mistake").textContent = mistake ? placeName(mistake) : "";
  $("as-notes").hidden = !(error && state.kind === "problem" && LOOKS_LIKE_NOTES.test(editor.text));
  for (const field of ["text", "given"]) $(field).ariaInvalid = mistake?.field === field;
  const guessed = !state.sheet.content.markup && [...$("markup").options].find(({ value }) => value && value === markup);
  $("guess").textContent = guessed ? say("guessed", { name: guessed.text }) : say("guess");
  editor.show(marks, error);
  showAnswer(answer, goTo);
}

function goTo(place) {
  if (place?.field === "text") editor.goTo(place);
  if (place?.field !== "given") return;
  const { value } = $("given");
  $("given").focus();
  $("given").setSelectionRange(units(value, place.column - 1), units(value, place.column - 1 + place.width));
}

function store() {
  save();
  $("storage").textContent = browserStorage.trouble && say(browserStorage.trouble);
}

function showDrafts() {
  listDrafts(state.sheet.content);
}

// Putting the state into the controls

const sections = [...document.getElementsByName("section")];
const leftOut = () => sections.filter((box) => !box.checked).map((box) => box.value).join(",");

function showSwitches() {
  for (const radio of kinds) radio.checked = radio.value === state.kind;
  for (const [name, select] of Object.entries({ lang: $("lang"), layout: $("layout"), steps: $("ways") })) {
    const offered = [...select.options].map((option) => option.value);
    select.value = state[name] = offered.includes(state[name]) ? state[name] : offered[0];
  }
  for (const box of sections) box.checked = !String(state.without).split(",").includes(box.value);
  state.without = leftOut();
  setLanguage(state.lang);
}

function showContent() {
  const { kind, text, given, markup } = state.sheet.content;
  document.body.className = editor.kind = kind;
  editor.text = text;
  $("given").value = given;
  $("markup").value = markup;
  $("examples").value = state.sheet.example;
}

// Another text takes the editor, so nothing that was said of the last one may stay.
function showSheet() {
  showSwitches();
  showContent();
  showDrafts();
  show({});
  $("sheet").scrollTop = 0;
  changed();
}

// Changing the text

function edit(fields) {
  state.sheet.edit(fields);
  $("examples").value = state.sheet.example;
  changed({ pause: PAUSE });
}

function travel(direction) {
  const before = state.sheet.content;
  state.sheet[direction]();
  const after = state.sheet.content;
  if (after === before) return;
  showContent();
  const field = before.given === after.given ? "text" : "given";
  const { start, added } = difference(before[field], after[field]);
  $(field).focus({ preventScroll: true });
  $(field).setSelectionRange(start + added, start + added);
  if (field === "text") editor.revealCaret();
  changed({ pause: PAUSE });
}

function open(opened, example = "") {
  state.kind = opened.kind;
  state[opened.kind] = new Sheet(opened, example);
  showSheet();
}

async function openExample(name) {
  $("answer").ariaBusy = true;
  const { error, text } = await fetchExample(name, state.lang);
  if ($("examples").value !== name) return; // the user has moved on
  if (!error) return open(content({ text }), name);
  toast(error.message);
  $("examples").value = state.sheet.example;
  $("answer").ariaBusy = false;
}

function choose(choice) {
  if (choice !== $("tidy").value && !drafts.isKey(choice)) return openExample(choice);
  $("examples").value = state.sheet.example;
  const draft = drafts.find(choice);
  if (draft) open(draft.content);
  else tidy(state.sheet.content, store);
}

function followLink() {
  const fields = followed();
  if (!fields) return false;
  state.lang = fields.lang ?? state.lang;
  state.layout = fields.layout ?? state.layout;
  state.steps = fields.steps;
  state.without = fields.without ?? "";
  open(fields.content);
  return true;
}

async function changeLanguage(lang) {
  const place = readingPlace();
  state.lang = lang;
  showSwitches();
  $("answer").ariaBusy = true;
  const { sheet } = state;
  const { text } = sheet.example ? await fetchExample(sheet.example, lang) : {};
  if (text && state.lang === lang && state.sheet === sheet && sheet.example && text !== sheet.content.text) {
    state.problem = new Sheet(content({ text }), sheet.example);
    showContent();
  }
  changed({ place });
}

// Controls

// "undo" or "redo", for their keys. On a Korean or Russian keyboard, a key goes by its position.
function historyKey(event) {
  if (!(event.ctrlKey || event.metaKey) || event.altKey) return null;
  const isLatin = /^[ -~]$/.test(event.key);
  const letter = (isLatin ? event.key : event.code.replace("Key", "")).toLowerCase();
  if (letter === "z") return event.shiftKey ? "redo" : "undo";
  return letter === "y" && event.ctrlKey ? "redo" : null;
}

function takeOverHistory(event, direction) {
  if (!direction) return;
  event.preventDefault();
  travel(direction);
}

for (const radio of kinds) {
  radio.onchange = () => {
    state.kind = radio.value;
    showSheet();
  };
}
$("layout").onchange = () => {
  state.layout = $("layout").value;
  changed({ place: readingPlace() });
};
$("shown").onchange = () => {
  state.steps = $("ways").value;
  state.without = leftOut();
  changed({ place: readingPlace() });
};
$("lang").onchange = () => changeLanguage($("lang").value);
$("given").oninput = () => edit({ given: $("given").value });
$("markup").onchange = () => edit({ markup: $("markup").value });
$("examples").onchange = () => choose($("examples").value);
$("tidying").onclose = showDrafts;
$("link").onclick = () => copy(link(state));
$("to-mistake").onclick = () => goTo(mistake);
$("as-notes").onclick = () => open(content({ kind: "notes", text: editor.text }));
$("writing").addEventListener("keydown", (event) => takeOverHistory(event, historyKey(event)));
$("writing").addEventListener("beforeinput", (event) => {
  takeOverHistory(event, { historyUndo: "undo", historyRedo: "redo" }[event.inputType]);
});
addEventListener("click", ({ target }) => {
  for (const menu of [$("shown"), $("export")]) if (!menu.contains(target)) menu.open = false;
  if (target.dataset.action) exportAs(state, target.dataset);
  if (target.dataset.target) jumpTo($("answer").querySelector(target.dataset.target));
  if (target.matches("button.copy")) copy(target.dataset.latex ?? target.parentNode.querySelector("code").textContent);
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape") $("shown").open = $("export").open = false;
  if (event.key === "F8") {
    event.preventDefault();
    goTo(mistake);
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    $(event.target === $("text") ? "answer" : "text").focus();
  }
});
addEventListener("storage", showDrafts);
addEventListener("hashchange", followLink);
if (!followLink()) showSheet();
