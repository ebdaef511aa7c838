"""The tools with which an agent asks the user a question, or asks the planner for a new plan."""

from collections.abc import Sequence

from rolecall.errors import ReplanNeeded
from rolecall.models.interface import Observation
from rolecall.text import clip, one_line
from rolecall_workers.context import WorkerContext


def ask_user(context: WorkerContext, question: str, assumption: str = "") -> str:
    """Ask the user what only they can know; the task stops until they answer.

    `assumption` is what you will assume if nobody is there.
    """
    if context.job.unattended:
        return "Nobody is there to ask. Go on with the likeliest assumption, and state it in your summary."
    answer = context.ask_user("question", clip(question, 4000))
    return "The user declined to answer. Use your own judgement." if answer is None else answer


def replan(context: WorkerContext, reason: str) -> str:
    """Give the task up, because something that you found means that the team's plan cannot work."""
    raise ReplanNeeded(f"Its agent found that the plan no longer fits: {reason}")


def assumptions(seen: Sequence[Observation]) -> list[str]:
    """Lists what the agent of an unattended job assumed, for the report."""
    asked = [each.call.arguments for each in seen if each.call.name == ask_user.__name__ and not each.failed]
    return [
        f'Assumed, as nobody could be asked "{one_line(str(arguments["question"]), 300)}":'
        f" {one_line(str(arguments.get('assumption') or 'see the answer.'), 300)}"
        for arguments in asked
    ]
