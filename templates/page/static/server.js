// The requests to derive. Each gives an object, with an `error` if it failed.

import { say } from "./words.js";

async function request(path, options) {
  try {
    return await (await fetch(path, options)).json();
  } catch {
    return { error: { message: say("no_answer") } };
  }
}

export function ask({ sheet, lang, layout, steps, without }, format, signal) {
  const body = JSON.stringify({ ...sheet.content, format, lang, layout, steps, without });
  return request("/answer", { method: "POST", body, headers: { "Content-Type": "application/json" }, signal });
}

export const fetchExample = (name, lang) => request(`/catalog/${lang}/${name}`);
