"""Proxies between one process and Redis, which kill the process or hang up at a chosen command."""

import socket
import threading
from collections import Counter
from contextlib import nullcontext, suppress

import hiredis
import msgpack

from rolecall.store.connection import _script

_SCRIPTS = {text: name for name in ("claim", "write", "advance", "release") for text in _script(name)}


class Tripwire:
    """Steps are named as `step_of` names them.

    "before" drops the command. "after" lets Redis carry it out, and drops the reply.
    """

    def __init__(self, redis):
        self.seen = []
        self.tripped = threading.Event()
        self.process = self._trap = None
        self._writing = threading.Lock()
        self._redis = (redis.host, redis.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = redis.url.replace(f":{redis.port}/", f":{self._listener.getsockname()[1]}/")
        threading.Thread(target=self._accept, daemon=True).start()

    def set(self, process, moment=None, time=1):
        """Kills the process when it comes to the moment for that time. Gives the moments so far."""
        with self._writing:
            seen, self.seen = self.seen, []
            self.process, self._trap = process, (moment, time)
            self.tripped.clear()
        return seen

    def close(self):
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=(self._listener.accept()[0],), daemon=True).start()

    def _carry(self, client):
        with suppress(OSError, EOFError), client, socket.create_connection(self._redis) as server:
            replies = _frames(server)
            for raw, command in _frames(client):
                self._look_at(command)
                self._pass("before", step := step_of(command, None))
                with self._writing if step else nullcontext():
                    server.sendall(raw)
                    raw, reply = next(replies)
                    self._pass("after", step_of(command, reply))
                client.sendall(raw)

    def _look_at(self, command):
        pass

    def _pass(self, when, step):
        if step:
            self.seen.append(moment := f"{when} {step}")
            if (moment, self.seen.count(moment)) == self._trap:
                self.process.kill()
                self.process.wait()
                self.tripped.set()
                raise EOFError


class FailingReads(Tripwire):
    """Once it `is_on`, each read finds Redis away the first time. Writes get through."""

    def __init__(self, redis):
        self.is_on, self.tries = False, Counter()
        self._reads = {name for name, facts in redis.client.command().items() if "readonly" in facts["flags"]}
        super().__init__(redis)

    def _look_at(self, command):
        is_read = command[0].decode().lower() in self._reads or _script("has")[1].encode() in command
        if self.is_on and is_read:
            self.tries[name_and_key := tuple(command[:2])] += 1
            if self.tries[name_and_key] <= 2:  # the client tries twice
                raise EOFError


def step_of(command, reply):
    """None for what moves no job on. Before the command is sent, there is no reply."""
    name, has_found = command[0].decode(), isinstance(reply, list) and bool(reply)
    if isinstance(reply, hiredis.ReplyError):
        return None
    if name in ("EVAL", "EVALSHA"):
        script = _SCRIPTS.get(command[1] if name == "EVAL" else command[1].decode())
        if script == "write":
            args = msgpack.unpackb(command[-1], raw=True)
            return "report" if b"report" in args else "journal"
        if script == "advance":
            return "advance" if msgpack.unpackb(command[-1], raw=True)[b"changes"] else None
        return script if script != "release" or has_found else None
    if name == "XREADGROUP":
        return "read" if has_found and b"message" in reply[0][1][0][1] else None
    return {"LPUSH": "dispatch", "BRPOP": "delivery" if has_found else None}.get(name)


def _frames(connection):
    """Each command or reply, as it was sent and as it reads."""
    with connection.makefile("rb") as stream:
        while True:
            reader, raw = hiredis.Reader(notEnoughData=...), b""
            while (frame := reader.gets()) is ...:
                if not (line := stream.readline()):
                    raise EOFError
                reader.feed(line)
                raw += line
            yield raw, frame
