"""The tasks in which a role's agent follows an instruction, and how any task sets that agent to work."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from rolecall.errors import TaskFailed
from rolecall.files.overview import overview
from rolecall.prompts import render, shown_inputs, shown_past, today
from rolecall.protocol.journal import Prompt
from rolecall.protocol.task_results import AgentOutput, AgentResult, citable_in
from rolecall.protocol.tasks import BaseTask, GateTask, MergeTask
from rolecall.runtime.agent import FINISH, Agent, Finish
from rolecall.runtime.arguments import parsed, schema_of
from rolecall.runtime.checked_answers import with_answer_check
from rolecall.runtime.documents import JobDocuments, room_for_documents, whole_text
from rolecall.runtime.output_schema import OF_THE_JOB, OutputSchema
from rolecall.runtime.recall import recall_for, shown_memories
from rolecall.text import one_line, well_formed
from rolecall_workers.checks.suite import test_command
from rolecall_workers.context import WorkerContext
from rolecall_workers.guided import policy_for
from rolecall_workers.research.support import judged
from rolecall_workers.roles.project_rules import project_rules
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks.findings import finish_with_findings
from rolecall_workers.tools import READ_OUTPUT, REPLAN
from rolecall_workers.tools.changed_files import leftovers, question_before_finish, remark_on
from rolecall_workers.tools.escalating import assumptions
from rolecall_workers.tools.installing import install_new_dependencies, rules_for
from rolecall_workers.tools.toolbox import Toolbox

DOCUMENTS_SHARE = 0.5
"""Documents are put into the prompt whole if they take no more than this share of the context window."""

R = TypeVar("R", bound=AgentOutput)


class Summary(BaseModel):
    summary: str


WITH_SUMMARY = Finish(
    "End the task. The summary is all that others will see of your work.",
    schema_of(Summary),
    accept=lambda arguments, _: AgentResult(summary=parsed(Summary, FINISH, arguments).summary),
    from_text=lambda text: AgentResult(summary=text),
)
_NO_WEB_SEARCH = "The research was done without web search, which is not configured."


def run(context: WorkerContext, task: BaseTask, role: Role) -> AgentResult:
    result = run_agent(context, role, finish_with_findings(context) if role.cites else WITH_SUMMARY)
    if result.findings and policy_for(context).judges_support:
        result = result.but(findings=judged(context, result.findings))
    if role.cites and not context.settings.web_search:
        return result.but(remarks=(*result.remarks, _NO_WEB_SEARCH))
    return result


def merge(context: WorkerContext, task: MergeTask, role: Role) -> AgentResult:
    result = run(context, task, role)
    if marked := context.workspace.with_conflict_markers():
        raise TaskFailed(f"Conflict markers are still in {', '.join(marked)}.")
    return result


def run_agent(
    context: WorkerContext, role: Role, finish: Finish[R], choices: Sequence[str] = (), brief: str = ""
) -> R:
    """Runs the role's agent until it finishes. With `choices`, it ends with a vote for one of them.

    A `brief` tells it what to do about the task, if that is not to carry it out.
    """
    policy, attempt = policy_for(context), context.attempt
    if context.job.output and context.assignment.gives_output:
        role = replace(role, output=OutputSchema(context.job.output, OF_THE_JOB), is_stock=False)
    guide = policy.vote_guide(choices) if choices else policy.role_guide() if role.is_stock else None
    shaped = role.output.added_to(finish) if role.output and not choices else finish
    finish = with_answer_check(
        context,
        policy.finish_under(guide, shaped),
        lambda: context.assignment.may_be_the_answer and not context.workspace.has_changes,
    )
    if context.assignment.clean_start and policy.draws_lessons:
        attempt.lesson = _lesson(context)
    prompt = context.journal.once(Prompt, lambda: _prompt(context, role, brief))
    # A small model is led through its steps, and would only be confused by news of its files.
    is_guided = context.settings.is_guided(context.model.name)
    delivers_files = role.runs_commands and not role.works_on_a_copy
    question = partial(question_before_finish, context) if delivers_files and not is_guided else None
    agent = Agent(context, prompt, finish, _toolbox(context, role, not is_guided), guide, question)
    result = agent.run(prompt.max_steps or _steps_named_in(prompt.system) or role.max_steps)
    if delivers_files:  # a manifest may have changed since its last command
        install_new_dependencies(context)
    seen = agent.conversation.observations
    assumed = assumptions(seen) if context.job.unattended else []
    remarks = (
        *result.remarks,
        *assumed,
        *remark_on([] if role.works_on_a_copy else leftovers(context, seen)),
    )
    return result.but(lesson=attempt.lesson, remarks=remarks)


def _steps_named_in(system: str) -> int | None:
    """A journal of release 0.1.0 replays only under the limit that it was written with."""
    found = re.findall(r"You have (\d+) steps; end by", system)
    return int(found[-1]) if found else None


def _toolbox(context: WorkerContext, role: Role, shows_notes: bool) -> Toolbox | None:
    """Any tool may give a long output, so an agent with tools can read on from its first step."""
    needs_reader = role.tools and all(tool.spec.name != READ_OUTPUT.id for tool in role.tools)
    tools = [*role.tools, *([READ_OUTPUT] if needs_reader else []), *[REPLAN] * context.assignment.may_replan]
    tools = [tool for tool in tools if context.job.documents or tool.id != "run_python"]
    return Toolbox(context, tools, shows_notes) if tools else None


def _lesson(context: WorkerContext) -> str | None:
    prompt = render("rolecall_workers", "lesson", assignment=context.assignment)
    return (
        one_line(context.model.ask_for_text("You draw lessons from failed work.", prompt, "lesson"), 500)
        or None
    )


def _prompt(context: WorkerContext, role: Role, brief: str) -> Prompt:
    assignment, recalled = context.assignment, recall_for(context)
    is_guided = context.settings.is_guided(context.model.name)
    documents, reads = JobDocuments(context), role.cites and context.job.documents
    whole = documents.all_within(room_for_documents(context, DOCUMENTS_SHARE)) if reads else []
    prompt = render(
        "rolecall_workers",
        "task",
        assignment=assignment,
        brief=brief,
        files=overview(context.workspace.listing()),
        test_command=test_command(context) if role.runs_commands else None,
        command_rules=rules_for(context.job) if role.runs_commands and not is_guided else "",
        documents=documents.shown(with_names=not whole),
        computes="run_python" in role.tool_names and context.job.documents,
        whole_documents=list(map(whole_text, whole)),
        searches=reads,
        cites=role.cites,
        findings_given=len(citable_in([each.result for each in assignment.inputs])),
        past=shown_past(context.job.past),
        inputs="" if brief else shown_inputs(assignment.inputs),
        diff=context.workspace.diff() if isinstance(assignment.task, GateTask) else "",
        memory=shown_memories(recalled),
        lessons=[lesson for lesson in (*assignment.lessons, context.attempt.lesson) if lesson][-3:],
        today=today(),
    )
    steps = context.job.max_steps or role.max_steps
    system = render("rolecall_workers", "system", role=role.prompt, steps=steps, rules=project_rules(context))
    texts = tuple(entry.text for entry in recalled)
    return Prompt(system=well_formed(system), prompt=context.redact(prompt), recalled=texts, max_steps=steps)
