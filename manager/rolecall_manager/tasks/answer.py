"""Asks the model for the job's answer, from what the other tasks delivered."""

from pydantic import BaseModel, Field

from rolecall.prompts import render, shown_inputs, shown_past, today
from rolecall.protocol.journal import Prompt
from rolecall.protocol.task_results import AnswerResult, commit_of
from rolecall.protocol.tasks import AnswerTask
from rolecall.runtime.agent import FINISH, Agent, Finish
from rolecall.runtime.arguments import parsed, schema_of
from rolecall.runtime.checked_answers import with_answer_check
from rolecall.runtime.context import TaskContext
from rolecall.runtime.output_schema import OF_THE_JOB, OutputSchema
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
    is_research = not any(commit_of(each.result) for each in context.assignment.inputs)
    shaped = OutputSchema(context.job.output, OF_THE_JOB).added_to(_FINISH) if context.job.output else _FINISH
    finish = with_answer_check(context, shaped, lambda: is_research)
    return Agent(context, prompt, finish).run(max_steps=TRIES + 1, max_unusable_replies=TRIES)


def _prompt(context: TaskContext) -> Prompt:
    prompt = render(
        "rolecall_manager",
        "answer",
        assignment=context.assignment,
        inputs=shown_inputs(context.assignment.inputs),  # the report numbers the findings in the same order
        past=shown_past(context.job.past),
        memory=shown_memories(
            [entry for entry in recall_for(context) if entry.kind in ("preference", "fact", "note")]
        ),
        today=today(),
    )
    return Prompt(system="You manage a team, and tell the user what came of its work.", prompt=prompt)
