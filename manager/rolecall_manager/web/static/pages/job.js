// One job: its head, and a tab for each side of it.

import { download, events, get, send, withQuery } from "../api.js";
import { h } from "../dom.js";
import { dropDraft, hasDraft } from "../drafts.js";
import { ago, dollars, lastPart, moment, number, oneLine, short } from "../format.js";
import { icon } from "../icons.js";
import { changes } from "../job/changes.js";
import { decision } from "../job/decisions.js";
import { sources, tests } from "../job/evidence.js";
import { listen } from "../job/live.js";
import { log } from "../job/log.js";
import { retryDraft, retryForm } from "../job/steering.js";
import { summary } from "../job/summary.js";
import { tasks } from "../job/tasks.js";
import { inFormWords } from "../options.js";
import { pause, route } from "../page.js";
import { batchLink, issueLink, jobLink, linkToJob, notice, pullRequest, standing, took } from "../widgets.js";

const TABS = [
  { name: "summary", label: "Summary", view: summary },
  { name: "tasks", label: "Tasks", view: tasks },
  { name: "changes", label: "Changes", view: changes },
  { name: "tests", label: "Tests", view: tests },
  { name: "sources", label: "Sources", view: sources, count: (job) => job.findings.length },
  { name: "log", label: "Log", view: log },
];

export default function jobPage(page, id) {
  const path = `/v1/jobs/${encodeURIComponent(id)}`;
  // What the tabs share. `opened` holds the names of whatever the user has unfolded.
  const visit = { page, path, job: null, events: [], live: new Map(), opened: new Set(), toggle, steer };
  const refresh = page.keepLoading(
    2000,
    () => get(path),
    (job) => (visit.job = job),
  );
  follow(visit, refresh);
  listen(visit);

  function toggle(name) {
    if (!visit.opened.delete(name)) visit.opened.add(name);
    page.draw();
  }

  /** `draft` names the form that is sent, which is emptied once the server has taken it. */
  function steer(verb, body, draft) {
    const action = async () => {
      await send("POST", `${path}/${verb}`, body);
      dropDraft(draft);
      visit.opened.delete(draft);
      await refresh();
    };
    return page.act(verb, action);
  }

  page.title = id;
  page.view = () => {
    const { job } = visit;
    if (!job) return null;
    const [, , name, ...rest] = route().parts;
    const tab = TABS.find((each) => each.name === name) ?? TABS[0];
    const link = (each) =>
      h(
        "a",
        { href: jobLink(id, each.name), "aria-current": each === tab },
        each.label,
        each.count?.(job) > 0 && h("small", each.count(job)),
      );
    page.title = oneLine(job.goal, 60);
    if (hasDraft(retryDraft(job))) visit.opened.add(retryDraft(job));
    return [
      head(visit),
      job.error && notice(job.state === "failed" ? "bad" : "quiet", inFormWords(job.error)),
      h(
        "div.stack.tight",
        job.notices.map((text) => notice("warn", text)),
      ),
      job.ended && visit.opened.has(retryDraft(job)) && retryForm(visit),
      job.waiting_for.length > 0 && decision(visit),
      h("nav.tabs", { "aria-label": "This job" }, TABS.map(link)),
      h("div.stack", { key: tab.name }, tab.view(visit, ...rest)),
    ];
  };
}

/** A hidden tab lets go of its stream, as a browser has only six connections to a server. */
async function follow(visit, refresh) {
  const { page, events: seen } = visit;
  let readToEnding; // a retry gives the job another ending, and the log goes on
  for (; !page.signal.aborted; await pause(1000)) {
    const [ending, count] = [visit.job?.ended, seen.length];
    if (document.hidden || (ending && ending === readToEnding)) continue;
    const stop = new AbortController();
    document.addEventListener("visibilitychange", () => stop.abort(), { signal: stop.signal });
    try {
      for await (const more of events(
        `${visit.path}/events`,
        seen.at(-1)?.id,
        AbortSignal.any([page.signal, stop.signal]),
      )) {
        for (const event of more) seen.push(event);
        await Promise.all([refresh(), pause(100)]);
      }
      if (seen.length === count) readToEnding = ending;
    } catch {
      // The stream resumes where it broke, and the job's own request shows what is wrong.
    }
    stop.abort();
  }
}

function head(visit) {
  const { job } = visit;
  const { usage } = job;
  const title = oneLine(job.goal, 160);
  const fact = (label, value, title) => h("div", { title }, h("dt", label), h("dd", value));
  return h(
    "header.job-head",
    h("div.main", h("div.facts", standing(job), h("code", job.id)), h("h1", title)),
    h("div.actions", actions(visit)),
    h(
      "dl",
      job.repo && fact("Repository", lastPart(job.repo), job.repo),
      fact("Model", job.model),
      fact("Submitted", ago(job.created), moment(job.created)),
      fact(job.ended ? "Took" : "So far", took(job)),
      fact("Model calls", number(usage.model_calls)),
      fact(
        "Tokens",
        `${short(usage.input_tokens)} in, ${short(usage.output_tokens)} out`,
        `The budget is ${number(job.budget.max_tokens)}.`,
      ),
      usage.cached_input_tokens > 0 &&
        fact("Cached", `${Math.round((100 * usage.cached_input_tokens) / usage.input_tokens)}% of input`),
      fact("Cost", usage.cost_usd == null ? "Price unknown" : dollars(usage.cost_usd)),
      job.batch && fact("Batch", h("a", { href: batchLink(job.batch) }, job.batch)),
      job.after && fact("Continues", linkToJob(job.after)),
      job.comes_from.length === 1 && fact("Comes from", linkToJob(job.comes_from[0])),
      issueLink(job) && fact("Issue", issueLink(job)),
      job.user && fact("User", h("a", { href: withQuery("#/memory", { user: job.user }) }, job.user)),
      job.sender && fact("Sent by", job.sender),
    ),
  );
}

function actions({ page, path, job, opened, toggle, steer }) {
  if (!job.ended)
    return page.confirmed("cancel", ["Cancel job", "Yes, cancel it", "Let it run"], () => steer("cancel"));
  const rate = (rating) =>
    h(
      "button",
      {
        "aria-label": `Rate it ${rating}`,
        title: `Rate it ${rating}`,
        "aria-pressed": job.rating === rating,
        onclick: () => steer("rate", { rating }),
      },
      icon("up", rating === "bad" && "turned"),
    );
  return [
    h("div.segments", rate("good"), rate("bad")),
    job.state !== "succeeded" && pullRequest(job, "a.button"),
    h(
      "button",
      { onclick: () => page.act("report", () => download(`${path}/report`, `${job.id}.md`)) },
      icon("download"),
      "Report",
    ),
    job.findings.length > 0 &&
      Object.entries({ html: "HTML", docx: "Word" }).map(([format, label]) =>
        h(
          "button",
          {
            onclick: () =>
              page.act("report", () => download(`${path}/report?format=${format}`, `${job.id}.${format}`)),
          },
          icon("download"),
          label,
        ),
      ),
    h(
      "button",
      {
        class: job.state === "failed" && "primary",
        "aria-expanded": opened.has(retryDraft(job)),
        onclick: () => opened.has(retryDraft(job)) || toggle(retryDraft(job)),
      },
      icon("again"),
      "Retry",
    ),
    h("a.button", { href: withQuery("#/new", { after: job.id }) }, "Follow up"),
  ];
}
