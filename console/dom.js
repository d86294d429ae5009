// Builds the page. Strings become text nodes and never markup, which the Content-Security-Policy
// enforces too.

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** h("a.chip.mono", {href, onclick}, ...children). The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...nodes(children));
  return element;
}

export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

/** Like fill(), but keeps the nodes that are there, and with them the focus and the selection. */
export function patch(parent, ...children) {
  const wanted = nodes(children).map((child) => (child instanceof Node ? child : new Text(child)));
  wanted.forEach((node, i) => {
    const present = parent.childNodes[i];
    if (!present) parent.append(node);
    else if (present.nodeName !== node.nodeName) present.replaceWith(node);
    else if (node instanceof Element) patchElement(present, node);
    else if (present.data !== node.data) present.data = node.data;
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

function patchElement(present, wanted) {
  for (const name of present.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) present.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
  present.onclick = wanted.onclick;
  patch(present, [...wanted.childNodes]);
}
