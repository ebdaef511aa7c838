// How a change was chosen among its candidates, and what its blind tests showed.

import { h } from "../dom.js";
import { percent } from "../format.js";
import { badge, card, fold, jobLink, output, table, withCode } from "../widgets.js";

export function candidates(job, choice) {
  const { candidates: rows, chosen, reason, task } = choice;
  const points = notes(choice);
  if (rows.length === 1 && !points.length) return null;
  return card(
    rows.length > 1 ? `Candidates for ${task}` : `Blind tests of ${task}`,
    null,
    rows.length > 1 && [h("p.padded", `${chosen} is chosen: ${reason}.`), table(columns(job, choice), rows)],
    points.length > 0 &&
      h(
        "ul.rows.choice",
        points.map((point) => h("li", h("div.main", point))),
      ),
  );
}

function columns(job, { chosen, blind_tests: tests }) {
  const isTried = (row) => !(row.left_out || row.same_as || row.problems.length);
  const passes = (name) => (row) => isTried(row) && outcome(!row.failed.includes(name));
  const passed = (row) => isTried(row) && `${tests.length - row.failed.length} of ${tests.length}`;
  return [
    ["Candidate", (row) => h("a", { href: jobLink(job.id, "tasks", row.task) }, row.task)],
    ["Outcome", (row) => standing(row, chosen)],
    ["Model", (row) => row.model],
    ...(tests.length > 4
      ? [["Blind tests", passed]]
      : tests.map((name) => [name.split("::").at(-1), passes(name)])),
    ["Agreement", (row) => row.agreement != null && percent(row.agreement), "figure"],
    ["Lines", (row) => !row.left_out && String(row.lines), "figure"],
  ];
}

const outcome = (passes) => (passes ? badge("finished", "Passes") : badge("failed", "Fails"));

function standing(row, chosen) {
  if (row.left_out) return badge("skipped", "Left out");
  if (row.same_as) return badge("skipped", `Same as ${row.same_as}`);
  if (row.problems.length) return badge("failed", row.task === chosen ? "Chosen, but fails" : "Fails");
  return row.task === chosen ? badge("finished", "Chosen") : badge("pending", "Sound");
}

function notes({ candidates: rows, blind_tests: tests, dropped, disagreements, ruling }) {
  const kept = tests.filter((name) => dropped.every((test) => test.name !== name)).length;
  const about = (row) =>
    [row.left_out, ...row.problems, ...row.side_effects]
      .filter(Boolean)
      .map((text) => `${row.task}: ${text}`);
  const split = ({ subject, outcomes }) => [
    ruling ? "Settled by the reviewer: " : h("strong.warn", "Disagreement left: "),
    h("code", subject),
    Object.entries(outcomes).map(([task, said]) => h("p.quiet", `${task} ${said}`)),
  ];
  const lost = ({ name, reason, code }) => [
    h("p", "Dropped the blind test ", h("code", name), `, as ${reason}.`),
    code && fold("Its code", {}, output(code)),
  ];
  return [
    ...(kept ? [`Blind tests kept: ${kept}. They were written without sight of the change.`] : []),
    ...dropped.map(lost),
    ...rows.flatMap(about).map(withCode),
    ...disagreements.map(split),
    ...(ruling ? [`The reviewer: ${ruling}`] : []),
  ];
}
