"""The rules for what the user says after submitting: tells, feedback, and a new way of testing."""

import pytest

from rolecall.protocol.job_spec import Testing as WayOfTesting
from rolecall.protocol.jobs import Question
from rolecall.protocol.messages import (
    Ask,
    Cancel,
    Decide,
    Decision,
    Reason,
    Submit,
    Tell,
)
from rolecall.protocol.statements import MAX_TELLS, Statement
from rolecall_manager.scheduler import advance
from support import scripts
from support.scheduling import Run, new_job, plan, planned, reviewed
from support.scripts import task


def test_a_tell_that_an_agent_has_heard_costs_no_round_and_goes_to_every_later_task():
    run = reviewed()
    run.tell()
    assert run.sent == []
    run.finish("draft", heard=1)
    run.finish("review")
    assert run.said_to("review") == run.said_to("answer") == ["Shorter."]
    assert (run.finish_all(), run.told("draft").round, run.job.remarks) == ("succeeded", 1, [])


def test_an_agent_that_reports_without_having_heard_carries_on_and_uses_up_no_revision():
    run = Run(task("fix", "developer"), rounds=0)
    run.tell()
    run.finish("fix", commit="first")
    assert (run.told("fix").feedback, run.told("fix").start) == (("From the user: Shorter.",), ("first",))
    run.finish("fix", heard=0)  # whatever it reports, one tell sends it back only once
    assert run.queued == ["_verify"]


def test_a_plan_that_was_made_without_a_tell_is_made_again():
    run = Run()
    run.tell()
    run.finish("plan", plan=plan(task("a", "researcher")))
    assert (run.queued, run.said_to("plan"), run.told("plan").feedback) == (["plan"], ["Shorter."], ())


def test_a_reviewer_who_has_heard_a_tell_decides_whether_the_work_goes_back():
    run = reviewed()
    run.finish("draft")
    run.tell()
    run.finish("review", heard=1)
    assert run.queued == ["answer"]


def test_a_tell_that_only_a_tester_has_heard_sends_the_work_back():
    run = Run(task("fix", "developer"), task("test", "tester", "fix"))
    run.finish("fix")
    run.tell()
    run.finish("test", heard=1)
    assert run.queued == ["fix"]


def test_a_tell_after_the_last_agent_sends_the_work_back_at_once():
    run = Run(task("fix", "developer"), memory=True)
    while run.queued != ["_verify"]:
        run.finish(run.queued[0], commit="fixed")
    run.tell()
    assert sorted(run.actions) == [("assign", "fix"), ("withdraw", "_verify")]
    assert run.finish_all() == "succeeded"
    assert run.told("_verify").round == 2


def test_a_tell_before_the_start_or_during_a_wait_is_kept_and_starts_nothing():
    job, sent = advance(new_job(), Tell(job="j", payload=Statement(kind="tell", text="Early.")), now=1)
    assert (job.state, sent) == ("queued", [])
    assert advance(job, Submit(job="j", payload=job.spec), now=2)[1][0].payload.said == job.said
    run = planned(task("a", "researcher"), approve=True)
    run.tell()
    assert (run.job.state, run.sent) == ("waiting", [])
    run.send(Decide(job="j", serial=1, payload=Decision()))
    assert run.said_to("a") == ["Shorter."]


def test_a_job_takes_one_tell_for_each_key_only_so_many_and_none_once_it_has_ended():
    run = reviewed()
    for number in (0, 0, *range(MAX_TELLS + 1)):
        run.tell(key=str(number))
    assert [each.key for each in run.job.said] == list(map(str, range(MAX_TELLS)))
    ended = reviewed()
    ended.finish_all()
    ended.tell()
    assert ended.job.said == ()


def test_a_job_that_ends_before_acting_on_a_tell_says_so_and_a_retry_acts_on_it():
    run = reviewed()
    run.tell()
    run.send(Cancel(job="j", payload=Reason(reason="Stop.")))
    assert run.job.remarks == ['The job ended before it had acted on "Shorter.".']
    run.retry()
    assert (run.said_to("draft"), run.finish_all(), run.job.remarks) == (["Shorter."], "succeeded", [])


def test_answers_and_feedback_reach_the_gates_the_planner_and_the_answer():
    run = planned(task("a", "researcher"), task("x", "reviewer", "a"), mode="plan")
    run.send(Ask.replying(run.assigned["a"], Question(kind="question", text="Which?", place=3)))
    run.send(Decide(job="j", task="a", serial=1, payload=Decision(text="This.")))
    run.finish_all()
    run.retry(feedback="Shorter.")
    run.finish_all()
    assert run.said_to("x") == run.said_to("answer") == ["This.", "Shorter."]
    run.retry(from_task="a")
    run.fail("a", "replan")
    assert run.said_to("plan") == ["This.", "Shorter."]


@pytest.mark.parametrize(
    ("tasks", "options", "from_task", "hearers"),
    [
        ([task("fix", "developer")], {}, "_verify", ["fix"]),
        ([task("a", "researcher")], {"testing": WayOfTesting(test="make")}, "_verify", ["a"]),
        ([task("a", "researcher"), task("b", "researcher", "a", tool="list_files")], {}, "b", ["a"]),
        ([], {"mode": "debate"}, None, ["voice-1", "voice-2", "voice-3"]),
    ],
)
def test_feedback_for_a_task_with_no_model_goes_to_the_agents_before_it(tasks, options, from_task, hearers):
    run = Run(*tasks, **options)
    run.finish_all()
    run.retry(from_task=from_task, feedback="Shorter.")
    assert run.queued == hearers
    assert run.told(hearers[0]).feedback == ("From the user: Shorter.",)


@pytest.mark.parametrize(
    ("change", "again"),
    [
        ({"test": "make check"}, ["_baseline", "test", "review", "_verify", "answer"]),
        ({"network": True}, ["_baseline", "test", "review", "_verify", "answer"]),
        ({"allow_test_edits": True}, ["test", "review", "_verify", "answer"]),
        ({"checks": ("mypy",)}, ["_verify", "answer"]),
        ({}, []),
    ],
)
def test_a_retry_that_changes_the_testing_runs_again_what_rested_on_it(change, again):
    run = Run(*scripts.chain(), snapshot="base")
    run.finish_all()
    run.assigned.clear()
    run.retry(testing=WayOfTesting(**change))
    assert (run.finish_all(), list(run.assigned)) == ("succeeded", again)
    assert all(run.told(name).job.testing == WayOfTesting(**change) for name in again)


def test_a_first_test_command_adds_the_runs_that_the_job_lacked():
    run = reviewed()
    run.finish_all()
    run.assigned.clear()
    run.retry(testing=WayOfTesting(test="make"))
    assert (run.finish_all(), list(run.assigned)) == ("succeeded", ["_baseline", "_verify", "answer"])


def test_work_that_failed_the_old_tests_gets_the_new_ones_before_it_is_revised_or_replanned():
    run = planned(task("fix", "developer"), rounds=0, candidates=1)
    run.finish("fix", commit="fixed")
    run.finish("_test", objects=True, commit="fixed")
    run.fail("plan")
    run.retry(testing=WayOfTesting(tolerate_failing=True))
    assert (run.queued, run.job.check, run.job.files) == (["_test"], None, "fixed")


def test_a_job_that_is_only_delivering_takes_no_tell():
    run = Run(task("fix", "developer"), pr=True)
    run.finish("fix", "_verify", commit="fixed")
    run.tell()
    assert (run.queued, run.job.said) == (["_deliver"], ())
