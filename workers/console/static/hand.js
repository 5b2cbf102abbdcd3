// The items that this page holds, and what its editor did with them.
// An answer is stored in the browser first, and repeated until the monitor says that Kafka has it.

import { askAsEditor } from "./login.js";
import { lasting, ofThisTab, randomName } from "./storage.js";

const UNDO_STEPS = 50;

export class Hand {
  items = [];
  classes = [];
  latest = null; // the monitor's last reply
  done = []; // {item, action}, oldest first
  answers = 0;
  #moves = []; // skips and undos that the monitor has not heard of
  #page = ofThisTab.get("textcls page") ?? ofThisTab.set("textcls page", randomName());
  #clock = 0;
  #prefix;

  constructor(session, task) {
    this.session = session;
    this.task = task;
    this.#prefix = `textcls answer ${JSON.stringify([session.namespace, session.editor])} `;
  }

  get current() {
    return this.items[0];
  }

  get unsent() {
    return lasting.under(this.#prefix);
  }

  answer(label) {
    const action = this.#finish("answer", { label });
    lasting.set(this.#prefix + action.receipt, action);
    this.answers++;
  }

  skip() {
    this.#moves.push(this.#finish("skip"));
  }

  undo() {
    const { item, action } = this.done.pop();
    lasting.delete(this.#prefix + action.receipt);
    this.#moves.push(this.#action("undo", item, { undoes: action.receipt }));
    if (action.kind === "answer") this.answers--;
    this.items.unshift({ ...item, reopened: true, earlier: action.label ?? item.earlier });
    this.#notePlace();
  }

  switchTo(task) {
    Object.assign(this, { task, items: [], done: [], latest: null });
  }

  // Returns what the editor should be told: answers that were refused, and whether the item on show was lost.
  async visit() {
    const { task, session } = this;
    const actions = [...this.unsent, ...this.#moves].sort((a, b) => a.at - b.at);
    const keep = this.items.map((item) => item.key);
    const before = this.#clock;
    const reply = await askAsEditor("api/desk/visit", { ...session, page: this.#page, task, actions, keep, classes_of: this.latest?.model });
    this.#moves = this.#moves.filter((move) => !actions.includes(move));
    for (const { receipt } of actions) if (!reply.unsent.includes(receipt)) lasting.delete(this.#prefix + receipt);
    const refused = actions.filter((a) => a.kind === "answer" && a.receipt in reply.refused).map((a) => reply.refused[a.receipt]);
    if (task !== this.task) return { refused };
    if (reply.task !== task) this.switchTo(reply.task);
    this.latest = reply;
    this.classes = reply.classes ?? this.classes;

    const shown = this.current;
    for (const item of this.items) if (keep.includes(item.key)) item.sent = reply.answered.includes(item.key);
    this.items = this.items.filter((item) => item.reopened || !(item.sent || reply.lost.includes(item.key)));
    const handled = this.done.filter(({ action }) => action.at > before).map(({ item }) => item);
    const known = new Set([...this.items, ...handled].map((item) => item.key));
    const place = ofThisTab.get("textcls item");
    const fresh = reply.items.filter((item) => !known.has(item.key));
    this.items.push(...fresh.sort((a, b) => (b.key === place) - (a.key === place)));
    this.#notePlace();
    return { refused, lost: shown && shown !== this.current };
  }

  #finish(kind, fields) {
    const item = this.items.shift();
    const action = this.#action(kind, item, fields);
    this.done = [...this.done.slice(1 - UNDO_STEPS), { item, action }];
    this.#notePlace();
    return action;
  }

  #action(kind, item, fields) {
    this.#clock = Math.max(Date.now(), this.#clock + 1);
    return { kind, at: this.#clock, receipt: randomName(), task: this.task, ticket: item.ticket, ...fields };
  }

  // So that a reload shows the same item.
  #notePlace() {
    if (this.current) ofThisTab.set("textcls item", this.current.key);
  }
}
