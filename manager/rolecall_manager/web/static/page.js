// One visit to a page: it loads, draws, acts, and stops all that when the user goes elsewhere.

import { draw, h } from "./dom.js";
import { restoreDrafts } from "./drafts.js";
import { inFormWords } from "./options.js";
import { empty, loading, notice } from "./widgets.js";

const TOAST_MS = 8000;
const RETRY_MS = 3000;
const SECOND_TAP_MS = 700;

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

export function route() {
  const [path, query] = location.hash.slice(1).split(/\?(.*)/);
  const decoded = (part) => new URLSearchParams(`part=${part}`).get("part"); // it never throws
  return {
    parts: path.split("/").filter(Boolean).map(decoded),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}

const toasts = document.getElementById("toast");
let toastTimer;

export function toast(tone, text) {
  draw(toasts, notice(tone, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => draw(toasts), TOAST_MS);
}

export class Page {
  /** Gives the page's elements, or nothing while its data is on the way. */
  view = () => null;
  /** Called when the address changes within the page. */
  moved = () => {};
  /** The name of the action under way. */
  busy = null;
  #left = new AbortController();
  #failures = new Map();
  #slots = new Map();
  /** The element that the address leads to. It is scrolled to once. */
  #target = null;
  #question = null;

  constructor(root, onRefused) {
    this.root = root;
    this.onRefused = onRefused;
    this.signal = this.#left.signal;
  }

  leave() {
    this.#left.abort();
    draw(toasts);
  }

  set title(text) {
    document.title = `${text} · Rolecall`;
  }

  draw() {
    if (this.signal.aborted) return;
    const [content, [failure]] = [this.view(), this.#failures.values()];
    // A server that does not answer at all has a notice of its own.
    if (content)
      draw(this.root, failure?.status > 0 && h("div.pinned", notice("bad", failure.message)), content);
    else if (!failure) draw(this.root, loading());
    else
      draw(
        this.root,
        empty(failure.status === 404 ? "Not found" : "This page cannot be loaded", failure.message),
      );
    restoreDrafts(this.root);
    const target = this.root.querySelector("[data-target]");
    if (target !== this.#target) (this.#target = target)?.scrollIntoView({ block: "center" });
  }

  /** Loads now and then again and again, while the tab is in view. Gives a way to load at once. */
  keepLoading(ms, load, keep) {
    let [asked, shown] = [0, 0];
    const refresh = () =>
      this.#loaded(load, async () => {
        const turn = ++asked;
        const value = await load();
        if (turn < shown) return; // a later answer came first
        shown = turn;
        keep(value);
      });
    (async () => {
      for (await refresh(); !this.signal.aborted;) {
        await pause(ms);
        if (!document.hidden && !this.signal.aborted) await refresh();
      }
    })();
    return refresh;
  }

  /** For a view: what `load` last gave for this name. It is loaded anew when the version changes. */
  fetched(name, version, load) {
    const slot = this.#slots.get(name) ?? this.#slots.set(name, {}).get(name);
    if (slot.version !== version && !slot.isLoading) {
      slot.isLoading = true;
      this.#loaded(name, async () => {
        try {
          Object.assign(slot, { value: await load(), version, isLoading: false });
        } catch (failure) {
          pause(RETRY_MS).then(() => {
            slot.isLoading = false;
            this.#failures.delete(name);
            this.draw();
          });
          throw failure;
        }
      });
    }
    return slot.value;
  }

  /** Does what the user asked for, one thing at a time, and says so if it fails. */
  async act(name, action, complain = (text) => toast("bad", text)) {
    if (this.busy) return;
    this.busy = name;
    this.draw();
    try {
      await action();
    } catch (failure) {
      complain(inFormWords(failure.message));
    }
    this.busy = null;
    this.draw();
  }

  /** Buttons that ask before they act. The answer is not taken at once, or a double tap would give it. */
  confirmed(name, [label, yes, no], action) {
    const ask = (question) => {
      this.#question = question;
      this.draw();
    };
    if (this.#question?.name !== name) {
      const onclick = () => {
        ask({ name, isEarly: true });
        pause(SECOND_TAP_MS).then(() => this.#question?.name === name && ask({ name }));
      };
      return [h("button", { onclick }, label), null];
    }
    const button = (kind, text, then) =>
      h(
        kind,
        {
          "aria-disabled": this.#question.isEarly,
          onclick: () => this.#question.isEarly || (ask(null), then()),
        },
        text,
      );
    return [button("button.danger", yes, action), button("button", no, () => {})];
  }

  async #loaded(name, load) {
    try {
      await load();
      this.#failures.delete(name);
    } catch (failure) {
      if (failure.status === 401 && !this.signal.aborted) return this.onRefused(failure);
      this.#failures.set(name, failure);
    }
    this.draw();
  }
}

/** A form's handler, which is given the fields that are filled in. */
export const submitted = (handle) => (event) => {
  event.preventDefault();
  const fields = [...new FormData(event.currentTarget)].map(([name, value]) => [name, value.trim()]);
  handle(Object.fromEntries(fields.filter(([, value]) => value)));
};

export function debounced(action, ms = 200) {
  let timer;
  return (...given) => {
    clearTimeout(timer);
    timer = setTimeout(action, ms, ...given);
  };
}
