"""The queues' samples, thinned to what a chart can show."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise

from rolecall.protocol.data import Data
from rolecall.protocol.totals import SAMPLE_SECONDS, Sample

MOST_POINTS = 90
LONGEST_GAP = 3 * SAMPLE_SECONDS
"""Samples further apart than this were not taken by one running cluster."""


class Point(Data):
    """For each role: the peaks of a stretch of time, and the attempts that ended in it, for a minute."""

    time: float
    queued: dict[str, float]
    oldest_s: dict[str, float]
    per_minute: dict[str, float]


class History(Data):
    start: float
    end: float
    step: float
    points: list[Point]


def history_of(samples: Sequence[Sample], end: float, seconds: float) -> History:
    step = max(SAMPLE_SECONDS, seconds / MOST_POINTS)
    stretches: dict[float, list[tuple[Sample, Sample]]] = defaultdict(list)
    for before, sample in pairwise(samples):
        if 0 < sample.time - before.time <= LONGEST_GAP:
            stretches[sample.time // step].append((before, sample))
    return History(start=end - seconds, end=end, step=step, points=list(map(_point, stretches.values())))


def _point(pairs: Sequence[tuple[Sample, Sample]]) -> Point:
    queued: dict[str, float] = {}
    oldest: dict[str, float] = {}
    done: Counter[str] = Counter()
    for before, sample in pairs:
        for role, level in sample.roles.items():
            queued[role] = max(queued.get(role, 0), level.queued)
            oldest[role] = max(oldest.get(role, 0), level.oldest_s)
            done[role] += max(0, level.done - before.roles.get(role, level).done)
    minutes = sum(sample.time - before.time for before, sample in pairs) / 60
    per_minute = {role: round(count / minutes, 2) for role, count in done.items()}
    return Point(time=pairs[-1][1].time, queued=queued, oldest_s=oldest, per_minute=per_minute)
