// The forms with which a person corrects a job: while it runs, and after its end.

import { h } from "../dom.js";
import { drafted, dropDraft, hasDraft } from "../drafts.js";
import { amount, choice, lines, optionsOf, text, toggle as option } from "../options.js";
import { submitted } from "../page.js";
import { card, fold } from "../widgets.js";
import { nameOf } from "./work.js";

const AS_BEFORE = "As before";

export const retryDraft = (job) => `${job.id} retry`;

export function retryForm({ job, steer, toggle }) {
  const [draft, hasSucceeded] = [retryDraft(job), job.state === "succeeded"];
  const names = job.tasks
    .filter((task) => task.kind !== "baseline")
    .map((task) => [task.id, nameOf(task.id)]);
  const { max_tokens: tokens, max_cost: cost, deadline, batch_max_cost: batchCost } = job.budget;
  const command = (job.tests_after?.run ?? job.tests_before)?.command;
  return h(
    "form.card",
    { ...drafted(draft), onsubmit: submitted((fields) => steer("retry", optionsOf(fields), draft)) },
    h("header", h("h2", "Retry"), h("small", "Finished work is kept. A budget is the new total")),
    h(
      "div.padded.stack",
      lines("feedback", null, { spellcheck: "true" }),
      h(
        "div.pair",
        choice("from_task", [["", hasSucceeded ? "The last work done" : "Where it stopped"], ...names]),
        amount("max_tokens", tokens),
        amount("max_cost", cost ?? "No cap", "any"),
        text("deadline", deadline ? `${deadline}s, from the retry` : "None, or such as 30m"),
        batchCost != null && amount("batch_max_cost", batchCost, "any"),
      ),
    ),
    fold(
      "How it is tested",
      { open: /--(test|setup|check|allow-|tolerate-)|^The setup/.test(job.error ?? "") },
      h(
        "div.padded.stack",
        h(
          "div.pair",
          text("test", command ?? AS_BEFORE),
          text("setup", AS_BEFORE),
          text("test_timeout", AS_BEFORE),
        ),
        lines("check", `${AS_BEFORE}, or one command a line`),
        h(
          "div.pair",
          ["tolerate_failing", "allow_test_edits", "allow_network", "allow_installs"].map(option),
        ),
      ),
    ),
    h(
      "footer.actions",
      h("button.primary", "Retry the job"),
      h("button", { type: "button", onclick: () => (dropDraft(draft), toggle(draft)) }, "Discard"),
    ),
  );
}

/** What the user has told the job, and while it runs a way to tell it more. */
export function conversation({ job, events, steer }) {
  const said = events.flatMap(
    ({ action, payload }) => ({ tell: payload.text, retry: payload.feedback })[action] ?? [],
  );
  const draft = `${job.id} tell`;
  const form = () =>
    h(
      "form.padded.tell",
      {
        ...drafted(draft),
        onsubmit: submitted((fields) =>
          job.ended ? steer("retry", { feedback: fields.text }, draft) : steer("tell", fields, draft),
        ),
      },
      h("textarea", {
        name: "text",
        rows: 1,
        required: true,
        "aria-label": "Tell the team",
        placeholder: "Heard at the next step",
      }),
      h("button", job.ended ? "Retry with it" : "Tell"),
    );
  const canHear = hasDraft(draft) || (!job.ended && !job.tasks.some((task) => task.kind === "land"));
  const rows = said.map((text) => h("li.verbatim", text));
  return (
    (canHear || said.length > 0) && card("Your corrections", null, h("ul.rows", rows), canHear && form())
  );
}
