"""What the cluster has done since it began, and how its queues stood over time."""

from collections import Counter
from dataclasses import dataclass

BUCKET_ENDS = (*(4**number / 16 for number in range(9)), float("inf"))
"""In seconds. See `observe` in lua/layout.lua."""
SAMPLE_SECONDS = 10


@dataclass(frozen=True)
class Histogram:
    buckets: tuple[int, ...]
    """How many fell between one of BUCKET_ENDS and the next."""
    seconds: float


@dataclass(frozen=True)
class RoleTotals:
    counts: Counter[str]
    """calls, input, output, unpriced, resent, good, bad, and whatever attempts count."""
    cost: float
    waits: Histogram
    runs: Histogram


@dataclass(frozen=True)
class RoleSample:
    queued: int
    running: int
    oldest_s: float
    done: int
    """Attempts that have reported, since the cluster began."""


@dataclass(frozen=True)
class Sample:
    time: float
    roles: dict[str, RoleSample]
