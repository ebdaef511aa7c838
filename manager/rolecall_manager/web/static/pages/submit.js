import { get, request } from "../api.js";
import { h } from "../dom.js";
import { drafted, dropDraft } from "../drafts.js";
import { amount, choice, lines, optionsOf, text, toggle } from "../options.js";
import { route, submitted } from "../page.js";
import { fold, jobLink, linkToJob, notice, withCode } from "../widgets.js";

const MODES = {
  auto: "Auto: as much of the team as it takes",
  react: "One agent",
  plan: "A plan of tasks",
  reflect: "One agent and a critic",
  team: "The whole team",
  debate: "Debate and vote",
};
const PRIORITIES = { "": "Normal", high: "High", low: "Low" };
const SWITCHES = [
  "panel",
  "unattended",
  "tolerate_failing",
  "allow_test_edits",
  "allow_network",
  "allow_installs",
  "no_memory",
];

export default function submit(page) {
  let complaint, earlier;

  async function sendJob(fields, draft) {
    complaint = earlier = null;
    const response = await request("/v1/jobs", { method: "POST", body: optionsOf(fields) });
    const job = await response.json();
    if (response.headers.has("idempotent-replayed")) {
      earlier = job.id;
      throw new Error("key: an earlier job has it, so no new job was made. Change it, or clear it.");
    }
    dropDraft(draft);
    location.hash = jobLink(job.id);
  }

  page.title = "New job";
  page.view = () => {
    const summary = page.fetched("summary", 0, () => get("/dashboard/summary"));
    const { after } = route().query;
    const draft = `new ${after ?? ""}`;
    const onsubmit = submitted((fields) =>
      page.act(
        "submit",
        () => sendJob({ ...fields, ...(after && { after }) }, draft),
        (text) => (complaint = text),
      ),
    );
    return h(
      "form.narrow.stack",
      { ...drafted(draft), onsubmit },
      h("div.heading", h("h1", "New job")),
      h(
        "section.card.padded.stack",
        after &&
          h("p.quiet", "It continues from ", linkToJob(after), ", with that job's files and conversation."),
        lines("goal", "What should the team do?", {
          class: "goal",
          rows: 4,
          spellcheck: "true",
          required: !summary?.urls.length, // else an issue may give it
          "data-first": true,
        }),
        summary && [material(summary), shape(summary)],
      ),
      summary && h("section.card", more(summary)),
      complaint && notice("bad", complaint),
      h(
        "div.actions",
        h("button.primary", { "aria-busy": Boolean(page.busy) }, page.busy ? "Submitting…" : "Submit"),
        earlier && h("a.button", { href: jobLink(earlier) }, "Open the earlier job"),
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
      text("repo", "None", `In ${places.join(", ")}`, { list: "places" }),
      text("test", "The project's usual one"),
    ),
    h(
      "datalist",
      { id: "places" },
      places.map((value) => h("option", { value })),
    ),
    lines("docs", "Files or folders to research, one a line"),
    urls.length > 0 && [text("issue", "A URL to take the goal and the repository from"), toggle("pr")],
  ];
}

const shape = ({ model }) => [
  h("div.pair", choice("mode", Object.entries(MODES)), text("model", model)),
  toggle("approve"),
];

const more = ({ roles }) =>
  fold(
    "Budget and more options",
    {},
    h(
      "div.padded.stack",
      h(
        "div.pair",
        amount("max_tokens", "20,000,000"),
        amount("max_cost", "No cap", "any"),
        text("deadline", "None, or such as 30m"),
        choice("priority", Object.entries(PRIORITIES)),
        choice("role", [["", "Whichever fits"], ...roles.map((role) => [role, role])]),
        amount("rounds", "2"),
        amount("candidates", "Up to 4, when needed"),
        amount("max_steps", "Its role's own"),
        text("setup", "None, auto, or such as pip install -e ."),
        text("test_timeout", "10m"),
        text("key", "The same key gives the same job"),
        text("user", "None, so its memories are shared"),
      ),
      lines("candidate_model", "One a line"),
      lines("output", "A JSON schema for the job's output"),
      lines("context", "A JSON object for the job's tools, which no model sees"),
      lines("check", "Lint, types or a build that must pass too, one command a line"),
      h("div.pair", SWITCHES.map(toggle)),
    ),
  );
