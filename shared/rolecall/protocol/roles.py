"""What the planner and the scheduler know of the team. A role's prompt and tools stay with its workers."""

from collections.abc import Mapping

from rolecall.protocol.data import Data

MANAGER = "manager"
USER = "user"
RESEARCHER, DEVELOPER, TESTER, REVIEWER = "researcher", "developer", "tester", "reviewer"
WRITING_TOOLS = frozenset({"write_file", "edit_file", "run_command"})


class RoleCard(Data):
    description: str
    gate: bool = False
    writes: bool = False
    model: str | None = None


class Duties(Data):
    """Says which role gets each task that Rolecall itself makes. A team may have nobody to test or review."""

    research: str
    develop: str
    merge: str
    test: str | None = None
    review: str | None = None

    def runs_tests(self, role: str) -> bool:
        """Says whether a run of the tests, and not the model, gives the verdict of this role's tasks."""
        return role in (self.test, TESTER)


BUILT_IN_CARDS = {
    RESEARCHER: RoleCard(
        description="Reads files, documents and the web, computes over documents, and reports findings."
    ),
    DEVELOPER: RoleCard(description="Changes files and runs commands.", writes=True),
    TESTER: RoleCard(description="Adds tests for the work it needs, and runs them.", gate=True, writes=True),
    REVIEWER: RoleCard(
        description="Judges and runs the work it needs; approves it or sends it back.", gate=True
    ),
}
BUILT_IN_DUTIES = Duties(
    research=RESEARCHER, develop=DEVELOPER, merge=DEVELOPER, test=TESTER, review=REVIEWER
)


def duties_of(team: Mapping[str, RoleCard], chosen: Mapping[str, str]) -> Duties:
    """Gives each duty to the role chosen for it, else to its built-in role, else to the first that fits."""
    workers = sorted(team, key=lambda role: team[role].gate)
    readers, writers = ([role for role in workers if team[role].writes is writes] for writes in (False, True))
    gates = [role for role in team if team[role].gate and role not in (TESTER, chosen.get("test"))]
    fitting = {"research": [*(role for role in readers if not team[role].gate), *workers], "review": gates}
    fitting |= {"develop": writers + workers, "test": []}
    duties = {
        duty: next((role for role in (getattr(BUILT_IN_DUTIES, duty), *roles) if role in team), None)
        for duty, roles in fitting.items()
    } | dict(chosen)
    return Duties.model_validate({"merge": duties["develop"]} | duties)
