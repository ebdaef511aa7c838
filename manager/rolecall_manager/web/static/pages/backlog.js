// A batch or a watch: what is ready to merge, what needs you, what failed and why, and what it cost.

import { get, send, withQuery } from "../api.js";
import { h } from "../dom.js";
import { ago, counted, dollars, moment, number, short, sum } from "../format.js";
import { inFormWords } from "../options.js";
import { toast } from "../page.js";
import { caveatsOf, heapOf, isReady, verdictOf } from "../verdict.js";
import {
  badge,
  card,
  empty,
  issueLink,
  jobLink,
  notice,
  pullRequest,
  standing,
  took,
  withCode,
} from "../widgets.js";

const HEAPS = {
  waiting: "Waiting for you",
  ready: "Ready to merge",
  doubtful: "Not verified",
  failed: "Failed",
  running: "Under way",
  answered: "Answered",
  cancelled: "Cancelled",
};
const [SHOWN_AT_FIRST, DAYS] = [50, 7];

export default function backlog(page, kind, id) {
  let loaded, watch, outcome;
  const [selected, unfolded] = [new Set(), new Set()];
  const path = `/dashboard/${kind}/${encodeURIComponent(id)}`;
  const load = () => Promise.all([get(path, { days: DAYS }), kind === "watches" ? get("/v1/watches") : []]);
  const refresh = page.keepLoading(3000, load, ([found, watches]) => {
    [loaded, watch] = [found, watches.find((each) => each.name === id)];
  });

  function select(jobs, isSelected) {
    for (const job of jobs) selected[isSelected ? "add" : "delete"](job.id);
    page.draw();
  }

  const tick = (label, jobs) =>
    h(
      "label.toggle",
      h("input", {
        type: "checkbox",
        "aria-label": label,
        checked: jobs.every((job) => selected.has(job.id)),
        onchange: ({ target }) => select(jobs, target.checked),
      }),
    );

  function heap([name, title]) {
    const jobs = loaded.jobs.filter((job) => heapOf(job) === name);
    if (!jobs.length) return null;
    const shown = unfolded.has(name) ? jobs : jobs.slice(0, SHOWN_AT_FIRST);
    const unfold = () => (unfolded.add(name), page.draw());
    return h(
      "section.card.heap",
      { "aria-label": title },
      h(
        "header",
        tick(`Select all: ${title}`, jobs),
        h("h2", title),
        h("small", counted(jobs.length, "job")),
      ),
      h(
        "ul.rows",
        shown.map((job) => h("li", { key: job.id }, tick(`Select ${job.id}`, [job]), row(job))),
      ),
      shown.length < jobs.length &&
        h("footer", h("button", { onclick: unfold }, `Show all ${number(jobs.length)}`)),
    );
  }

  /** Those that are refused stay selected, and the reasons are shown. */
  async function steerEach(jobs, verb) {
    const refusals = [];
    for (const job of jobs) {
      await send("POST", `/v1/jobs/${job.id}/${verb}`).then(
        () => selected.delete(job.id),
        (failure) => refusals.push(`${job.id}: ${inFormWords(failure.message)}`),
      );
    }
    outcome = refusals.length > 0 && refusals.join("\n");
    if (!outcome)
      toast("good", `${verb === "retry" ? "Retried" : "Cancelled"} ${counted(jobs.length, "job")}.`);
    await refresh();
  }

  async function land(jobs) {
    const body = { jobs: jobs.map((job) => job.id), green: jobs.some((job) => job.label === "green") };
    location.hash = jobLink((await send("POST", "/v1/land", body)).id);
  }

  /** Each button says how many of the selected jobs it would act on. */
  function actions() {
    const jobs = loaded.jobs.filter((job) => selected.has(job.id));
    if (!jobs.length) return null;
    const [ready, open] = [jobs.filter(isReady), jobs.filter((job) => !job.ended)];
    const unfinished = jobs.filter((job) => job.ended && job.state !== "succeeded");
    const act = (name, action) => () => page.act(name, action, (text) => (outcome = text));
    const button = (kind, label, some, action) =>
      some.length > 0 &&
      h(kind, { disabled: Boolean(page.busy), onclick: act(label, action) }, `${label} ${some.length}`);
    const question = [`Cancel ${open.length}`, `Yes, cancel ${counted(open.length, "job")}`, "Let them run"];
    return h(
      "div.selection.card.stack.tight",
      { role: "region", "aria-label": "Selection" },
      outcome && notice("bad", outcome),
      h(
        "div.actions",
        h("b.main", `${number(jobs.length)} selected`),
        button("button.primary", "Land", ready, () => land(ready)),
        button("button", "Retry", unfinished, () => steerEach(unfinished, "retry")),
        open.length > 0 &&
          page.confirmed(
            "cancel",
            question,
            act("cancel", () => steerEach(open, "cancel")),
          ),
        h("button", { onclick: () => ((outcome = null), select(jobs, false)) }, "Clear"),
      ),
      !(ready.length || open.length || unfinished.length) &&
        h(
          "small",
          "Only a verified or green change can land. To retry a job that succeeded, open it and say what should change.",
        ),
    );
  }

  page.title = id;
  page.view = () => {
    if (!loaded) return null;
    const { jobs, counts } = loaded;
    const total = sum(Object.values(counts), Number);
    if (kind === "watches" && !watch && !total) return empty("Not found", `There is no watch ${id}.`);
    return [
      h(
        "div.heading",
        h(
          "div.main",
          h("h1", `${kind === "watches" ? "Watch" : "Batch"} ${id}`),
          h("small", subtitle(kind, watch, jobs, total)),
        ),
        kind === "batches" && h("a.button", { href: withQuery("#/jobs", { batch: id }) }, "Search its jobs"),
      ),
      watch?.error && notice("warn", watch.error),
      total > jobs.length &&
        notice(
          "warn",
          `This page and its figures cover ${number(jobs.length)} of the ${number(total)} jobs.`,
        ),
      tiles(jobs),
      !total && card("Jobs", null, empty("No jobs yet", `Put the label ${watch.label} on an issue.`)),
      Object.entries(HEAPS).map(heap),
      actions(),
    ];
  };
}

function subtitle(kind, watch, [first], total) {
  if (kind === "batches")
    return [counted(total, "job"), ago(first.created), first.sender].filter(Boolean).join(" · ");
  const what = watch
    ? `Issues of ${watch.repository} with the label ${watch.label}`
    : "This watch has been removed";
  return `${what} · ${counted(total, "job")} from the last ${DAYS} days on which it had work`;
}

function tiles(jobs) {
  const count = (name) => jobs.filter((job) => heapOf(job) === name).length;
  const tile = (label, value, note, tone) =>
    h("div.card.tile", { class: tone }, h("span", label), h("b", value), h("small", note));
  const green = jobs.filter((job) => isReady(job) && job.label === "green").length;
  const unpriced = jobs.filter((job) => job.usage.cost_usd == null).length;
  const tokens = short(sum(jobs, ({ usage }) => usage.input_tokens + usage.output_tokens));
  const [waiting, doubtful] = [count("waiting"), count("doubtful")];
  return h(
    "div.tiles",
    tile(
      "Ready to merge",
      number(count("ready")),
      `${number(count("ready") - green)} verified, ${number(green)} green`,
    ),
    tile(
      "Need you",
      number(waiting + doubtful),
      `${number(waiting)} waiting, ${number(doubtful)} not verified`,
      waiting + doubtful > 0 && "warn",
    ),
    tile(
      "Failed",
      number(count("failed")),
      `${number(count("cancelled"))} cancelled, ${number(count("running"))} under way`,
    ),
    tile(
      "Cost",
      unpriced && unpriced === jobs.length ? "Unknown" : dollars(sum(jobs, (job) => job.usage.cost_usd ?? 0)),
      `${tokens} tokens${unpriced ? `; no price for ${counted(unpriced, "job")}` : ""}`,
    ),
  );
}

const row = (job) =>
  h(
    "div.main.stack.snug",
    h("a.goal-link", { href: jobLink(job.id) }, job.goal),
    h("p.reason", withCode(verdictOf(job))),
    h(
      "div.facts",
      standing(job),
      caveatsOf(job).map((text) => badge("unverified", text)),
      pullRequest(job),
      issueLink(job, "Issue ") || h("span", job.key ?? job.id),
      h("span", { title: moment(job.created) }, took(job)),
      job.usage.cost_usd != null && h("span", dollars(job.usage.cost_usd)),
    ),
  );
