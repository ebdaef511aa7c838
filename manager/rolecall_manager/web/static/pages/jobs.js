import { get, request, withQuery } from "../api.js";
import { h } from "../dom.js";
import { capital, number, sum } from "../format.js";
import { debounced, route } from "../page.js";
import { batchLink, empty, jobTable, loading, searchBox } from "../widgets.js";
import { noJobs } from "./overview.js";

const PAGE_SIZE = 50;

export default function jobs(page) {
  let found;
  const linkTo = (changes) => withQuery("#/jobs", { ...route().query, cursor: null, ...changes });

  /** The counts come with the list, so that both are of the same search. */
  async function load() {
    const { query } = route();
    const [response, counts] = await Promise.all([
      request(withQuery("/v1/jobs", { ...query, limit: PAGE_SIZE })),
      get("/dashboard/counts", { q: query.q, batch: query.batch }),
    ]);
    const older = response.headers.get("link")?.match(/[?&]cursor=(\d+)/)[1];
    return { jobs: await response.json(), counts, older };
  }
  const refresh = page.keepLoading(3000, load, (loaded) => (found = loaded));
  const search = debounced(refresh);
  page.moved = () => refresh().then(() => scrollTo(0, 0));

  function onSearch({ target }) {
    history.replaceState(null, "", linkTo({ q: target.value }));
    page.draw();
    search();
  }

  function filters(counts, chosen = null) {
    const filter = (state, count) =>
      h(
        "a",
        { href: linkTo({ state }), "aria-current": state === chosen },
        capital(state ?? "all"),
        h("small", number(count)),
      );
    const all = filter(null, sum(Object.values(counts), Number));
    return h(
      "nav.segments",
      { "aria-label": "States" },
      all,
      Object.entries(counts).map((each) => filter(...each)),
    );
  }

  function list({ q, state, batch }) {
    if (found.jobs.length) return jobTable(found.jobs);
    if (!(q || state || batch)) return noJobs();
    return empty(
      "No job matches",
      "A search looks for each word in a job's id, its key and the start of its goal, or for a batch's id.",
    );
  }

  page.title = "Jobs";
  page.view = () => {
    const { query } = route();
    return [
      h(
        "div.heading",
        h("h1", "Jobs"),
        query.batch &&
          h(
            "div.actions",
            h("a", { href: batchLink(query.batch) }, `Batch ${query.batch}`),
            h("a.button", { href: linkTo({ batch: null }) }, "Show all jobs"),
          ),
      ),
      h(
        "div.toolbar",
        searchBox("Search jobs", query.q, onSearch),
        found && filters(found.counts, query.state),
      ),
      h("section.card", found ? list(query) : loading()),
      h(
        "div.actions.end",
        query.cursor && h("a.button", { href: linkTo({}) }, "Newest"),
        found?.older && h("a.button", { href: linkTo({ cursor: found.older }) }, "Older"),
      ),
    ];
  };
}
