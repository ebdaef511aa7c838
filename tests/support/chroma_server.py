"""A real Chroma server, run as the embedded cluster runs its own."""

import os
import sys
from contextlib import suppress
from pathlib import Path

import httpx

from rolecall.memory.chroma import http_client
from rolecall_manager.cluster.servers import _CHROMA
from support.servers import ServerProcess


class ChromaServer(ServerProcess):
    def __init__(self, folder):
        Path(folder).mkdir(parents=True, exist_ok=True)
        port = self.ports.reserve()
        self.url = f"http://127.0.0.1:{port}"
        command = [
            sys.executable,
            "-c",
            _CHROMA,
            "--path",
            "data",
            "--host",
            "127.0.0.1",
            "--port",
            str(port),
        ]
        super().__init__(Path(folder), command, os.environ | {"RUST_LOG": "error"})

    def answers(self):
        with suppress(httpx.HTTPError):
            return http_client().get(f"{self.url}/api/v2/heartbeat").is_success
        return False
