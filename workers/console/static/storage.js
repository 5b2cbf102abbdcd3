// The browser's storage, or this page's memory where that is forbidden or full.

class Store {
  #area;
  #memory = new Map();

  constructor(name) {
    try {
      this.#area = window[name];
    } catch {
      this.#area = null;
    }
  }

  get(key) {
    return this.#memory.get(key) ?? JSON.parse(this.#area?.getItem(key) ?? "null");
  }

  set(key, value) {
    try {
      this.#area.setItem(key, JSON.stringify(value));
      this.#memory.delete(key);
    } catch {
      this.#memory.set(key, value);
    }
    return value;
  }

  delete(key) {
    this.#memory.delete(key);
    this.#area?.removeItem(key);
  }

  under(prefix) {
    const keys = new Set([...Object.keys(this.#area ?? {}), ...this.#memory.keys()]);
    return [...keys].filter((key) => key.startsWith(prefix)).map((key) => this.get(key)).filter(Boolean);
  }

  get fragile() {
    return this.#memory.size > 0;
  }
}

export const lasting = new Store("localStorage");
export const ofThisTab = new Store("sessionStorage");

// crypto.randomUUID needs HTTPS.
export const randomName = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");
