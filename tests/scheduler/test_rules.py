"""One small example for each of the scheduler's rules."""

import pytest

from rolecall.protocol.job_spec import Past
from rolecall.protocol.job_spec import Testing as WayOfTesting
from rolecall.protocol.jobs import Question
from rolecall.protocol.messages import (
    Abort,
    Ask,
    Cancel,
    Decide,
    Decision,
    Reason,
    Report,
)
from rolecall.protocol.roles import BUILT_IN_CARDS, RoleCard
from rolecall_manager.scheduler import advance
from rolecall_manager.scheduler.memories import memories_of
from support.scheduling import Run, plan, planned, result_for, reviewed
from support.scripts import task

WRITER = RoleCard(description="Writes.", writes=True)
GATE = RoleCard(description="Judges.", gate=True)


def test_a_task_starts_when_its_own_needs_have_finished_and_gets_only_their_results():
    run = Run(task("a", "researcher"), task("b", "researcher"), task("c", "researcher", "a"))
    assert run.queued == ["a", "b"]
    run.finish("a")
    assert run.queued == ["b", "c"]
    assert [each.task for each in run.told("c").inputs] == ["a"]


def test_a_lone_task_gives_the_answer_and_the_manager_writes_that_of_several():
    run = Run(task("a", "researcher"))
    run.finish("a", summary="Four.")
    assert (run.job.answer, run.actions) == ("Four.", [("end", None)])
    assert Run(task("a", "researcher"), task("b", "researcher")).kinds[-1] == ("answer", "manager")


def test_a_reply_to_an_earlier_assignment_changes_nothing():
    run = Run(task("a", "researcher"))
    late = Report.replying(run.assigned["a"], result_for(run.told("a")))
    run.fail("a")
    assert advance(run.job, late, 2) == (run.job, [])


@pytest.mark.parametrize(("message", "state"), [(Cancel, "cancelled"), (Abort, "failed")])
def test_ending_a_job_withdraws_its_tasks(message, state):
    run = reviewed()
    run.send(message(job="j", payload=Reason(reason="Stop.")))
    assert (run.job.state, run.actions) == (state, [("withdraw", "draft"), ("end", None)])


def test_a_failed_task_starts_afresh_once_and_then_fails_a_plan_of_the_users():
    run = Run(task("a", "researcher"))
    run.fail("a")
    assert (run.told("a").round, run.told("a").feedback, run.told("a").clean_start) == (2, ("Broke.",), True)
    run.fail("a")
    assert (run.job.state, run.job.error) == ("failed", "Task a failed. Broke.")


def test_a_fatal_failure_ends_the_job_and_a_retry_resumes_the_same_journal():
    run = reviewed()
    run.finish("draft")
    run.fail("review", "fatal")
    assert run.job.state == "failed"
    run.retry()
    assert (run.queued, run.told("review").round) == (["review"], 1)


def test_the_job_goes_on_without_an_optional_task_and_says_so():
    run = Run(task("a", "researcher", optional=True), task("b", "researcher", "a"))
    run.fail("a", "replan")
    assert run.finish_all() == "succeeded"
    assert "Missing: the optional task a" in run.job.answer


def test_the_planner_revises_a_plan_twice_at_most_and_finished_work_is_kept():
    run = planned(task("a", "researcher"), task("b", "researcher", "a"))
    run.finish("a")
    for _ in range(2):
        run.fail("b", "replan")
        assert list(run.told("plan").task.kept) == ["a"]
        run.finish("plan", plan=plan(task("a", "researcher"), task("b", "researcher", "a")))
        assert run.queued == ["b"]
    run.fail("b", "replan")
    assert run.job.state == "failed"


def test_the_planner_waits_for_the_tasks_that_still_run():
    run = planned(task("a", "researcher"), task("b", "researcher"))
    run.fail("a", "replan")
    assert run.queued == ["b"]
    run.finish("b")
    assert run.queued == ["plan"]


def test_a_finished_task_that_is_planned_with_a_new_instruction_runs_again_with_what_rests_on_it():
    run = planned(task("a", "researcher"), task("b", "researcher", "a"), task("c", "researcher", "b"))
    run.finish("a", "b")
    run.fail("c", "replan")
    run.finish("plan", plan=plan(task("a", "researcher", instruction="Look elsewhere.")))
    assert (run.queued, run.told("a").task.instruction, run.told("a").round) == (["a"], "Look elsewhere.", 2)
    run.finish("a")
    assert run.queued == ["b"]


def test_a_gate_sends_work_back_until_its_rounds_run_out():
    run = reviewed(rounds=1)
    run.finish("draft")
    run.finish("review", objects=True, summary="Too short.")
    assert (run.queued, run.told("draft").feedback) == (["draft"], ("Too short.",))
    run.finish("draft", summary="Longer.")
    run.finish("review", objects=True, summary="Still short.")
    assert run.job.error == "Task review did not approve the work after 1 revision: Still short."


def test_a_reviewer_who_may_write_files_still_sends_prose_back():
    run = Run(mode="reflect", roles=BUILT_IN_CARDS | {"reviewer": GATE.but(writes=True)})
    run.finish("main")
    run.finish("critique", objects=True)
    assert run.queued == ["main"]


def test_work_goes_back_once_with_the_points_of_all_its_gates():
    run = Run(task("a", "researcher"), task("x", "reviewer", "a"), task("y", "reviewer", "a"))
    run.finish("a")
    run.finish("x", objects=True, summary="One.")
    assert run.queued == ["y"]
    run.finish("y", objects=True, summary="Two.")
    assert run.told("a").feedback == ("One.", "Two.")


def test_work_that_goes_back_withdraws_what_was_built_on_it():
    run = Run(task("a", "researcher"), task("x", "reviewer", "a"), task("b", "researcher", "a"))
    run.finish("a")
    run.finish("x", objects=True)
    assert run.actions == [("assign", "a"), ("withdraw", "b")]


@pytest.mark.parametrize(
    "tasks", [[task("x", "reviewer")], [task("a", "researcher"), task("x", "reviewer", "a", advisory=True)]]
)
def test_an_opinion_or_advice_holds_nothing_up(tasks):
    run = Run(*tasks)
    while run.queued:
        run.finish(run.queued[0], objects=True)
    assert run.job.state == "succeeded"


def test_optional_work_that_is_never_approved_is_dropped():
    run = Run(task("a", "researcher", optional=True), task("x", "reviewer", "a"), rounds=0)
    run.finish("a")
    run.finish("x", objects=True)
    assert (run.finish_all(), run.job.tasks["a"].is_dropped) == ("succeeded", True)


def test_failed_tests_send_back_only_changes_and_twice_in_a_row_start_them_afresh():
    run = Run(task("a", "researcher"), task("fix", "developer"), task("test", "tester", "a", "fix"))
    run.finish("a")
    for number, start in ((1, ("tested-1",)), (2, ())):
        run.finish("fix", commit=f"fixed-{number}")
        run.finish("test", objects=True, commit=f"tested-{number}")
        assert (run.queued, run.told("fix").start) == (["fix"], start)


def test_a_round_that_repeats_the_last_starts_afresh():
    run = reviewed()
    for is_repeated in (False, True):
        run.finish("draft", summary="The same.")
        run.finish("review", objects=True)
        assert run.told("draft").clean_start is is_repeated


def test_the_tests_run_before_any_task_and_after_the_last():
    run = Run(task("fix", "developer"), snapshot="base")
    assert run.queued == ["_baseline"]
    run.finish("_baseline")
    run.finish("fix", commit="fixed")
    run.finish("_verify", commit="fixed")
    assert (run.job.state, run.job.verified, run.job.files) == ("succeeded", True, "fixed")


def test_a_failed_job_keeps_the_files_that_did_best_in_the_tests():
    run = Run(task("fix", "developer"), task("test", "tester", "fix"), task("x", "reviewer", "test"))
    run.finish("fix", "test", commit="passing")
    run.finish("x", objects=True)
    run.finish("fix", commit="untested")
    run.fail("test", "fatal")
    assert (run.job.files, run.job.verified) == ("passing", False)


def test_a_planners_changes_get_a_test_and_a_review_and_the_users_own_do_not():
    fix, verify = ("agent", "developer"), ("verify", "tester")
    assert planned(task("fix", "developer")).kinds[1:] == [
        fix,
        ("test", "tester"),
        ("review", "reviewer"),
        verify,
    ]
    assert Run(task("fix", "developer")).kinds == [fix, ("verify", "developer")]


def test_acceptance_criteria_get_a_review():
    run = Run(task("a", "researcher", accept=["It rhymes."]))
    run.finish("a")
    assert [run.told(name).criteria for name in run.queued] == [("It rhymes.",)]


def test_a_custom_team_does_every_duty_with_its_own_roles():
    roles = {"coder": WRITER, "qa": GATE.but(writes=True), "editor": GATE}
    run = planned(task("fix", "coder"), roles=roles, duties={"test": "qa"}, snapshot="base", mode="plan")
    assert run.kinds[2:] == [("test", "qa"), ("review", "editor"), ("baseline", "qa"), ("verify", "qa")]
    alone = planned(task("fix", "coder"), roles={"coder": WRITER})
    assert alone.kinds[1:] == [("agent", "coder"), ("verify", "coder")]


def test_a_baseline_that_fails_while_a_replan_waits_ends_the_job_with_its_own_error():
    run = planned(task("a", "researcher"))
    run.fail("a", "replan")
    run.fail("plan", "fatal")
    run.retry(testing=WayOfTesting(test="make"))
    run.fail("_baseline", "replan")
    assert (run.job.state, run.job.error) == ("failed", "Broke.")


def test_a_conflict_gets_a_merge_task_before_the_task_that_met_it():
    run = Run(task("a", "developer"), task("b", "developer"), task("x", "reviewer", "a", "b"))
    run.finish("a", "b", commit="changed")
    run.fail("x", "conflict")
    [merge] = run.queued
    assert (run.told(merge).task.kind, run.told(merge).task.needs) == ("merge", ("a", "b"))
    run.finish(merge, commit="merged")
    assert run.queued == ["x"]


def test_each_review_gets_a_panel_of_its_own():
    chain = (
        task("draft", "researcher"),
        task("review", "reviewer", "draft"),
        task("polish", "researcher", "review"),
    )
    run = planned(*chain, panel=True)
    assert run.kinds.count(("review", "reviewer")) == 8
    assert run.finish_all() == "succeeded"


def test_a_job_in_which_no_task_can_start_fails_and_does_not_hang():
    run = Run(task("a", "researcher", "b"), task("b", "researcher", "a"))  # `faults` would refuse this plan
    assert run.job.state == "failed"
    assert "cannot start any of the tasks that are left: a, b" in run.job.error


def test_a_debate_is_three_answers_three_votes_and_a_tally():
    assert [kind for kind, _ in Run(mode="debate").kinds] == ["agent"] * 3 + ["vote"] * 3 + ["tally"]


@pytest.mark.parametrize(
    ("decision", "state", "queued"),
    [
        (Decision(), "running", ["a"]),
        (Decision(plan=plan(task("b", "researcher"))), "running", ["b"]),
        (Decision(approved=False), "cancelled", []),
    ],
)
def test_a_plan_that_waits_is_approved_replaced_or_rejected(decision, state, queued):
    run = planned(task("a", "researcher"), approve=True)
    assert (run.job.state, run.actions) == ("waiting", [("pause", None)])
    run.send(Decide(job="j", serial=1, payload=decision))
    assert (run.job.state, run.queued) == (state, queued)


def test_a_task_that_asks_holds_no_worker_and_resumes_with_the_answer():
    run = Run(task("a", "researcher"))
    run.send(Ask.replying(run.assigned["a"], Question(kind="question", text="Which?", place=3)))
    assert (run.job.state, run.queued) == ("waiting", [])
    run.send(Decide(job="j", task="a", serial=1, payload=Decision(text="This.")))
    assert (run.told("a").round, run.told("a").answers) == (1, {3: "This."})


@pytest.mark.parametrize(("from_task", "redone"), [(None, "b"), ("a", "a")])
def test_feedback_on_a_retry_goes_to_the_named_task_or_else_the_last(from_task, redone):
    run = Run(task("a", "researcher"), task("b", "researcher", "a"), task("x", "reviewer", "b"))
    run.finish_all()
    run.retry(from_task=from_task, feedback="Shorter.")
    assert (run.queued, run.told(redone).feedback) == ([redone], ("From the user: Shorter.",))


def test_a_job_takes_over_from_an_earlier_one_before_it_is_planned():
    run = Run(after="earlier")
    run.finish("_after", spec=run.job.spec.but(past=Past(summary="So far.")))
    assert run.told("plan").job.past.summary == "So far."


def test_a_verified_job_is_curated_and_succeeds_even_if_that_fails():
    run = Run(task("fix", "developer"), memory=True)
    run.finish("fix", commit="fixed", lesson="Read first.")
    run.finish("_verify", commit="fixed")
    run.fail("_curate")
    assert run.job.state == "succeeded"
    assert [write.entry.kind for write in memories_of(run.job)] == ["conclusion", "lesson"]
