"""Polls the forges for the watches. Every manager does, and they take turns."""

import logging
import time

from rolecall.client.session import Session
from rolecall.errors import RolecallError
from rolecall.forges import forge_settings_for, open_forge
from rolecall.forges.interface import ForgeAway
from rolecall.protocol.watches import StoredWatch
from rolecall.services import Services
from rolecall.store.watches import Overtaken
from rolecall_manager.service.error_logging import logged
from rolecall_manager.service.watching.poll import Poll

PAUSE_SECONDS = 0.5
LEASES_PER_STEP = 3

log = logging.getLogger(__name__)


def keep_watching(services: Services) -> None:
    session = Session(services, starts_team=False)
    while True:
        time.sleep(PAUSE_SECONDS)
        with logged("The watches could not be read"):
            for stored in services.store.watches.all():
                with logged(f"The watch {stored.watch.name} could not be polled"):
                    _poll_if_due(session, stored)


def _poll_if_due(session: Session, stored: StoredWatch) -> None:
    services, watch = session.services, stored.watch
    watches, settings = services.store.watches, forge_settings_for(watch.repository, session.settings)
    if not watches.pause(watch.name, settings.poll_seconds if settings else 60, unless_paused=True):
        return
    with watches.lease(watch.name, LEASES_PER_STEP * session.settings.lease_seconds) as renew:
        if not renew:
            return
        try:
            # One object for each repository, since it remembers which replies it has already had.
            forge = services.shared(
                ("forge", watch.repository), lambda: open_forge(watch.repository, session.settings)
            )
            error = Poll(session, stored, forge, renew).run()
        except Overtaken:
            return
        except RolecallError as failure:
            if isinstance(failure, ForgeAway) and failure.retry_after:
                watches.pause(watch.name, failure.retry_after)
            error = str(failure)
        if error != watch.error:
            log.warning("The watch %s: %s", watch.name, error or "all is well again.")
            watches.set_error(watch.name, error)
