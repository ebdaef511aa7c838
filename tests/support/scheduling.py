"""Jobs and replies for tests that call the scheduler itself, with no cluster."""

from rolecall.protocol import task_results as results
from rolecall.protocol.choices import Choice, DroppedTest
from rolecall.protocol.evidence import Check, DecidingTest, SuiteRun
from rolecall.protocol.job_spec import Budget, JobSpec, Submission
from rolecall.protocol.jobs import JobRecord
from rolecall.protocol.messages import (
    Assign,
    Fail,
    Failure,
    Report,
    Retry,
    RetryOptions,
    Submit,
    Tell,
)
from rolecall.protocol.plans import Plan
from rolecall.protocol.roles import BUILT_IN_CARDS, duties_of
from rolecall.protocol.statements import Statement
from rolecall_manager.scheduler import advance
from support import scripts


def new_job(plan=None, roles=BUILT_IN_CARDS, duties=None, **spec):
    spec = JobSpec(goal="Goal.", model="openai:none", **{"memory": False} | spec)
    submission = Submission(spec=spec, plan=plan, roles=roles, duties=duties_of(roles, duties or {}))
    return JobRecord(id="j", submission=submission, created=0)


def result_for(assignment, objects=False, summary="Done.", commit=None, tree=None, evidence=None, **fields):
    """A result of the type that the task's kind gives. A gate that `objects` says "revise"."""
    files = results.Files(commit=commit, tree=tree or commit, unchanged=not commit)
    verdict = {"verdict": "revise" if objects else "approve", "files": files}
    run = SuiteRun(command="test", status=int(objects), output="Output.", passed=int(not objects))
    deciding = (DecidingTest(name="test", owner="user"),)
    check = Check(run=run, problems=("Failed.",) * objects, fails_without_change=True, deciding=deciding)
    checked = verdict | {"check": check.but(**evidence or {})}
    if assignment.task.kind == "choose":
        choice = choice_for(assignment.task, fields.pop("chosen", None), fields.pop("drops", False))
        return results.ChooseResult(summary=summary, choice=choice, **checked | fields)
    kind, own = {
        "candidate": (results.CandidateResult, {"files": files, "check": check}),
        "blind_test": (results.BlindTestResult, {"files": files, "start": "base"}),
        "review": (results.ReviewResult, verdict),
        "test": (results.TestResult, checked),
        "verify": (results.VerifyResult, checked),
        "baseline": (results.BaselineResult, {"run": run}),
        "tool": (results.ComputedResult, {"files": files}),
        "tally": (results.ComputedResult, {"files": files}),
        "plan": (results.PlanResult, {}),
        "answer": (results.AnswerResult, {}),
        "continue": (results.ContinueResult, {}),
        "land": (results.LandResult, {"files": files, "check": checked["check"], "left_out": ()}),
        "deliver": (results.DeliverResult, {}),
        "curate": (results.CurateResult, {}),
    }.get(assignment.task.kind, (results.AgentResult, {"files": files}))
    return kind(summary=summary, **own | fields)


def choice_for(task, chosen, drops):
    return Choice(
        task=task.stands_for,
        chosen=chosen or next(row.task for row in task.candidates if not row.left_out),
        reason="it is best",
        candidates=tuple(row.but(failed=("test_odd",) * drops) for row in task.candidates),
        dropped=(DroppedTest(name="test_odd", reason="every sound candidate fails it"),) * drops,
    )


def plan(*tasks, **more):
    return Plan.model_validate(scripts.plan(*tasks, **more))


class Run:
    """A submitted job. The test plays its workers and its user."""

    def __init__(self, *tasks, **options):
        self.job, self.assigned, self.sent = new_job(plan(*tasks) if tasks else None, **options), {}, []
        self.send(Submit(job="j", payload=self.job.spec))

    def send(self, message):
        self.job, self.sent = advance(self.job, message, now=1)
        self.assigned |= {each.task: each for each in self.sent if isinstance(each, Assign)}

    def finish(self, *names, heard=None, **fields):
        """Unless `heard` says otherwise, the task has heard only what its assignment held."""
        for name in names:
            assert name in self.queued
            report = Report.replying(self.assigned[name], result_for(self.told(name), **fields))
            self.send(report.but(heard=len(self.told(name).said) if heard is None else heard))

    def tell(self, text="Shorter.", key=None):
        self.send(Tell(job="j", payload=Statement(kind="tell", text=text, key=key)))

    def said_to(self, name):
        return [statement.text for statement in self.told(name).said]

    def fail(self, name, kind="task"):
        self.send(Fail.replying(self.assigned[name], Failure(error="Broke.", kind=kind)))

    def finish_all(self):
        while self.queued:
            self.finish(self.queued[0])
        return self.job.state

    def retry(self, **options):
        self.send(Retry(job="j", payload=RetryOptions(ended=self.job.ended, budget=Budget(), **options)))

    def told(self, name):
        return self.assigned[name].payload

    @property
    def queued(self):
        return [name for name, each in self.job.tasks.items() if each.state == "queued"]

    @property
    def actions(self):
        return [(each.action, each.task) for each in self.sent]

    @property
    def kinds(self):
        return [(each.kind, each.role) for each in self.job.tasks.values()]


def planned(*tasks, **options):
    run = Run(**options)
    run.finish("plan", plan=plan(*tasks))
    return run


def reviewed(**options):
    return Run(scripts.task("draft", "researcher"), scripts.task("review", "reviewer", "draft"), **options)
