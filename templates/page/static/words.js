// The page's own words, in the language that is chosen.

import { $ } from "./dom.js";

const WORDS = JSON.parse($("words").textContent);

export const language = () => document.documentElement.lang;

export function say(key, slots = {}) {
  return WORDS[language()][key].replace(/<(\w+)>/g, (_, name) => slots[name]);
}

export function setLanguage(lang) {
  document.documentElement.lang = lang;
  for (const control of document.querySelectorAll("[data-word], [data-label], [data-title]")) {
    const { word, label, title } = control.dataset;
    if (word) control.textContent = say(word);
    if (label) control.setAttribute("aria-label", say(label, control.dataset));
    if (title) control.title = say(title);
  }
}
