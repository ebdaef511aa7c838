// What a job comes to, in a sentence, and which heap of a backlog it belongs on.

import { counted, oneLine } from "./format.js";
import { inFormWords } from "./options.js";

export const isReady = (job) => job.state === "succeeded" && job.changed_files && job.label !== "unverified";

const isDoubtful = (job) =>
  job.changed_files ? job.label === "unverified" : job.findings.length > 0 && !job.verified;

export function heapOf(job) {
  if (job.state === "succeeded") return isReady(job) ? "ready" : isDoubtful(job) ? "doubtful" : "answered";
  return ["waiting", "failed", "cancelled"].includes(job.state) ? job.state : "running";
}

export function verdictOf(job) {
  if (job.state === "waiting") return oneLine(job.waiting_for[0]?.text ?? "It waits for you.");
  if (!job.ended) return job.notices[0] ?? "";
  if (job.state !== "succeeded") return inFormWords(job.error ?? "");
  return job.changed_files ? ofChange(job.tests_after, job.label) : ofAnswer(job);
}

function ofChange(check, label) {
  if (!check?.run) return "No tests were found, so none verifies the change.";
  const { run, deciding, checks, doubt } = check;
  const ran = run.runner ? `${counted(run.passed, "test")} passed` : "The test command passed";
  const passed = ran + (checks.length ? `, as did ${counted(checks.length, "check")}` : "");
  if (label === "green") return `${passed}, before the change and after it. No test needs the change.`;
  if (label === "unverified")
    return `${passed}. ${doubt ?? "No test fails without the change, so none verifies it."}`;
  const yours = deciding.filter((test) => test.owner === "user").length;
  if (!run.runner || !deciding.length) return `${passed}, and fails without the change.`;
  const whose =
    yours === deciding.length ? "your own" : yours ? `${yours} of them your own` : "written by the team";
  return `${passed}. Without the change, ${deciding.length} ${deciding.length === 1 ? "fails" : "fail"} (${whose}).`;
}

function ofAnswer({ findings, unsupported }) {
  if (!findings.length) return "It changed no files and cites no source, so nothing was checked.";
  const found = findings.filter((finding) => finding.verified).length;
  const rest = unsupported.length
    ? ` They do not bear out ${counted(unsupported.length, "sentence")} of the answer.`
    : "";
  return `${found} of ${counted(findings.length, "finding")} ${found === 1 ? "stands" : "stand"} in the sources.${rest}`;
}

/** What to know before merging, each in a few words. */
export function caveatsOf({ tests_after: check }) {
  const caveats = check && [
    [check.side_effects.length, "side effect"],
    [check.unexercised.length, "untested place"],
    [check.flaky.length, "flaky test"],
    [check.tolerated.length, "tolerated failure"],
    [check.changed_tests.length, "changed test"],
    [check.removed_tests.length, "removed test"],
  ];
  return (caveats ?? []).filter(([count]) => count).map((each) => counted(...each));
}
