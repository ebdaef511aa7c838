// What a job that has ended comes to, and the next step.

import { get, send } from "../api.js";
import { h } from "../dom.js";
import { caveatsOf, isReady, verdictOf } from "../verdict.js";
import { badge, card, jobLink, linkToJob, pullRequest, withCode } from "../widgets.js";
import { retryDraft } from "./steering.js";

export function outcome(visit) {
  const { job } = visit;
  if (job.state !== "succeeded") return null; // the reason stands above every tab
  const checks =
    job.tests_after?.checks.map((run) => badge(run.status ? "failed" : "finished", run.command)) ?? [];
  const [tab, label] = job.changed_files ? ["tests", "See the test runs"] : ["sources", "See the sources"];
  return card(
    "Evidence",
    (job.tests_after?.run || job.findings.length > 0) && h("a", { href: jobLink(job.id, tab) }, label),
    h(
      "div.padded.stack.tight.outcome",
      h("p.lead", withCode(verdictOf(job))),
      h(
        "div.facts",
        checks,
        caveatsOf(job).map((text) => badge("unverified", text)),
      ),
      job.landed.length > 0 && h("div.facts", "Landed:", job.landed.map(linkToJob)),
      job.left_out.map(({ job: id, cause }) => h("p", "Left out ", linkToJob(id), ": ", withCode(cause))),
    ),
    job.changed_files && h("footer.actions", nextSteps(visit)),
  );
}

function nextSteps({ page, path, job, steer, toggle }) {
  const summary = page.fetched("summary", 0, () => get("/dashboard/summary"));
  const refresh = async () => (location.hash = jobLink((await send("POST", `${path}/refresh`)).id));
  const step = (label, onclick) => h("button", { onclick }, label);
  return [
    h("a.button.primary", { href: jobLink(job.id, "changes") }, "Read the change"),
    pullRequest(job, "a.button") ||
      (summary?.has_forges && job.repo && step("Open a pull request", () => steer("pr"))),
    job.repo && step("Verify on the latest files", () => page.act("refresh", refresh)),
    isReady(job)
      ? job.repo && h("code.command", `rolecall apply ${job.id}`)
      : step("Ask for a test", () => toggle(retryDraft(job))),
  ];
}
