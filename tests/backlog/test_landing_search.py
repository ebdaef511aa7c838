"""The search for the changes that pass together, against an examiner that knows every fault."""

import math
from dataclasses import dataclass, field
from itertools import combinations

from hypothesis import given
from hypothesis import strategies as st

from rolecall_workers.landing.search import Fault, search


@dataclass
class Known:
    """Each set of `faults` breaks a test of its own. A job always brings those that it builds on."""

    builds_on: dict
    faults: list
    names_suspects: bool = False
    tried: set = field(default_factory=set)

    def broken(self, jobs):
        present = {other for job in jobs for other in (job, *self.builds_on[job])}
        self.tried.add(frozenset(present))
        return [number for number, fault in enumerate(self.faults) if present.issuperset(fault)]

    def find_fault(self, jobs):
        for number in self.broken(jobs):
            return Fault("tests", (str(number),), min(self.faults[number]) if self.names_suspects else None)
        return None

    def reproduce(self, jobs, fault):
        return fault if int(fault.names[0]) in self.broken(jobs) else None


def independent(count):
    return {f"j{number:03}": () for number in range(count)}


@st.composite
def backlogs(draw):
    builds_on = independent(draw(st.integers(1, 14)))
    jobs = list(builds_on)
    for place, job in enumerate(jobs[1:], 1):
        if parent := draw(st.none() | st.none() | st.sampled_from(jobs[:place])):
            builds_on[job] = (*builds_on[parent], parent)
    faults = draw(st.lists(st.sets(st.sampled_from(jobs), min_size=1, max_size=3), max_size=6))
    return Known(builds_on, faults, draw(st.booleans()))


@given(backlogs())
def test_what_lands_passes_in_order_and_nothing_more_could_join_it(known):
    landed, _ = search(known.builds_on, known)
    assert not known.broken(landed)
    assert list(landed) == sorted(landed)
    assert all(set(known.builds_on[job]) <= set(landed) for job in landed)
    assert all(known.broken([*landed, job]) for job in known.builds_on if job not in landed)


@given(backlogs())
def test_each_job_that_is_left_out_has_a_true_and_smallest_cause(known):
    landed, causes = search(known.builds_on, known)
    for job in set(known.builds_on) - set(landed):
        assert causes.keys() & {job, *known.builds_on[job]}
    for job, cause in causes.items():
        blamed, number = {job, *cause.others}, int(cause.fault.names[0])
        assert set(cause.others) <= set(landed)
        assert number in known.broken(blamed)
        for one in blamed:
            is_implied = any(one in known.builds_on[other] for other in blamed)
            assert is_implied or number not in known.broken(blamed - {one})


@given(st.integers(2, 500), st.data())
def test_the_cost_of_a_pair_grows_with_the_logarithm(count, data):
    jobs = independent(count)
    known = Known(jobs, [data.draw(st.sets(st.sampled_from(list(jobs)), min_size=2, max_size=2))])
    assert len(search(jobs, known)[0]) == count - 1
    assert len(known.tried) <= 2 * math.ceil(math.log2(count)) + 4


def test_changes_that_pass_together_are_tried_once():
    known = Known(independent(20), [])
    assert search(known.builds_on, known) == (tuple(known.builds_on), {})
    assert len(known.tried) == 1


def test_any_pair_among_nineteen_is_found_in_few_trials():
    jobs, worst = independent(19), {}
    for names_suspects in (True, False):
        for pair in combinations(jobs, 2):
            known = Known(jobs, [pair], names_suspects)
            _, causes = search(jobs, known)
            assert {job: cause.others for job, cause in causes.items()} == {pair[1]: pair[:1]}
            worst[names_suspects] = max(worst.get(names_suspects, 0), len(known.tried))
    assert worst == {True: 9, False: 13}


def test_a_job_that_gave_way_to_one_that_goes_is_taken_back():
    known = Known(independent(3), [("j001", "j002"), ("j000", "j001")])
    landed, causes = search(known.builds_on, known)
    assert (landed, list(causes)) == (("j000", "j002"), ["j001"])
