"""Shows the answers, and asks for a vote."""

from collections.abc import Sequence

from rolecall.models.interface import Request
from rolecall.runtime.agent import FINISH
from rolecall.runtime.narrow_requests import narrow, sentence
from rolecall.text import clip
from rolecall_workers.context import WorkerContext


def request(context: WorkerContext, choices: Sequence[str]) -> Request:
    inputs = (each for each in context.assignment.inputs if each.task in choices)
    answers = "".join(f"{each.task}: {clip(each.result.summary, 400)}\n" for each in inputs)
    question = f"Question: {context.listener.added_to(clip(context.job.goal, 2000))}\n\n{answers}"
    prompt = f"{question}\nVote for the best answer, and say why in one sentence."
    return narrow(
        prompt, FINISH, {"vote": {"enum": list(choices)}, "summary": sentence(200)}, 120, temperature=0.7
    )
