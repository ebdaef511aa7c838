"""What some manager does every few seconds: it samples the queues, and prunes as the settings say."""

import time

from rolecall.services import Services
from rolecall.store import retention
from rolecall.store.totals import SAMPLE_SECONDS
from rolecall_manager.service.error_logging import logged

LEAST_AGE = 30
"""So that whoever waits for a job still finds it."""


def keep_house(services: Services) -> None:
    store, (keep, older_than) = services.store, retention.rules_of(services.settings)
    with logged("Redis's settings could not be read"):
        store.durability.warn()
    while True:
        # Every manager prunes, since taking a turn is a write, which a full Redis refuses.
        if keep or older_than:
            with logged("Jobs could not be pruned"):
                retention.prune(store.connection, keep, older_than, LEAST_AGE)
        with logged("The queues could not be sampled"):
            if store.connection.take_turn("sample", SAMPLE_SECONDS - 1):
                store.totals.sample(store.queues.overview())
        time.sleep(SAMPLE_SECONDS)
