"""Answers the search's questions, by merging the changes and running their tests."""

from dataclasses import replace

from rolecall_workers.checks.judging import WHOLE_COMMAND, SuiteResult
from rolecall_workers.landing.combining import Combiner, Step
from rolecall_workers.landing.requirements import Requirement, requirements_of
from rolecall_workers.landing.runs import Runs
from rolecall_workers.landing.search import Fault, Jobs


class SuiteExaminer:
    def __init__(self, combiner: Combiner, runs: Runs, repeats_failures: bool) -> None:
        self._combiner, self._runs, self._repeats_failures = combiner, runs, repeats_failures

    def find_fault(self, jobs: Jobs) -> Fault | None:
        steps = self._combiner.steps(jobs)
        if steps[-1].conflicts:
            return self._conflict(steps[-1], jobs)
        for requirement in self.requirements(steps):
            broken = self.broken(requirement, steps[-1].tree)
            if broken and self._repeats_failures:  # a search for a chance failure would blame anyone
                again = self.broken(requirement, steps[-1].tree, is_repeat=True)
                broken = [name for name in broken if name in again] or again
            if broken:
                return Fault(
                    "tests", tuple(broken), self._suspect(requirement, broken[0]), requirement.command
                )
        return None

    def reproduce(self, jobs: Jobs, fault: Fault) -> Fault | None:
        steps = self._combiner.steps(jobs)
        if steps[-1].conflicts:
            conflict = self._conflict(steps[-1], jobs)
            return conflict if (conflict.reason, conflict.suspect) == (fault.reason, fault.suspect) else None
        for requirement in self.requirements(steps):
            if requirement.command == fault.command:
                broken = self.broken(requirement, steps[-1].tree)
                return replace(fault, names=tuple(broken)) if fault.names[0] in broken else None
        return None

    def requirements(self, steps: list[Step]) -> list[Requirement]:
        return requirements_of([self._combiner.changes[step.job] for step in steps])

    def broken(self, requirement: Requirement, tree: str, is_repeat: bool = False) -> list[str]:
        after = self._runs.of(requirement.command, tree, is_repeat)
        if requirement.is_suite:
            return requirement.broken_in(after, self.before(requirement))
        return [WHOLE_COMMAND] if after.run.status or after.run.stopped else []

    def before(self, requirement: Requirement) -> SuiteResult:
        return self._runs.of(requirement.command, self._combiner.base_tree)

    def _conflict(self, step: Step, jobs: Jobs) -> Fault:
        """The conflict may be in a change that is only there because one of the jobs builds on it."""
        suspect = next(job for job in jobs if step.job in (job, *self._combiner.changes[job].builds_on))
        return Fault("conflict", step.conflicts, suspect)

    def _suspect(self, requirement: Requirement, test: str) -> str | None:
        """A job is needed for the fault if nothing else asks for that command, or for that test, to pass."""
        if len(requirement.jobs) == 1:
            return requirement.jobs[0]
        before = self.before(requirement)
        if test == WHOLE_COMMAND:
            return requirement.jobs[0] if before.run.status and not before.outcomes else None
        return None if before.outcomes.get(test) == "passed" else requirement.own_tests.get(test)
