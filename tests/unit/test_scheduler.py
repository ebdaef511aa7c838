"""Drives the scheduler with random graphs, and with failed, repeated, late and reordered messages."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from rolecall.protocol.evidence import Check, Deliverable, Finding, Question, SuiteRun
from rolecall.protocol.job_spec import Budget, JobSpec, Submission
from rolecall.protocol.jobs import ENDED, Job
from rolecall.protocol.messages import (
    Ask,
    Assign,
    Cancel,
    Decide,
    Decision,
    End,
    Fail,
    Failure,
    Pause,
    Reason,
    Report,
    Retry,
    RetryOrder,
    Submit,
    Withdraw,
)
from rolecall.protocol.plans import Plan, TaskSpec, faults
from rolecall.protocol.roles import BUILT_IN_CARDS
from rolecall.store.jobs import changed_fields
from rolecall_manager.scheduler import advance

MOST_MESSAGES = 20_000


def random_plan(chance, finished=()):
    names = chance.sample("abcdefghij", chance.randint(1, 7))
    tasks = []
    for place, name in enumerate(names):
        earlier = [*names[:place], *(other for other in finished if other not in names)]
        tasks.append(
            TaskSpec(
                id=name,
                role=chance.choice(list(BUILT_IN_CARDS)),
                instruction="Work.",
                needs=tuple(chance.sample(earlier, chance.randint(0, min(3, len(earlier))))),
                accept=("Good",) if chance.random() < 0.2 else (),
                optional=chance.random() < 0.2,
            )
        )
    plan = Plan(tasks=tuple(tasks), answer=(chance.choice(names),) if chance.random() < 0.3 else ())
    assert not faults(plan, BUILT_IN_CARDS, finished=finished)
    return plan


def random_job(chance):
    given_plan = random_plan(chance) if chance.random() < 0.4 else None
    spec = JobSpec(
        goal="Goal.",
        model="openai:none",
        mode="auto" if given_plan else chance.choice(["auto", "team", "plan", "react", "reflect", "debate"]),
        snapshot=chance.choice([None, "base"]),
        rounds=chance.randint(0, 3),
        panel=chance.random() < 0.2,
        approve=chance.random() < 0.2,
    )
    return Job(id="j", submission=Submission(spec=spec, plan=given_plan, roles=BUILT_IN_CARDS), created=0)


def random_reply(chance, message, job, trouble):
    assignment, task = message.payload, job.tasks[message.task]
    if chance.random() < trouble / 2:
        kinds = (
            ["task"]
            if message.receiver == "manager" or message.task == "_baseline"
            else ["task", "task", "conflict", "misfit"]
        )
        return Fail.replying(message, Failure(error="Broke.", kind=chance.choice(kinds * 5 + ["fatal"])))
    if (
        chance.random() < 0.05
        and message.receiver != "manager"
        and message.task not in ("_baseline", "_verify")
    ):
        return Ask.replying(message, Question(kind="question", text="Which?", place=len(assignment.answers)))
    objects = task.gate and chance.random() < trouble
    run = SuiteRun(command="t", status=int(objects), output="")
    deliverable = Deliverable(
        summary=str(chance.randint(0, 3)),
        findings=(Finding(claim=message.attempt, source="a", quote="b", confidence=1),)
        if message.receiver == "researcher" and message.task not in ("_baseline", "_verify")
        else (),
        plan=random_plan(chance, [each.task for each in assignment.inputs])
        if message.task == "plan"
        else None,
        verdict=("revise" if objects else "approve") if task.gate else None,
        check=Check(run=run, problems=("Failed.",) * objects, fails_without_change=True)
        if task.gate and task.writes
        else None,
        files=f"commit-{chance.random()}" if task.writes else None,
        tree=str(chance.randint(0, 3)),
    )
    return Report.replying(message, deliverable)


class World:
    """Workers and a user who answer in any order, and a network that repeats itself."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.trouble = self.chance.choice([0, 0.1, 0.4, 0.9])
        self.job = random_job(self.chance)
        self.in_flight = [Submit(job="j", payload=self.job.spec)]
        self.delivered, self.attempts, self.open_attempts, self.ends = [], set(), set(), 0

    def run_to_the_end(self):
        while self.in_flight:
            assert len(self.delivered) < MOST_MESSAGES, "the job does not end"
            self.deliver(self.in_flight.pop(self.chance.randrange(len(self.in_flight))))
            again = self.chance.choice(self.delivered)
            job, sent = advance(self.job, again, len(self.delivered))
            assert job is self.job
            assert not sent
        assert self.job.state in ENDED
        assert not self.open_attempts
        assert not any(task.state in ("pending", "queued") for task in self.job.tasks.values())

    def deliver(self, message):
        before = self.job
        self.delivered.append(message)
        self.job, sent = advance(before, message, len(self.delivered))
        assert (self.job, sent) == advance(before, message, len(self.delivered))
        assert ("head" in changed_fields(before, self.job)) == (self.job is not before)
        if isinstance(message, Report | Fail | Ask):
            self.open_attempts.discard(message.attempt)
        for each in sent:
            self.hear(each)
        assert self.open_attempts == {
            f"j/{task.id}/{task.serial}" for task in self.job.tasks.values() if task.state == "queued"
        }

    def hear(self, message):
        if isinstance(message, Assign):
            assert not self.job.proposal
            assert message.attempt not in self.attempts
            self.check_dependencies(message)
            if message.task == "answer":  # it cites them by number, and the report lists them
                shown = [finding for each in message.payload.inputs for finding in each.deliverable.findings]
                assert shown == self.job.findings
            self.attempts.add(message.attempt)
            self.open_attempts.add(message.attempt)
            self.in_flight.append(random_reply(self.chance, message, self.job, self.trouble))
        elif isinstance(message, Withdraw):
            self.open_attempts.remove(message.attempt)  # its reply stays in flight, and comes late
        elif isinstance(message, Pause):
            serial = self.job.tasks[message.task].serial if message.task else self.job.plans
            edited = random_plan(self.chance) if not message.task and self.chance.random() < 0.3 else None
            decision = Decision(approved=self.chance.random() < 0.9, text="This.", plan=edited)
            self.in_flight.append(Decide(job="j", task=message.task, serial=serial, payload=decision))
        elif isinstance(message, End):
            self.ends += 1

    def check_dependencies(self, message):
        for need in (self.job.tasks[name] for name in message.payload.task.needs):
            assert not need.retired
            assert need.state == "finished" or (need.state == "skipped" and need.spec.optional)


@settings(max_examples=400)
@given(st.integers(0, 2**32))
def test_every_job_ends_once_in_order_whatever_the_messages_do(seed):
    world = World(seed)
    world.run_to_the_end()
    assert world.ends == 1
    if not world.trouble and not world.job.spec.approve:
        assert world.job.state == "succeeded"
    if world.job.state == "succeeded" and "_verify" in world.job.tasks:
        assert world.job.tasks["_verify"].deliverable.verdict == "approve"


@settings(max_examples=300)
@given(st.integers(0, 2**32))
def test_a_job_that_is_cancelled_or_has_failed_can_be_retried_to_an_end(seed):
    world = World(seed)
    if world.chance.random() < 0.5:
        for _ in range(world.chance.randint(0, 8)):
            if world.in_flight:
                world.deliver(world.in_flight.pop(0))
        world.job, sent = advance(world.job, Cancel(job="j", payload=Reason(reason="Stop.")), 0.5)
        for each in sent:
            world.hear(each)
    world.run_to_the_end()
    world.trouble = world.chance.choice([0, world.trouble])
    from_task = world.chance.choice([None, *world.job.tasks])
    order = RetryOrder(
        ended=world.job.ended,
        from_task=from_task,
        feedback=world.chance.choice([None, "Better."]),
        budget=Budget(),
    )
    world.deliver(Retry(job="j", payload=order))
    world.run_to_the_end()
    assert world.ends == 2
