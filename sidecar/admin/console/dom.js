// Building and updating elements. Strings only ever become text nodes and attribute values, never markup.

export const $ = (selector, root = document) => root.querySelector(selector);

const HANDLERS = ["onclick", "onpointermove", "onpointerleave"];
const DRAWN = new Set(["svg", "path", "line"]);

// h("td.number", {title: "…"}, child, …). Null and false are left out, as attributes and as children.
export function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = DRAWN.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [key, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(key)) element[key] = value;
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...present(children));
  return element;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

// An element with a data-key is never reused for another thing, so focus cannot slide onto another row's button.
const alike = (a, b) => a.nodeName === b.nodeName && a.dataset?.key === b.dataset?.key;

function update(old, fresh) {
  if (old.nodeType === Node.TEXT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = fresh[name];
  render(old, [...fresh.childNodes]);
}

// Changes only what differs, so that focus, selection and open rows survive a refresh.
export function render(parent, ...children) {
  const spare = [...parent.childNodes];
  const kept = present(children).map((child) => {
    const fresh = child instanceof Node ? child : new Text(child);
    const index = spare.findIndex((old) => alike(old, fresh));
    if (index < 0) return fresh;
    const [old] = spare.splice(index, 1);
    update(old, fresh);
    return old;
  });
  for (const node of spare) node.remove();
  kept.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}
