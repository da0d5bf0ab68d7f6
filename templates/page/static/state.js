// What is open, and the switches. It is kept in this tab for a reload, and in the browser for the next visit.
// Tabs overwrite the second, which loses nothing: what the user wrote is among the drafts too.

import { content, FIRST_NOTES, FIRST_PROBLEM } from "./contents.js";
import * as drafts from "./drafts.js";
import { migrate } from "./migration.js";
import { Sheet } from "./sheet.js";
import { browserStorage, tabStorage } from "./storage.js";

const KEY = "derive.open";

function saved() {
  const [oldTab, oldBrowser] = [tabStorage, browserStorage].map(migrate);
  return tabStorage.get(KEY) ?? oldTab ?? browserStorage.get(KEY) ?? oldBrowser ?? {};
}

const { kind, lang, layout, steps, without, example, problem, notes, unsaved } = saved();

// Drafts that the browser refused wait in the tab's own storage.
for (const draft of unsaved ?? []) drafts.keepOnce(draft.content, draft.time);

export const state = {
  kind: kind === "notes" ? "notes" : "problem",
  lang,
  layout,
  steps,
  without: without ?? "",
  problem: new Sheet(content(problem ?? FIRST_PROBLEM), example),
  notes: new Sheet(content(notes ?? FIRST_NOTES)),
  get sheet() {
    return this[this.kind];
  },
};

export function save() {
  const { kind, lang, layout, steps, without, problem, notes } = state;
  const open = { kind, lang, layout, steps, without, example: problem.example, problem: problem.content, notes: notes.content };
  browserStorage.set(KEY, open);
  tabStorage.set(KEY, { ...open, unsaved: drafts.unsaved() });
}
