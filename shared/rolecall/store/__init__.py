"""Keeps the cluster's state in Redis. No other code knows the keys, which lua/layout.lua describes."""

from rolecall.errors import InputError
from rolecall.store.archive import Archive
from rolecall.store.batches import Batches
from rolecall.store.blobs import Blobs
from rolecall.store.connection import Connection
from rolecall.store.durability import Durability
from rolecall.store.inbox import Inbox
from rolecall.store.jobs import Jobs
from rolecall.store.memories import MemoryWriteQueue
from rolecall.store.offloading import Offloader
from rolecall.store.queues import RoleQueues
from rolecall.store.schedules import Schedules
from rolecall.store.storage import Storage
from rolecall.store.tokens import Tokens
from rolecall.store.totals import Totals
from rolecall.store.watches import WatchStore


class Store:
    def __init__(
        self,
        url: str,
        prefix: str,
        patience: float = 0,
        is_embedded: bool = False,
        storage_url: str | None = None,
    ) -> None:
        self.connection = Connection(url, prefix)
        self.connection.check_format()
        self._prefix = prefix
        self._storage = Storage(storage_url, prefix) if storage_url else None
        self.archive = Archive(self.connection, self.storage)
        self.durability = Durability(self.connection, is_embedded)
        self.jobs = Jobs(self.connection, self.durability, self.archive)
        self.batches = Batches(self.connection)
        self.inbox = Inbox(self.connection, self.archive)
        self.queues = RoleQueues(self.connection)
        self.schedules = Schedules(self.connection)
        self.watches = WatchStore(self.connection)
        self.totals = Totals(self.connection)
        self.blobs = Blobs(self.connection, self.storage, self.archive, patience)
        self.offloader = Offloader(self.connection, self.blobs, self.storage)
        self.tokens = Tokens(self.connection, self.durability)
        self.memories = MemoryWriteQueue(self.connection)

    def find_storage(self) -> Storage | None:
        """Returns the storage that the settings name, or else the one that a manager has announced."""
        if not self._storage:
            with self.connection.client() as client:
                url = client.get(self.connection.key("storage"))
            self._storage = Storage(url.decode(), self._prefix) if url else None
        return self._storage

    def storage(self) -> Storage:
        if storage := self.find_storage():
            return storage
        raise InputError("Some jobs have left Redis for a storage, and none is known. Set storage_url.")

    def announce_storage(self) -> None:
        key, url = self.connection.key("storage"), self.storage().url
        with self.connection.client() as client:
            if client.get(key) != url.encode():
                client.set(key, url)
