"""Asks the model for the job's answer, from what the other tasks delivered."""

from pydantic import BaseModel, Field

from rolecall.prompts import render, shown_inputs, shown_past, today
from rolecall.protocol.journal import Prompt
from rolecall.protocol.task_results import AnswerResult, findings_in
from rolecall.protocol.tasks import AnswerTask
from rolecall.runtime.agent import FINISH, Agent, Finish
from rolecall.runtime.arguments import parsed, schema_of
from rolecall.runtime.context import TaskContext
from rolecall.runtime.recall import recall_for, shown_memories

TRIES = 3


class Answer(BaseModel):
    summary: str = Field(description="The whole answer, in Markdown.")


_FINISH = Finish(
    "Give the answer.",
    schema_of(Answer),
    accept=lambda arguments, _: AnswerResult(summary=parsed(Answer, FINISH, arguments).summary),
    from_text=lambda text: AnswerResult(summary=text),
)


def run(context: TaskContext, task: AnswerTask) -> AnswerResult:
    prompt = context.journal.once(Prompt, lambda: _prompt(context))
    return Agent(context, prompt, _FINISH).run(max_steps=TRIES, max_unusable_replies=TRIES)


def _prompt(context: TaskContext) -> Prompt:
    inputs = context.assignment.inputs
    findings = findings_in(each.result for each in inputs)  # the report numbers them in the same order
    prompt = render(
        "rolecall_manager",
        "answer",
        assignment=context.assignment,
        inputs=shown_inputs(inputs, mark=lambda finding: f"[{findings.index(finding) + 1}]"),
        past=shown_past(context.job.past),
        memory=shown_memories(
            [entry for entry in recall_for(context) if entry.kind in ("preference", "note")]
        ),
        today=today(),
    )
    return Prompt(system="You manage a team, and tell the user what came of its work.", prompt=prompt)
