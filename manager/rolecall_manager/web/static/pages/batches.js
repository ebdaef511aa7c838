// The batches and the watches, each leading to its own page.

import { get, withQuery } from "../api.js";
import { h } from "../dom.js";
import { debounced, route } from "../page.js";
import { badge, batchTable, card, empty, loading, searchBox } from "../widgets.js";

const SHOWN = 50;

export default function batches(page) {
  let found;
  let watches = [];
  const load = () =>
    Promise.all([get("/dashboard/batches", { ...route().query, limit: SHOWN }), get("/v1/watches")]);
  page.moved = page.keepLoading(5000, load, (both) => ([found, watches] = both));
  const search = debounced(page.moved);

  function onSearch({ target }) {
    history.replaceState(null, "", withQuery("#/batches", { q: target.value }));
    page.draw();
    search();
  }

  function list(q) {
    if (found.length) return batchTable(found);
    if (q) return empty("No batch matches", "A search looks in the batches' ids.");
    return empty("No batches yet", "Send a backlog with `rolecall submit --batch FILE`.");
  }

  page.title = "Batches";
  page.view = () => {
    const { q } = route().query;
    return [
      h("div.heading", h("h1", "Batches")),
      watches.length > 0 && card("Watches", null, h("ul.rows", watches.map(watch))),
      h("div.toolbar", searchBox("Find a batch by its id", q, onSearch)),
      h("section.card", found ? list(q) : loading()),
      found?.length === SHOWN && h("small", `These are the newest ${SHOWN}. Find an older one by its id.`),
    ];
  };
}

const watch = ({ name, repository, label, error }) =>
  h(
    "li",
    { key: name },
    h(
      "div.main",
      h("a.row-link", { href: `#/watches/${encodeURIComponent(name)}` }, repository),
      h("small", `Issues with the label ${label}`),
    ),
    error && badge("unverified", "Held up"),
  );
