"""Reads the cluster's totals, and keeps a day's samples of its queues."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping

from rolecall.protocol.totals import BUCKET_ENDS, SAMPLE_SECONDS, Histogram, RoleSample, RoleTotals, Sample
from rolecall.protocol.views import Queues
from rolecall.store.connection import Connection
from rolecall.store.jobs import time_of

SAMPLES_KEPT = 24 * 3600 // SAMPLE_SECONDS


class Totals:
    """The totals still count jobs that have been pruned."""

    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    def of_roles(self, roles: Iterable[str]) -> dict[str, RoleTotals]:
        names = list(roles)
        with self._redis.reads() as pipeline:
            for name in names:
                pipeline.hgetall(self._redis.key("totals", name))
            return dict(zip(names, map(_role_totals, pipeline.execute()), strict=True))

    def outcomes(self) -> Counter[str]:
        """Counts succeeded, failed, cancelled, verified, good and bad. A retried job counts at each end."""
        with self._redis.client() as client:
            stored = client.hgetall(self._redis.key("outcomes"))
        return Counter({name.decode(): int(count) for name, count in stored.items()})

    def sample(self, queues: Queues) -> None:
        totals = self.of_roles(queues.roles)
        levels = {
            role: (queue.queued, queue.running, queue.oldest_s, sum(totals[role].runs.buckets))
            for role, queue in queues.roles.items()
        }
        with self._redis.client() as client:
            client.xadd(self._redis.key("samples"), {"roles": json.dumps(levels)}, maxlen=SAMPLES_KEPT)

    def samples(self, seconds: float) -> list[Sample]:
        """Returns the samples of the last `seconds`, the oldest first. Only a running manager takes them."""
        since = max(0, int((self._redis.now() - seconds) * 1000))
        with self._redis.client() as client:
            found = client.xrange(self._redis.key("samples"), min=since)
        return [
            Sample(
                time_of(entry.decode()),
                {role: RoleSample(*level) for role, level in json.loads(fields[b"roles"]).items()},
            )
            for entry, fields in found
        ]


def _role_totals(raw: Mapping[bytes, bytes]) -> RoleTotals:
    fields = {name.decode(): float(value) for name, value in raw.items()}

    def durations(name: str) -> Histogram:
        buckets = tuple(int(fields.pop(f"{name}:{number}", 0)) for number in range(len(BUCKET_ENDS)))
        return Histogram(buckets, fields.pop(name, 0))

    cost, waits, runs = fields.pop("cost", 0), durations("wait"), durations("run")
    return RoleTotals(Counter({name: int(value) for name, value in fields.items()}), cost, waits, runs)
