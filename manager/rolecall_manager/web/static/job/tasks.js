// Each task's inside: what it was told, what it thought and did, and what it delivered.

import { get } from "../api.js";
import { h } from "../dom.js";
import { counted, dollars, duration, now, oneLine, short } from "../format.js";
import {
  badge,
  empty,
  fold,
  jobLink,
  loading,
  mark,
  markdown,
  notice,
  output,
  roleName,
  withCode,
} from "../widgets.js";
import { nameOf, secondsRun, spendOf, stateOf, workOf } from "./work.js";

const UNSTARTED = { spans: [], replies: [], events: [] };
const ENDINGS = { report: "finished", fail: "failed", withdraw: "skipped", assign: "queued" };

export function tasks(visit, id, round) {
  const { job } = visit;
  const work = workOf(visit.events);
  const all = allTasks(job, work);
  if (!all.length) return h("section.card", empty("No tasks", "The job has no plan."));
  const chosen =
    all.find((task) => task.id === id) ??
    all.find((task) => task.role !== "manager" && !["baseline", "verify"].includes(task.kind)) ??
    all[0];
  const link = (task) =>
    h(
      "a",
      { href: jobLink(job.id, "tasks", task.id), "aria-current": task === chosen },
      mark(stateOf(job, task)),
      h("b", nameOf(task.id)),
      h("small", task.role),
    );
  return h(
    "div.split",
    h("nav.task-list", { "aria-label": "Tasks" }, all.map(link)),
    inside(visit, chosen, work.get(chosen.id) ?? UNSTARTED, Number(round) || chosen.round),
  );
}

/** In the order in which they began. The manager's own calls are known only from the log. */
function allTasks(job, work) {
  const planned = new Map(job.tasks.map((task) => [task.id, task]));
  const fromLog = ({ id, role, round, events }) => ({
    id,
    role,
    round,
    issues: [],
    state: ENDINGS[events.at(-1).action] ?? "running",
  });
  const begun = [...work.values()].map((each) => planned.get(each.id) ?? fromLog(each));
  return [...begun, ...job.tasks.filter((task) => !work.has(task.id))];
}

function inside({ page, job }, task, work, round) {
  const path = `/dashboard/jobs/${encodeURIComponent(job.id)}/transcript`;
  const transcript = page.fetched(`transcript ${round} ${task.id}`, work.events.length, () =>
    get(path, { task: task.id, round }),
  );
  const replies = work.replies.filter((reply) => reply.round === round);
  const facts = [
    roleName(task.role),
    h("span", duration(secondsRun(work, now()))),
    h("span", counted(work.replies.length, "model call")),
    work.replies.length > 0 && h("span", spending(work.replies)),
    task.round > 1 && h("span", `in all ${task.round} rounds`),
  ];
  const roundLink = (_, index) =>
    h(
      "a",
      { href: jobLink(job.id, "tasks", task.id, index + 1), "aria-current": index + 1 === round },
      `Round ${index + 1}`,
    );
  return h(
    "section.card.task",
    { key: `${round} ${task.id}` },
    h(
      "header",
      h("h2", nameOf(task.id)),
      task.round > 1 &&
        h("nav.segments", { "aria-label": "Rounds" }, Array.from({ length: task.round }, roundLink)),
      badge(round < task.round ? endOfRound(work, round) : stateOf(job, task)),
    ),
    h(
      "div.padded.stack.tight",
      h("div.facts", facts),
      task.instruction && h("p.verbatim.bounded", task.instruction),
      told(work, round),
    ),
    transcript?.opening &&
      fold(
        "The prompt",
        {},
        h("div.padded.stack.tight", output(transcript.opening.system), output(transcript.opening.prompt)),
      ),
    transcript
      ? h(
          "ol.steps",
          transcript.steps.map((each, index) => step(each, task.state === "running", replies[index])),
        )
      : loading(),
    outcome(page, work, round),
  );
}

function spending(replies) {
  const { input, output, cost } = spendOf(replies);
  return `${short(input)} tokens in, ${short(output)} out${cost == null ? "" : ` · ${dollars(cost)}`}`;
}

function told(work, round) {
  const assignment = work.events.findLast(
    ({ action, payload }) => action === "assign" && payload.round === round,
  )?.payload;
  return assignment?.feedback.map((text) =>
    h("blockquote.verbatim.bounded", h("small", "Sent back with"), text),
  );
}

function step({ text, thinking, actions }, isRunning, reply) {
  return h(
    "li",
    reply &&
      h(
        "small.spend",
        [reply.purpose, spending([reply]), duration(reply.seconds)].filter(Boolean).join(" · "),
      ),
    thinking && h("p.verbatim.thinking.bounded", thinking),
    text && h("p.verbatim", withCode(text)),
    actions.map((each) => action(each, isRunning)),
  );
}

function action({ tool, arguments: given, result, failed }, isRunning) {
  const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value, null, 2));
  const part = ([label, value]) => h("div", h("small", label), output(shown(value)));
  const state = failed
    ? "failed"
    : result == null && tool !== "finish"
      ? isRunning
        ? "running"
        : "pending"
      : "finished";
  return fold(
    [h("code", tool), h("span.subject", oneLine(shown(Object.values(given)[0] ?? ""))), mark(state)],
    { class: "action" },
    h("div.stack.tight", Object.entries(given).map(part), result != null && part(["result", result])),
  );
}

/** The log has each round's report, where the job has only the last. */
function lastEventOf(work, round) {
  let current;
  const ofRound = work.events.filter(
    ({ action, payload }) => (current = action === "assign" ? payload.round : current) === round,
  );
  return ofRound.at(-1) ?? {};
}

/** A round that another has followed did not stand, whatever it delivered. */
const endOfRound = (work, round) =>
  ({ fail: "failed", report: "revise" })[lastEventOf(work, round).action] ?? "stopped";

function outcome(page, work, round) {
  const { action, payload } = lastEventOf(work, round);
  if (action === "fail") return h("footer", notice("bad", payload.error));
  if (action !== "report") return null;
  const issue = ({ problem, path, line }) =>
    h("li.verbatim", path && h("code", line ? `${path}:${line}` : path), " ", problem);
  return h(
    "footer.stack.tight",
    h(
      "div.facts",
      h("h3", "Delivered"),
      payload.verdict &&
        (payload.verdict === "approve" ? badge("finished", "Approved") : badge("revise", "Objected")),
    ),
    markdown(page, payload.summary),
    payload.issues?.length > 0 && h("ul.issues", payload.issues.map(issue)),
    (payload.check ?? payload).run && output((payload.check ?? payload).run.output),
    payload.data && output(JSON.stringify(payload.data, null, 2)),
  );
}
