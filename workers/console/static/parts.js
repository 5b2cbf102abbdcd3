// What the panels are made of.

import { empty, html } from "./dom.js";

export const row = (...cells) => html("tr", {}, cells.flat());
export const cell = (...children) => html("td", {}, ...children);
export const name = (text) => html("th", { title: text }, text);
export const code = (text) => html("code", {}, text);
export const note = (...children) => html("p", { class: "note" }, ...children);
export const figure = (value, unit) => html("p", { class: "figure" }, html("b", {}, value), ` ${unit}`);
export const unknown = () => empty("Not known until Redis answers.");
export const when = (seconds) => new Date(1000 * seconds).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short" });

export const facts = (...pairs) =>
  html("dl", {}, pairs.filter(Boolean).flatMap(([term, value]) => [html("dt", {}, term), html("dd", {}, value)]));

// A clause from the monitor, with its `commands`.
export const sentence = (clause) =>
  `${clause.charAt(0).toUpperCase()}${clause.slice(1)}${clause.endsWith(".") ? "" : "."}`.split("`").map((part, n) => (n % 2 ? code(part) : part));

const compare = (a, b) => (typeof a === "string" ? a.localeCompare(b, "zh", { numeric: true }) : a - b);

// `columns` are {key, title, show, first}, where `first` is "-" if a first click puts the largest on top.
// The order is a key, after "-" if it falls. A row without that figure comes last.
export function sortedTable(table, order, columns, rows, ...footer) {
  const falls = order.startsWith("-");
  const key = order.slice(falls);
  const heading = (column) => {
    const sorted = column.key === key;
    const next = (sorted ? (falls ? "" : "-") : (column.first ?? "")) + column.key;
    return html("th", sorted ? { "aria-sort": falls ? "descending" : "ascending" } : {},
      html("button", { "data-table": table, "data-order": next }, column.title));
  };
  const line = (each) => row(columns.map((column) => column.show(each)));
  const inOrder = (a, b) => (a[key] == null) - (b[key] == null) || (a[key] == null ? 0 : compare(a[key], b[key]) * (falls ? -1 : 1));
  return html("table", {},
    html("thead", {}, row(columns.map(heading))),
    html("tbody", {}, rows.toSorted(inOrder).map(line)),
    footer.length > 0 && html("tfoot", {}, footer.map(line)));
}
