// The texts that the user wrote. Each has a key of its own, and only the page that made it ever writes to it,
// so tabs cannot overwrite each other. There is no limit to their number.

import { content, isBlank, isSameWriting } from "./contents.js";
import { browserStorage } from "./storage.js";

const PREFIX = "derive.text.";

export const newKey = () => PREFIX + crypto.randomUUID();
export const isKey = (key) => key.startsWith(PREFIX);

// `edited` is the line that was changed last, which tells versions of one text apart.
export function keep(key, written, time, edited = "") {
  browserStorage.set(key, { ...written, time, edited });
}

export function keepOnce(written, time) {
  const isKept = newestFirst().some((draft) => isSameWriting(draft.content, written));
  if (!isKept && !isBlank(written)) keep(newKey(), written, time);
}

export function forget(key) {
  browserStorage.remove(key);
}

export function find(key) {
  const stored = browserStorage.get(key);
  return stored && { key, content: content(stored), time: Number(stored.time) || 0, edited: String(stored.edited ?? "") };
}

export const unsaved = () => browserStorage.refusedKeys().filter(isKey).map(find);

export function newestFirst() {
  const drafts = browserStorage.keys().filter(isKey).map(find).filter(Boolean);
  return drafts.sort((a, b) => b.time - a.time);
}
