"""Keeps the cluster's state in Redis. No other code knows the keys, which lua/layout.lua describes."""

from rolecall.store.blobs import Blobs
from rolecall.store.connection import Connection
from rolecall.store.durability import Durability
from rolecall.store.inbox import Inbox
from rolecall.store.jobs import Jobs
from rolecall.store.memories import MemoryWriteQueue
from rolecall.store.queues import RoleQueues
from rolecall.store.schedules import Schedules
from rolecall.store.totals import Totals
from rolecall.store.watches import WatchStore


class Store:
    def __init__(self, url: str, prefix: str, patient: bool = False, is_embedded: bool = False) -> None:
        self.connection = Connection(url, prefix)
        self.connection.check_format()
        self.durability = Durability(self.connection, is_embedded)
        self.jobs = Jobs(self.connection, self.durability)
        self.inbox = Inbox(self.connection)
        self.queues = RoleQueues(self.connection)
        self.schedules = Schedules(self.connection)
        self.watches = WatchStore(self.connection)
        self.totals = Totals(self.connection)
        self.blobs = Blobs(self.connection, patient)
        self.memories = MemoryWriteQueue(self.connection)
