"""A manager's periodic work: pruning, sampling the queues, moving data out of Redis, and mending its file."""

import math
import time
from contextlib import suppress

from rolecall.errors import Unreachable
from rolecall.protocol.totals import SAMPLE_SECONDS
from rolecall.services import Services
from rolecall.store import retention
from rolecall.store.file_rewriter import FileRewriter
from rolecall_manager.service.error_logging import logged

LEAST_AGE = 30
"""A job is kept for this many seconds at least, so that whoever waits for it still finds it."""
MEMORY_PAUSE_SECONDS = 1
INDEX_PAUSE_SECONDS = 60
REWRITE_PAUSE_SECONDS = 2
MOVE_PAUSE_SECONDS = 0.5
MOVE_AFTER_SECONDS = {"idle": 1, "busy": 30}
"""Moving waits while jobs run, so that a burst of them has the cores to itself."""


def keep_pruning_and_sampling(services: Services) -> None:
    store, (keep, older_than) = services.store, retention.rules_of(services.settings)
    with logged("Redis's settings could not be read"):
        store.durability.warn()
    with logged("Older batches could not be listed"):
        store.batches.index_older()
    is_stale, index_pruned = False, -math.inf
    while True:
        # Every manager prunes, since taking a turn is a write, which a full Redis refuses.
        if keep or older_than:
            with logged("Jobs could not be pruned"):
                is_stale |= retention.prune(store.connection, keep, older_than, LEAST_AGE).deleted > 0
            if is_stale and time.monotonic() > index_pruned + INDEX_PAUSE_SECONDS:
                index_pruned = time.monotonic()
                with logged("The index of documents could not be pruned"):
                    services.prune_document_index()
                    is_stale = False
        with logged("The queues could not be sampled"):
            if store.connection.take_turn("sample", SAMPLE_SECONDS - 1):
                store.totals.sample(store.queues.overview(services.settings.cards()))
        time.sleep(SAMPLE_SECONDS)


def keep_writing_memories(services: Services) -> None:
    while True:
        time.sleep(MEMORY_PAUSE_SECONDS)
        with logged("Memories wait in Redis"):
            if services.store.memories.count():
                services.memory()
            continue
        time.sleep(5 * MEMORY_PAUSE_SECONDS)


def keep_redis_able_to_restart(services: Services) -> None:
    rewriter = FileRewriter(services.store.connection, services.store.durability)
    while True:
        time.sleep(REWRITE_PAUSE_SECONDS)
        with logged("Redis's append-only file could not be checked"), suppress(Unreachable):
            rewriter.rewrite_if_due()


def keep_moving_to_storage(services: Services) -> None:
    store, has_begun = services.store, False
    while True:
        time.sleep(MOVE_PAUSE_SECONDS)
        with logged("Ended jobs wait in Redis"):
            if store.find_storage():
                if not has_begun:
                    store.offloader.find_older_data()
                    has_begun = True
                store.announce_storage()
                store.offloader.empty_trash()  # first, since a full storage takes nothing
                while store.offloader.move_one(
                    MOVE_AFTER_SECONDS["busy" if store.jobs.count_open() else "idle"]
                ):
                    pass
            continue
        time.sleep(10 * MOVE_PAUSE_SECONDS)
