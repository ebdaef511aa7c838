"""Running the application until a signal comes."""

import logging
import os
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

import uvicorn

from rolecall.errors import InputError, Unreachable
from rolecall_manager.web.access import Access
from rolecall_manager.web.app import app_for
from rolecall_manager.web.state import AppState

GRACE_SECONDS = 3
WATCH_SECONDS = 1

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    on_shutdown: Callable[[], None]

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.on_shutdown()
        await super().shutdown(sockets)


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server((str(address[0]), port), family=family, backlog=1024)
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port}: {reason}. Choose another with --host or --port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def open_cluster(app: AppState) -> None:
    """Starts the embedded cluster. Another cluster's Redis is only tried, and may come up later."""
    try:
        app.client.cluster.now()
        if app.client.cluster.is_embedded:
            app.client.cluster.ensure_team()
    except Unreachable as error:
        log.warning("%s Requests get 503 until that passes.", error)


def run(app: AppState, access: Access, listener: socket.socket) -> NoReturn:
    server = _Server(
        uvicorn.Config(
            app_for(app, access),
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,  # the link holds the token
            server_header=False,
            proxy_headers=False,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
    )
    server.on_shutdown = app.client.wake_readers
    app.is_stopping = lambda: server.should_exit
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, server.handle_exit)  # uvicorn raises the signal again when it is done
    threading.Thread(target=_keep_supervised, args=(app,), daemon=True).start()
    server.run([listener])
    os._exit(0)  # a request that still waits for a manager would keep its thread, and so the process


def _keep_supervised(app: AppState) -> None:
    while True:
        time.sleep(WATCH_SECONDS)
        with suppress(Unreachable):  # requests say so, until the cluster is back
            app.client.cluster.revive()
