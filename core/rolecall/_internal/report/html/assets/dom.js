// Building elements. Strings become text nodes: nothing on this page ever parses data as HTML.

const byId = (id) => document.getElementById(id);

/** `tag` may have classes, as in "p.note.dim". The first of the rest may be an object of attributes. */
function make(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElement(name), classes, rest);
}

function makeSvg(tag, ...rest) {
  const [name, ...classes] = tag.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", name), classes, rest);
}

function fill(element, classes, children) {
  element.classList.add(...classes.filter(Boolean));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value);
  }
  return append(element, children);
}

/** Children may be nested lists. Those that are falsy are left out, so that `condition && child` works. */
function append(element, children) {
  for (const child of children.flat(Infinity)) {
    if (child) element.append(child);
  }
  return element;
}

function replace(element, ...children) {
  element.replaceChildren();
  append(element, children);
}

const number = (count) => count.toLocaleString("en-US");

function plural(count, one, many = `${one}s`) {
  return `${number(count)} ${count === 1 ? one : many}`;
}

/** A name of the user's, whose direction must not change the order of what is around it. */
const isolated = (text) => make("bdi", text);

const RIGHT_TO_LEFT = "\\u0590-\\u08ff\\ufb1d-\\ufdff\\ufe70-\\ufefc";
const HAS_RIGHT_TO_LEFT = new RegExp(`[${RIGHT_TO_LEFT}]`);
const QUOTE_OR_RIGHT_TO_LEFT = new RegExp(
  `("[^"\\n]*"|[${RIGHT_TO_LEFT}](?:[${RIGHT_TO_LEFT}\\d\\s_]*[${RIGHT_TO_LEFT}\\d])?)`,
);

/** Our own sentence, or code, with the user's words in it. It reads from left to right, and they in their own way. */
function sentence(text) {
  if (!HAS_RIGHT_TO_LEFT.test(text)) return text;
  const pieces = text.split(QUOTE_OR_RIGHT_TO_LEFT);
  return pieces.map((piece) => (HAS_RIGHT_TO_LEFT.test(piece) ? isolated(piece) : piece));
}

/** How often each value comes, the most frequent first. */
function tally(values) {
  const counts = new Map();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}
