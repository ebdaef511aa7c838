"""Drives the scheduler with random teams and graphs, and failed, repeated, late and reordered messages."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st

from rolecall.protocol.evidence import Finding
from rolecall.protocol.job_spec import Budget
from rolecall.protocol.job_spec import Testing as WayOfTesting
from rolecall.protocol.jobs import ENDED, JobRecord, Question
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
    RetryOptions,
    Submit,
    Tell,
    Withdraw,
)
from rolecall.protocol.plans import Plan, TaskSpec, faults
from rolecall.protocol.roles import BUILT_IN_CARDS, RoleCard, duties_of
from rolecall.protocol.statements import Statement, has_key
from rolecall.protocol.task_results import findings_in
from rolecall.store.jobs import changed_fields
from rolecall_manager.scheduler import advance
from rolecall_manager.scheduler.adoption import open_to_a_new_plan
from support.scheduling import new_job, result_for

MOST_MESSAGES = 20_000
AGENT_KINDS = ("agent", "candidate", "blind_test", "review", "test", "merge", "vote")
# Most look like an id that the scheduler or a pattern makes, or like the start of one.
IDS = ["a", "review", "Review", "review-security", "review-2", "review-of-a", "test", "verify", "baseline"]
IDS += ["merge-5", "main", "answer-2", "plan.1", "a b", "a.1", "1", "评审"]
CUSTOM_ROLES = {
    f"role-{gate}-{writes}": RoleCard(description="Works.", gate=gate, writes=writes)
    for gate in (False, True)
    for writes in (False, True)
}


def random_team(chance):
    """The built-in roles or custom ones, each perhaps changed, with the duties that the settings give."""
    if chance.random() < 0.3:
        return BUILT_IN_CARDS, {}
    every = BUILT_IN_CARDS | CUSTOM_ROLES
    roles = {name: every[name] for name in chance.sample(list(every), chance.randint(1, 6))}
    roles |= {name: chance.choice(list(every.values())) for name in roles if chance.random() < 0.2}
    gates = [name for name, card in roles.items() if card.gate]
    duties = {duty: chance.choice(list(roles)) for duty in ("research", "develop", "merge")}
    duties |= {duty: chance.choice(gates) for duty in ("test", "review") if gates}
    return roles, {duty: role for duty, role in duties.items() if chance.random() < 0.5}


def random_plan(chance, roles, finished=None):
    finished = finished or {}
    while True:
        names, tasks = chance.sample(IDS, chance.choice([1, chance.randint(1, 7), chance.randint(1, 7)])), []
        for place, name in enumerate(names):
            earlier = [*names[:place], *(other for other in finished if other not in names)]
            needs = tuple(chance.sample(earlier, chance.randint(0, min(3, len(earlier)))))
            special = [{"tool": "list_files"}, {"advisory": True}, {"votes_on": needs}, {"tally": True}]
            special += [{"candidates": chance.randint(1, 3)}, {"blind": True}] * 3
            task = TaskSpec(
                id=name,
                role=chance.choice(list(roles)),
                instruction=chance.choice(["Work.", "Work again."]),
                needs=needs,
                accept=("Good",) if chance.random() < 0.2 else (),
                optional=chance.random() < 0.2,
                **chance.choice([{}] * 20 + special),
            )
            tasks.append(task)
        plan = Plan(tasks=tuple(tasks), answer=(chance.choice(names),) if chance.random() < 0.3 else ())
        if not faults(plan, roles, finished):
            return plan


def random_job(chance):
    roles, duties = random_team(chance)
    can_review = bool(duties_of(roles, duties).review)
    plan = random_plan(chance, roles) if chance.random() < 0.4 else None
    modes = ["auto", "team", "plan", "react", "debate", *["reflect"] * can_review]
    return new_job(
        plan,
        roles,
        duties,
        mode="auto" if plan else chance.choice(modes),
        snapshot=chance.choice([None, "base"]),
        candidates=chance.choice([None, None, 1, 3]),
        rounds=chance.randint(0, 3),
        panel=can_review and chance.random() < 0.3,
        approve=chance.random() < 0.2,
        memory=chance.random() < 0.5,
        pr=chance.random() < 0.3,
    )


def random_reply(chance, message, job, trouble):
    assignment, task = message.payload, job.tasks[message.task]
    if chance.random() < trouble / 2:
        is_plain = task.role == "manager" or task.kind == "baseline"
        kinds = ["task"] if is_plain else ["task", "task", "conflict", "replan"]
        return Fail.replying(message, Failure(error="Broke.", kind=chance.choice(kinds * 5 + ["fatal"])))
    is_agent = task.kind in AGENT_KINDS
    if (is_agent or task.kind == "deliver") and chance.random() < 0.05:
        return Ask.replying(message, Question(kind="question", text="Which?", place=len(assignment.answers)))
    fields = {"summary": str(chance.randint(0, 3)), "tree": str(chance.randint(0, 3))}
    if task.kind == "plan":
        fields["plan"] = random_plan(chance, assignment.task.roles, assignment.task.kept)
    if is_agent and not task.writes:
        fields["findings"] = (Finding(claim=message.attempt, source="a", quote="b", confidence=1),)
    commit = f"commit-{chance.random()}" if task.writes else None
    objects = (task.gate or task.kind in ("choose", "baseline")) and chance.random() < trouble
    if task.kind == "choose":
        running = [row.task for row in assignment.task.candidates if not row.left_out]
        fields |= {"chosen": chance.choice(running), "drops": chance.random() < 0.3}
    if task.kind == "verify":
        fields["evidence"] = chance.choice(
            [{}, {"fails_without_change": False}, {"side_effects": ("Sorts.",)}]
        )
    report = Report.replying(message, result_for(assignment, objects, commit=commit, **fields))
    return report.but(heard=len(assignment.said))


class World:
    """Workers and a user who answer in any order, and a network that repeats itself."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.trouble = self.chance.choice([0, 0.1, 0.4, 0.9])
        self.job = random_job(self.chance)
        self.in_flight = [Submit(job="j", payload=self.job.spec)]
        self.delivered, self.attempts, self.open_attempts, self.ends = [], set(), set(), 0
        self.tells_left, self.shown, self.pushed = self.chance.choice([0, 1, 4]), set(), None

    def run_to_the_end(self):
        while self.in_flight:
            assert len(self.delivered) < MOST_MESSAGES, "the job does not end"
            self.perhaps_tell()
            self.deliver(self.with_news(self.in_flight.pop(self.chance.randrange(len(self.in_flight)))))
            again = self.chance.choice(self.delivered)
            job, sent = advance(self.job, again, len(self.delivered))
            assert job is self.job
            assert not sent
        assert self.job.state in ENDED
        assert "cannot start" not in (self.job.error or ""), "the job was stuck"
        assert JobRecord.model_validate_json(self.job.encode()) == self.job
        assert not self.open_attempts
        self.check_no_correction_is_lost()
        self.check_delivery()
        assert not any(task.state in ("pending", "queued") for task in self.job.tasks.values())

    def perhaps_tell(self):
        if self.tells_left and self.job.state not in ENDED and self.chance.random() < 0.2:
            self.tells_left -= 1
            text = f"Tell {self.tells_left}."
            is_delivering = self.job.outcome is not None
            self.deliver(Tell(job="j", payload=Statement(kind="tell", text=text, key=text)))
            assert has_key(self.job.said, text) != is_delivering
            if is_delivering:  # it was refused, so after a retry it would be news
                self.delivered.pop()

    def with_news(self, message):
        """A running agent may have heard what was said after its assignment."""
        is_attentive = isinstance(message, Report) and self.chance.random() < 0.5
        return message.but(heard=len(self.job.said)) if is_attentive else message

    def check_no_correction_is_lost(self):
        """A model has done work in the light of each, unless the report says that none has."""
        for statement in (each for each in self.job.said if each.is_correction):
            assert statement in self.shown or any(statement.text in remark for remark in self.job.remarks)
        work = [task for task in self.job.tasks.values() if not task.retired]
        has_agent = any(task.kind == "agent" for task in work)
        if self.job.state == "succeeded" and has_agent and not any(task.is_dropped for task in work):
            assert not self.job.unheard

    def check_delivery(self):
        """A job with `pr` succeeds only once its last files have been delivered."""
        if self.job.state == "succeeded":
            assert self.pushed == (self.job.files if self.job.spec.pr else None) or not self.job.files

    def deliver(self, message):
        before = self.job
        self.delivered.append(message)
        self.job, sent = advance(before, message, len(self.delivered))
        assert (self.job, sent) == advance(before, message, len(self.delivered))
        assert ("head" in changed_fields(before, self.job)) == (self.job is not before)
        is_taken = isinstance(message, Report) and self.job is not before
        if is_taken and before.tasks[message.task].kind in AGENT_KINDS:
            self.shown.update(before.said[: message.heard])
        if is_taken and before.tasks[message.task].kind == "deliver":
            self.pushed = before.files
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
            if message.payload.task.kind == "answer":  # it cites them by number, and the report lists them
                shown = findings_in(each.result for each in message.payload.inputs)
                assert shown == self.job.findings
            assert (message.payload.task.kind == "curate") == (self.job.state in ENDED)
            if self.job.outcome and not self.job.ended:  # no work goes on beside a delivery
                assert (message.payload.task.kind, self.job.spec.pr) == ("deliver", True)
            self.attempts.add(message.attempt)
            self.open_attempts.add(message.attempt)
            self.in_flight.append(random_reply(self.chance, message, self.job, self.trouble))
        elif isinstance(message, Withdraw):
            self.open_attempts.remove(message.attempt)  # its reply stays in flight, and comes late
        elif isinstance(message, Pause):
            serial = self.job.tasks[message.task].serial if message.task else self.job.plans
            is_edited = not message.task and self.chance.random() < 0.3
            finished = {
                name: task.needs for name, task in open_to_a_new_plan(self.job).items() if task.result
            }
            edited = random_plan(self.chance, self.job.submission.roles, finished) if is_edited else None
            decision = Decision(approved=self.chance.random() < 0.9, text="This.", plan=edited)
            self.in_flight.append(Decide(job="j", task=message.task, serial=serial, payload=decision))
        elif isinstance(message, End):
            self.ends += 1

    def check_dependencies(self, message):
        for need in (self.job.tasks[name] for name in message.payload.task.needs):
            assert not need.retired
            assert need.state == "finished" or (need.state == "skipped" and need.definition.optional)


@settings(max_examples=400)
@given(st.integers(0, 2**32))
def test_every_job_ends_once_in_order_whatever_the_messages_do(seed):
    world = World(seed)
    world.run_to_the_end()
    assert world.ends == 1
    if not world.trouble and not world.job.spec.approve:
        assert world.job.state == "succeeded"
    if world.job.state == "succeeded" and (verify := world.job.find("verify")):
        assert verify.result.verdict == "approve"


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
    order = RetryOptions(
        ended=world.job.ended,
        from_task=from_task,
        feedback=world.chance.choice([None, "Better."]),
        budget=Budget(),
        testing=world.chance.choice([None, None, WayOfTesting(test="make"), WayOfTesting(checks=("mypy",))]),
    )
    world.deliver(Retry(job="j", payload=order))
    world.run_to_the_end()
    assert world.ends == 2
    if world.job.state == "succeeded" and world.job.spec.testing.test:
        assert world.job.baseline
        assert world.job.find("verify").result.verdict == "approve"
