import { get, send } from "../api.js";
import { h } from "../dom.js";
import { ago, capital, lastPart, moment, percent } from "../format.js";
import { debounced } from "../page.js";
import { empty, jobLink, loading, searchBox } from "../widgets.js";

const [NEWEST, BEST] = [50, 20];

export default function memory(page) {
  let entries, doomed;
  let q = "";
  const refresh = page.keepLoading(
    10_000,
    () => get("/v1/memory", { q, k: q ? BEST : NEWEST }),
    (found) => (entries = found),
  );
  const search = debounced(refresh);

  function ask(id) {
    doomed = id;
    page.draw();
  }

  async function forget() {
    await send("DELETE", `/v1/memory/${encodeURIComponent(doomed)}`);
    await refresh();
  }

  function row(entry) {
    const isDoomed = entry.id === doomed;
    const facts = [
      h("span.badge", { class: entry.kind === "preference" ? "busy" : "quiet" }, capital(entry.kind)),
      entry.superseded_by && h("span.badge.warn", "Superseded"),
      entry.score != null && h("span", `${percent(entry.score)} match`),
      entry.job ? h("a", { href: jobLink(entry.job) }, entry.job) : h("span", entry.source),
      entry.user && h("span", `of ${entry.user}`),
      entry.project && h("span", { title: entry.project }, lastPart(entry.project)),
      Object.entries(entry.tags).map(([name, value]) => h("code", `${name}=${value}`)),
      h("span", { title: moment(entry.time) }, ago(entry.time)),
    ];
    const onclick = () => (isDoomed ? page.act("forget", forget) : ask(entry.id));
    return h(
      "li",
      { key: entry.id },
      h("div.main", h("p.verbatim", entry.text), h("div.facts", facts)),
      h(
        "div.actions",
        h("button", { class: isDoomed && "danger", onclick }, isDoomed ? "Forget for good" : "Forget"),
        isDoomed && h("button", { onclick: () => ask(null) }, "Keep"),
      ),
    );
  }

  const list = () =>
    entries.length
      ? h("ul.rows.memories", entries.map(row))
      : empty(
          "Nothing is remembered",
          "Jobs leave their conclusions and lessons here. Add your own with `rolecall memory add`.",
        );

  page.title = "Memory";
  page.view = () => [
    h("div.heading", h("h1", "Memory")),
    h(
      "div.toolbar",
      searchBox("Search memory", null, ({ target }) => ((q = target.value.trim()), search())),
      h("small", q ? "The best matches first" : "The newest first"),
    ),
    h("section.card", entries ? list() : loading()),
  ];
}
