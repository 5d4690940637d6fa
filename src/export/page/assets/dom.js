// Views describe elements with `h`, and `render` changes only what differs. So a refresh keeps the focus, the
// selection and the scroll positions. Strings only ever become text nodes and attribute values.

/**
 * @typedef {{tag: string, props: Props, children: Item[]}} View
 * @typedef {View | string} Item
 * @typedef {Item | null | undefined | false | Children} Child
 * @typedef {{[index: number]: Child, length: number}} Children
 * @typedef {Record<string, unknown>} Props
 *   Attributes, but for `key`, which tells siblings apart, and for `on...` and `.name`, which are properties.
 */

/** @type {WeakMap<Node, View>} */
const shown = new WeakMap();

/** @type {(children: Child[]) => Item[]} */
const flatten = (children) =>
  children.flatMap((child) => (Array.isArray(child) ? flatten(child) : child ? [/** @type {Item} */ (child)] : []));

/** @type {(tag: string, props: Props, ...children: Child[]) => View} */
export const h = (tag, props, ...children) => ({ tag, props, children: flatten(children) });

/** @param {Item | undefined} item */
const identity = (item) => (typeof item === "object" ? `${item.tag} ${item.props.key ?? ""}` : "");

/** @type {(parent: Element, ...children: Child[]) => void} */
export function render(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const node of parent.childNodes) {
    const name = node instanceof Text ? "" : identity(shown.get(node) ?? h("?", {}));
    spare.set(name, [...(spare.get(name) ?? []), node]);
  }
  const nodes = flatten(children).map((item) => update(spare.get(identity(item))?.shift(), item));
  for (const node of [...spare.values()].flat()) node.remove();

  // Moving a node takes its focus and selection away, so the others move around it.
  const held = [document.activeElement, getSelection()?.anchorNode ?? null];
  let next = parent.firstChild;
  for (const node of nodes) {
    const stays = node === next || (node.parentNode === parent && held.some((it) => node.contains(it)));
    if (stays) {
      const passed = [];
      for (; next && next !== node; next = next.nextSibling) passed.push(next);
      node.after(...passed);
      next = node.nextSibling;
    } else {
      parent.insertBefore(node, next);
    }
  }
}

/** @type {(node: ChildNode | undefined, item: Item) => ChildNode} */
function update(node, item) {
  if (typeof item === "string") {
    if (node && node.nodeValue !== item) node.nodeValue = item;
    return node ?? new Text(item);
  }
  const element = node instanceof Element ? node : document.createElement(item.tag);
  const before = shown.get(element)?.props ?? {};
  shown.set(element, item);
  // A custom element owns its children.
  if (!item.tag.includes("-")) render(element, item.children);
  for (const name of Object.keys({ ...before, ...item.props })) {
    const value = item.props[name];
    if (name === "key" || value === before[name]) continue;
    if (name.startsWith("on") || name.startsWith(".")) Reflect.set(element, name.replace(".", ""), value);
    else if (value === undefined || value === null || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}
