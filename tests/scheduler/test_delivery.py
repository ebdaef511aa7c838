"""With `--pr`, one last task delivers the change."""

import pytest

from rolecall.protocol.job_spec import Target
from rolecall.protocol.jobs import Question
from rolecall.protocol.messages import Abort, Ask, Cancel, Decide, Decision, Reason
from support.scheduling import Run
from support.scripts import task


def changed(**options):
    run = Run(task("fix", "developer"), pr=True, **options)
    run.finish("fix", commit="c1")
    return run


def delivering():
    run = changed()
    run.finish("_verify", commit="c1")
    return run


def test_the_job_ends_only_when_its_change_is_delivered():
    run = delivering()
    assert (run.job.state, run.job.verified, run.queued, run.actions) == (
        "running",
        True,
        ["_deliver"],
        [("assign", "_deliver")],
    )
    run.finish("_deliver")
    assert (run.job.state, run.job.verified, run.actions) == ("succeeded", True, [("end", None)])


def test_a_job_that_changed_nothing_or_was_cancelled_delivers_nothing():
    run = Run(task("study", "researcher"), pr=True)
    run.finish("study")
    assert run.job.state == "succeeded"
    run = changed()
    run.send(Cancel(job="j", payload=Reason(reason="Stop.")))
    assert (run.job.state, run.job.find("deliver")) == ("cancelled", None)


@pytest.mark.parametrize(("branch", "queued"), [(None, ["_deliver"]), ("rolecall/under-review", [])])
def test_failed_work_is_delivered_unless_it_would_go_into_an_open_pull_request(branch, queued):
    run = changed(target=Target(repository="r", base="main", branch=branch))
    run.send(Abort(job="j", payload=Reason(reason="Too late.")))
    assert run.queued == queued
    assert run.finish_all() == "failed"
    assert (run.job.error, run.job.verified) == ("Too late.", False)


def test_a_failed_delivery_leaves_the_change_verified_and_a_retry_only_delivers():
    run = delivering()
    run.fail("_deliver", "fatal")
    assert (run.job.state, run.job.verified, run.job.files) == ("failed", True, "c1")
    run.retry()
    assert run.queued == ["_deliver"]
    assert run.finish_all() == "succeeded"


def test_feedback_after_a_delivery_leads_to_another():
    run = delivering()
    run.finish("_deliver")
    run.retry(feedback="Shorter.")
    run.finish("fix", "_verify", commit="c2")
    assert (run.queued, run.job.files) == (["_deliver"], "c2")


def test_a_delivery_can_wait_for_approval():
    run = delivering()
    asking = run.assigned["_deliver"]
    run.send(Ask.replying(asking, Question(kind="tool", text="CI files?", place=0)))
    assert (run.job.state, run.queued, run.actions) == ("waiting", [], [("pause", "_deliver")])
    run.send(Decide(job="j", task="_deliver", serial=asking.serial, payload=Decision()))
    assert run.told("_deliver").answers == {0: ""}
    assert run.finish_all() == "succeeded"
