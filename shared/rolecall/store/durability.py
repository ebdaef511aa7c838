"""Checks that a Redis server keeps what it is told, and waits until a write is safe."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import redis

from rolecall.errors import InputError
from rolecall.store.connection import Connection

WAIT_MILLISECONDS = 3000

log = logging.getLogger("rolecall")


class Durability:
    def __init__(self, connection: Connection, is_embedded: bool) -> None:
        self._redis = connection
        self._is_embedded = is_embedded
        self._has_checked_risks = False
        self._logged: set[str] = set()

    def run(self, script: str, **args: Any) -> Any:
        """Returns once the script's writes are on the server's disk, and on a replica if it has one."""
        if self._is_embedded:
            return self._redis.attempt(lambda client: self._with_sync_at_once(client, script, args))
        if not self._has_checked_risks:
            self.warn()
        has_replica = bool(self.info("replication").get("connected_slaves"))  # any failover changes it
        return self._redis.attempt(lambda client: self._confirmed(client, script, args, has_replica))

    def warn(self) -> None:
        """Logs a warning for each way in which the server could lose jobs."""
        for risk in _risks(self.info()):
            self._log_once(risk)
        self._has_checked_risks = True

    def check(self) -> str:
        """Describes the server for `rolecall doctor`, or raises if it could lose jobs."""
        info, address = self.info(), self._redis.address
        if risks := _risks(info):
            raise InputError(" ".join(f"Redis at {address} {risk}" for risk in risks))
        self._redis.check_writable()
        if not info:
            return f"It answers at {address}, but does not let this user see its settings."
        version = info.get("valkey_version") or info["redis_version"]
        return f"{version} at {address}, using {info['used_memory_human']}."

    def _with_sync_at_once(self, client: Any, script: str, args: Mapping[str, Any]) -> Any:
        """Has the embedded server sync this write at once, where it otherwise syncs each second."""
        client.config_set("appendfsync", "always")
        try:
            return self._confirmed(client, script, args, has_replica=False)
        finally:
            with suppress(redis.RedisError):
                client.config_set("appendfsync", "everysec")

    def _confirmed(self, client: Any, script: str, args: Mapping[str, Any], has_replica: bool) -> Any:
        answer, on_disk = _followed_by(client, self._redis.command(script, args), ("WAITAOF", 1, 0))
        if isinstance(answer, Exception):
            raise answer
        # An error means that the server cannot say. The job runs either way, so neither is a failure.
        if isinstance(on_disk, list) and not on_disk[0]:
            self._log_once("has taken the job, but is slow to write it to disk.")
        # A replica gets writes in order, so one that has this has the script's too.
        later_write = ("SET", self._redis.key("turn", "replicate"), 1, "EX", 1)
        if has_replica and _followed_by(client, later_write, ("WAIT", 1))[1] == 0:
            self._log_once(
                "has taken the job, but no replica has confirmed it. A failover now would lose it."
            )
        return answer

    def info(self, section: str | None = None) -> dict[str, Any]:
        """Returns the server's INFO, which is empty for a user who may not read it."""
        with self._redis.client() as client:
            try:
                return dict(client.info(section))
            except redis.exceptions.NoPermissionError:
                return {}

    def _log_once(self, what: str) -> None:
        if what not in self._logged:
            self._logged.add(what)
            log.warning("Redis at %s %s", self._redis.address, what)


def _followed_by(client: Any, write: tuple[Any, ...], wait: tuple[Any, ...]) -> list[Any]:
    """They share a pipeline, since a wait is only for what its own connection wrote.

    Nothing may follow the wait: Valkey 9.1 never answers a command that it had half read by then.
    """
    with client.pipeline(transaction=False) as pipeline:
        pipeline.execute_command(*write).execute_command(*wait, WAIT_MILLISECONDS)
        return list(pipeline.execute(raise_on_error=False))


def _risks(info: Mapping[str, Any]) -> list[str]:
    risks = []
    if info.get("maxmemory") and info.get("maxmemory_policy", "").startswith("allkeys"):
        risks.append("evicts keys when full, which loses jobs. Set maxmemory-policy noeviction.")
    if info.get("aof_enabled") == 0:
        risks.append("keeps no append-only file, so a restart loses jobs. Set appendonly yes.")
    return risks
