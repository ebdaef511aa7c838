"""Starts Redis, Chroma and local models on loopback, each when it is first asked for."""

import asyncio
import json
import os
import re
import secrets
import signal
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rolecall.embedded import ClusterPaths, module_command
from rolecall_manager.cluster import repairs
from rolecall_manager.cluster.ports import ReservedPorts
from rolecall_manager.cluster.redis_program import redis_program
from rolecall_manager.cluster.supervised_process import ProcessHandle, SupervisedProcess, execute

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
# This runs Chroma as its own command does, but saves the two seconds of importing its client.
_CHROMA = "import sys, chromadb_rust_bindings as chroma; chroma.cli(['chroma', 'run', *sys.argv[1:]])"


@dataclass
class Server:
    process: SupervisedProcess
    url: str
    key: str | None = None
    last_wanted: float = field(default_factory=time.monotonic)


class Servers:
    def __init__(self, home: ClusterPaths) -> None:
        self._home = home
        self._running: dict[str, Server] = {}
        self._processes: list[SupervisedProcess] = []
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._ports: dict[str, ReservedPorts] = defaultdict(ReservedPorts)
        # Ports and password are saved, so that clients of a killed supervisor find the servers again.
        self._file = home.path / "servers.json"
        self._saved = {"version": 1, "password": secrets.token_hex(24)}
        with suppress(OSError, ValueError):
            self._saved |= json.loads(self._file.read_text())

    async def get(self, name: str, environment: Mapping[str, str] = os.environ) -> Server:
        """Returns the server "redis", "chroma" or that of a local model, starting it if need be."""
        async with self._locks[name]:
            if name not in self._running:
                start = {"redis": self._redis, "chroma": self._chroma}.get(name)
                self._running[name] = await (start() if start else self._model(name, environment))
        self._running[name].last_wanted = time.monotonic()
        return self._running[name]

    async def stop_models(self, unwanted_for: float) -> None:
        for name, server in list(self._running.items()):
            if server.key and time.monotonic() - server.last_wanted > unwanted_for:
                await self._running.pop(name).process.stop()

    async def stop(self) -> None:
        await asyncio.gather(
            *(process.stop(grace=30 if process.name == "redis" else 2) for process in self._processes)
        )
        for ports in self._ports.values():
            ports.close()

    async def _redis(self) -> Server:
        program = await asyncio.to_thread(redis_program)
        port, password = self._saved_port("redis"), self._saved["password"]
        (self._home.path / "redis").mkdir(exist_ok=True)
        (self._home.path / "redis.conf").write_text(_REDIS_SETTINGS.format(port=port, password=password))
        advice = partial(repairs.redis_advice, program, self._home.path / "redis")
        process = self._process_for("redis", [program, "redis.conf"], {"LC_ALL": "C"}, advice)
        ping = f"AUTH {password}\r\nPING\r\nQUIT\r\n"
        # It says MISCONF while its disk is full, which those who write to it are then told.
        await process.start(lambda: _answers(port, ping, rb"\+PONG|-MISCONF"), seconds=600)
        return Server(process, f"redis://:{password}@127.0.0.1:{port}/0")

    async def _chroma(self) -> Server:
        port = self._saved_port("chroma")
        options = ["--path", "chroma", "--host", "127.0.0.1", "--port", str(port)]
        command = [sys.executable, "-P", "-c", _CHROMA, *options]
        advice = partial(repairs.chroma_advice, self._home.path / "chroma")
        process = self._process_for("chroma", command, {"RUST_LOG": "error"}, advice)
        await process.start(lambda: _answers(port, _get("/api/v2/heartbeat"), b" 200 "))
        return Server(process, f"http://127.0.0.1:{port}")

    async def _model(self, name: str, environment: Mapping[str, str]) -> Server:
        port, key = self._reserve_port(name), secrets.token_hex(16)
        command = module_command("rolecall_manager.cluster.model_server", name, str(port))
        # Threads that spin while they wait are no faster, and several times slower beside other work.
        variables = {"OMP_WAIT_POLICY": "passive", **environment, "ROLECALL_LOCAL_KEY": key}
        process = self._process_for("model", command, variables)
        await process.start(lambda: _answers(port, _get("/health"), b" 200 "), MODEL_START_SECONDS)
        return Server(process, f"http://127.0.0.1:{port}/v1", key)

    def _process_for(
        self,
        name: str,
        command: list[str],
        variables: Mapping[str, str],
        advice: Callable[[str], str] = lambda _: "",
    ) -> SupervisedProcess:
        inherited = {key: os.environ[key] for key in ("PATH", "HOME", "LD_LIBRARY_PATH") if key in os.environ}
        death_signal = signal.SIGTERM if name == "redis" else signal.SIGKILL  # Redis has data to save

        async def launch(log: Path) -> ProcessHandle:
            if name == "redis":
                repairs.cut_zero_padding(self._home.path / "redis")
                repairs.close_gaps(self._home.path / "redis")
            environment = inherited | dict(variables)
            return await execute(self._home, command, environment, log, death_signal=death_signal)

        self._processes.append(SupervisedProcess(self._home, name, launch, advice))
        return self._processes[-1]

    def _reserve_port(self, name: str, preferred: int | None = None) -> int:
        self._ports[name].close()  # from an earlier start of this server
        return self._ports[name].reserve(preferred)

    def _saved_port(self, name: str) -> int:
        saved = self._saved.get(name)
        self._saved[name] = port = self._reserve_port(name, saved if isinstance(saved, int) else None)
        draft = self._file.with_suffix(".new")  # a full disk must not empty the file
        draft.write_text(json.dumps(self._saved))
        draft.replace(self._file)
        return port


def _get(path: str) -> str:
    return f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n"


async def _answers(port: int, question: str, expected: bytes) -> bool:
    with suppress(OSError):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        with closing(writer):
            writer.write(question.encode())
            return bool(re.search(expected, await asyncio.wait_for(reader.read(), 2)))
    return False
