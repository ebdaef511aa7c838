// What a person decides: a plan, a tool call or a question that waits.

import { h } from "../dom.js";
import { drafted, dropDraft, hasDraft } from "../drafts.js";
import { counted } from "../format.js";
import { submitted, toast } from "../page.js";
import { field, mark, output, roleName } from "../widgets.js";

export function decision(visit) {
  const [awaited, ...others] = visit.job.waiting_for;
  const draft = `${visit.job.id} ${awaited.task} ${awaited.text}`;
  const steer = (verb, body) => visit.steer(verb, body, draft);
  const [title, onsubmit, body, buttons] = { plan, tool, question }[awaited.kind](
    { ...visit, steer, draft },
    awaited,
  );
  const reject = () => steer("reject", { about: awaited.text });
  const refusal = { plan: "Reject and cancel", tool: "Refuse", question: "Give no answer" }[awaited.kind];
  return h(
    "form.card.decision",
    { ...drafted(draft), onsubmit: submitted(onsubmit) },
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

function plan({ job, opened, toggle, steer, draft }, { text: about, plan }) {
  if (hasDraft(draft)) opened.add(draft);
  const isEdited = opened.has(draft);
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
      h(
        "button",
        { type: "button", onclick: () => (dropDraft(draft), toggle(draft)) },
        isEdited ? "Discard edits" : "Edit",
      ),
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
