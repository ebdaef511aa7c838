"""All that workers do differently for a small model.

It runs the same agent loop as any other. A guide only decides what it is shown and offered at each step,
since it loses its way in a long history and reads some thirty tokens a second on two cores.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from rolecall.models.interface import Request
from rolecall.protocol.roles import DEVELOPER, RESEARCHER, REVIEWER, TESTER
from rolecall.runtime.agent import Finish, Guide, R
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import blind_tester, developer, documents, researcher, reviewer, tester, voter

PLAIN_REPLY_TOKENS = 1024

_GUIDES = {
    (RESEARCHER, "agent"): researcher.guide,
    (DEVELOPER, "agent"): developer.guide,
    (DEVELOPER, "candidate"): developer.guide,
    (DEVELOPER, "merge"): developer.guide,
    (TESTER, "blind_test"): blind_tester.guide,
    (TESTER, "test"): tester.guide,
    (REVIEWER, "review"): reviewer.guide,
}


class Policy:
    """How a task treats its model. A capable one needs no help."""

    draws_lessons = True
    judges_behaviour = True
    judges_support = True

    def __init__(self, context: WorkerContext) -> None:
        self._context = context

    def role_guide(self) -> Guide | None:
        """Returns the guide for the task's role, which suits the role only as it ships."""
        return None

    def vote_guide(self, choices: Sequence[str]) -> Guide | None:
        return None

    def finish_under(self, guide: Guide | None, finish: Finish[R]) -> Finish[R]:
        """Returns the `finish` that takes what this guide asks the model for."""
        return finish

    def plain_request(self, request: Request) -> Request:
        return request


class GuidedPolicy(Policy):
    draws_lessons = False
    judges_behaviour = False
    judges_support = False

    def role_guide(self) -> Guide | None:
        task = self._context.assignment.task
        guide = _GUIDES.get((task.role, task.kind))
        return partial(guide, self._context) if guide else None

    def vote_guide(self, choices: Sequence[str]) -> Guide:
        return lambda conversation, may_act: voter.request(self._context, choices)

    def finish_under(self, guide: Guide | None, finish: Finish[R]) -> Finish[R]:
        task = self._context.assignment.task
        if not (guide and self._context.job.documents and (task.role, task.kind) == (RESEARCHER, "agent")):
            return finish
        return replace(
            finish,
            accept=lambda arguments, seen: finish.accept(documents.with_finding(arguments), seen),
            from_text=documents.draft_is_no_answer,
        )

    def plain_request(self, request: Request) -> Request:
        return replace(request, max_tokens=PLAIN_REPLY_TOKENS, temperature=0)


def policy_for(context: WorkerContext) -> Policy:
    return GuidedPolicy(context) if context.settings.is_guided(context.model.name) else Policy(context)
