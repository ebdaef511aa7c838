import { get, send, withQuery } from "../api.js";
import { chart } from "../charts.js";
import { h } from "../dom.js";
import { ago, counted, duration, number, oneLine, percent } from "../format.js";
import { icon } from "../icons.js";
import { toast } from "../page.js";
import {
  batchTable,
  card,
  colourOf,
  empty,
  jobLink,
  jobTable,
  mark,
  measuresTable,
  notice,
  roleName,
  table,
} from "../widgets.js";

const RANGES = [
  [900, "15 min"],
  [3600, "1 h"],
  [21600, "6 h"],
  [86400, "24 h"],
];
const CHARTS = [
  { title: "Queued tasks", figure: "queued", format: number },
  { title: "Oldest wait", figure: "oldest_s", format: duration, units: [3600, 60] },
  { title: "Tasks done a minute", figure: "per_minute", format: number },
];
const WANTS = { plan: "Review the plan", tool: "Review the call", question: "Answer" };

export default function overview(page) {
  let summary, queues, measures, recent, waiting, batches, history;
  const wantedWorkers = new Map();
  let seconds = RANGES[0][0];
  const pointer = {
    move(time) {
      pointer.time = time;
      page.draw();
    },
  };

  const load = () =>
    Promise.all([
      get("/dashboard/summary"),
      get("/v1/queues"),
      get("/v1/measures"),
      get("/v1/jobs", { limit: 6 }),
      get("/dashboard/waiting"),
      get("/dashboard/batches", { limit: 3 }),
    ]);
  const refresh = page.keepLoading(
    2000,
    load,
    (all) => ([summary, queues, measures, recent, waiting, batches] = all),
  );
  const loadHistory = page.keepLoading(
    10_000,
    () => get("/dashboard/history", { seconds }),
    (found) => (history = found),
  );

  /** Clicks that come while a change is under way add up, and are sent once it is done. */
  async function scale(role, count) {
    const isSending = wantedWorkers.has(role);
    wantedWorkers.set(role, count);
    page.draw();
    if (isSending) return;
    try {
      for (let sent; sent !== wantedWorkers.get(role);) {
        sent = wantedWorkers.get(role);
        await send("PUT", `/v1/workers/${encodeURIComponent(role)}`, { count: sent });
        await refresh();
      }
    } catch (failure) {
      toast("bad", failure.message);
    }
    wantedWorkers.delete(role);
    page.draw();
  }

  function workers([role, queue]) {
    const count = wantedWorkers.get(role) ?? queue.workers.length;
    const step = (name, label, to) =>
      h(
        "button",
        {
          "aria-label": `${label} ${role} worker`,
          disabled: to < 0,
          onclick: () => scale(role, to),
        },
        icon(name),
      );
    const shown = h(
      "span",
      {
        title: queue.workers.map(({ host, pid }) => `${host}, process ${pid}`).join("\n"),
        "aria-busy": wantedWorkers.has(role),
      },
      count,
    );
    if (!summary.scalable.includes(role)) return shown;
    return h("div.stepper", step("minus", "Remove a", count - 1), shown, step("plus", "Add a", count + 1));
  }

  function activity() {
    const roles = Object.keys(queues.roles);
    const range = ([value, label]) =>
      h(
        "button",
        { "aria-pressed": value === seconds, onclick: () => ((seconds = value), loadHistory()) },
        label,
      );
    return card(
      "Activity",
      [
        h("div.legend.wide", roles.map(roleName)),
        h("div.segments", { role: "group", "aria-label": "Range" }, RANGES.map(range)),
      ],
      history?.points.length
        ? h(
            "div.charts",
            CHARTS.map((kind) => chart(kind, history, roles, pointer)),
          )
        : empty("No samples yet", "A running manager samples the queues every ten seconds."),
    );
  }

  page.title = "Overview";
  page.view = () =>
    summary && [
      h("h1.unseen", "Overview"),
      h("div.stack.tight", troubles(queues)),
      tiles(summary.jobs, measures),
      waiting.length > 0 &&
        card(
          "Waiting for you",
          [h("small", "The oldest first"), allJobs("waiting")],
          h("ul.rows", waiting.map(wish)),
        ),
      batches.length > 0 &&
        card("Latest batches", h("a", { href: "#/batches" }, "View all"), batchTable(batches)),
      card(
        "Team",
        h("small", counted(queues.managers.length, "manager")),
        table(queueColumns(workers), Object.entries(queues.roles)),
      ),
      activity(),
      card("Latest jobs", recent.length > 0 && allJobs(), recent.length ? jobTable(recent) : noJobs()),
      measures.steps > 0 &&
        card("How the roles work", h("small", "All jobs so far"), roleMeasures(measures.roles)),
    ];
}

export const noJobs = () =>
  empty(
    "No jobs yet",
    "Give the team a goal here, or with `rolecall run`.",
    h("a.button.primary", { href: "#/new" }, "New job"),
  );

const allJobs = (state) => h("a", { href: withQuery("#/jobs", { state }) }, "View all");

function troubles({ roles, managers, set_aside: setAside }) {
  const unserved = Object.entries(roles).filter(([, queue]) => queue.queued && !queue.workers.length);
  return [
    !managers.length &&
      notice(
        "warn",
        "No manager is running, so no job moves. Start one with `rolecall up` or `rolecall manager`.",
      ),
    unserved.map(([role]) => notice("warn", `Tasks for the role ${role} are waiting: it has no worker.`)),
    setAside.length > 0 &&
      notice("warn", `${counted(setAside.length, "malformed message")} set aside. See \`rolecall queues\`.`),
  ];
}

function tiles(jobs, measures) {
  const tile = (label, value, note, state, tone) =>
    h(
      "a.card.tile",
      { href: withQuery("#/jobs", { state }), class: tone },
      h("span", label),
      h("b", value),
      h("small", note),
    );
  return h(
    "div.tiles",
    tile(
      "Running",
      number(jobs.running),
      `${number(jobs.planning)} planning, ${number(jobs.queued)} queued`,
      "running",
    ),
    tile(
      "Waiting for you",
      number(jobs.waiting),
      "plans and questions",
      "waiting",
      jobs.waiting > 0 && "warn",
    ),
    tile(
      "Completion rate",
      percent(measures.completion_rate),
      `${number(measures.succeeded)} succeeded, ${number(measures.failed)} failed`,
      "failed",
    ),
    tile(
      "Verified",
      number(measures.verified),
      `of ${number(measures.succeeded)} that succeeded`,
      "succeeded",
    ),
  );
}

function wish(job) {
  const [awaited] = job.waiting_for;
  return h(
    "li",
    { key: job.id },
    mark("waiting"),
    h(
      "div.main",
      h("a.row-link", { href: jobLink(job.id) }, oneLine(job.goal)),
      h("small", `${oneLine(awaited?.text ?? "")} · ${ago(job.created)}`),
    ),
    h("span.button.wide", { "aria-hidden": true }, WANTS[awaited?.kind]),
  );
}

function queueColumns(workers) {
  const load = ([role, { running, slots, waiting_for: waits }]) =>
    h(
      "div.load",
      h("div.meter.wide", {
        style: `${colourOf(role)} --share: ${slots ? Math.min(running / slots, 1) : 0}`,
      }),
      h("span", `${running} of ${slots}`),
      Object.entries(waits).map(([what, count]) => h("small.wide", `${count} waiting for ${what}`)),
    );
  return [
    ["Role", ([role]) => roleName(role)],
    ["Slots in use", load, "stretch"],
    ["Queued", ([, queue]) => number(queue.queued), "figure"],
    ["Oldest wait", ([, queue]) => (queue.queued ? duration(queue.oldest_s) : number(null)), "figure wide"],
    ["Workers", workers, "figure"],
  ];
}

const roleMeasures = (roles) =>
  measuresTable(
    Object.fromEntries(Object.entries(roles).filter(([, measures]) => measures.steps)),
    ["Completed", (measures) => percent(measures.completion_rate)],
    ["Rated good", ({ good, bad }) => (good + bad ? `${good} of ${good + bad}` : number(null))],
  );
