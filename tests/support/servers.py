"""What the tests' own servers share. Each runs for the length of a `with` block."""

import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from rolecall.lazy import lazy
from rolecall_manager.cluster.ports import ReservedPorts
from support.cluster import eventually


class ServerProcess:
    """A program that a test may kill and start again. A subclass says whether it `answers`."""

    def __init__(self, folder, command, environment=None):
        self._folder, self._command, self._environment = folder, command, environment

    @lazy
    def ports(self):
        return ReservedPorts()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.ports.close()

    def start(self):
        log = self._folder / "server.log"
        with log.open("ab") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            self.process = subprocess.Popen(self._command, cwd=self._folder, env=self._environment, **streams)
        try:
            eventually(lambda: self.process.poll() is not None or self.answers())
            assert self.process.poll() is None, log.read_text(errors="replace")
        except BaseException:
            self.stop()
            raise

    def stop(self):
        """Kills the server, as a crash would."""
        self.process.kill()
        self.process.wait()


class ServerThread(ThreadingHTTPServer):
    """HTTP on a free port. An answer that has to block waits for `closing`."""

    request_queue_size = 1024

    def __init__(self, handler, tls=None, host="127.0.0.1"):
        super().__init__((host, 0), handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{host}:{self.server_port}"
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    @property
    def lower_headers(self):
        return {name.lower(): value for name, value in self.headers.items()}

    def handle(self):
        with suppress(OSError):  # tests cancel and kill their clients
            super().handle()

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass
