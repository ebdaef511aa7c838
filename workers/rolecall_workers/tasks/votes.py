"""The tasks that vote on other tasks' answers. Models vote, and code counts."""

from collections import Counter
from collections.abc import Sequence

from rolecall.errors import TaskFailed
from rolecall.protocol.task_results import AgentResult, ComputedResult, cited_by, data_of
from rolecall.protocol.tasks import TallyTask, VoteTask
from rolecall.runtime.output_schema import OutputSchema
from rolecall.text import one_line
from rolecall_workers.context import WorkerContext
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks.agent import WITH_SUMMARY, run_agent


def vote(context: WorkerContext, task: VoteTask, role: Role) -> AgentResult:
    return _vote_among(task.choices, context, role)


def tally(context: WorkerContext, task: TallyTask, role: Role) -> ComputedResult:
    """Returns the answer with the most votes, word for word. The report gets the count and the dissent."""
    results = {each.task: each.result for each in context.assignment.inputs}
    votes = {voter: (data_of(result) or {}).get("vote") for voter, result in results.items()}
    ballots = {
        voter: choice for voter, choice in votes.items() if isinstance(choice, str) and choice in results
    }
    if not ballots:
        raise TaskFailed("None of the tasks that it needs has voted for another that it needs.")
    counts = Counter(ballots.values()).most_common()
    leaders = sorted(name for name, count in counts if count == counts[0][1])
    remarks = ["The vote: " + ", ".join(f"{count} for {name}" for name, count in counts) + "."]
    winner = leaders[0]
    if len(leaders) > 1:
        ruling = _vote_among(leaders, context, role)
        winner = (ruling.data or {})["vote"]
        remarks.append(f"The arbiter broke the tie for {winner}: {one_line(ruling.summary, 1000)}")
    remarks += [
        f"Dissent from {voter}, for {choice} ({one_line(results[choice].summary, 500)}):"
        f" {one_line(results[voter].summary, 1000)}"
        for voter, choice in ballots.items()
        if choice != winner
    ]
    return ComputedResult(
        summary=results[winner].summary, remarks=tuple(remarks), given=tuple(cited_by(results[winner]))
    )


def _vote_among(choices: Sequence[str], context: WorkerContext, role: Role) -> AgentResult:
    ballot = {"properties": {"vote": {"type": "string", "enum": list(choices)}}, "required": ["vote"]}
    return run_agent(
        context, role, OutputSchema(ballot, "The ballot").added_to(WITH_SUMMARY, "a vote"), choices
    )
