"""Puts earlier jobs' changes onto the present snapshot by three-way merges, as `git cherry-pick` does."""

from collections.abc import Iterable
from dataclasses import dataclass

from rolecall.files.copied_changes import fetch_commits, read_changes
from rolecall.protocol.landing import Change
from rolecall.text import well_formed
from rolecall_workers.context import WorkerContext


@dataclass(frozen=True)
class Step:
    """These are the files once a job's change has been added to those before it."""

    job: str
    tree: str
    conflicts: tuple[str, ...]


class Combiner:
    def __init__(self, context: WorkerContext) -> None:
        assert context.job.sources
        self._attempt, self._history = context.attempt, context.history
        self._repository = context.history.repository
        self._steps: dict[tuple[str, str], Step] = {}
        self.changes = read_changes(context.job.sources, context.store.blobs)
        self.base_tree = self._repository.tree_of(context.history.base)
        fetch_commits(context.job.sources, context.store.blobs, self._repository)

    def steps(self, jobs: Iterable[str]) -> list[Step]:
        """Adds the jobs' changes in order, with those that they build on. It stops after a conflict."""
        wanted = {other for job in jobs for other in (job, *self.changes[job].builds_on)}
        steps, tree = [], self.base_tree
        for job in (job for job in self.changes if job in wanted):
            if (job, tree) not in self._steps:
                self._steps[job, tree] = self._add(self.changes[job], tree)
            steps.append(self._steps[job, tree])
            if steps[-1].conflicts:
                break
            tree = steps[-1].tree
        return steps

    def as_one_step(self, job: str) -> Step:
        """Adds a change and all that it builds on as one, so that each conflict is marked only once."""
        change = self.changes[job]
        old = self.changes[(*change.builds_on, job)[0]].old
        new = self._repository.commit([old], {}, self._repository.tree_of(change.new))
        return self._add(change.but(old=old, new=new), self.base_tree)

    def commit(self, tree: str, parent: str | None = None) -> str:
        """Returns a commit with these files that every host can fetch."""
        parent = parent or self._history.base
        commit = self._repository.commit([parent], {}, tree)
        self._history.share(commit, [parent], self._attempt.attach)
        return commit

    def _add(self, change: Change, tree: str) -> Step:
        self._attempt.check_in()
        # Both sides have the job's old files as their parent, which makes those the base of the merge.
        ours = self._repository.commit([change.old], {}, tree)
        merged, conflicts = self._repository.merge(ours, change.new)
        return Step(change.job, self._repository.tree_of(merged), tuple(map(well_formed, conflicts)))
