"""Lists the batches, and the jobs of each."""

from collections.abc import Iterator, Sequence

from rolecall.store.connection import Connection

PAGE = 1000

Stamp = tuple[bytes | None, ...]
"""It differs after any change to a job that has ended."""


class Batches:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._key = connection.key("batches")

    def index_older(self) -> None:
        """Lists the batches of release 0.1.0, which kept no list."""
        start = len(self._redis.key("batch", ""))
        with self._redis.client() as client:
            for key in client.scan_iter(self._redis.key("batch", "*"), count=5000):
                for _, number in client.zrange(key, -1, -1, withscores=True):
                    client.zadd(self._key, {key[start:]: number}, nx=True)

    def newest_first(self) -> Iterator[str]:
        below = "+inf"
        with self._redis.client() as client:
            while page := client.zrevrangebyscore(self._key, below, "-inf", 0, PAGE, withscores=True):
                yield from (name.decode() for name, _ in page)
                below = f"({page[-1][1]}"

    def job_ids(self, batch: str, limit: int) -> list[str]:
        """Returns the first of them, in the order of the batch's rows."""
        with self._redis.client() as client:
            return [each.decode() for each in client.zrange(self._redis.key("batch", batch), 0, limit - 1)]

    def stamps(self, ids: Sequence[str]) -> dict[str, Stamp]:
        with self._redis.reads() as pipeline:
            for job_id in ids:
                pipeline.hmget(self._redis.key("job", job_id), "version", "rating", "pull_request")
            return dict(zip(ids, map(tuple, pipeline.execute()), strict=True))
