// What Rolecall's own code checked: the test runs, and the quotations.

import { h } from "../dom.js";
import { oneLine, percent } from "../format.js";
import { badge, card, empty, jobLink, notice, output } from "../widgets.js";

export function tests({ job }) {
  const [before, check] = [job.tests_before, job.tests_after];
  if (!before && !check?.run && !check?.checks.length) {
    return h(
      "section.card",
      empty(
        "No test runs",
        job.ended ? "This job had no tests to run." : "Tests run before the change and after it.",
      ),
    );
  }
  return [
    check && h("div.stack.tight", conclusions(job, check)),
    check?.run && run("After the change", check.run),
    check?.checks.map((each) => run("Check", each)),
    before && run("Before the change", before),
  ];
}

const listed = (title, items) => items.length > 0 && notice("warn", `${title}: ${items.join(", ")}`);
const place = ({ path, first, last }) => `${path}:${first}${last > first ? `-${last}` : ""}`;

const deciding = ({ name, owner, runs_change }) =>
  `${name} (${owner === "user" ? "yours" : "the team's"}${runs_change ? "" : ", coverage not measured"})`;

const conclusions = (job, check) => [
  job.verified &&
    check.run &&
    notice("good", "Verified: the tests pass with the change, and some test fails without it."),
  check.deciding.length > 0 && notice("good", `Deciding tests: ${check.deciding.map(deciding).join(", ")}`),
  job.label === "green" && notice("good", "Green: your tests passed before the change, and still pass."),
  check.problems.map((text) => notice("bad", text)),
  check.fails_without_change === false &&
    notice("warn", check.doubt ?? "No test fails without the change, so the tests do not verify it."),
  check.side_effects.map((text) => notice("warn", `Side effect: ${text}`)),
  check.own_tests_only && notice("warn", "The only tests are the team's own."),
  listed("No test exercises", check.unexercised.map(place)),
  listed("Not measured, so the tests may not run these", check.unmeasured),
  listed("Flaky, and so counted neither way", check.flaky),
  listed("Failed before the change too, and tolerated", check.tolerated),
  listed("Your tests that were removed", check.removed_tests),
  listed("Your tests that were changed", check.changed_tests),
  listed("Your tests and settings were restored first", check.restored),
];

function run(title, { command, status, output: text, runner, stopped, passed, failed, skipped }) {
  const counts = [
    passed > 0 && badge("finished", `${passed} passed`),
    failed > 0 && badge("failed", `${failed} failed`),
    skipped > 0 && badge("skipped", `${skipped} skipped`),
    stopped && badge("failed", `Stopped at the limit on ${stopped}`),
    (!runner || (status !== 0 && !failed)) && badge(status ? "failed" : "finished", `Exit status ${status}`),
  ];
  return card(title, h("div.facts", counts), h("div.padded.run", output(`$ ${command}\n${text}`)));
}

/** Text in which [1] and [1, 2] lead to the job's findings, and say which of those are unverified. */
export const withCitations = (job) => (text) =>
  text.split(/\[(\d+(?:, *\d+)*)\]/).map((part, index) => {
    if (index % 2 === 0) return part;
    const numbers = part.split(",").map(Number);
    const areKnown = numbers.every((number) => job.findings[number - 1]);
    return areKnown ? numbers.map((number) => citation(job, number)) : `[${part}]`;
  });

function citation(job, number) {
  const { source, quote, verified, problem } = job.findings[number - 1];
  const title = oneLine(problem ?? `${source}: ${quote}`, 300);
  return h(
    "a",
    { href: jobLink(job.id, "sources"), class: !verified && "warn", title },
    verified ? `[${number}]` : `[${number}, unverified]`,
  );
}

export function sources({ job }) {
  if (!job.findings.length)
    return h(
      "section.card",
      empty("No sources", "A researcher's findings appear here, each with its quotation."),
    );
  const verified = job.findings.filter((finding) => finding.verified).length;
  return [
    job.unsupported.map(({ sentence, problem }) => notice("bad", `“${sentence}” ${problem}`)),
    card(
      "Findings",
      h("small", `${verified} of ${job.findings.length} quotations found in their source`),
      h("ol.rows.findings", job.findings.map(finding)),
    ),
  ];
}

function finding({ claim, quote, source, page, place, date, confidence, verified, problem, code, follows }) {
  const origin = /^https?:\/\//i.test(source)
    ? h("a", { href: source, target: "_blank", rel: "noreferrer" }, source)
    : h("code", source);
  return h(
    "li",
    h(
      "div.main.stack.tight",
      h("p", claim),
      h("blockquote.verbatim", quote),
      h(
        "div.facts",
        badge(verified ? "verified" : "unverified"),
        origin,
        (page || place) && h("span", place ?? `page ${page}`),
        code && h("span", "computed"),
        date && h("span", date),
        h("span", `the model's confidence: ${percent(confidence)}`),
      ),
      code && output(code),
      problem && h("small", problem),
      follows === false && notice("warn", "A model judges that the claim does not follow from this."),
    ),
  );
}
