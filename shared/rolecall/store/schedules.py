"""Stores the schedules in Redis."""

from rolecall.protocol.schedules import Schedule
from rolecall.store.connection import Connection


class Schedules:
    def __init__(self, connection: Connection) -> None:
        self._redis = connection
        self._key = connection.key("schedules")

    def all(self) -> list[Schedule]:
        with self._redis.client() as client:
            stored = client.hvals(self._key)
        return sorted(map(Schedule.model_validate_json, stored), key=lambda each: each.name)

    def add(self, schedule: Schedule) -> bool:
        with self._redis.client() as client:
            return bool(client.hsetnx(self._key, schedule.name, schedule.encode()))

    def remove(self, name: str) -> bool:
        with self._redis.client() as client:
            return bool(client.hdel(self._key, name))

    def replace(self, old: Schedule, new: Schedule) -> None:
        """Replaces the schedule, unless another manager has advanced it or the user has removed it."""
        self._redis.run("reschedule", name=old.name, created=old.created, due=old.due, schedule=new.encode())
