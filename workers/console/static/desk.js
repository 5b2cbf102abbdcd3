import { alertLine, count, empty, html, isComposing, percent, plural, show, showOptions } from "./dom.js";
import { Hand } from "./hand.js";
import { askAsEditor, hasToken, logIn, logOut, takeTokenFromAddress } from "./login.js";
import { ClassSearch } from "./search.js";
import { lasting } from "./storage.js";

// After an item changes by itself, a key may have been meant for the one before.
const SETTLING_MS = 800;
const KINDS = { audit: "Audit sample", uncertain: "The model was unsure" };

const element = (id) => document.getElementById(id);
const search = new ClassSearch({ classes: knownClasses, onPick: choose, onToggle: render });
const proposed = new Set();
let hand = null;
let failure = null;
let notice = null;
let onShow = null;
let tags = null; // those chosen so far, for a multi-label model
let lockedUntil = 0;
let wake = () => {};
let changed = false;

function knownClasses() {
  return [...new Set([...hand.classes, ...(hand.latest?.accepted ?? []), ...proposed])];
}

// What Enter sends.
function suggestion({ opinion }) {
  if (tags) return [...tags];
  return hand.classes.includes(opinion.label) ? opinion.label : opinion.top_labels[0][0];
}

function act(action) {
  if (Date.now() < lockedUntil) return;
  action();
  notice = null;
  changed = true;
  render();
  wake();
}

function choose(label) {
  if (!hand.current) return;
  if (!hand.classes.includes(label)) proposed.add(label);
  if (!tags) return act(() => hand.answer(label));
  if (!tags.delete(label)) tags.add(label);
  render();
}

const COMMANDS = {
  confirm: () => hand.current && act(() => hand.answer(suggestion(hand.current))),
  skip: () => hand.current && act(() => hand.skip()),
  undo: () => hand.done.length && act(() => hand.undo()),
  search: () => hand.current && search.box.focus(),
};
const KEYS = { enter: "confirm", s: "skip", u: "undo", "/": "search" };

// An input method, or another alphabet, hides the character: then the key's place decides.
function keyName({ key, code }) {
  if (/^([a-z0-9/]|Enter)$/i.test(key)) return key.toLowerCase();
  return code === "Slash" ? "/" : code.match(/^(?:Key|Digit)(.)$/)?.[1].toLowerCase();
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (!hand || element("desk").hidden || event.ctrlKey || event.metaKey || event.altKey || target.matches("input, select")) return;
  const name = keyName(event);
  if (name === "enter" && (target.matches("button, a") || isComposing(event))) return;
  const label = /^[1-9]$/.test(name) && hand.current?.opinion.top_labels[name - 1]?.[0];
  if (!label && !(name in KEYS)) return;
  event.preventDefault();
  if (event.repeat) return; // a held key must not answer a row of items
  if (label) choose(label);
  else COMMANDS[KEYS[name]]();
});

element("desk").addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (event.detail) button?.blur(); // or Enter would press it again
  if (button?.dataset.label) choose(button.dataset.label);
  else COMMANDS[button?.id]?.();
});

element("task").addEventListener("change", ({ target }) => {
  target.blur();
  proposed.clear();
  lockedUntil = 0;
  act(() => hand.switchTo(target.value));
  history.replaceState(null, "", `?${new URLSearchParams({ task: hand.task })}`);
});

element("login").addEventListener("submit", (event) => {
  event.preventDefault();
  logIn(event.target.elements.token.value);
  event.target.reset();
  wake();
});

element("logout").addEventListener("click", () => {
  logOut();
  location.reload();
});

addEventListener("hashchange", () => {
  takeTokenFromAddress();
  wake();
});
addEventListener("beforeunload", (event) => lasting.fragile && hand?.unsent.length && event.preventDefault());

function marked(text, words) {
  const escaped = words.toSorted((a, b) => b.length - a.length).map((word) => {
    const pattern = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    return /^\w+$/.test(word) ? `\\b${pattern}\\b` : pattern;
  });
  if (!escaped.length) return text;
  return text.split(new RegExp(`(${escaped.join("|")})`, "i")).map((part, n) => (n % 2 ? html("mark", {}, part) : part));
}

const spelled = (label) => (typeof label === "string" ? label : label.join(", ") || "no tag");

function showDocument(item) {
  const { reason, rule, supporting } = item.opinion;
  const words = supporting.map(([word]) => word);
  show("document",
    html("p", { class: "about" }, item.review in KINDS && html("span", { class: `badge ${item.review}` }, KINDS[item.review]), html("code", {}, item.id)),
    item.reopened && item.sent && html("p", { class: "alert notice" },
      `${item.earlier ? `Your answer, ${spelled(item.earlier)},` : "An answer"} is sent already. It stands until you give another.`),
    item.title && html("h2", {}, marked(item.title, words)),
    item.text && html("p", { class: "text" }, marked(item.text, words)),
    !item.title && !item.text && empty("This document has no text."),
    reason && html("p", { class: "note" }, `The model abstains: ${reason.replaceAll("_", " ")}.`),
    rule && html("p", { class: "note" }, `The rule for “${rule}” decides the model's label.`));
}

function showChoices(item) {
  const likeliest = item.opinion.top_labels;
  const words = new Map(item.opinion.words);
  const suggested = suggestion(item);
  const others = [...(tags ?? [])].filter((tag) => likeliest.every(([label]) => label !== tag));
  const choice = ([label, share], rank) =>
    html("button", { "data-label": label, "--share": share ?? 0, class: label === suggested ? "suggested" : "", ...(tags && { "aria-pressed": tags.has(label) }) },
      html("kbd", {}, share == null ? "+" : rank + 1), html("b", {}, label), html("span", {}, share == null ? "" : percent(share)),
      words.get(label)?.length > 0 && html("small", {}, words.get(label).slice(0, 6).join(" · ")));
  show("choices", others.map((tag) => choice([tag])), likeliest.map(choice));
  show("verdict", `${tags ? "Send" : "Confirm"} ${spelled(suggested)}`);
}

function waitingText() {
  const { waiting, reading_problem: problem } = hand.latest ?? {};
  if (failure || problem) return "No item can be fetched now. The desk goes on by itself when it can.";
  if (waiting == null) return "Reading the review topic…";
  return hand.done.length && waiting > 1 ? "Fetching the next item…" : "Nothing waits for you. New items show as they come.";
}

function showAlerts() {
  const unsent = hand?.unsent.length ?? 0;
  const kept = unsent ? ` ${plural(unsent, "answer")} kept, to be sent later.` : "";
  const { reading_problem: reading, sending_problem: sending } = hand?.latest ?? {};
  const lines = failure
    ? [failure.status === 401 && !hasToken() ? kept : failure.message + kept]
    : [sending && `Answers can't be sent: ${sending}.${kept}`, reading && `No new items can be read: ${reading}.`];
  show("alerts", lines.filter(Boolean).map((line) => alertLine("problem", line)), notice && alertLine("notice", notice));
}

function render() {
  const refused = [401, 403].includes(failure?.status);
  element("login").hidden = failure?.status !== 401;
  element("desk").hidden = element("who").hidden = refused || !hand;
  showAlerts();
  if (refused || !hand) return show("document");
  const item = hand.current;
  if (item !== onShow) {
    onShow = item;
    tags = item?.opinion.labels ? new Set(item.earlier ?? item.opinion.labels) : null;
    element("document").scrollTop = element("choices").scrollTop = 0;
    if (search.open) search.close();
  }
  const { waiting, tasks = [hand.task] } = hand.latest ?? {};
  const unsent = hand.unsent.length;
  show("namespace", hand.session.namespace);
  show("editor", hand.session.editor);
  show("progress", `${count(waiting)} waiting · ${count(hand.answers)} answered · ${unsent ? `${count(unsent)} to send` : "all sent"}`);
  if (hand.latest) showOptions(element("task"), tasks.map((task) => [task, task === "main" ? "Main task" : task]), hand.task);
  element("task").hidden = tasks.length < 2;
  element("logout").hidden = !hasToken();
  element("desk").classList.toggle("searching", search.open);
  element("confirm").disabled = element("skip").disabled = search.box.disabled = !item;
  element("undo").disabled = !hand.done.length;
  search.box.placeholder = `Search ${plural(hand.classes.length, "class", "classes")}`;
  const last = hand.done.at(-1);
  show("last", last && `Last: ${last.action.kind === "skip" ? "skipped" : spelled(last.action.label)} — ${(last.item.title || last.item.text).slice(0, 80)}`);
  if (item) {
    showDocument(item);
    showChoices(item);
  } else {
    show("document", empty(waitingText()));
    show("choices");
    show("verdict", "Confirm");
  }
}

async function visit() {
  try {
    hand ??= new Hand(await askAsEditor("api/desk/session"), new URLSearchParams(location.search).get("task") || "main");
    const { refused, lost } = await hand.visit();
    if (refused.length) notice = `${plural(refused.length, "answer")} could not be sent: ${refused[0]}.`;
    if (lost) {
      notice = "While you were away, that item went to another editor. This is the next one.";
      lockedUntil = Date.now() + SETTLING_MS;
    }
    failure = null;
  } catch (error) {
    failure = error;
    if (error.status === 409) hand = null;
  }
  render();
}

takeTokenFromAddress();
for (;;) {
  changed = false;
  // A hidden tab lets its leases lapse.
  const idle = document.hidden && hand && !hand.unsent.length;
  if (!idle) await visit();
  if (changed && !failure) continue;
  await new Promise((resume) => {
    wake = resume;
    setTimeout(resume, failure?.status === 401 ? 10_000 : 1000);
  });
}
