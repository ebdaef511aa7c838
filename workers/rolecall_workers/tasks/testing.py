"""The tasks whose result comes from a run of the tests, whatever a model has said."""

from rolecall.protocol.task_results import BaselineResult, TestResult, VerifyResult
from rolecall.protocol.tasks import BaselineTask, TestTask, VerifyTask
from rolecall_workers.checks import preflight, suite
from rolecall_workers.context import WorkerContext
from rolecall_workers.roles.role import Role
from rolecall_workers.tasks import agent


def baseline(context: WorkerContext, task: BaselineTask, role: Role) -> BaselineResult:
    if run := preflight.run_baseline(context):
        return BaselineResult(summary=f"Before the change, `{run.command}`: {run}.", run=run)
    return BaselineResult(summary="The project has no tests that Rolecall recognises.")


def test(context: WorkerContext, task: TestTask, role: Role) -> TestResult:
    written = agent.run(context, task, role)
    check = suite.check_files(context)
    return TestResult(**written.model_dump(exclude={"kind"}), check=check, verdict=check.verdict)


def verify(context: WorkerContext, task: VerifyTask, role: Role) -> VerifyResult:
    check = suite.verify(context)
    summary = f"`{check.run.command}`: {check.run}." if check.run else "There are no tests to run."
    return VerifyResult(summary=summary, check=check, verdict=check.verdict)
