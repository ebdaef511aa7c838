"""One look at the diff and the test result, or at the text that is under review."""

from rolecall.models.interface import Request
from rolecall.protocol.task_results import CheckedResult
from rolecall.runtime.agent import FINISH
from rolecall.runtime.conversation import Conversation
from rolecall.runtime.narrow_requests import narrow, sentence
from rolecall.text import clip
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import view


def guide(context: WorkerContext, conversation: Conversation, may_act: bool) -> Request:
    assignment = context.assignment
    results = [each.result for each in assignment.inputs]
    code = [path for path in context.workspace.changes() if not view.is_test(path)]
    patches = context.workspace.diff("-p", "-U1").split("diff --git ")
    hunks = "".join(
        patch.partition("@@\n")[2] or patch.partition("@@ ")[2]
        for patch in patches
        if any(f"b/{path}\n" in patch for path in code)
    )
    work = (
        f"The change:\n```diff\n{clip(hunks, 1500)}```"
        if hunks
        else "The work:\n" + clip("\n".join(each.summary for each in results), 1500)
    )
    tests = "".join(
        f"The tests were run: {each.check.run}.\n"
        for each in results
        if isinstance(each, CheckedResult) and each.check.run
    )
    criteria = "".join(f"It must meet this: {criterion}\n" for criterion in assignment.criteria)
    prompt = (
        f"Task: {view.goal_of(context)}\n{criteria}\n{work}\n{tests}\n"
        "Review it. Approve it if it does the task. Ask to revise it only if it is clearly wrong."
    )
    return narrow(prompt, FINISH, {"verdict": {"enum": ["approve", "revise"]}, "summary": sentence(200)}, 100)
