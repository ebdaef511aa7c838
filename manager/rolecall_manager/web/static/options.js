// The job options as the forms show them. Errors name them by flag or field, which is put into these words.

import { h } from "./dom.js";
import { field } from "./widgets.js";

const LABELS = {
  goal: "Goal",
  repo: "Repository",
  docs: "Documents",
  issue: "Issue",
  pr: "Deliver it as a pull request",
  mode: "Mode",
  model: "Model",
  approve: "Show me the plan before it runs",
  test: "Test command",
  setup: "Setup command",
  check: "Checks",
  test_timeout: "Time limit of a test run",
  max_tokens: "Most tokens",
  max_cost: "Most cost, in dollars",
  batch_max_cost: "Most cost of the batch",
  deadline: "Deadline",
  priority: "Priority",
  role: "Role of a single agent",
  rounds: "Rounds of rework",
  candidates: "Most candidates for a change",
  candidate_model: "Further models for candidates",
  max_steps: "Most steps of an agent",
  key: "Key",
  user: "User",
  output: "Output schema",
  context: "Context",
  panel: "Review by a panel of three",
  unattended: "Never wait for a person",
  tolerate_failing: "Accept tests that failed before too",
  allow_test_edits: "Let the team change existing tests",
  allow_network: "Give tests and commands network",
  allow_installs: "Let the team add dependencies unasked",
  no_memory: "Recall and remember nothing",
  feedback: "What should change",
  from_task: "Start from",
};
const OTHER_NAMES = { from: "from_task", checks: "check", timeout: "test_timeout" };

const labelOf = (name) => new Map(Object.entries(LABELS)).get(OTHER_NAMES[name] ?? name);
const quoted = (name, otherwise) => (labelOf(name) ? `“${labelOf(name)}”` : otherwise);

const NAMES = /`[^`\n]*`|(?<![\w-])--([a-z][a-z-]*)|(?<=^|[:;] )([a-z_]+)(?:[.[][\w.[\]]*)?(?=: )/g;
const ADVICE = /(?<=\bwith )--([a-z][a-z-]*)/g;

/** Commands in backticks stay as they are. So does a program's output, which follows the first line. */
export function inFormWords(text) {
  const [first, ...output] = text.split("\n");
  const named = (found, flag, name) => quoted(flag?.replaceAll("-", "_") ?? name, found);
  return [first.replace(NAMES, named), ...output.map((line) => line.replace(ADVICE, named))].join("\n");
}

export const text = (name, placeholder, hint, more) =>
  field(LABELS[name], h("input", { name, placeholder, spellcheck: "false", ...more }), hint);

export const amount = (name, placeholder, step = 1) =>
  text(name, placeholder, null, { type: "number", min: 0, step });

export const lines = (name, placeholder, more) =>
  field(LABELS[name], h("textarea", { name, placeholder, rows: 2, spellcheck: "false", ...more }));

export const toggle = (name) =>
  h("label.toggle", h("input", { type: "checkbox", name, value: "true" }), LABELS[name]);

export const choice = (name, options) =>
  field(
    LABELS[name],
    h(
      "select",
      { name },
      options.map(([value, label]) => h("option", { value }, label)),
    ),
  );

/** Turns a form's fields into the body of a request. */
export function optionsOf(fields) {
  const asList = (typed) => typed.split(/\s*\n\s*/);
  function asJson(typed, name) {
    try {
      return JSON.parse(typed);
    } catch (error) {
      throw new Error(`${name}: is not valid JSON. ${error.message}`);
    }
  }
  const readers = { docs: asList, check: asList, candidate_model: asList, context: asJson, output: asJson };
  return Object.fromEntries(
    Object.entries(fields).map(([name, typed]) => [name, readers[name]?.(typed, name) ?? typed]),
  );
}
