import { h } from "../dom.js";
import { oneLine } from "../format.js";
import { badge, card, empty, markdown, measuresTable, output, withCode } from "../widgets.js";
import { candidates } from "./candidates.js";
import { withCitations } from "./evidence.js";
import { graph } from "./graph.js";
import { live } from "./live.js";
import { outcome } from "./outcome.js";
import { conversation } from "./steering.js";
import { timeline, timelineKey } from "./timeline.js";
import { workOf } from "./work.js";

export function summary(visit) {
  const { page, job, events } = visit;
  const work = workOf(events);
  const isUnfinished = job.state !== "succeeded";
  const finished = job.tasks.filter((task) => task.state === "finished").length;
  return [
    outcome(visit),
    oneLine(job.goal, 160) !== job.goal &&
      card("Goal", null, h("p.padded.verbatim.bounded", { tabindex: 0 }, job.goal)),
    job.answer &&
      card(
        isUnfinished ? "What the team last said" : "Answer",
        isUnfinished && badge("unverified", "Unfinished work: do not rely on it"),
        h("div.padded", markdown(page, job.answer, withCitations(job))),
      ),
    job.output != null && card("Output", null, output(JSON.stringify(job.output, null, 2))),
    live(visit),
    conversation(visit),
    job.choices.map((choice) => candidates(job, choice)),
    job.tasks.length
      ? card("Plan", h("small", `${finished} of ${job.tasks.length} finished`), graph(job))
      : card(
          "Plan",
          null,
          job.ended
            ? empty("No plan", "The job ended before it had one.")
            : empty("No plan yet", "Its tasks appear here as soon as it has them."),
        ),
    work.size > 0 && card("Timeline", timelineKey(), timeline(job, work)),
    job.remarks.length > 0 &&
      card(
        "Notes",
        null,
        h(
          "ul.rows",
          job.remarks.map((text) => h("li", h("p", withCode(text)))),
        ),
      ),
    job.measures.steps > 0 && card("How the roles worked", null, measuresTable(job.measures.roles)),
  ];
}
