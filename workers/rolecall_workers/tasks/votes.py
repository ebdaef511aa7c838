"""Voting on other tasks' answers. Models vote; code counts."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from rolecall.errors import TaskFailed
from rolecall.models.interface import Request
from rolecall.protocol.deliverables import Deliverable
from rolecall.protocol.messages import Assignment
from rolecall.runtime.arguments import FINISH
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.narrow_requests import narrow, sentence
from rolecall.text import clip, one_line
from rolecall_workers.roles.output import with_output
from rolecall_workers.roles.role import SUMMARY, Role
from rolecall_workers.workspace import Workspace


def voting(role: Role, choices: Sequence[str]) -> Role:
    ballot = {"properties": {"vote": {"type": "string", "enum": list(choices)}}, "required": ["vote"]}
    ending = replace(with_output(SUMMARY, ballot, "voter"), owed="a vote")
    return replace(role, ending=ending, conclude=None, guide=partial(_guide, choices))


def tally(assignment: Assignment, arbitrate: Callable[[list[str]], Deliverable]) -> Deliverable:
    """The answer with the most votes, word for word. The count and the dissent go into the report."""
    results = {each.task: each.deliverable for each in assignment.inputs}
    ballots = {
        voter: result.data["vote"]
        for voter, result in results.items()
        if result.data and result.data.get("vote") in results
    }
    if not ballots:
        raise TaskFailed("None of the tasks that it needs has voted for another that it needs.")
    counts = Counter(ballots.values()).most_common()
    leaders = sorted(name for name, votes in counts if votes == counts[0][1])
    remarks = ["The vote: " + ", ".join(f"{votes} for {name}" for name, votes in counts) + "."]
    winner = leaders[0]
    if len(leaders) > 1:
        ruling = arbitrate(leaders)
        winner = (ruling.data or {})["vote"]
        remarks.append(f"The arbiter broke the tie for {winner}: {one_line(ruling.summary, 1000)}")
    remarks += [
        f"Dissent from {voter}, for {choice} ({one_line(results[choice].summary, 500)}):"
        f" {one_line(results[voter].summary, 1000)}"
        for voter, choice in ballots.items()
        if choice != winner
    ]
    return Deliverable(summary=results[winner].summary, remarks=tuple(remarks))


def _guide(
    choices: Sequence[str], workspace: Workspace, conversation: Conversation, may_act: bool
) -> Request:
    assignment = workspace.attempt.assignment
    answers = "".join(
        f"{each.task}: {clip(each.deliverable.summary, 400)}\n"
        for each in assignment.inputs
        if each.task in choices
    )
    prompt = (
        f"Question: {clip(assignment.job.goal, 2000)}\n\n{answers}\nVote for"
        " the best answer, and say why in one sentence."
    )
    return narrow(
        prompt, FINISH, {"vote": {"enum": list(choices)}, "summary": sentence(200)}, 120, temperature=0.7
    )
