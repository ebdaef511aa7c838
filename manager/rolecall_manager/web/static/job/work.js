// What the log says of each task: when it waited and ran, and what its model calls cost.

import { sum } from "../format.js";

const STARTS = { assign: "queued", resend: "queued", start: "running", ask: "waiting" };
const ENDS = new Set(["report", "fail", "withdraw", "delegate"]);
const NAMES = {
  _baseline: "tests before",
  _verify: "final tests",
  _after: "earlier job",
  _curate: "memory",
  _deliver: "pull request",
};

export const nameOf = (id) => (Object.hasOwn(NAMES, id) ? NAMES[id] : id.replace(/^_choose-/, "choice of "));

/** A job that pauses with no task's question open waits for its plan to be approved. */
const isAsking = (work) => [...work.values()].some((task) => task.events.at(-1).action === "ask");

/** By task, in order of first assignment. The manager's own calls are among them. */
export function workOf(events) {
  const work = new Map();
  let planner;
  const close = (span, time) => span && (span.to ??= time);
  for (const event of events) {
    const { action, payload, task: id, time } = event;
    if (action === "end") for (const each of work.values()) close(each.spans.at(-1), time);
    if (action === "report" && payload.plan) planner = work.get(id);
    if (!id && action === "pause" && !isAsking(work)) planner?.spans.push({ kind: "waiting", from: time });
    if (!id && action === "decide") close(planner?.spans.at(-1), time);
    if (action === "assign" && !work.has(id))
      work.set(id, { id, role: event.receiver, spans: [], replies: [], events: [] });
    const task = work.get(id);
    if (!task) continue;
    task.events.push(event);
    if (action === "assign") task.round = payload.round;
    if (action === "reply") task.replies.push({ ...payload, round: task.round });
    if (STARTS[action] || ENDS.has(action)) close(task.spans.at(-1), time);
    if (STARTS[action]) task.spans.push({ kind: STARTS[action], from: time });
    if (ENDS.has(action))
      Object.assign(task.spans.at(-1), { outcome: action === "fail" ? "failed" : payload.verdict });
  }
  return work;
}

export const spendOf = (replies) => ({
  input: sum(replies, (reply) => reply.input_tokens),
  output: sum(replies, (reply) => reply.output_tokens),
  cost: replies.some((reply) => reply.cost_usd == null) ? null : sum(replies, (reply) => reply.cost_usd),
});

export const secondsRun = (task, now) =>
  sum(task.spans, ({ kind, from, to }) => (kind === "running" ? (to ?? now) - from : 0));

/** To the scheduler, a task that waits for a person is pending, and one that was cut short is skipped. */
export function stateOf(job, task) {
  if (job.waiting_for.some((awaited) => awaited.task === task.id)) return "waiting";
  if (task.state === "finished" && task.verdict === "revise") return "revise";
  if (task.state !== "skipped" || task.error) return task.state;
  return job.state === "cancelled"
    ? "cancelled"
    : job.state === "failed" && task.attempts
      ? "stopped"
      : "skipped";
}
