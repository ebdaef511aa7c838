// What each running task is writing or doing at this moment.

import { events } from "../api.js";
import { h } from "../dom.js";
import { pause } from "../page.js";
import { card, roleName } from "../widgets.js";

const CHARACTERS_SHOWN = 1200;

/** Keeps `visit.live` up to date. A stream always begins at the job's start. */
export async function listen(visit) {
  const { page } = visit;
  for (; !page.signal.aborted; await pause(300)) {
    if (document.hidden || !visit.job || visit.job.ended) continue;
    const stop = new AbortController();
    document.addEventListener("visibilitychange", () => stop.abort(), { signal: stop.signal });
    try {
      const signal = AbortSignal.any([page.signal, stop.signal]);
      for await (const chunks of events(`${visit.path}/stream`, null, signal)) {
        for (const chunk of chunks) visit.live.set(chunk.task, after(visit.live.get(chunk.task), chunk));
        page.draw();
        await pause(50);
      }
    } catch {
      // The job's own request shows what is wrong.
    }
    stop.abort();
    await pause(1000);
  }
}

function after(before, { kind, text, tool }) {
  if (kind === "text") return { ...before, text: ((before?.text ?? "") + text).slice(-CHARACTERS_SHOWN) };
  if (kind === "start") return { text: "", note: "writing" };
  if (kind === "restart") return { text: "", note: "the reply starts again" };
  return { ...before, note: kind === "tool_call" ? `running ${tool}` : `ran ${tool}` };
}

export function live({ job, live: latest }) {
  const running = job.tasks.filter((task) => task.state === "running" && latest.has(task.id));
  const row = ({ id, role }) =>
    h(
      "li",
      h(
        "div.stack.tight",
        h("div.facts", h("code", id), roleName(role), h("span", latest.get(id).note)),
        h("p.verbatim", latest.get(id).text),
      ),
    );
  return running.length > 0 && card("Now", null, h("ul.rows.live", running.map(row)));
}
