// What a person decides: a plan, a tool call or a question that waits, and a retry.

import { h } from "../dom.js";
import { counted } from "../format.js";
import { submitted, toast } from "../page.js";
import { field, mark, output, roleName } from "../widgets.js";
import { nameOf } from "./work.js";

export function decision(visit) {
  const [awaited, ...others] = visit.job.waiting_for;
  const [title, onsubmit, body, buttons] = { plan, tool, question }[awaited.kind](visit, awaited);
  const reject = () => visit.steer("reject", { about: awaited.text });
  const refusal = { plan: "Reject and cancel", tool: "Refuse", question: "Give no answer" }[awaited.kind];
  return h(
    "form.card.decision",
    { key: JSON.stringify(awaited), onsubmit: submitted(onsubmit) },
    h(
      "header",
      mark("waiting"),
      h("h2", title),
      others.length > 0 && h("small", `${others.length} more after this`),
    ),
    body,
    h("footer.actions", buttons, h("button", { type: "button", onclick: reject }, refusal)),
  );
}

function plan({ job, opened, toggle, steer }, { text: about, plan }) {
  const isEdited = opened.has("plan");
  const step = (task) =>
    h(
      "li",
      h(
        "div.facts",
        h("b", task.id),
        roleName(task.role),
        task.needs.length > 0 && h("span", `after ${task.needs.join(", ")}`),
      ),
      h("p.verbatim", task.instruction),
      task.tool && output(`${task.tool} ${JSON.stringify(task.arguments, null, 2)}`),
      task.accept.length > 0 && h("small", `Must meet: ${task.accept.join("; ")}`),
    );

  function approve(fields) {
    try {
      steer("approve", { about, plan: isEdited ? JSON.parse(fields.plan) : undefined });
    } catch (error) {
      toast("bad", `The plan is not valid JSON: ${error.message}`);
    }
  }

  const editor = () =>
    field(
      "The plan, as JSON",
      h("textarea.code", { name: "plan", rows: 18, spellcheck: "false" }, written(plan)),
    );
  return [
    `Approve this plan of ${counted(plan.tasks.length, "task")}?`,
    approve,
    h(
      "div.padded.stack",
      job.plan_reason && h("p.quiet", job.plan_reason),
      isEdited ? editor() : h("ol.plan", plan.tasks.map(step)),
    ),
    [
      h("button.primary", "Approve"),
      h("button", { type: "button", onclick: () => toggle("plan") }, isEdited ? "Discard edits" : "Edit"),
    ],
  ];
}

/** Without the fields that say nothing. A tool's arguments stay as they are. */
function written(plan) {
  const saysSomething = ([, value]) => value && (typeof value !== "object" || Object.keys(value).length);
  const brief = (fields) => Object.fromEntries(Object.entries(fields).filter(saysSomething));
  return JSON.stringify(brief({ ...plan, tasks: plan.tasks.map(brief) }), null, 2);
}

const tool = ({ steer }, { task, text: about }) => [
  `Task ${task} wants to run a tool`,
  () => steer("approve", { about }),
  h("div.padded", output(about)),
  h("button.primary", "Allow"),
];

const question = ({ steer }, { task, text: about }) => [
  `Task ${task} has a question`,
  ({ text = "" }) => steer("answer", { about, text }),
  h(
    "div.padded.stack",
    h("p.verbatim", about),
    field("Your answer", h("textarea", { name: "text", rows: 2, required: true })),
  ),
  h("button.primary", "Send answer"),
];

export function retryForm({ job, steer, toggle }) {
  const hasSucceeded = job.state === "succeeded";
  const names = job.tasks.filter((task) => task.kind !== "baseline").map((task) => task.id);
  const start = h(
    "select",
    { name: "from_task" },
    h("option", { value: "" }, hasSucceeded ? "The last work done" : "Where it stopped"),
    names.map((name) => h("option", { value: name }, nameOf(name))),
  );
  return h(
    "form.card",
    { onsubmit: submitted((fields) => steer("retry", fields)) },
    h("header", h("h2", "Retry"), h("small", "Finished work is kept")),
    h(
      "div.padded.stack",
      field("What should change", h("textarea", { name: "feedback", rows: 2, required: hasSucceeded })),
      h(
        "div.pair",
        field("Start from", start),
        field(
          "Most tokens, in all",
          h("input", { name: "max_tokens", type: "number", min: 1, placeholder: job.budget.max_tokens }),
        ),
        field(
          "Most cost, in all",
          h("input", {
            name: "max_cost",
            type: "number",
            min: 0,
            step: "any",
            placeholder: job.budget.max_cost ?? "No cap",
          }),
        ),
      ),
    ),
    h(
      "footer.actions",
      h("button.primary", "Retry the job"),
      h("button", { type: "button", onclick: () => toggle("retry") }, "Close"),
    ),
  );
}
