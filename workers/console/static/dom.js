// Strings become text nodes and never markup, so no label or document can inject anything.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("--")) node.style.setProperty(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child != null && child !== false));
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// What has not changed is left alone, so that a reader's selection survives a refresh.
export function show(id, ...children) {
  const target = document.getElementById(id);
  const next = fill(target.cloneNode(), {}, children);
  if (!target.isEqualNode(next)) target.replaceChildren(...next.childNodes);
}

export const NO_DATA = "–";
export const empty = (text) => html("p", { class: "empty" }, text);
export const count = (n) => (n == null ? NO_DATA : Math.round(n).toLocaleString("en"));
export const percent = (share) => (share == null ? NO_DATA : `${(100 * share).toFixed(1)}%`);
export const points = (share) => `${share < 0 ? "−" : "+"}${Math.abs(100 * share).toFixed(1)}`;

export const meter = (share, kind) =>
  html("span", { class: `meter ${kind}`, "--share": share ?? 0 }, html("i"), percent(share));
