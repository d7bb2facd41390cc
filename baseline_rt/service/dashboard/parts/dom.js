// Builds elements. Every string becomes a text node, so names and labels can never be markup.

/** @typedef {Record<string, string | number | boolean | null | undefined>} Attributes */
/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(set(document.createElement(tag), attributes), ...children);
}

/**
 * @param {keyof SVGElementTagNameMap} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
export function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(set(element, attributes), ...children);
}

/**
 * Set attributes; false, null and undefined remove one.
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 */
export function set(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/**
 * Replace an element's children, unless the new ones look the same. Views redraw several times a
 * second, and that must not move the focus, drop a selection or make a screen reader repeat itself.
 * @template {Element} E
 * @param {E} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const nodes = children.flatMap((child) =>
    typeof child === "string" ? [new Text(child)] : child ? [child] : [],
  );
  const present = element.childNodes;
  if (nodes.length !== present.length || nodes.some((node, i) => !node.isEqualNode(present[i]))) {
    element.replaceChildren(...nodes);
  }
  return element;
}

/**
 * Make these an element's children, and move only those that are out of place.
 * @type {(element: Element, children: Element[]) => void}
 */
export function arrange(element, children) {
  const wanted = new Set(children);
  for (const child of [...element.children]) if (!wanted.has(child)) child.remove();
  let next = element.firstElementChild;
  for (const [i, child] of children.entries()) {
    // One that has moved far down would otherwise make all that lie between move.
    if (next !== child && next?.nextElementSibling === child && next !== children[i + 1]) {
      next.remove();
      next = child;
    }
    if (next === child) next = child.nextElementSibling;
    else element.insertBefore(child, next);
  }
}
