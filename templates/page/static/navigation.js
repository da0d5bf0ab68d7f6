// Finding one's way in the answer.

import { $, element } from "./dom.js";
import { say } from "./words.js";

const DOUBTFUL_CARDS = "#equations > :is([data-mark=refuted], [data-mark=undecided], [data-mark=suspect])";
const LANDMARKS = "#answer :is(h2, h3, figure), #equations > li"; // the same in every language

export function jumpTo(part) {
  part.tabIndex = -1;
  part.focus({ preventScroll: true });
  part.scrollIntoView();
}

// The bar's buttons, and a menu of the sections, or of the equations that need a look.
export function showContents() {
  const hasSteps = $("steps").hasChildNodes();
  for (const button of $("contents").querySelectorAll("button")) {
    button.hidden = !hasSteps || !$("answer").querySelector(button.dataset.target);
  }
  const parts = [...document.querySelectorAll(`${hasSteps ? "#steps" : "#result"} :is(h2, h3), ${DOUBTFUL_CARDS}`)];
  const prompt = element("option", { value: "", hidden: true, selected: true }, say("outline"));
  $("outline").replaceChildren(prompt, ...parts.map((part, k) => new Option(caption(part), k)));
  $("outline").hidden = !parts.length;
  $("outline").onchange = () => {
    jumpTo(parts[$("outline").value]);
    $("outline").value = "";
  };
}

function caption(part) {
  if (part.matches("li")) return `${part.querySelector(".places").textContent}: ${part.querySelector("p").textContent}`.slice(0, 60);
  const indent = part.matches("h3") ? "\u2003" : "";
  return indent + part.textContent.normalize("NFKC"); // plain letters for mathematical ones
}

// What the reader is looking at, in terms that outlast a translation.
export function readingPlace() {
  const top = Math.max($("answer").getBoundingClientRect().top, 0);
  if (!$("answer").scrollTop && top > 0) return null;
  const tops = [...document.querySelectorAll(LANDMARKS)].map((part) => part.getBoundingClientRect().top);
  const index = tops.findIndex((own) => own >= top);
  return { index, top: tops[index] };
}

export function returnTo({ index, top }) {
  const landmark = document.querySelectorAll(LANDMARKS)[index];
  if (!landmark) return;
  // In a wide window the answer scrolls, and in a narrow one the whole page.
  for (const scroller of [$("answer"), window]) scroller.scrollBy(0, landmark.getBoundingClientRect().top - top);
}
