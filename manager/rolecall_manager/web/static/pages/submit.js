import { get, send } from "../api.js";
import { h } from "../dom.js";
import { route, submitted } from "../page.js";
import { field, fold, jobLink, notice, withCode } from "../widgets.js";

const MODES = {
  auto: "Auto: the planner chooses",
  react: "One agent",
  plan: "A plan of tasks",
  reflect: "One agent and a critic",
  team: "The whole team",
  debate: "Debate and vote",
};
const SWITCHES = {
  panel: "Review by a panel of three",
  unattended: "Never wait for a person",
  tolerate_failing: "Accept tests that failed before too",
  allow_test_edits: "Let the team change existing tests",
  allow_network: "Give tests and commands network",
  allow_installs: "Let the team add dependencies unasked",
  no_memory: "Recall and remember nothing",
};

const text = (name, placeholder, more) => h("input", { name, placeholder, spellcheck: "false", ...more });
const amount = (name, placeholder, step) => text(name, placeholder, { type: "number", min: 0, step });
const toggle = (name, label) =>
  h("label.toggle", h("input", { type: "checkbox", name, value: "true" }), label);
const list = (name, placeholder) => h("textarea", { name, placeholder, rows: 2, spellcheck: "false" });
const lines = (typed) =>
  typed
    ?.split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
function json(typed, label) {
  try {
    return typed && JSON.parse(typed);
  } catch (error) {
    throw new Error(`${label} is not valid JSON: ${error.message}`);
  }
}
const choice = (name, options) =>
  h(
    "select",
    { name },
    options.map(([value, label]) => h("option", { value }, label)),
  );

export default function submit(page) {
  let complaint;

  async function sendJob({ docs, check, candidate_model: models, context, output, ...fields }) {
    const lists = { docs: lines(docs), check: lines(check), candidate_model: lines(models) };
    const objects = { context: json(context, "Context"), output: json(output, "Output schema") };
    const job = await send("POST", "/v1/jobs", { ...fields, ...lists, ...objects });
    location.hash = jobLink(job.id);
  }

  page.title = "New job";
  page.view = () => {
    const summary = page.fetched("summary", 0, () => get("/dashboard/summary"));
    const { after } = route().query;
    const onsubmit = submitted((fields) =>
      page.act(
        "submit",
        () => sendJob({ ...fields, after }),
        (text) => (complaint = text),
      ),
    );
    return h(
      "form.narrow.stack",
      { onsubmit },
      h("div.heading", h("h1", "New job")),
      h(
        "section.card.padded.stack",
        after &&
          h(
            "p.quiet",
            "It continues from ",
            h("a", { href: jobLink(after) }, after),
            ", with that job's files and conversation.",
          ),
        field(
          "Goal",
          h("textarea.goal", {
            name: "goal",
            rows: 4,
            required: !summary?.urls.length, // else an issue may give it
            "data-first": true,
            placeholder: "What should the team do?",
          }),
        ),
        summary && [material(summary), shape(summary)],
      ),
      summary && h("section.card", more(summary)),
      complaint && notice("bad", complaint),
      h(
        "div.actions",
        h("button.primary", { "aria-busy": Boolean(page.busy) }, page.busy ? "Submitting…" : "Submit"),
        h("small.wide", h("kbd", "Ctrl"), " ", h("kbd", "Enter")),
      ),
    );
  };
}

function material({ folders, urls }) {
  const places = [...folders, ...urls];
  if (!places.length) {
    return h(
      "p.quiet",
      withCode("To work on a repository or on documents, start `rolecall serve` with `--allow-folder DIR`."),
    );
  }
  return [
    h(
      "div.pair",
      field("Repository", text("repo", "None", { list: "places" }), `In ${places.join(", ")}`),
      field("Test command", text("test", "The project's usual one")),
    ),
    h(
      "datalist",
      { id: "places" },
      places.map((value) => h("option", { value })),
    ),
    field("Documents", list("docs", "Files or folders to research, one a line")),
    urls.length > 0 && [
      field("Issue", text("issue", "A URL to take the goal and the repository from")),
      toggle("pr", "Deliver it as a pull request"),
    ],
  ];
}

const shape = ({ model }) => [
  h("div.pair", field("Mode", choice("mode", Object.entries(MODES))), field("Model", text("model", model))),
  toggle("approve", "Show me the plan before it runs"),
];

const more = ({ roles }) =>
  fold(
    "Budget and more options",
    {},
    h(
      "div.padded.stack",
      h(
        "div.pair",
        field("Most tokens", amount("max_tokens", "20,000,000", 1)),
        field("Most cost, in dollars", amount("max_cost", "No cap", "any")),
        field("Deadline", text("deadline", "None, or such as 30m")),
        field(
          "Priority",
          choice("priority", [
            ["", "Normal"],
            ["high", "High"],
            ["low", "Low"],
          ]),
        ),
        field(
          "Role of a single agent",
          choice("role", [["", "Whichever fits"], ...roles.map((role) => [role, role])]),
        ),
        field("Rounds of rework", amount("rounds", "2", 1)),
        field("Most candidates for a change", amount("candidates", "Up to 4, when needed", 1)),
        field("Most steps of an agent", amount("max_steps", "Its role's own", 1)),
        field("Setup command", text("setup", "None, auto, or such as pip install -e .")),
        field("Key", text("key", "The same key gives the same job")),
        field("User", text("user", "None, so its memories are shared")),
      ),
      field("Further models for candidates", list("candidate_model", "One a line")),
      field("Output schema", list("output", "A JSON schema for the job's output")),
      field("Context", list("context", "A JSON object for the job's tools, which no model sees")),
      field("Checks", list("check", "Lint, types or a build that must pass too, one command a line")),
      h(
        "div.pair",
        Object.entries(SWITCHES).map((each) => toggle(...each)),
      ),
    ),
  );
