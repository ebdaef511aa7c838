// Pages are built from elements and text nodes, never from HTML, so text can only ever be text.

const SVG_TAGS = new Set(["svg", "path"]);
// What would hide or reorder the text around it.
const UNSEEN = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

const visible = (text) =>
  text.replace(UNSEEN, (found) => `‹U+${found.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}›`);

// What is left out still takes a place, so that its neighbours keep theirs from one drawing to the next.
const nodesOf = (children) =>
  children
    .flat(Infinity)
    .map((child) =>
      child instanceof Node ? child : new Text(child || child === 0 ? visible(`${child}`) : ""),
    );

/** h("a.button.primary", { href }, "Text"). The properties may be left out. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  const properties = rest[0]?.constructor === Object ? rest.shift() : {};
  element.given = { ...properties, class: [...classes, properties.class].filter(Boolean).join(" ") || null };
  for (const [name, value] of Object.entries(element.given)) set(element, name, value);
  for (const child of nodesOf(rest)) element.append(child);
  return element;
}

function set(element, name, value) {
  if (name.startsWith("on")) element[name] = value ?? null;
  else if (name === "style") element.style.cssText = value ?? "";
  // Once the user has touched a field, its attribute no longer decides what it shows.
  else if (name === "checked" && element.isConnected) element.checked = Boolean(value);
  else if (name === "value" && element.isConnected && element.matches("input")) {
    if (element.value !== (value ?? "")) element.value = value ?? "";
  } else if (name.startsWith("aria-") && value != null) element.setAttribute(name, value);
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

/** Changes only what differs, so that focus, selection, scrolling and typed text outlast a redrawing. */
export function draw(parent, ...children) {
  const [olds, news] = [[...parent.childNodes], nodesOf(children)];
  if (olds.length && [...olds, ...news].every((node) => node.given?.key)) return drawList(parent, olds, news);
  news.forEach((wanted, index) => (olds[index] ? update(olds[index], wanted) : parent.append(wanted)));
  for (const old of olds.slice(news.length)) old.remove();
}

/** Each row keeps its element, and so its focus, when others come and go around it. */
function drawList(parent, olds, news) {
  const wantedKeys = new Set(news.map((node) => node.given.key));
  const kept = new Map();
  for (const old of olds) {
    if (wantedKeys.has(old.given.key) && !kept.has(old.given.key)) kept.set(old.given.key, old);
    else old.remove();
  }
  let next = parent.firstChild;
  for (const wanted of news) {
    const old = kept.get(wanted.given.key);
    kept.delete(wanted.given.key);
    if (old && old === next) next = next.nextSibling;
    else parent.insertBefore(old ?? wanted, next);
    if (old) update(old, wanted);
  }
}

function update(old, wanted) {
  if (old.nodeName !== wanted.nodeName || old.given?.key !== wanted.given?.key)
    return old.replaceWith(wanted);
  if (old instanceof Text) {
    if (old.data !== wanted.data) old.data = wanted.data;
    return;
  }
  for (const name of Object.keys({ ...old.given, ...wanted.given })) {
    if (old.given?.[name] !== wanted.given[name]) set(old, name, wanted.given[name]);
  }
  old.given = wanted.given;
  draw(old, [...wanted.childNodes]);
}
