// Small helpers for the document.

export const $ = (id) => document.getElementById(id);

// Strings among the children become text, never markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function toast(message) {
  $("toast").textContent = message;
  setTimeout(() => {
    if ($("toast").textContent === message) $("toast").textContent = "";
  }, 2500);
}
