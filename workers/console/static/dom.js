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

export const plural = (n, one, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;
export const alertLine = (kind, ...children) => html("p", { class: `alert ${kind}` }, ...children);

// For searching: full-width letters, which input methods give, match the usual ones.
export const fold = (text) => text.normalize("NFKC").toLowerCase();

// Safari ends a composition before the keydown of the Enter that ends it, and gives that key code 229.
export const isComposing = (event) => event.isComposing || event.keyCode === 229;

// `options` are [value, text]. An open list is not rebuilt under the pointer.
export function showOptions(select, options, chosen) {
  const present = [...select.options].map((option) => [option.value, option.textContent]);
  if (JSON.stringify(options) !== JSON.stringify(present)) {
    select.replaceChildren(...options.map(([value, text]) => html("option", { value }, text)));
  }
  if (select.value !== chosen) select.value = chosen;
}
