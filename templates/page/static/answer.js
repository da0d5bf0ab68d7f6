// The right side of the page: the derivation, or the cards of the notes.

import { $, element } from "./dom.js";
import { showContents } from "./navigation.js";
import { say } from "./words.js";

export const placeName = (place) => (place.field === "given" ? say("in_given") : say("line", place));

// After a mistake the last good derivation stays, dimmed, but its verdict goes.
export function showAnswer({ error, result = "", steps = "", symbols = [], equations, summary = "", verdict = "" }, goTo) {
  $("reading").classList.toggle("stale", Boolean(error));
  $("summary").textContent = summary;
  $("summary").dataset.mark = verdict;
  if (error) return;
  fill($("result"), result);
  fill($("steps"), steps);
  $("nothing-asked").hidden = !result || Boolean(steps || summary);
  $("symbols").hidden = !symbols.length;
  $("symbols").querySelector("ul").replaceChildren(...symbols.map(symbol));
  $("equations").replaceChildren(...(equations ?? []).map((equation) => card(equation, goTo)));
  $("no-equations").hidden = equations?.length !== 0;
  showContents();
}

// The content security policy refuses style attributes, which MathML has for spacing, but lets a script set styles.
function fill(container, html) {
  container.innerHTML = html.replaceAll(/(<m[^<>]*) style="/g, '$1 data-style="');
  for (const styled of container.querySelectorAll("[data-style]")) styled.style.cssText = styled.dataset.style;
  for (const button of container.querySelectorAll("button.copy")) button.hidden = false;
  return container;
}

function symbol({ reading, assumed }) {
  const item = element("li", {}, reading);
  if (assumed) item.append(" ", element("span", { className: "assumed" }, say("assumed")));
  return item;
}

function card({ places, verdict, html }, goTo) {
  const item = fill(element("li"), html);
  const buttons = places.map((place) => element("button", { onclick: () => goTo(place) }, `${placeName(place)} `));
  item.dataset.mark = verdict;
  item.prepend(element("span", { className: "places" }, ...buttons));
  return item;
}
