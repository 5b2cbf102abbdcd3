// A box that finds a class among hundreds.

import { fold, html, isComposing, show } from "./dom.js";

const SHOWN = 100;

export class ClassSearch {
  open = false;
  #options = [];
  #place = -1;

  constructor({ classes, onPick, onToggle }) {
    Object.assign(this, { classes, onPick, onToggle, box: document.getElementById("search") });
    const { box } = this;
    box.addEventListener("focus", () => this.#list());
    // Until an input method has composed its characters, the box holds their spelling.
    box.addEventListener("input", (event) => event.isComposing || this.#list());
    box.addEventListener("compositionend", () => this.#list());
    box.addEventListener("keydown", (event) => isComposing(event) || this.#press(event));
    document.getElementById("cancel").addEventListener("click", () => this.close());
    document.getElementById("found").addEventListener("click", ({ target }) => {
      this.#pick(target.closest("[role=option]")?.dataset.place);
    });
  }

  close() {
    this.box.blur();
    this.box.value = "";
    this.#setOpen(false);
  }

  #setOpen(open) {
    this.open = open;
    this.box.ariaExpanded = open;
    this.onToggle();
  }

  #list() {
    const typed = this.box.value.trim();
    const wanted = fold(typed);
    const words = wanted.split(/\s+/);
    const rank = (name) => (name === wanted ? 0 : name.startsWith(wanted) ? 1 : 2);
    const found = this.classes()
      .map((label) => ({ label, name: fold(label) }))
      .filter(({ name }) => words.every((word) => name.includes(word)))
      .sort((a, b) => rank(a.name) - rank(b.name));
    this.more = Math.max(0, found.length - SHOWN);
    this.#options = found.slice(0, SHOWN);
    // Enter never lands on a new class by itself: that would send every typo.
    this.#place = typed && found.length ? 0 : -1;
    if (typed && found[0]?.name !== wanted) this.#options.push({ label: typed, isNew: true });
    this.#setOpen(true);
    this.#show();
  }

  #show() {
    const option = ({ label, isNew }, place) =>
      html("li", { role: "option", id: `found-${place}`, "data-place": place, "aria-selected": place === this.#place, class: isNew ? "new" : "" },
        isNew ? `Propose “${label}” as a new class` : label);
    show("found", this.#options.map(option), this.more > 0 && html("li", { class: "note", role: "none" }, `and ${this.more} more: type to narrow the list`));
    this.box.setAttribute("aria-activedescendant", `found-${this.#place}`);
    document.getElementById(`found-${this.#place}`)?.scrollIntoView({ block: "nearest" });
  }

  #press(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) {
      this.#place = Math.max(0, Math.min(this.#options.length - 1, this.#place + step));
      this.#show();
    } else if (event.key === "Enter") this.#pick(this.#place);
    else if (event.key === "Escape") this.close();
    else return;
    event.preventDefault();
  }

  #pick(place) {
    const option = this.#options[place];
    if (!option) return;
    this.close();
    this.onPick(option.label);
  }
}
