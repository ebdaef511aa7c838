// What is typed into a form is kept for this tab until the form is sent, whatever happens to the page.

const stored = (name) => `rolecall.draft ${name}`;

export const hasDraft = (name) => sessionStorage.getItem(stored(name)) != null;

export function dropDraft(name) {
  sessionStorage.removeItem(stored(name));
  for (const form of document.forms) if (form.dataset.draft === name) form.reset();
}

/** The properties of a form that keeps a draft under this name. */
export const drafted = (name) => ({
  key: name,
  "data-draft": name,
  oninput({ target }) {
    const value = target.type === "checkbox" ? target.checked : target.value;
    sessionStorage.setItem(stored(name), JSON.stringify({ ...read(name), [target.name]: value }));
  },
});

const read = (name) => JSON.parse(sessionStorage.getItem(stored(name))) ?? {};

const filled = new WeakSet();

/** Fills in the fields that have appeared since the last drawing. */
export function restoreDrafts(root) {
  for (const form of root.querySelectorAll("form[data-draft]")) {
    const fresh = [...form.elements].filter((field) => !filled.has(field));
    const draft = fresh.length > 0 && read(form.dataset.draft);
    for (const field of fresh) {
      filled.add(field);
      if (!Object.hasOwn(draft, field.name)) continue;
      field[field.type === "checkbox" ? "checked" : "value"] = draft[field.name];
      if (draft[field.name]) unfoldTo(field);
    }
  }
}

export function unfoldTo(element) {
  for (let fold = element; (fold = fold.parentElement?.closest("details"));) fold.open = true;
}
