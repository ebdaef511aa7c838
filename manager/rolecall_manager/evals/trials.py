"""Runs one case in one arm. A job does the work, and a second one runs the hidden tests.

Each step is a generator that yields the id of a job, and is resumed once that job has ended.
"""

import base64
import re
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, TypeVar, cast

import msgpack

from rolecall.client.job import Job
from rolecall.client.options import JobOptions
from rolecall.client.session import Session
from rolecall.client.submissions import submission_for
from rolecall.client.uploads import store_jobs
from rolecall.errors import InputError, JobFailed, Pruned, RolecallError
from rolecall.models.prices import context_window_of
from rolecall.protocol.choices import Candidate, Choice
from rolecall.protocol.job_spec import MAX_ROUNDS, Submission
from rolecall.protocol.messages import Event, Retry, RetryOptions
from rolecall.protocol.roles import DEVELOPER, RESEARCHER
from rolecall.protocol.views import Measures, Result
from rolecall.text import one_line
from rolecall_manager.evals import answers, plain
from rolecall_manager.evals.cases import Case
from rolecall_manager.evals.inputs import CaseInputs, digest, hidden_fingerprint
from rolecall_manager.evals.job_events import obstacle_of, working_seconds
from rolecall_manager.evals.records import (
    ONE_AGENT,
    PEER,
    PLAIN,
    Arm,
    File,
    Grade,
    JobOutput,
    RunConfig,
    Trial,
)
from rolecall_manager.evals.results import Results

MAX_CHANGE_BYTES = 10 * 2**20

_TASK = re.compile(r"\A[\w.-]+ \([\w -]+\): ")
"""This matches the heading of a task's text in the report of a job that failed before it had an answer."""

T = TypeVar("T")
Steps = Generator[str, None, T]


class Obstacle(RolecallError):
    """A trial cannot be finished now, and the arm is not to blame."""


@dataclass(frozen=True)
class Trials:
    session: Session
    inputs: CaseInputs
    results: Results
    config: RunConfig
    batch_max_cost: float | None

    def clear_stale_grades(self, case: Case, arms: Sequence[Arm]) -> None:
        """Removes grades that are out of date, so that no report mixes them with new ones."""
        for trial in (self.results.trial(case.id, arm) for arm in arms):
            if trial.grade:
                self.results.save(trial.but(grade=None))

    def run(self, case: Case, arm: Arm) -> Steps[Trial]:
        """Runs and grades the trial, skipping the steps that the results already hold."""
        trial, shown = self.results.trial(case.id, arm), self.inputs.fingerprint(case)
        work = trial.work if trial.work and trial.work.fingerprint == shown else None
        trial = Trial(case=case.id, arm=arm, work=work)
        try:
            if not work:
                work = yield from self._work(case, arm, shown)
                trial = self.results.save(trial.but(work=work))
            if case.answers:
                grade = _graded_answer(case, work)
            else:
                grade = self._grade_of_same(case, arm, work) or (
                    yield from self._graded_change(case, arm, work)
                )
        except (Obstacle, InputError, JobFailed, Pruned) as error:
            return self.results.save(trial.but(obstacle=one_line(str(error), 600)))
        return self.results.save(trial.but(grade=grade))

    def _work(self, case: Case, arm: Arm, shown: str) -> Steps[JobOutput]:
        terms, goal = self.config.terms, _goal(case)
        options: dict[str, Any] = terms.model_dump(include={"max_tokens", "max_cost", "rounds"})
        if arm.mode == PLAIN:
            return (yield from self._plain_call(case, arm, shown, options))
        options |= case.testing | {"no_memory": not terms.memory}
        if not terms.role_models or arm.mode == PEER:  # a model that is named for the job would outrank them
            options["model"] = arm.model
        mode = ONE_AGENT if arm.matches else arm.mode
        if arm.matches and (team := self.results.trial(case.id, arm.matches).work):
            alone = self.results.trial(case.id, arm.but(mode=ONE_AGENT)).work
            # An agent that has finished within this budget would have done just the same under it.
            if alone and alone.fingerprint == shown and not alone.error and alone.tokens <= team.tokens:
                return alone
            options |= {"max_tokens": max(team.tokens, 1), "rounds": MAX_ROUNDS}
        if mode == PEER:
            plan = {"tasks": [{"id": "peer", "role": DEVELOPER, "tool": "_mini_swe_agent"}]}
            options |= {"plan": plan, "rounds": 0}
        else:
            options |= {"mode": mode, "candidates": None if mode == ONE_AGENT else terms.candidates}
        if mode in ("react", "reflect"):
            options["role"] = RESEARCHER if case.answers else DEVELOPER
        submission = self.inputs.upload_for(case, self._submission(goal, options))
        result, events = yield from self._job(submission, case, arm, shown)
        job, rows = self.session.record(result.id), _distinct(result.choices)
        return _output_of(result, events, shown).but(
            files=self.inputs.change_of(job, job.files),
            measures=Measures(**result.measures.model_dump(exclude={"roles"})),
            choices=result.choices,
            candidates={row.task: self.inputs.change_of(job, row.commit) for row in rows},
        )

    def _plain_call(self, case: Case, arm: Arm, shown: str, options: dict[str, Any]) -> Steps[JobOutput]:
        files, documents = self.inputs.files_of(case), self.inputs.documents_of(case)
        window = context_window_of(arm.model, self.session.settings)
        window = min(window or 10**9, self.config.terms.max_tokens)  # a larger prompt could not be paid for
        prompt, saw_part = plain.prompt_for(case, _goal(case), files, documents, window)
        plan = {"tasks": [{"id": PLAIN, "role": RESEARCHER, "tool": "_plain_call", "instruction": prompt}]}
        submission = self._submission(_goal(case), options | {"plan": plan, "model": arm.model})
        result, events = yield from self._job(submission, case, arm, shown)
        return _output_of(result, events, shown).but(saw_part=saw_part)

    def _grade_of_same(self, case: Case, arm: Arm, work: JobOutput) -> Grade | None:
        alone = self.results.trial(case.id, arm.but(mode=ONE_AGENT))
        is_current = alone.grade and alone.grade.fingerprint == hidden_fingerprint(case)
        return alone.grade if is_current and alone.work == work else None

    def _graded_change(self, case: Case, arm: Arm, work: JobOutput) -> Steps[Grade]:
        files = self.inputs.change_in(work.report, case) if arm.mode == PLAIN else work.files
        grade = yield from self._test(case, arm, files, work.job)
        chosen, solved = {choice.chosen for choice in work.choices}, {}
        for row in (row for row in _distinct(work.choices) if not row.problems):
            own = self._test(case, arm, work.candidates[row.task], work.job, row.task)
            solved[row.task] = grade.solved if row.task in chosen else (yield from own).solved
        return grade.but(candidates=solved)

    def _test(self, case: Case, arm: Arm, files: Mapping[str, File | None], *marks: str) -> Steps[Grade]:
        """Grades a change in a job whose own tests are the hidden ones, so they are guarded as usual."""
        hidden = hidden_fingerprint(case)
        change = {
            path: file and (file.mode, file.content)
            for path, file in files.items()
            if not any(_overlap(path, name) for name in case.hidden)
        }
        if len(packed := msgpack.packb(change)) > MAX_CHANGE_BYTES:
            detail = f"The change is larger than the limit of {MAX_CHANGE_BYTES >> 20} MB."
            return Grade(fingerprint=hidden, solved=False, detail=detail)
        arguments = {"packed": base64.b64encode(packed).decode()}
        plan = {"tasks": [{"id": "change", "role": DEVELOPER, "tool": "_put_change", "arguments": arguments}]}
        options = case.testing | {"test": case.hidden_test, "plan": plan, "rounds": 0, "model": arm.model}
        options |= {"allow_test_edits": False, "tolerate_failing": False, "check": ()}
        submission = self._submission(f"Grade case {case.id} in the mode {arm.mode}.", options)
        submission = self.inputs.upload_for(case, submission, hidden=True)
        result, _ = yield from self._job(submission, case, arm, *marks, hidden)
        check = result.tests_after
        if not (result.tests_before and check and check.run):
            raise Obstacle(result.error)
        if not (result.tests_before.status or result.tests_before.stopped):
            raise Obstacle(
                "The hidden tests pass without any change, so they cannot tell who solved the case."
            )
        detail = " ".join([f"{check.run}.", *check.problems])
        return Grade(fingerprint=hidden, solved=result.state == "succeeded", detail=detail)

    def _submission(self, goal: str, options: dict[str, Any]) -> Submission:
        given = cast(JobOptions, {"no_memory": True, "unattended": True} | options)
        return submission_for(goal, given, self.session.settings, self.session.roles())

    def _job(
        self, submission: Submission, case: Case, arm: Arm, *marks: str
    ) -> Steps[tuple[Result, list[Event]]]:
        """Runs a job to its end. Its key finds the job again if an earlier command submitted it."""
        batch, spec = self.config.batch, submission.spec
        key = f"{batch}/{digest([case.id, arm.mode, arm.model, *marks])}"
        budget = spec.budget.but(batch_max_cost=self.batch_max_cost)
        spec = spec.but(key=key, batch=batch, budget=budget, falls_back=False)
        self.session.ensure_team()
        job = Job(self.session, store_jobs(self.session.services, [submission.but(spec=spec)])[0])
        if (result := job.status()).ended and obstacle_of(result, list(job.events())):
            # `Job.retry` could raise the run's cap, but not lift it.
            order = Retry(job=job.id, payload=RetryOptions(ended=result.ended, budget=budget))
            self.session.request(order, lambda now: now.ended != order.payload.ended)
        yield job.id
        result, events = self.session.through_outages(job.status), list(job.events())
        if obstacle := obstacle_of(result, events):
            raise Obstacle(obstacle)
        return result, events


def _distinct(choices: Sequence[Choice]) -> list[Candidate]:
    return [row for choice in choices for row in choice.candidates if row.commit and not row.same_as]


def _goal(case: Case) -> str:
    return f"{case.goal}\n\n{answers.INSTRUCTION}" if case.answers else case.goal


def _output_of(result: Result, events: Sequence[Event], shown: str) -> JobOutput:
    return JobOutput(
        fingerprint=shown,
        job=result.id,
        release=version("rolecall"),
        verified=result.verified,
        error=result.error,
        report=result.answer or "",
        usage=result.usage,
        seconds=working_seconds(events),
        retried=any(event.action == "retry" for event in events),
    )


def _graded_answer(case: Case, work: JobOutput) -> Grade:
    report = _TASK.sub("", work.report) if work.error else work.report
    given = answers.short_answer(report, case.answers)
    return Grade(
        fingerprint=hidden_fingerprint(case),
        solved=any(answers.is_right(given, right, case.goal) for right in case.answers),
        detail=given,
        exact_match=any(answers.exact_match(given, right) for right in case.answers),
        f1=max(answers.f1(given, right) for right in case.answers),
    )


def _overlap(path: str, other: str) -> bool:
    return f"{path}/".startswith(f"{other}/") or other.startswith(f"{path}/")
