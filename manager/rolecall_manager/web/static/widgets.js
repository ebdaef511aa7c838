// The pieces that more than one page is made of.

import { send } from "./api.js";
import { h } from "./dom.js";
import {
  ago,
  capital,
  counted,
  dollars,
  duration,
  lastPart,
  moment,
  now,
  number,
  oneLine,
  percent,
  short,
  sum,
} from "./format.js";
import { icon } from "./icons.js";

const STATES = {
  pending: ["ring", "quiet"],
  queued: ["clock", "quiet"],
  planning: ["spinner", "busy"],
  running: ["spinner", "busy"],
  waiting: ["pause", "warn"],
  finished: ["check", "good"],
  succeeded: ["check", "good"],
  verified: ["shield", "good"],
  green: ["check", "good"],
  unverified: ["alert", "warn"],
  failed: ["cross", "bad"],
  skipped: ["barred", "quiet"],
  cancelled: ["barred", "quiet"],
  stopped: ["barred", "quiet"],
  revise: ["again", "warn", "Sent back"],
};
const BUILT_IN_ROLES = ["researcher", "developer", "tester", "reviewer", "manager"];
const LONGEST_MARKDOWN = 100_000;

export const badge = (state, text = STATES[state][2] ?? capital(state)) =>
  h("span.badge", { class: STATES[state][1] }, icon(STATES[state][0]), text);

export const mark = (state) =>
  h(
    "span.mark",
    { class: STATES[state][1], role: "img", "aria-label": STATES[state][2] ?? state },
    icon(STATES[state][0]),
  );

export const standing = (job) =>
  badge(job.state === "succeeded" && (job.verified || job.changed_files) ? job.label : job.state);

/** The time between an ending and its retry does not count. */
export const took = (job) => duration((job.ended ?? now()) - job.created - job.idle_s);

/** A style that sets --role. A role of the user's own gets a hue from its name. */
export function colourOf(role) {
  if (BUILT_IN_ROLES.includes(role)) return `--role: var(--${role});`;
  const hue = [...role].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 360, 7);
  return `--role: oklch(0.66 0.13 ${hue});`;
}

export const roleName = (role) => h("span.role", { style: colourOf(role) }, role);

export const card = (title, aside, ...body) => h("section.card", h("header", h("h2", title), aside), ...body);

export const empty = (title, text, action) => h("div.empty", h("h3", title), h("p", withCode(text)), action);

export const loading = () => h("div.empty", { role: "status" }, h("p", icon("spinner"), " Loading…"));

export const notice = (tone, text) =>
  h(
    "div.notice",
    { class: tone, role: tone === "bad" ? "alert" : "status" },
    icon(tone === "good" ? "shield" : "alert"),
    h("p", withCode(text)),
  );

/** Rolecall's own messages put commands in backticks. */
export const withCode = (text) =>
  text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));

export const field = (label, control, hint) =>
  h("label.field", h("span", label), control, hint && h("small", hint));

export const searchBox = (label, value, oninput) =>
  h(
    "label.search",
    icon("search"),
    h("input", { type: "search", "aria-label": label, placeholder: label, value, oninput }),
    h("kbd.wide", "/"),
  );

export const fold = (summary, properties, ...body) =>
  h("details.fold", properties, h("summary", icon("chevron"), summary), ...body);

export const output = (text) => h("pre.output", { tabindex: 0 }, text);

/** A column is [heading, cell of a row, class]. */
export function table(columns, rows) {
  const headings = columns.map(([heading, , kind]) => h("th", { scope: "col", class: kind }, heading));
  const line = (row) =>
    h(
      "tr",
      { key: row.id },
      columns.map(([, cell, kind]) => h("td", { class: kind }, cell(row))),
    );
  return h("div.scroller", h("table", h("thead", h("tr", headings)), h("tbody", rows.map(line))));
}

export const jobLink = (id, ...parts) => `#/jobs/${[id, ...parts].map(encodeURIComponent).join("/")}`;

export const batchLink = (id) => `#/batches/${encodeURIComponent(id)}`;

export const linkToJob = (id) => h("a", { href: jobLink(id) }, id);

/** The address comes from a forge, so anything but a web address is left out. */
export const pullRequest = ({ pull_request: pull }, kind = "a") =>
  /^https?:/.test(pull?.url) &&
  h(
    kind,
    { href: pull.url, target: "_blank", rel: "noreferrer" },
    `${pull.draft ? "Draft pull" : "Pull"} request #${pull.number}`,
  );

export const issueLink = ({ issue }, before = "") =>
  /^https?:/.test(issue) &&
  h("a", { href: issue, target: "_blank", rel: "noreferrer" }, `${before}#${lastPart(issue)}`);

export function batchTable(batches) {
  const about = ({ id, first_goal: goal, counts, sender }) => [
    h("a.row-link", { href: batchLink(id) }, goal),
    h("small", [id, counted(sum(Object.values(counts), Number), "job"), sender].filter(Boolean).join(" · ")),
  ];
  function outcomes({ counts: { queued, planning, running, ...ended } }) {
    const shown = Object.entries({ running: queued + planning + running, ...ended }).filter(
      ([, count]) => count,
    );
    return h(
      "div.facts.outcomes",
      shown.map(([state, count]) => badge(state, `${number(count)} ${state}`)),
    );
  }
  const submitted = ({ created }) => h("span", { title: moment(created) }, ago(created));
  return table(
    [
      ["Batch, by its first goal", about, "main"],
      ["Jobs", outcomes],
      ["Submitted", submitted, "figure wide"],
    ],
    batches,
  );
}

export function jobTable(jobs) {
  const known = (job) => (job.issue ? `issue #${lastPart(job.issue)}` : job.key);
  const goal = (job) => [
    h("a.row-link", { href: jobLink(job.id) }, oneLine(job.goal)),
    h("small", [job.id, job.repo && lastPart(job.repo), known(job)].filter(Boolean).join(" · ")),
  ];
  const columns = [
    ["Job", goal, "main"],
    ["State", standing],
    ["Time", took, "figure wide"],
    ["Tokens", ({ usage }) => short(usage.input_tokens + usage.output_tokens), "figure wide"],
    ["Cost", (job) => dollars(job.usage.cost_usd), "figure wide"],
    ["Submitted", (job) => h("span", { title: moment(job.created) }, ago(job.created)), "figure wide"],
  ];
  return table(columns, jobs);
}

export function measuresTable(roles, ...more) {
  const figures = [
    ["Steps", (measures) => number(measures.steps)],
    ["Steps per task", (measures) => number(measures.steps_per_task)],
    ["Wasted steps", (measures) => number(measures.wasted_steps)],
    ["Tool failures", (measures) => percent(measures.tool_failure_rate)],
    [
      "Context per step",
      ({ context_growth: tokens }) => (tokens == null ? number(null) : `+${short(Math.round(tokens))}`),
    ],
    ["Rework rounds", (measures) => number(measures.rework_rounds)],
    ...more,
  ];
  const columns = figures.map(([heading, cell]) => [heading, ([, measures]) => cell(measures), "figure"]);
  return table([["Role", ([role]) => roleName(role)], ...columns], Object.entries(roles));
}

const AS_THEY_ARE = new Set(["a", "code", "pre"]);
const asItIs = (text) => text;

function built(node, words) {
  if (typeof node === "string") return words(node);
  const inner = AS_THEY_ARE.has(node.tag) ? asItIs : words;
  const children = node.children.map((child) => built(child, inner));
  return h(node.tag, linked(node.attributes), children);
}

const linked = (attributes) =>
  attributes.href ? { ...attributes, target: "_blank", rel: "noreferrer" } : attributes;

/** Plain text until the server has sent its tree. `words` makes what is shown of each run of prose. */
export function markdown(page, text, words = asItIs) {
  const tree =
    text.length <= LONGEST_MARKDOWN &&
    page.fetched(`markdown ${text}`, 0, () => send("POST", "/dashboard/markdown", { text }));
  return h("div.prose", tree ? tree.children.map((node) => built(node, words)) : h("p.verbatim", text));
}
