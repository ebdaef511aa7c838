// What Rolecall's own code checked: the test runs, and the quotations.

import { h } from "../dom.js";
import { oneLine, percent } from "../format.js";
import { inFormWords } from "../options.js";
import { badge, card, empty, jobLink, notice, output } from "../widgets.js";

export function tests({ job }) {
  const [before, check] = [job.tests_before, job.tests_after];
  if (!before && !check?.run && !check?.checks.length) {
    return h("section.card", empty("No test runs", whyNoRuns(job)));
  }
  return [
    check && h("div.stack.tight", conclusions(job, check)),
    check?.run && run("After the change", check.run),
    check?.checks.map((each) => run("Check", each)),
    before && run("Before the change", before),
  ];
}

function whyNoRuns({ ended, state, tasks, error }) {
  if (!ended) return "Tests run before the change and after it.";
  if (state === "succeeded") return "This job had no tests to run.";
  const failed = tasks.find((task) => ["baseline", "verify"].includes(task.kind) && task.error);
  return inFormWords(
    failed ? `The tests could not be run. ${failed.error}` : `The job ended before any test ran. ${error}`,
  );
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

// The forms that rolecall/citing/marks.py reads.
const MARK = /([[【]\^?\d{1,3}(?: *[-–,，、;] *\d{1,3}){0,50}(?:, (?:pp?\.|page|slide) ?[\d–-]+)?[\]】])/;
const LONGEST_RANGE = 100;

function numbersIn(mark) {
  return [...mark.split(/, [ps]/)[0].matchAll(/(\d+)(?: *[-–] *(\d+))?/g)].flatMap(
    ([, first, last = first]) => {
      const length = last - first + 1;
      return length > 0 && length <= LONGEST_RANGE
        ? Array.from({ length }, (_, step) => +first + step)
        : [+first, +last];
    },
  );
}

/** Text in which [1], [2, 7] and [1-3] lead to the job's findings, and say which of those are unverified. */
export const withCitations = (job) => (text) =>
  text.split(MARK).map((part, index) => {
    const numbers = index % 2 ? numbersIn(part) : [];
    if (!numbers.some((number) => job.findings[number - 1])) return part;
    const place = part.match(/, ([ps].*).$/)?.[1];
    return [numbers.map((number) => citation(job, number)), place && ` (${place})`];
  });

function citation(job, number) {
  if (!job.findings[number - 1]) return h("span.warn", `[${number}, no such source]`);
  const { source, quote, verified, problem } = job.findings[number - 1];
  const title = oneLine(problem ?? `${source}: ${quote}`, 300);
  return h(
    "a",
    { href: jobLink(job.id, "sources", number), class: !verified && "warn", title },
    verified ? `[${number}]` : `[${number}, unverified]`,
  );
}

export function sources({ job }, chosen) {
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
      h(
        "ol.rows.findings",
        job.findings.map((each, index) => finding(each, index + 1 === Number(chosen))),
      ),
    ),
  ];
}

function finding(
  { claim, quote, source, page, place, date, confidence, verified, problem, code, follows },
  isChosen,
) {
  const origin = /^https?:\/\//i.test(source)
    ? h("a", { href: source, target: "_blank", rel: "noreferrer" }, source)
    : h("code", source);
  return h(
    "li",
    { "data-target": isChosen },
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
