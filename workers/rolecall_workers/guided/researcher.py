"""Answer from the documents, or read the file that matters and answer in a sentence."""

from rolecall.models.interface import Request
from rolecall.runtime.agent import FINISH
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.narrow_requests import narrow, sentence
from rolecall.text import clip, one_line
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import documents, view

ANSWER = sentence(300, past_colons=True)


def guide(context: WorkerContext, conversation: Conversation, may_act: bool) -> Request:
    goal, seen = view.goal_of(context), conversation.observations
    known = _known(context, conversation)
    if context.job.documents:
        return documents.request(context, conversation, may_act, goal, known)
    listing = context.workspace.listing()
    if not listing:
        return _answer(f"{known}Task: {goal}\n\nGive your answer in one sentence.")
    if all(map(view.is_test, listing)) and context.job.testing.test:
        return view.finish_with("There is no code to study yet, only its tests.")
    if may_act and not seen:
        candidates = [path for path in view.sources(context) if path in listing]
        candidates = candidates or list(listing)[: view.CHOICES]
        prompt = f"Task: {goal}\n\nThe files: {', '.join(candidates)}\n\nWhich file matters most?"
        return narrow(prompt, "read_file", {"path": {"enum": candidates}}, 64)
    read = view.shown(seen[0].call.arguments.get("path", ""), seen[0].text) if seen else ""
    return _answer(f"{read}{known}Task: {goal}\n\nSay in one sentence what you find.")


def _answer(prompt: str) -> Request:
    return narrow(prompt, FINISH, {"summary": ANSWER}, 150)


def _known(context: WorkerContext, conversation: Conversation) -> str:
    assignment = context.assignment
    lines = [f"Known from before: {clip(text, 500)}" for text in conversation.prompt.recalled[:2]]
    lines += [f"A colleague says: {one_line(each.result.summary, 300)}" for each in assignment.inputs[:3]]
    if assignment.feedback:
        lines += [f"Your earlier answer: {one_line(assignment.previous, 300)}"] if assignment.previous else []
        lines += [f"Put this right: {one_line(' '.join(assignment.feedback), 400)}"]
    return "".join(f"{line}\n" for line in lines)
