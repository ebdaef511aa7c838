// Long-term memory: to search, filter, add to, correct and forget.

import { get, send, withQuery } from "../api.js";
import { h } from "../dom.js";
import { drafted, dropDraft, hasDraft } from "../drafts.js";
import { ago, capital, lastPart, moment, percent } from "../format.js";
import { debounced, route, submitted } from "../page.js";
import { empty, field, linkToJob, loading, searchBox } from "../widgets.js";

const [NEWEST, BEST] = [50, 20];
const NEW = "memory";

export default function memory(page) {
  let entries;
  let startingScope = {}; // of a new entry, which a later change of the filters must leave alone
  const opened = new Set();
  const known = { user: new Set(), repo: new Set() };
  const linkTo = (changes) => withQuery("#/memory", { ...route().query, ...changes });
  const isOpen = (name) => opened.has(name) || hasDraft(name);

  function load() {
    const { q, user, repo } = route().query;
    return get("/v1/memory", { q, user: user?.trim(), repo: repo?.trim(), k: q?.trim() ? BEST : NEWEST });
  }
  const refresh = page.keepLoading(10_000, load, (found) => {
    entries = found;
    for (const { user, project } of found) (known.user.add(user), known.repo.add(project));
  });
  const search = debounced(refresh);
  page.moved = refresh;

  const onFilter =
    (name) =>
    ({ target }) => {
      history.replaceState(null, "", linkTo({ [name]: target.value }));
      page.draw();
      search();
    };

  function setOpen(name, open) {
    opened[open ? "add" : "delete"](name);
    if (name === NEW) startingScope = route().query;
    dropDraft(name);
    page.draw();
    if (open) page.root.querySelector(`[data-draft="${name}"] textarea`).focus();
  }

  function form(name, verb, fixed, ...fields) {
    const keep = async (typed) => {
      await send("POST", "/v1/memory", { ...typed, ...fixed });
      await refresh();
      setOpen(name, false);
    };
    return h(
      "form.main.stack",
      { ...drafted(name), onsubmit: submitted((typed) => page.act(name, () => keep(typed))) },
      fields,
      h(
        "div.actions",
        h("button.primary", verb),
        h("button", { type: "button", onclick: () => setOpen(name, false) }, "Discard"),
      ),
    );
  }

  const words = (label, text) => field(label, h("textarea", { name: "text", rows: 3, required: true }, text));
  const scope = (name, placeholder, more) =>
    h("input", {
      name,
      placeholder,
      list: `known-${name}`,
      value: startingScope[name],
      spellcheck: "false",
      ...more,
    });

  const addition = () =>
    h(
      "section.card.padded",
      form(
        NEW,
        "Remember it",
        {},
        words("What to remember"),
        h(
          "div.pair",
          field("For the user", scope("user", "Everyone")),
          field("For the project", scope("repo", "Every project, or a full path or URL")),
        ),
        h(
          "label.toggle",
          h("input", { type: "checkbox", name: "kind", value: "preference" }),
          "It is a preference, which each job is given",
        ),
      ),
    );

  function row(entry) {
    const { id, user, project, tags } = entry;
    const name = `memory ${id}`;
    const kind = ["preference", "fact"].includes(entry.kind) ? entry.kind : "note";
    const same = { supersedes: id, user, repo: project, kind, tags: entry.kind === kind ? tags : {} };
    if (isOpen(name))
      return h("li", { key: id }, form(name, "Save", same, words("The corrected text", entry.text)));
    const forget = async () => {
      await send("DELETE", `/v1/memory/${encodeURIComponent(id)}`);
      await refresh();
    };
    const facts = [
      h("span.badge", { class: entry.kind === "preference" ? "busy" : "quiet" }, capital(entry.kind)),
      entry.superseded_by && h("span.badge.warn", "Superseded"),
      entry.score != null && h("span", `${percent(entry.score)} match`),
      entry.job ? linkToJob(entry.job) : h("span", entry.source),
      user && h("a", { href: linkTo({ user }) }, `for ${user}`),
      project && h("a", { href: linkTo({ repo: project }), title: project }, lastPart(project)),
      Object.entries(tags).map(([name, value]) => h("code", `${name}=${value}`)),
      h("span", { title: moment(entry.time) }, ago(entry.time)),
    ];
    return h(
      "li",
      { key: id },
      h("div.main", h("p.verbatim", entry.text), h("div.facts", facts)),
      h(
        "div.actions",
        !entry.superseded_by && h("button", { onclick: () => setOpen(name, true) }, "Correct"),
        page.confirmed(id, ["Forget", "Forget for good", "Keep"], () => page.act("forget", forget)),
      ),
    );
  }

  function list({ user, repo }) {
    if (entries.length) return h("ul.rows.memories", entries.map(row));
    if (user || repo)
      return empty("Nothing matches", "Give a user's whole id, and a project's full path or URL.");
    return empty(
      "Nothing is remembered",
      "Jobs leave their conclusions and lessons here. You can add your own.",
    );
  }

  const suggestions = ([name, values]) =>
    h(
      "datalist",
      { id: `known-${name}` },
      [...values].filter(Boolean).map((value) => h("option", { value })),
    );

  page.title = "Memory";
  page.view = () => {
    const { query } = route();
    const filter = (name, label) =>
      scope(name, label, {
        class: "filter",
        value: query[name],
        "aria-label": label,
        oninput: onFilter(name),
      });
    const order = query.q
      ? `The best matches first${query.user || query.repo ? ", with the shared entries" : ""}`
      : `The newest ${NEWEST}`;
    return [
      h(
        "div.heading",
        h("h1", "Memory"),
        !isOpen(NEW) && h("button", { onclick: () => setOpen(NEW, true) }, "Add"),
      ),
      isOpen(NEW) && addition(),
      h(
        "div.toolbar",
        searchBox("Search memory", query.q, onFilter("q")),
        filter("user", "Filter by user"),
        filter("repo", "Filter by project"),
        h("small", order),
      ),
      h("section.card", entries ? list(query) : loading()),
      Object.entries(known).map(suggestions),
    ];
  };
}
