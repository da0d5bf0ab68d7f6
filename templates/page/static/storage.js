// The browser's storage. What it refuses stays in memory, and is offered to it again with each later change.

class Storage {
  trouble = ""; // "storage_full" or "storage_off", while something is not stored
  #area;
  #refused = new Map();

  // The area goes by its name, since even looking at it throws when it is switched off.
  constructor(area) {
    this.#area = area;
  }

  keys() {
    const stored = this.#attempt((area) => Object.keys(area)) ?? [];
    return [...new Set([...stored, ...this.refusedKeys()])];
  }

  refusedKeys() {
    return [...this.#refused.keys()];
  }

  get(key) {
    return this.#refused.get(key) ?? this.#attempt((area) => JSON.parse(area.getItem(key)));
  }

  set(key, value) {
    this.#refused.set(key, value);
    this.#flush();
  }

  remove(key) {
    this.#refused.delete(key);
    this.#attempt((area) => area.removeItem(key));
    this.#flush();
  }

  #flush() {
    this.trouble = "";
    for (const [key, value] of this.#refused) {
      try {
        window[this.#area].setItem(key, JSON.stringify(value));
        this.#refused.delete(key);
      } catch (error) {
        this.trouble = error.name === "QuotaExceededError" ? "storage_full" : "storage_off";
      }
    }
  }

  #attempt(action) {
    try {
      return action(window[this.#area]);
    } catch {
      return null;
    }
  }
}

export const browserStorage = new Storage("localStorage");
export const tabStorage = new Storage("sessionStorage");
