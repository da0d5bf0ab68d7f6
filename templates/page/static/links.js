// A link holds its text after the #, which browsers never send.

import { content } from "./contents.js";

export function link({ lang, layout, steps, without, sheet }) {
  const { text, ...rest } = sheet.content;
  const switches = Object.entries({ ...rest, lang, layout, steps, without }).filter(([, value]) => value);
  return `${location.origin}/#${new URLSearchParams([...switches, ["text", text]])}`;
}

// The link that was followed, if any. The address forgets it, so that a reload keeps later edits.
export function followed() {
  const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  if (fields.text === undefined) return null;
  history.replaceState(null, "", "/");
  const { lang, layout, steps, without } = fields;
  return { content: content(fields), lang, layout, steps, without };
}
