"""Jobs and replies for tests that call the scheduler itself, with no cluster."""

from rolecall.protocol import task_results as results
from rolecall.protocol.evidence import Check, SuiteRun
from rolecall.protocol.job_spec import JobSpec, Submission
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.roles import BUILT_IN_CARDS, duties_of


def new_job(plan=None, roles=BUILT_IN_CARDS, duties=None, **spec):
    spec = JobSpec(goal="Goal.", model="openai:none", **{"memory": False} | spec)
    submission = Submission(spec=spec, plan=plan, roles=roles, duties=duties_of(roles, duties or {}))
    return JobRecord(id="j", submission=submission, created=0)


def result_for(assignment, objects=False, summary="Done.", commit=None, tree=None, **fields):
    """A result of the type that the task's kind gives. A gate that `objects` says "revise"."""
    files = results.Files(commit=commit, tree=tree or commit, unchanged=not commit)
    verdict = {"verdict": "revise" if objects else "approve", "files": files}
    run = SuiteRun(command="test", status=int(objects), output="Output.", passed=int(not objects))
    checked = verdict | {"check": Check(run=run, problems=("Failed.",) * objects, fails_without_change=True)}
    kind, own = {
        "review": (results.ReviewResult, verdict),
        "test": (results.TestResult, checked),
        "verify": (results.VerifyResult, checked),
        "baseline": (results.BaselineResult, {"run": run}),
        "tool": (results.ComputedResult, {"files": files}),
        "tally": (results.ComputedResult, {"files": files}),
        "plan": (results.PlanResult, {}),
        "answer": (results.AnswerResult, {}),
        "continue": (results.ContinueResult, {}),
        "deliver": (results.DeliverResult, {}),
        "curate": (results.CurateResult, {}),
    }.get(assignment.task.kind, (results.AgentResult, {"files": files}))
    return kind(summary=summary, **own | fields)
