"""Starts what is asked for, restarts what dies, and stops it all once nobody needs it.

Requests are lines of JSON from `rolecall.embedded`. Unless `up` has pinned the cluster, it lasts
only while a client has a connection open or a job is unfinished.
"""

import asyncio
import hmac
import json
import logging
import os
import signal
import socket
import time
from contextlib import suppress
from typing import Any

import psutil

from rolecall.disk import full_disk, is_full, require_room
from rolecall.embedded import ClusterPaths
from rolecall.errors import InputError, RolecallError
from rolecall.protocol.roles import MANAGER
from rolecall.store import Store
from rolecall_manager.cluster.script_workers import ScriptWorkers
from rolecall_manager.cluster.servers import Servers
from rolecall_manager.cluster.supervised_process import end_orphans
from rolecall_manager.cluster.worker_pool import WorkerPool

LINGER_SECONDS = 4
"""The cluster idles this long, so that commands in quick succession do not each restart it."""
MODEL_LINGER_SECONDS = 1800
DOWN_GRACE_SECONDS = 10
MAX_REQUEST_BYTES = 2**22

Json = dict[str, Any]
log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, home: ClusterPaths, token: str, proof: str) -> None:
        self._home, self._token, self._proof = home, token, proof
        self._servers = Servers(home)
        self._pool: WorkerPool | None = None
        self._scripts = ScriptWorkers(home)
        self._pool_lock = asyncio.Lock()
        self._pinned = False
        self._users = 0
        self._last_used = time.monotonic()
        self._stopping = asyncio.Event()
        self._chroma_startup: asyncio.Task[Any] | None = None

    async def serve(self, listener: socket.socket) -> None:
        end_orphans(self._home)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stopping.set)
        server = await asyncio.start_server(self._serve_client, sock=listener, limit=MAX_REQUEST_BYTES)
        while not self._stopping.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(self._stopping.wait(), 0.5)
            if await self._is_needed():
                self._last_used = time.monotonic()
            elif time.monotonic() - self._last_used > LINGER_SECONDS and not self._users:
                self._stopping.set()
            await self._servers.stop_models(unwanted_for=MODEL_LINGER_SECONDS)
            await self._stop_unused_scripts()
        server.close()
        self._home.address.unlink(missing_ok=True)
        await self._scripts.stop(self._scripts.names(), None)
        if self._pool:
            await self._pool.stop(DOWN_GRACE_SECONDS)
        await self._servers.stop()
        os._exit(0)  # the closing of its connection tells `down` that everything has ended

    async def _stop_unused_scripts(self) -> None:
        if self._scripts.unused(LINGER_SECONDS) and not (self._pool_lock.locked() or self._stopping.is_set()):
            async with self._pool_lock:
                if not self._pool or await self._pool.open_jobs() == 0:
                    with suppress(RolecallError):  # a worker of the team that fails to start is logged
                        await self._scripts.stop(self._scripts.unused(LINGER_SECONDS), self._pool)

    async def _is_needed(self, besides: int = 0) -> bool:
        if not self._home.address.exists():
            self._stopping.set()  # the home was deleted, and with it any way to reach this process
        if self._pinned or self._users > besides:
            return True
        return self._pool is not None and (
            await self._pool.open_jobs() != 0 or await self._pool.is_curating()
        )

    async def _serve_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        is_user = False
        try:
            hello = json.loads(await reader.readline())
            if not hmac.compare_digest(hello["token"], self._token):
                return
            is_user = bool(hello["user"])
            self._users += is_user
            writer.write(_line({"proof": self._proof}))
            while (line := await reader.readline()) and not self._stopping.is_set():
                writer.write(_line(await self._answer(writer, json.loads(line))))
        except (OSError, ValueError, KeyError, TypeError):
            pass
        finally:
            self._users -= is_user
            self._scripts.leave(writer)
            self._last_used = time.monotonic()
            writer.close()

    async def _answer(self, client: object, request: Json) -> Json:
        try:
            return await self._handle(client, **request)
        except Exception as error:
            if is_full(error):
                return {"error": str(full_disk(self._home.path)), "is_input": False}
            if not isinstance(error, RolecallError):
                log.exception("A request failed")
            return {"error": str(error), "is_input": isinstance(error, InputError)}

    async def _handle(self, client: object, operation: str, **arguments: Any) -> Json:
        match operation:
            case "ping":
                return {}
            case "need":
                return {"url": (await self._servers.get(arguments["part"])).url}
            case "ready":
                await (await self._servers.get(arguments["part"])).process.confirm_ready()
                return {}
            case "model":
                environment = self._pool.environment if self._pool else os.environ
                server = await self._servers.get(arguments["name"], environment)
                return {"url": server.url, "key": server.key}
            case "team":
                return await self._ensure_pool(client, **arguments)
            case "down" | "leave":
                # To leave is to stop the cluster unless a job, or a client besides the caller, needs it.
                if operation == "down" or not await self._is_needed(besides=1):
                    self._stopping.set()
                return {"stopping": self._stopping.is_set()}
        raise InputError(f"The running cluster has no operation {operation!r}. Run `rolecall down`.")

    async def _ensure_pool(
        self,
        client: object,
        environment: dict[str, str],
        counts: dict[str, int] | None = None,
        concurrency: int | None = None,
        intent: str = "use",
        script: dict[str, str] | None = None,
    ) -> Json:
        """Makes sure that a pool runs. `intent` is "use" for a job, or the command "up" or "scale"."""
        wanted = WorkerPool(self._home, environment)
        async with self._pool_lock:
            pool, was_running = self._pool, self._pool is not None
            (pool if pool and intent == "scale" else wanted).check_roles(counts or {})
            wanted.concurrency = concurrency or (pool or wanted).concurrency
            counts = (pool.counts() if pool else {}) | (counts or {})
            if pool and await self._should_replace(pool, wanted, intent):
                await pool.stop(DOWN_GRACE_SECONDS)
                pool = self._pool = None
            if pool:
                await pool.scale(counts)
            elif not await self._start_pool(wanted, counts, optional=intent == "use" and not was_running):
                return {"alike": False, "lacks": []}
            self._pinned |= intent == "up" or (intent == "scale" and not was_running)
            pool = pool or wanted
            if intent == "up":
                await self._confirm_ready(pool)
            if script:
                await self._scripts.serve(client, script, environment, pool, self._pinned)
            return {
                "alike": pool.has_same_settings(wanted),
                "lacks": pool.lacks(wanted),
                "counts": pool.counts(),
                "concurrency": pool.concurrency,
                "was_running": was_running,
            }

    async def _confirm_ready(self, pool: WorkerPool) -> None:
        """Returns once every server and process answers, and raises the reason if one does not."""
        for name, is_outside in (("redis", pool.settings.redis_url), ("chroma", pool.settings.chroma_url)):
            if not is_outside:
                await (await self._servers.get(name)).process.confirm_ready()
        if not pool.settings.redis_url:
            require_room(self._home.path)
        await pool.confirm_ready()

    async def _should_replace(self, pool: WorkerPool, wanted: WorkerPool, intent: str) -> bool:
        """Says whether the running pool is out of date, and this is `up` or the pool is idle."""
        if intent == "scale" or (pool.has_same_settings(wanted) and pool.concurrency == wanted.concurrency):
            return False
        if intent == "up" or not (self._pinned or await pool.open_jobs() != 0):
            return True
        if pool.redis_target != wanted.redis_target:
            raise InputError(
                f"The cluster in {self._home.path} serves another Redis."
                " Run `rolecall down`, or set another ROLECALL_HOME."
            )
        return False

    async def _start_pool(self, pool: WorkerPool, counts: dict[str, int], optional: bool) -> bool:
        """Starts the pool. If it is `optional` and others serve the same Redis, returns False instead."""
        settings = pool.settings
        url = settings.redis_url or (await self._servers.get("redis")).url
        pool.store = await asyncio.to_thread(Store, url, settings.key_prefix)
        if optional and await self._is_run_by_hand(pool.store):
            return False
        await asyncio.to_thread(pool.store.connection.check_writable)
        if not settings.chroma_url:
            self._chroma_startup = asyncio.create_task(self._start_chroma())
        self._pool = pool
        try:
            await pool.scale(dict.fromkeys([MANAGER, *settings.cards()], 1) | counts)
        except Exception:
            self._pool = None
            await pool.stop(grace=0)
            raise
        return True

    async def _start_chroma(self) -> None:
        with suppress(RolecallError, OSError):  # whoever needs it asks again, and is told why
            await self._servers.get("chroma")

    async def _is_run_by_hand(self, store: Store) -> bool:
        """Says whether others' managers or workers use this Redis, or did so before an outage."""
        members = await asyncio.to_thread(store.queues.members, with_silent=True)
        return any(member.host != socket.gethostname() or _is_alive(member.pid) for member in members)


def _is_alive(pid: int) -> bool:
    """Says whether the process runs. A killed supervisor's process is a zombie until init reaps it."""
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return psutil.pid_exists(pid)


def _line(reply: Json) -> bytes:
    return json.dumps(reply).encode() + b"\n"
