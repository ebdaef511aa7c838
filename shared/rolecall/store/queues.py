"""The queue of each role, and the processes that serve them."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping

from rolecall.protocol.roles import MANAGER
from rolecall.protocol.views import Member, Process, Queue, Queues, SetAside, Wait
from rolecall.store.connection import Connection

MOST_RELEASED_AT_ONCE = 500
SET_ASIDE_SHOWN = 20


class RoleQueues:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection

    def release(self, own_slots: int) -> tuple[list[bytes], bool]:
        """Returns the message of each attempt that a slot is free for, and whether there may be more."""
        released = self._redis.run("release", own_slots=own_slots, most=MOST_RELEASED_AT_ONCE)
        return released, len(released) >= MOST_RELEASED_AT_ONCE

    def sweep(self, lease: float) -> list[str]:
        """Takes back what dead processes held, and returns the jobs that are past their deadline."""
        return [job_id.decode() for job_id in self._redis.run("sweep", lease=lease)]

    def heartbeat(
        self, name: str, member: Member | None, attempts: Mapping[str, str], lease: float
    ) -> list[str]:
        """Renews the attempts, given by token, and returns the tokens that are lost.

        With no `member`, the process is taken off the list.
        """
        record = member and member.encode()
        lost = self._redis.run("heartbeat", id=name, member=record, attempts=attempts, lease=lease)
        return [token.decode() for token in lost]

    def members(self, with_silent: bool = False) -> list[Member]:
        """Returns the live processes, and if asked, those that are silent but not yet given up on."""
        with self._redis.reads() as pipeline:
            pipeline.time().zrange(self._redis.key("alive"), 0, -1, withscores=True)
            (seconds, micros), alive, records = pipeline.hgetall(self._redis.key("members")).execute()
        now = seconds + micros / 1e6
        names = [name for name, until in alive if name in records and (with_silent or until >= now)]
        members = [Member.model_validate_json(records[name]) for name in names]
        return sorted(members, key=lambda member: (member.host, member.pid))

    def overview(self, team: Iterable[str]) -> Queues:
        """Returns the queue of each role in the `team`, and of any other with workers or past tasks."""
        members = self.members()
        key = self._redis.key
        with self._redis.client() as client:
            used = sorted(role.decode() for role in client.smembers(key("roles")))
        roles = dict.fromkeys([*team, *(member.role for member in members), *used])
        roles.pop(MANAGER, None)
        with self._redis.reads() as pipeline:
            for role in roles:
                pipeline.zcard(key("waiting", role)).zcard(key("leases", role))
                pipeline.zrange(key("waiting", role), 0, 0, withscores=True)
            pipeline.lrange(key("set-aside"), 0, SET_ASIDE_SHOWN - 1).hvals(key("waits")).time()
            *figures, set_aside, waiting, (seconds, micros) = pipeline.execute()
        waits = list(map(Wait.model_validate_json, waiting))

        def processes(role: str) -> list[Process]:
            return [Process(host=member.host, pid=member.pid) for member in members if member.role == role]

        queues = {
            role: Queue(
                queued=queued,
                running=running,
                slots=sum(member.slots for member in members if member.role == role),
                oldest_s=round(max(0, seconds + micros / 1e6 - oldest[0][1]), 1) if oldest else 0,
                workers=processes(role),
                waiting_for=Counter(wait.resource for wait in waits if wait.role == role),
            )
            for role, queued, running, oldest in zip(
                roles, figures[::3], figures[1::3], figures[2::3], strict=True
            )
        }
        rejects = [SetAside(**json.loads(record)) for record in set_aside]
        return Queues(roles=queues, managers=processes(MANAGER), set_aside=rejects)
