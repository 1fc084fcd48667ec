// Builds elements, and brings the page in step with them. Text only ever becomes text nodes, never HTML.

const listeners = new WeakMap();

/** An attribute that is a function is a listener: `click`, `input` or `change`. */
function build(element, attributes, children) {
  listeners.set(element, {});
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") listeners.get(element)[name] = value;
    else if (value !== false && value != null) setAttribute(element, name, value === true ? "" : value);
  }
  element.append(...children.flat(Infinity).filter((child) => child !== false && child != null));
  return element;
}

function setAttribute(element, name, value) {
  // The content security policy refuses the style attribute, but not the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

export const html = (tag, attributes = {}, ...children) => build(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

for (const type of ["click", "input", "change"]) {
  addEventListener(type, (event) => {
    // The first click may have put another entry under the second.
    if (event.detail > 1 && event.target.closest("button, [role=option]")) return;
    const target = event.composedPath().find((node) => listeners.get(node)?.[type]);
    if (target) listeners.get(target)[type](event);
  });
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
const hasFocus = (node) => node.contains(document.activeElement);

/**
 * Makes `parent` hold the `wanted` nodes, and keeps those that are there. The focused one is never moved, and a live
 * update does not remove it either. It leaves the `held` ones as they are.
 */
export function patch(parent, wanted, options = {}) {
  const children = [...parent.childNodes];
  const present = Map.groupBy(children, identity);
  const nodes = [wanted]
    .flat(Infinity)
    .filter(Boolean)
    .map((node) => update(present.get(identity(node))?.shift(), node, options));
  for (const unused of [...present.values()].flat()) {
    if (options.isLive && hasFocus(unused)) nodes.splice(children.indexOf(unused), 0, unused);
    else unused.remove();
  }
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || hasFocus(node)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function update(node, wanted, options) {
  if (!node) return wanted;
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return node;
  }
  if (options.held?.has(node)) {
    node.toggleAttribute("data-held", node.textContent !== wanted.textContent);
    return node;
  }
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) setAttribute(node, name, value);
  }
  if (wanted.ariaBusy) return node; // what it showed stays until the reply comes
  listeners.set(node, listeners.get(wanted));
  const { value } = wanted;
  patch(node, [...wanted.childNodes], options);
  if (node.matches("select, textarea, input") && node.value !== value && !(options.isLive && hasFocus(node)))
    node.value = value;
  return node;
}
