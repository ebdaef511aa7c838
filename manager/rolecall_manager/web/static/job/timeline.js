// When each task waited and ran.

import { h } from "../dom.js";
import { duration, now } from "../format.js";
import { colourOf, jobLink } from "../widgets.js";
import { nameOf, secondsRun } from "./work.js";

export const timelineKey = () =>
  h(
    "div.legend.wide",
    h("span.key.queued", "queued"),
    h("span.key.running", "running"),
    h("span.key.revise", "objected or failed"),
    h("span.key.waiting", "waiting for you"),
  );

export function timeline(job, work) {
  const lastSeen = Math.max(...[...work.values()].map((task) => task.events.at(-1).time));
  const [start, end] = [job.created, Math.max(job.ended ?? now(), lastSeen)];
  const share = (seconds) => `${((seconds / (end - start)) * 100).toFixed(2)}%`;

  const bar = ({ kind, from, to = end, outcome }) =>
    h("span.span", {
      class: `${kind} ${outcome ?? ""}`,
      style: `left: ${share(from - start)}; width: ${share(to - from)}`,
      title: [`${kind} for ${duration(to - from)}`, outcome].filter(Boolean).join(": "),
    });
  const row = (task) =>
    h(
      "a.lane",
      { href: jobLink(job.id, "tasks", task.id), style: colourOf(task.role) },
      h("span.name", nameOf(task.id)),
      h("span.track", task.spans.map(bar)),
      h("small", duration(secondsRun(task, end))),
    );
  const ticks = [0, 0.5, 1].map((part) => h("small", duration((end - start) * part)));
  return h("div.timeline", [...work.values()].map(row), h("div.lane", h("span"), h("span.ticks", ticks)));
}
