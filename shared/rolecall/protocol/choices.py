"""The record of a choice among candidates: what each passed, and where they differ."""

from rolecall.protocol.data import Data

MAX_CANDIDATES = 16
USUAL_CANDIDATES = 4


class Candidate(Data):
    """One independent attempt at a change, with what running it showed."""

    task: str
    model: str
    commit: str | None = None
    left_out: str | None = None
    """Says why it was not in the running, as when its task failed."""
    same_as: str | None = None
    """Names an earlier candidate with the very same code. Such a one counts once."""
    problems: tuple[str, ...] = ()
    """These are its faults under the project's tests and the checks. Without any, it is sound."""
    failures: int = 0
    """Counts the project's tests that it fails."""
    failed: tuple[str, ...] = ()
    """These are the blind tests that it fails. Only a sound candidate is put to them."""
    is_proven: bool = False
    """True if the project's tests, or its own, fail without its change."""
    side_effects: tuple[str, ...] = ()
    agreement: float | None = None
    """This is the share of the other sound candidates' results that match its own, over the inputs tried."""
    lines: int = 0
    """Counts the lines that it adds and removes, apart from tests."""

    @property
    def is_sound(self) -> bool:
        return not (self.left_out or self.problems)


class DroppedTest(Data):
    """A blind test that is not delivered. It may be wrong, or the change may be."""

    name: str
    reason: str
    code: str = ""


class Disagreement(Data):
    """A call or a test on which sound candidates differ, with the outcome for each."""

    subject: str
    outcomes: dict[str, str]

    def __str__(self) -> str:
        groups = {
            outcome: [task for task, same in self.outcomes.items() if same == outcome]
            for outcome in self.outcomes.values()
        }
        return f"{self.subject}: " + "; ".join(f"{', '.join(tasks)} {said}" for said, tasks in groups.items())


class Choice(Data):
    task: str
    chosen: str
    reason: str
    candidates: tuple[Candidate, ...]
    blind_tests: tuple[str, ...] = ()
    dropped: tuple[DroppedTest, ...] = ()
    disagreements: tuple[Disagreement, ...] = ()
    ruling: str | None = None
    """This is the reviewer's reasoning, if it has settled the disagreements."""
