// A link holds its text after the #, which browsers never send.

import { content } from "./contents.js";

export function link({ lang, layout, sheet }) {
  const { text, ...rest } = sheet.content;
  const switches = Object.entries({ ...rest, lang, layout }).filter(([, value]) => value);
  return `${location.origin}/#${new URLSearchParams([...switches, ["text", text]])}`;
}

// The link that was followed, if any. The address forgets it, so that a reload keeps later edits.
export function followed() {
  const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (fields.text === undefined) return null;
  history.replaceState(null, "", "/");
  return { content: content(fields), lang: fields.lang, layout: fields.layout };
}
