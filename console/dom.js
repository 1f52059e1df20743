// Building and updating elements. A string only ever becomes a text node or an attribute's value, never markup.

const HANDLERS = /** @type {const} */ (["onclick", "onchange", "oninput", "onsubmit"]);

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child instanceof Node) return [child];
  return child === false || child === null || child === undefined || child === "" ? [] : [new Text(String(child))];
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} attributes
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value !== undefined && value !== false) setAttribute(element, name, value === true ? "" : String(value));
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/** @param {HTMLElement} element @param {string} name @param {string} value */
function setAttribute(element, name, value) {
  // The Content-Security-Policy forbids the style attribute, but allows the object model.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * Gives `parent` these children, and reuses the nodes that it has, so that a refresh keeps focus, selection and scroll.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function patch(parent, ...children) {
  const wanted = nodesOf(children);
  const present = [...parent.childNodes];
  wanted.forEach((node, index) => (present[index] ? morph(present[index], node) : parent.append(node)));
  for (const node of present.slice(wanted.length)) node.remove();
}

/** @param {ChildNode} present @param {Node} wanted */
function morph(present, wanted) {
  if (present instanceof Text && wanted instanceof Text) {
    if (present.data !== wanted.data) present.data = wanted.data;
  } else if (present instanceof HTMLElement && wanted instanceof HTMLElement && present.tagName === wanted.tagName) {
    for (const name of present.getAttributeNames()) {
      if (!wanted.hasAttribute(name)) present.removeAttribute(name);
    }
    for (const { name, value } of wanted.attributes) {
      if (present.getAttribute(name) !== value) setAttribute(present, name, value);
    }
    for (const name of HANDLERS) Object.assign(present, { [name]: wanted[name] });
    patch(present, [...wanted.childNodes]);
  } else {
    present.replaceWith(wanted);
  }
}

/**
 * An element of index.html.
 * @param {string} selector
 */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/**
 * A part of a whole as a CSS length.
 * @param {number} part
 * @param {number} whole
 */
export const percent = (part, whole) =>
  `${whole > 0 ? Math.max(0, Math.min(100, (100 * part) / whole)).toFixed(2) : 0}%`;
