"""Turning to the user with a question, or to the planner with a plan that no longer fits."""

from collections.abc import Sequence

from rolecall.errors import ReplanNeeded
from rolecall.models.interface import Observation
from rolecall.text import clip, one_line
from rolecall_workers.tools.tool import built_in
from rolecall_workers.workspace import Workspace


def ask_user(workspace: Workspace, question: str, assumption: str = "") -> str:
    """Ask the user what only they can know; the task stops until they answer.

    `assumption` is what you will assume if nobody is there.
    """
    attempt = workspace.attempt
    if attempt.assignment.job.unattended:
        return "Nobody is there to ask. Go on with the likeliest assumption, and state it in your summary."
    answer = attempt.put_to_user("question", clip(question, 4000))
    return "The user declined to answer. Use your own judgement." if answer is None else answer


def replan(workspace: Workspace, reason: str) -> str:
    """Give the task up, because something that you found means that the team's plan cannot work."""
    raise ReplanNeeded(f"Its agent found that the plan no longer fits: {reason}")


def assumptions(seen: Sequence[Observation]) -> list[str]:
    """For the report of an unattended job."""
    asked = [each.call.arguments for each in seen if each.call.name == ASK_USER and not each.failed]
    return [
        f'Assumed, as nobody could be asked "{one_line(str(arguments["question"]), 300)}":'
        f" {one_line(str(arguments.get('assumption') or 'see the answer.'), 300)}"
        for arguments in asked
    ]


ASK_USER = ask_user.__name__
REPLAN = built_in(replan)
