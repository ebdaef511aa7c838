"""What a process talks to: Redis, Chroma and models. Each is opened, and imported, on first use."""

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar
from weakref import WeakSet

from rolecall.config import Settings
from rolecall.embedded import SupervisorClient
from rolecall.keys import HIDDEN_KEY, is_secret
from rolecall.model_names import is_local
from rolecall.protocol.memories import MemoryWrite
from rolecall.protocol.roles import MANAGER
from rolecall.store import Store
from rolecall.store.notifier import Notifier

if TYPE_CHECKING:
    from rolecall.memory import DocumentIndex, Memory
    from rolecall.models.interface import Model

T = TypeVar("T")
MEMORIES_WAITED_FOR = 10


class Services:
    in_use: ClassVar[WeakSet["Services"]] = WeakSet()

    def __init__(self, settings: Settings, patient: bool = False) -> None:
        self._patience = settings.outage_seconds if patient else 0
        self.use(settings)
        self.in_use.add(self)

    def use(self, settings: Settings) -> None:
        """Starts over with these settings. `rolecall.testing` does that to the clients made before it."""
        self.settings = settings
        self.supervisor = SupervisorClient(settings)
        self.notifier = Notifier(lambda: self.store.connection, settings.key_prefix)
        self._opened: dict[object, Any] = {}
        self._locks: dict[object, threading.Lock] = {}
        keys = [os.environ.get(name, "").strip() for name in settings.key_variables()]
        keys += [secret for model in settings.models.values() for secret in model.secrets()]
        self._secrets = [key for key in keys if is_secret(key)]

    @property
    def store(self) -> Store:
        return self.shared("store", self._open_store)

    def _open_store(self) -> Store:
        settings = self.settings
        return Store(
            self.redis_url, settings.key_prefix, self._patience, not settings.redis_url, settings.storage
        )

    @property
    def redis_url(self) -> str:
        return self.settings.redis_url or self.supervisor.url_of("redis")

    @property
    def chroma_url(self) -> str:
        return self.shared("chroma", lambda: self.settings.chroma_url or self.supervisor.url_of("chroma"))

    def memory(self, hurried: bool = False) -> "Memory":
        """Returns long-term memory after writing what waits in Redis, or only some of it if `hurried`."""
        from rolecall.memory import Memory

        turn = partial(self.store.memories.turn, "words")
        memory = self.shared("memory", lambda: Memory(self.chroma_url, self.settings, turn=turn))

        def write(waiting: MemoryWrite) -> None:
            stored = memory.add([waiting.entry])[0]
            for old in waiting.supersedes:
                memory.supersede(old, stored.id)

        self.store.memories.drain(write, unless_over=MEMORIES_WAITED_FOR if hurried else None)
        return memory

    def settled_memory(self) -> "Memory":
        """Returns long-term memory with what the jobs that have just ended leave in it."""
        self.wait_for_curations()
        return self.memory()

    def wait_for_curations(self) -> None:
        memories = self.store.memories
        if memories.count_curating() and any(each.role == MANAGER for each in self.store.queues.members()):
            memories.wait_for(lambda _: True)

    def prune_document_index(self) -> None:
        """Drops from the index the documents that no job holds any more."""
        self.document_index().keep_only(lambda content_hash: self.store.blobs.has(f"document-{content_hash}"))

    def document_index(self) -> "DocumentIndex":
        from rolecall.memory import DocumentIndex

        return self.shared("documents", lambda: DocumentIndex(lambda: self.chroma_url, self.settings))

    def model(self, name: str) -> "Model":
        """Returns the model. All threads share it, with its connections and what it knows of its server."""
        if url := self.settings.test_model_url:
            return self.shared("test model", lambda: _open_model("openai:scripted", Settings(), url))
        # Asked each time, as the supervisor stops a local model that nobody has wanted for a while.
        served = self.supervisor.ask("model", name=name) if is_local(name) else None
        endpoint = (served["url"], served["key"]) if served else ()
        return self.shared(("model", name, endpoint), lambda: _open_model(name, self.settings, *endpoint))

    def shared(self, key: object, make: Callable[[], T]) -> T:
        """Returns the process's one object for the key. It is made once, however many threads ask."""
        if key not in self._opened:
            with self._locks.setdefault(key, threading.Lock()):
                if key not in self._opened:
                    self._opened[key] = make()
        made: T = self._opened[key]
        return made

    def redact(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, HIDDEN_KEY)
        return text

    def close(self) -> None:
        if store := self._opened.get("store"):
            store.connection.close()
        self._opened.clear()
        self.supervisor.close()


def _open_model(name: str, settings: Settings, url: str | None = None, key: str | None = None) -> "Model":
    from rolecall.models.interface import Endpoint
    from rolecall.models.providers import open_model

    return open_model(name, settings, Endpoint(url, key) if url else None)
