"""The jobs of `refresh` and `land` have fixed tasks, and no plan."""

import pytest

from rolecall.protocol.job_spec import Testing as WayOfTesting
from rolecall.protocol.landing import Landed, Sources
from support.scheduling import Run

LANDED = {"commit": "c1", "landed": (Landed(job="earlier", commit="c1"),)}


def started(action):
    sources = Sources(action=action, jobs=("earlier",), manifest="changes", pack="commits")
    run = Run(sources=sources, snapshot="base")
    run.finish("_baseline")
    return run


def test_a_refreshed_change_that_fails_the_tests_goes_back_with_their_output():
    run = started("refresh")
    run.finish("refresh", commit="c1")
    run.finish("_verify", objects=True, commit="c1")
    assert (run.queued, run.told("refresh").start) == (["refresh"], ("c1",))
    assert "Output." in run.told("refresh").feedback[0]


@pytest.mark.parametrize("finished", [(), ("refresh",), ("refresh", "_verify")])
def test_a_refresh_acts_on_what_the_user_says_whenever_it_comes(finished):
    run = started("refresh")
    run.finish(*finished, commit="c1")
    run.retry(feedback="Shorter.") if run.job.ended else run.tell()
    if not finished:  # with no conflict it calls no model, and so hears nothing
        run.finish("refresh", commit="c1", heard=0)
    assert (run.queued, run.told("refresh").start) == (["refresh"], ("c1",))
    assert run.told("refresh").feedback == ("From the user: Shorter.",)
    assert (run.finish_all(), run.job.remarks) == ("succeeded", [])


def test_a_landing_is_verified_by_its_own_runs_and_searches_again_with_a_new_setup():
    run = started("land")
    run.finish("land", **LANDED)
    assert (run.job.state, run.job.verified, run.job.files) == ("succeeded", True, "c1")
    run.retry(testing=WayOfTesting(setup="make"))
    run.finish("_baseline")
    run.finish("land", **LANDED)
    assert (run.job.verified, run.told("land").round, list(run.job.tasks)) == (True, 2, ["_baseline", "land"])


def test_a_landing_of_nothing_fails_and_a_retry_searches_afresh():
    run = started("land")
    run.finish("land", landed=())
    assert (run.job.state, run.job.error) == ("failed", "No change could be landed.")
    run.retry()
    assert (run.queued, run.told("land").round) == (["land"], 2)
