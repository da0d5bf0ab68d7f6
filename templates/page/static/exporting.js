// Copying and downloading.

import { $, element, toast } from "./dom.js";
import { ask } from "./server.js";
import { say } from "./words.js";

export async function copy(text) {
  await navigator.clipboard.writeText(text).then(
    () => toast(say("copied")),
    () => toast(say("not_copied")),
  );
}

export async function exportAs(state, { action, format }) {
  const { error, name, text } = await ask(state, format);
  $("export").open = false;
  $("export").firstElementChild.focus();
  if (error) toast(error.line ? say("mend_first", error) : error.message);
  else if (action === "copy") copy(text);
  else download(name, text);
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
