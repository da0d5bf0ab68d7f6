// "My earlier texts": the drafts in the examples menu, and the dialog that deletes them.

import { isSameWriting } from "./contents.js";
import { $, element } from "./dom.js";
import * as drafts from "./drafts.js";
import { language, say } from "./words.js";

const ROOM = 36; // characters of a title, or of a line
const TIME = { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" };

const bare = (line) => line.replace(/^["#%\s]+/, "").split("\n")[0].replace(/"+\s*$/, "").trim();
const shortened = (line) => (line.length > ROOM ? `${[...line].slice(0, ROOM).join("")}…` : line);
const title = ({ content }) => shortened(bare(content.text || content.given));

function label(draft) {
  const time = draft.time > 0 ? new Date(draft.time).toLocaleString(language(), TIME) : say("undated");
  const parts = new Set([title(draft), shortened(bare(draft.edited))]);
  return [say(draft.content.kind), time, ...parts].filter(Boolean).join(" · ");
}

// Lists all but the text that is open.
export function listDrafts(open) {
  const others = drafts.newestFirst().filter(({ content }) => !isSameWriting(content, open));
  $("drafts").label = say("earlier");
  $("drafts").replaceChildren(...others.map((draft) => new Option(label(draft), draft.key)));
  $("drafts").hidden = $("tidy").hidden = !others.length;
  return others;
}

export function tidy(open, onDelete) {
  const rows = listDrafts(open).map((draft) => {
    const { text, given } = draft.content;
    const button = element("button", {}, say("delete"));
    const row = element("li", {}, label(draft), button, element("pre", {}, [given, text].filter(Boolean).join("\n\n")));
    button.onclick = () => {
      if (!confirm(say("really_delete", { title: title(draft) }))) return;
      drafts.forget(draft.key);
      row.remove();
      onDelete();
    };
    return row;
  });
  $("tidying").querySelector("ul").replaceChildren(...rows);
  $("tidying").showModal();
}
