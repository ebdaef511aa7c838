"""A handle on one job."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Unpack, get_args

from rolecall.client import branches, following, landing, pull_requests, telling
from rolecall.client.options import TestingOptions
from rolecall.client.plan_files import read_plan
from rolecall.client.readers import LogReader
from rolecall.client.reports import report_of
from rolecall.client.reports.formats import format_named, report_file
from rolecall.client.saving import save_result
from rolecall.client.session import Session
from rolecall.client.streams import StreamReader
from rolecall.client.submissions import budget_with, check_prices, testing_with
from rolecall.client.views import awaited_by
from rolecall.errors import InputError
from rolecall.files.git import GitError
from rolecall.protocol import jobs
from rolecall.protocol.messages import Cancel, Decide, Decision, Event, Reason, Retry, RetryOptions
from rolecall.protocol.plans import MAX_TEXT
from rolecall.protocol.statements import has_key
from rolecall.protocol.streams import Chunk
from rolecall.protocol.views import PullRequestLink, Result


class Job:
    def __init__(self, session: Session, job_id: str) -> None:
        self.id = job_id
        self._session = session

    def __repr__(self) -> str:
        return f"Job({self.id!r})"

    def status(self) -> Result:
        return self._session.results([self.id])[0]

    def wait(self, timeout: float | None = None) -> Result:
        return self._session.wait([self.id], timeout)[0]

    def events(self, follow: bool = False, after: str = "0") -> Iterator[Event]:
        """Yields the job's log. With `follow`, it goes on until the job ends."""
        return chain.from_iterable(following.pages(LogReader(self._session, self.id, follow, after)))

    def stream(self) -> Iterator[Chunk]:
        """Yields the models' text and the tools' calls and results, from the job's start to its end."""
        return chain.from_iterable(following.pages(StreamReader(self._session, self.id)))

    def diff(self, *, whole: bool = False) -> bytes:
        """Returns the change as `git apply` reads it, in bytes, since its files may have any encoding.

        The `whole` change includes those of the earlier jobs whose files this one builds on.
        """
        if whole:
            return branches.whole_patch(self._session.services.store, self._session.record(self.id))
        patch = branches.patch_of(self._session, self._session.record(self.id))
        return patch.text() if patch else b""

    def diff_text(self) -> str:
        """Returns the change for reading, with each file decoded. To apply it, use `diff`."""
        patch = branches.patch_of(self._session, self._session.record(self.id))
        return patch.readable() if patch else ""

    def report(self) -> str:
        patch = branches.patch_of(self._session, self._session.record(self.id))
        return report_of(self.status(), patch.summary() if patch else "")

    def report_file(self, format: str) -> bytes:
        """Returns the report as a file in the format md, html or docx."""
        return report_file(self.report(), self.status(), format_named(format))

    def save(self, folder: str | Path, formats: Sequence[str] = ()) -> None:
        """Writes report.md, changes.patch and files/, replacing an earlier result but no other file.

        The report is also written in each of the `formats`: html or docx.
        """
        wanted = map(format_named, ["md", *([formats] if isinstance(formats, str) else formats)])
        reports = {format: self.report_file(format) for format in wanted}
        patch = branches.patch_of(self._session, self._session.record(self.id))
        try:
            save_result(Path(folder), reports, patch)
        except (OSError, GitError) as error:
            raise InputError(f"Cannot write to {folder}: {error}") from None

    def apply(self, repo: str | Path | None = None, *, with_uncommitted: bool = False) -> str:
        """Puts the change on a new branch, and gives its name. The checkout's files stay as they are."""
        return branches.apply(self._session, self._session.record(self.id), repo, with_uncommitted)

    def pr(self, *, approve_ci: bool = False) -> PullRequestLink:
        """Opens or updates the job's pull request. A change to CI files is pushed only with `approve_ci`."""
        store = self._session.services.store
        stored = store.jobs.get(self.id)
        branches.check_has_change(stored.job)
        if not approve_ci and (files := ", ".join(pull_requests.ci_files_in(store, stored.job))):
            raise InputError(
                f"Job {self.id} changes the CI files {files}, which CI runs as soon as they are pushed."
                f" Read `rolecall diff {self.id}`, and then add --approve-ci."
            )
        return pull_requests.deliver(store, self._session.settings, stored)

    def refresh(self, repo: str | Path | None = None) -> "Job":
        """Returns a new job, which moves the change onto the repository as it is now and verifies it."""
        return Job(self._session, landing.refresh(self._session, self._session.record(self.id), repo))

    def cancel(self) -> Result:
        """Stops the job. One that has already ended stays as it is."""
        if not self._session.record(self.id).ended:
            message = Cancel(job=self.id, payload=Reason(reason="Cancelled by the user."))
            self._session.request(message, lambda job: job.ended is not None)
        return self.status()

    def tell(self, text: str, key: str | None = None) -> Result:
        """Says something to a job that has not ended, or raises JobEnded. A known `key` changes nothing."""
        telling.tell(self._session, self.id, text, key)
        return self.status()

    def retry(
        self,
        from_task: str | None = None,
        feedback: str | None = None,
        *,
        max_tokens: int | None = None,
        max_cost: float | None = None,
        deadline: float | str | None = None,
        batch_max_cost: float | None = None,
        key: str | None = None,
        **options: Unpack[TestingOptions],
    ) -> Result:
        """Goes on with a job that has ended, and keeps its finished work. A budget is the new total.

        The `options` replace the job's own. A `key` names the feedback, as in `tell`.
        """
        job, feedback = self._session.record(self.id), telling.checked_feedback(feedback, key)
        if has_key(job.said, key):
            return self.status()
        testing = testing_with(job.spec.testing, options, self._session.settings)
        if job.spec.is_landing:
            landing.check_retry(job, feedback, testing)
        names = [
            task.id
            for task in self.status().tasks
            if not job.tasks[task.id].retired and task.kind != "baseline"
        ]
        if job.ended is None:
            raise InputError(
                f"Job {self.id} has not ended. Cancel it first, wait for it, or use `rolecall tell`."
            )
        if from_task and from_task not in names:
            raise InputError(f"Job {self.id} has no task {from_task!r}. It has {', '.join(names) or 'none'}.")
        if job.state == "succeeded" and not (from_task or feedback or testing != job.spec.testing):
            raise InputError(
                f"Job {self.id} succeeded. Say what to do again, with --from or --feedback,"
                " or change how it is tested."
            )
        budget = budget_with(job.spec.budget, max_tokens, max_cost, deadline, batch_max_cost)
        if max_cost or batch_max_cost:
            check_prices(job.submission, self._session.settings)
        order = RetryOptions(
            ended=job.ended, from_task=from_task, feedback=feedback, key=key, budget=budget, testing=testing
        )
        self._session.request(Retry(job=self.id, payload=order), lambda now: now.ended != job.ended)
        if feedback and all(each.text != feedback for each in self._session.record(self.id).said):
            raise InputError(f"Someone else retried job {self.id} first. Give it your feedback with `tell`.")
        return self.status()

    def approve(self, plan: str | Path | Mapping[str, Any] | None = None) -> Result:
        """Approves the plan or the tool call that waits. A `plan` runs in place of the proposed one."""
        job = self._session.record(self.id)
        done = (
            task for task in job.tasks.values() if task.result and not (task.retired or task.feeds_a_choice)
        )
        finished = {task.id: task.needs for task in done}
        edited = read_plan(plan, job.submission.roles, finished) if plan else None
        return self._decide(Decision(plan=edited), ("plan",) if plan else ("plan", "tool"), "an approval")

    def reject(self) -> Result:
        """A rejected plan cancels the job. After a rejected tool call or question, the agent goes on."""
        return self._decide(Decision(approved=False), ("plan", "tool", "question"), "a decision")

    def answer(self, text: str) -> Result:
        """Answers the first question that waits."""
        if not text.strip():
            raise InputError("The answer is empty. To give none, reject the question.")
        return self._decide(
            Decision(text=telling.within(MAX_TEXT, text, "The answer")), ("question",), "an answer"
        )

    def rate(self, rating: jobs.Rating) -> Result:
        """Records your verdict on a job that has ended, in place of any earlier one."""
        job = self._session.record(self.id)
        if rating not in get_args(jobs.Rating):
            raise InputError(f"A rating is good or bad, and not {rating!r}.")
        if job.ended is None:
            raise InputError(f"Job {self.id} has not ended, so it cannot be rated yet.")
        self._session.services.store.jobs.rate(job, rating)
        return self.status()

    def _decide(self, decision: Decision, kinds: tuple[str, ...], what: str) -> Result:
        job = self._session.record(self.id)
        awaited = next((each for each in awaited_by(job) if each.kind in kinds), None)
        if not awaited:
            raise InputError(f"Job {self.id} is not waiting for {what}. See `rolecall status {self.id}`.")
        serial = job.tasks[awaited.task].serial if awaited.task else job.plans

        def has_acted(now: jobs.JobRecord) -> bool:
            if task := now.tasks.get(awaited.task or ""):
                return task.serial != serial or not task.question
            return now.ended is not None or now.plans != serial or not now.proposal

        self._session.request(
            Decide(job=self.id, task=awaited.task, serial=serial, payload=decision), has_acted
        )
        return self.status()
