"""The rates at which flaky tests mislead, measured on the logic that repeats them, with seeded chance."""

import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rolecall.config import Settings
from rolecall.protocol.evidence import SuiteRun
from rolecall_workers.checks import judging
from rolecall_workers.checks.standings import most_runs
from rolecall_workers.checks.trials import Trials

REPEATS = Settings().test_repeats
BOTH_WAYS = pytest.mark.parametrize("selects", [False, True], ids=["whole", "selected"])


class Project:
    """Each test has a chance of passing before the change, and another after it."""

    def __init__(self, seed=0, **chances):
        self.chances, self.random, self.runs = chances, random.Random(seed), []

    def run(self, commit, only=()):
        self.runs.append((commit, tuple(only)))
        return result_of(
            {name: "passed" if self.passes(name, commit, only) else "failed" for name in only or self.chances}
        )

    def passes(self, name, commit, only):
        return self.random.random() < self.chances[name][commit == "new"]

    def judged(self, selects=False):
        trials = Trials(self.run, "new", self.run("new"), REPEATS, selects)
        trials.compare_with_baseline("old", self.run("old"))
        trials.settle()
        trials.compare_without_change("old", ())
        trials.settle(must_be_steady=self.chances)
        return trials


def result_of(outcomes, stopped=None):
    counts = Counter(outcomes.values())
    status = int(bool(counts["failed"] or stopped))
    run = SuiteRun(command="t", status=status, output="", runner="pytest", stopped=stopped, **counts)
    return judging.SuiteResult(run, outcomes)


def problems(trials):
    return judging.problems(trials.settled(), trials.before, [], lambda _: False, trials.names("flaky"))


def is_verified(trials):
    return bool(not problems(trials) and trials.names("deciding"))


def share_verified(jobs, selects, **chances):
    return sum(is_verified(Project(seed, **chances).judged(selects)) for seed in range(jobs)) / jobs


@BOTH_WAYS
@pytest.mark.parametrize("chance", [0.3, 0.5, 0.6])
def test_at_most_one_in_200_patches_that_do_nothing_is_verified(selects, chance):
    assert share_verified(1000, selects, steady=(1, 1), coin=(chance, chance)) <= 1 / 200


@BOTH_WAYS
@pytest.mark.parametrize("chance", [0.5, 0.7, 0.9, 0.98])
def test_a_right_patch_beside_a_flaky_test_is_verified_95_times_in_100(selects, chance):
    assert share_verified(400, selects, fixed=(0, 1), coin=(chance, chance)) >= 0.95


@BOTH_WAYS
@pytest.mark.parametrize("before", [0, 1], ids=["failed", "passed"])
def test_a_change_that_makes_a_steady_test_flaky_is_seldom_missed(selects, before):
    assert share_verified(400, selects, fixed=(0, 1), coin=(before, 0.5)) <= 0.05


def test_a_right_patch_costs_the_repeats_of_its_deciding_test_and_no_more():
    project = Project(fixed=(0, 1))
    assert project.judged().names("deciding") == ["fixed"]
    assert Counter(commit for commit, _ in project.runs) == {"old": 1 + REPEATS, "new": 1 + REPEATS}


def test_a_slow_suite_repeats_only_the_tests_in_doubt():
    project = Project(fixed=(0, 1), other=(1, 1))
    trials = Trials(project.run, "new", project.run("new"), REPEATS, selects=True)
    trials.compare_with_baseline("old", project.run("old"))
    trials.compare_without_change("old", ())
    trials.settle()
    assert {only for _, only in project.runs[2:]} == {("fixed",)}


def test_a_test_that_the_change_breaks_only_in_company_is_not_excused_as_flaky():
    class Polluted(Project):
        def passes(self, name, commit, only):
            return super().passes(name, commit, only) or (
                name == "victim" and "other" not in (only or ["other"])
            )

    project = Polluted(victim=(1, 0), other=(1, 1))
    trials = Trials(project.run, "new", project.run("new"), REPEATS, selects=True)
    trials.compare_with_baseline("old", project.run("old"))
    trials.settle()
    assert problems(trials) == ["Failed: victim."]


def test_a_run_that_was_stopped_is_no_evidence():
    project = Project(fixed=(0, 1))
    trials = Trials(project.run, "new", project.run("new"), REPEATS, selects=False)
    trials.compare_with_baseline("old", result_of({"fixed": "failed"}, stopped="time"))
    trials.compare_without_change("old", ())
    trials.settle()
    assert not is_verified(trials)


def test_a_name_that_varies_is_followed_but_a_test_that_is_replaced_is_missed():
    def run(commit, only=()):
        names = [f"test_id[{chance.getrandbits(64):x}]", f"test_format[{commit}]"]
        return result_of(dict.fromkeys(names, "passed"))

    chance = random.Random(0)
    trials = Trials(run, "new", run("new"), REPEATS, selects=False)
    trials.compare_with_baseline("old", run("old"))
    assert problems(trials) == ["No longer run: test_format[old]."]


chances = st.sampled_from([0, 0.1, 0.5, 0.9, 1])


@given(st.lists(st.tuples(chances, chances), min_size=1, max_size=6), st.integers(), st.booleans())
def test_repeats_are_bounded_and_a_steady_test_is_always_judged_rightly(tests, seed, selects):
    project = Project(seed, **{f"test_{name}": test for name, test in zip("abcdef", tests, strict=False)})
    trials = project.judged(selects)
    assert len(project.runs) <= 2 + 6 * most_runs(REPEATS)
    for name, (before, after) in project.chances.items():
        if before in (0, 1) and after in (0, 1):
            assert name in trials.names("failing" if not after else "passing" if before else "deciding")
