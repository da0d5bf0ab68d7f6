// Where the page's state is kept: in this tab for a reload, in the browser for the next visit, and in links.
// A link holds its text after the #, which browsers never send.

const KEY = "derive";
const SHARED = ["kind", "lang", "layout", "given"];

export function save(state) {
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(KEY, JSON.stringify(state));
  } catch {
    // Storage is switched off or full. The page works without it.
  }
}

export function saved() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY));
  } catch {
    return null;
  }
}

export function link(state) {
  const fields = [...SHARED.map((name) => [name, state[name]]), ["text", state[state.kind]]];
  return `${location.origin}/#${new URLSearchParams(fields.filter(([name, value]) => value || name === "text"))}`;
}

// The fields of the link that was followed, if any. The address forgets them, so that a reload keeps later edits.
export function followed() {
  const fields = new URLSearchParams(location.hash.slice(1));
  if (!fields.has("text")) return null;
  history.replaceState(null, "", "/");
  return { given: "", ...Object.fromEntries([...fields].filter(([name]) => name === "text" || SHARED.includes(name))) };
}
