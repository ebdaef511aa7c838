"""Candidates, blind testers, and what `auto` adds as the evidence calls for it."""

import pytest

from rolecall.protocol.evidence import DecidingTest, Lines
from rolecall.protocol.plans import faults
from rolecall.protocol.roles import BUILT_IN_CARDS, BUILT_IN_DUTIES
from rolecall_manager.scheduler.patterns import obvious_plan
from support.scheduling import Run, new_job, plan, planned, result_for
from support.scripts import task

ATTEMPTS = ["fix.1", "fix.2", "fix.3"]


def wide(**options):
    tester, reviewer = task("test", "tester", "fix", blind=True), task("review", "reviewer", "test")
    return Run(task("fix", "developer", candidates=3), tester, reviewer, **options)


def attempted(**options):
    run = wide(**options)
    for name in (*ATTEMPTS, "test"):
        run.finish(name, commit=name)
    return run


def in_the_running(run, choice="fix"):
    return [row.task for row in run.told(choice).task.candidates if not row.left_out]


def auto(has_failing_test=True, **options):
    run = planned(task("fix", "developer"), snapshot="base", **options)
    run.finish("_baseline", objects=has_failing_test)
    return run


def test_candidates_and_the_blind_tester_start_at_once_and_only_the_choice_is_handed_on():
    assert wide().queued == [*ATTEMPTS, "test"]
    run = attempted()
    assert (run.told("test").start, run.told("test").inputs, run.told("fix").start) == ((), (), ())
    run.finish("fix", commit="chosen")
    assert run.told("review").start == ("chosen",)
    assert [each.task for each in run.told("review").inputs] == ["fix"]


def test_a_change_with_only_a_blind_tester_keeps_its_name_for_those_that_refer_to_it():
    echo = task("echo", "researcher", tool="search_files", arguments={"pattern": "{{fix}}"}, needs=["fix"])
    run = Run(task("fix", "developer"), task("test", "tester", blind=True), echo, snapshot="base")
    run.finish("_baseline")
    assert run.queued == ["fix", "test"]
    run.finish("fix", "test", "_choose-fix", commit="with-tests")
    assert [(each.task, each.result.kind) for each in run.told("echo").inputs] == [("fix", "choose")]


def test_candidates_take_turns_on_the_models_and_the_job_caps_their_number():
    run = wide(candidate_models=("openai:other",))
    assert [run.told(name).model for name in ATTEMPTS] == ["openai:none", "openai:other", "openai:none"]
    assert wide(candidates=2).queued == ["fix.1", "fix.2", "test"]
    assert Run(mode="react", role="developer", candidates=2).queued == ["main.1", "main.2"]


def test_an_objection_goes_to_the_chosen_candidate_alone_and_the_rest_stay_out():
    run = attempted()
    run.finish("fix", commit="chosen", chosen="fix.2")
    run.finish("review", objects=True, commit="with-its-test", summary="Too slow.")
    assert run.queued == ["fix.2"]
    assert (run.told("fix.2").feedback, run.told("fix.2").start) == (("Too slow.",), ("with-its-test",))
    run.finish("fix.2", commit="faster")
    assert in_the_running(run) == ["fix.2"]


def test_with_no_sound_candidate_the_best_goes_back_unreviewed_until_the_rounds_run_out():
    run = attempted(rounds=1)
    run.finish("fix", objects=True, commit="best", chosen="fix.3")
    assert run.queued == ["fix.3"]
    run.finish("fix.3", commit="better")
    run.finish("fix", objects=True, commit="better")
    assert (run.job.state, run.job.files, "review" in run.assigned) == ("failed", "better", False)


def test_a_candidate_that_ended_before_a_correction_gives_way_and_a_blind_tester_starts_again():
    run = wide()
    run.finish("fix.1", "test", commit="early")
    run.tell()
    run.finish("fix.2", "fix.3", commit="late", heard=1)
    assert (run.queued, run.said_to("test")) == (["test"], ["Shorter."])
    run.finish("test")
    assert in_the_running(run) == ["fix.2", "fix.3"]


def test_only_the_failure_of_the_last_candidate_ends_the_job_and_a_retry_resumes_them_all():
    run = wide()
    for name in ("test", "fix.1", "fix.2"):
        run.fail(name, "fatal")
    assert run.job.state == "running"
    run.fail("fix.3", "fatal")
    assert run.job.state == "failed"
    run.retry()
    assert [(name, run.told(name).round) for name in run.queued] == [
        (name, 1) for name in (*ATTEMPTS, "test")
    ]


@pytest.mark.parametrize(
    ("tasks", "fault"),
    [
        ([task("a", "researcher", candidates=2)], "candidates for tasks in which no agent changes files: a"),
        ([task("a", "developer"), task("b", "reviewer", "a", blind=True)], "not a tester's: b"),
        ([task("b", "tester", blind=True)], "exactly one task that changes files: b"),
        (
            [task("a", "developer"), task("b", "developer"), task("c", "tester", "a", "b", blind=True)],
            "exactly one task that changes files: c",
        ),
        ([task(f"t{n}", "developer", candidates=16) for n in range(60)], "1020 tasks with its candidates"),
    ],
)
def test_a_plan_that_misuses_candidates_or_blind_is_refused(tasks, fault):
    [found] = faults(plan(*tasks), BUILT_IN_CARDS, {})
    assert fault in found


def test_auto_adds_nothing_to_a_fix_that_the_users_own_test_decides():
    run = auto()
    run.finish("fix", "_verify", commit="fixed", summary="Mended.")
    assert (run.job.state, run.job.answer) == ("succeeded", "Mended.")
    assert list(run.job.tasks) == ["plan", "fix", "_baseline", "_verify"]


def test_auto_adds_a_blind_tester_and_a_reviewer_where_no_test_of_the_users_fails():
    run = auto(has_failing_test=False)
    assert run.queued == ["fix", "_test"]
    run.finish("fix", "_test", "_choose-fix", commit="fixed")
    run.finish("_verify", commit="fixed", evidence={"deciding": (DecidingTest(name="new", owner="team"),)})
    assert "none of the user's own tests" in run.told("_review").task.instruction


def test_a_review_that_auto_added_and_cannot_pay_for_leaves_the_job_verified_and_says_so():
    run = auto()
    run.finish("fix", commit="fixed")
    run.finish("_verify", commit="fixed", evidence={"unexercised": (Lines(path="a.py", first=1, last=1),)})
    run.fail("_review", "fatal")
    assert run.job.verified
    assert "Missing: the optional task _review" in run.job.answer


@pytest.mark.parametrize(("most", "rivals"), [(None, ["fix.2", "fix.3", "fix.4"]), (2, ["fix.2"])])
def test_auto_makes_more_attempts_once_a_change_has_failed_twice(most, rivals):
    run = auto(candidates=most)
    for _ in range(2):
        assert run.queued == ["fix"]
        run.finish("fix", commit="wrong")
        run.finish("_verify", commit="wrong", objects=True)
    assert run.queued == [*rivals, "_test"]
    assert (run.told("fix.2").start, run.told("fix.2").feedback) == ((), ())
    run.finish(*rivals, "_test", commit="new")
    assert in_the_running(run, "_choose-fix") == rivals


def test_auto_makes_more_attempts_if_the_blind_tester_disagrees_with_the_only_one():
    run = auto(has_failing_test=False, candidates=2)
    run.finish("fix", "_test", commit="first")
    run.finish("_choose-fix", commit="first", drops=True)
    run.finish("fix.2", commit="second")
    assert in_the_running(run, "_choose-fix") == ["fix", "fix.2"]
    run.finish("_choose-fix", commit="first", drops=True)
    assert run.finish_all() == "succeeded"


def test_side_effects_send_a_change_back_once_and_never_fail_it():
    run, sorts = Run(mode="react", role="developer"), {"side_effects": ("It sorts.",)}
    for _ in range(2):
        run.finish("main", commit="fixed")
        run.finish("_verify", commit="fixed", evidence=sorts)
    assert "- It sorts." in run.told("main").feedback[0]
    assert (run.job.verified, run.job.check.side_effects) == (True, ("It sorts.",))


@pytest.mark.parametrize(
    ("goal", "snapshot", "fails", "role"),
    [
        ("Fix median for lists of even length", "base", True, "developer"),
        ("make the failing tests pass", "base", True, "developer"),
        ("Fix median", "base", False, None),
        ("Describe the design", "base", True, None),
        ("Fix median. " * 60, "base", True, None),
        ("Why does the test fail?", "base", True, None),
        ("Which is older?\n\nAnswer in a word.", None, False, "researcher"),
        ("Could you write me a parser?", None, False, None),
    ],
)
def test_a_plan_is_obvious_only_for_a_short_fix_with_a_failing_test_or_a_plain_question(
    goal, snapshot, fails, role
):
    run = Run(task("a", "developer"), snapshot="base").told("_baseline")
    found = obvious_plan(
        new_job(snapshot=snapshot).spec.but(goal=goal), BUILT_IN_DUTIES, result_for(run, fails).run
    )
    assert (found and found[0].tasks[0].role) == role


@pytest.mark.parametrize("ending", ["breaks the tests", "runs out of budget"])
def test_a_change_stands_as_it_was_if_the_round_for_its_side_effects_comes_to_nothing(ending):
    run = Run(mode="react", role="developer", rounds=1)
    run.finish("main", commit="first", summary="Mended.")
    run.finish("_verify", commit="first", evidence={"side_effects": ("It sorts.",)})
    if ending == "breaks the tests":
        run.finish("main", commit="second")
        run.finish("_verify", commit="second", objects=True)
    else:
        run.fail("main", "fatal")
    assert (run.job.verified, run.job.files, run.job.answer) == (True, "first", "Mended.")


def test_a_rival_that_missed_the_feedback_never_comes_back_into_the_running():
    run = attempted()
    run.finish("fix", commit="with-blind-tests", chosen="fix.2")
    run.finish("review", objects=True, commit="with-blind-tests")
    assert run.told("fix.2").task.blind_tests == ("fix.2", "with-blind-tests")
    run.fail("fix.2", "fatal")
    assert (run.job.state, run.job.files) == ("failed", "with-blind-tests")
    run.retry()
    run.finish("fix.2", commit="mended")
    assert in_the_running(run) == ["fix.2"]


def test_a_conflict_before_a_group_is_merged_once_for_all_its_members():
    tasks = task("a", "developer"), task("b", "developer"), task("fix", "developer", "a", "b", candidates=3)
    run = Run(*tasks)
    run.finish("a", "b", commit="changed")
    run.fail("fix.2", "conflict")
    [merge] = run.queued
    run.finish(merge, commit="merged")
    assert ["merged" in run.told(name).start for name in run.queued] == [True] * 3
