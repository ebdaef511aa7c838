"""Redis, Chroma and the local model: each is started when first asked for, on loopback."""

import asyncio
import json
import os
import random
import secrets
import signal
import socket
import sys
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from rolecall.embedded import Home, module_command
from rolecall_manager.cluster.child import Child, execute
from rolecall_manager.cluster.redis_program import redis_program

PORTS = range(20_000, 32_000)
"""Below those that the system hands out, so that a server's port is still free when it restarts."""

MODEL_START_SECONDS = 7200

# With no snapshot inside the append-only file, Redis and Valkey of any version can read it.
_REDIS_SETTINGS = """bind 127.0.0.1
port {port}
requirepass {password}
dir redis
appendonly yes
appendfsync everysec
aof-use-rdb-preamble no
save ""
maxmemory-policy noeviction
"""
# What the `chroma` command runs, without the two seconds that it spends importing the client.
_CHROMA = "import sys, chromadb_rust_bindings as chroma; chroma.cli(['chroma', 'run', *sys.argv[1:]])"


@dataclass
class Server:
    child: Child
    url: str
    key: str | None = None
    last_wanted: float = field(default_factory=time.monotonic)


class Servers:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._running: dict[str, Server] = {}
        self._children: list[Child] = []
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        # Kept, so that clients of a supervisor that was killed find the servers where they were.
        self._file = home.path / "servers.json"
        self._saved = {"version": 1, "password": secrets.token_hex(24)}
        with suppress(OSError, ValueError):
            self._saved |= json.loads(self._file.read_text())

    async def get(self, name: str, environment: Mapping[str, str] = os.environ) -> Server:
        """`name` is "redis", "chroma" or a local model's."""
        async with self._locks[name]:
            if name not in self._running:
                start = {"redis": self._redis, "chroma": self._chroma}.get(name)
                self._running[name] = await (start() if start else self._model(name, environment))
        self._running[name].last_wanted = time.monotonic()
        return self._running[name]

    async def stop_models(self, unwanted_for: float) -> None:
        for name, server in list(self._running.items()):
            if server.key and time.monotonic() - server.last_wanted > unwanted_for:
                await self._running.pop(name).child.stop()

    async def stop(self) -> None:
        await asyncio.gather(
            *(child.stop(grace=30 if child.name == "redis" else 2) for child in self._children)
        )

    async def _redis(self) -> Server:
        program, port, password = (
            await asyncio.to_thread(redis_program),
            self._port("redis"),
            self._saved["password"],
        )
        (self._home.path / "redis").mkdir(exist_ok=True)
        (self._home.path / "redis.conf").write_text(_REDIS_SETTINGS.format(port=port, password=password))
        child = self._child("redis", [program, "redis.conf"], {"LC_ALL": "C"})
        await child.start(
            lambda _: _answers(port, f"AUTH {password}\r\nPING\r\nQUIT\r\n", b"+PONG"), seconds=600
        )
        return Server(child, f"redis://:{password}@127.0.0.1:{port}/0")

    async def _chroma(self) -> Server:
        port = self._port("chroma")
        options = ["--path", "chroma", "--host", "127.0.0.1", "--port", str(port)]
        child = self._child("chroma", [sys.executable, "-P", "-c", _CHROMA, *options], {"RUST_LOG": "error"})
        await child.start(lambda _: _answers(port, _get("/api/v2/heartbeat"), b" 200 "))
        return Server(child, f"http://127.0.0.1:{port}")

    async def _model(self, name: str, environment: Mapping[str, str]) -> Server:
        port, key = _free_port(), secrets.token_hex(16)
        command = module_command("rolecall_manager.cluster.model_server", name, str(port))
        # Threads that spin while they wait are no faster, and several times slower beside other work.
        variables = {"OMP_WAIT_POLICY": "passive", **environment, "ROLECALL_LOCAL_KEY": key}
        child = self._child("model", command, variables)
        await child.start(lambda _: _answers(port, _get("/health"), b" 200 "), MODEL_START_SECONDS)
        return Server(child, f"http://127.0.0.1:{port}/v1", key)

    def _child(self, name: str, command: list[str], environment: Mapping[str, str]) -> Child:
        inherited = {key: os.environ[key] for key in ("PATH", "HOME", "LD_LIBRARY_PATH") if key in os.environ}
        ending = signal.SIGTERM if name == "redis" else signal.SIGKILL  # Redis has data to save
        launch = partial(execute, self._home, command, inherited | dict(environment), ending=ending)
        self._children.append(Child(self._home, name, launch))
        return self._children[-1]

    def _port(self, name: str) -> int:
        port = self._saved.get(name)
        self._saved[name] = port = port if isinstance(port, int) and _is_free(port) else _free_port()
        self._file.write_text(json.dumps(self._saved))
        return port


def _free_port() -> int:
    return next(port for port in random.sample(PORTS, 1000) if _is_free(port))


def _is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return True
    return False


def _get(path: str) -> str:
    return f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n"


async def _answers(port: int, question: str, expected: bytes) -> bool:
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        try:
            writer.write(question.encode())
            return expected in await asyncio.wait_for(reader.read(), 2)
        finally:
            writer.close()
    except OSError:
        return False
