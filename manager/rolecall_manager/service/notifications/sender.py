"""Delivers a channel's notices from Redis to their receiver, at least once. Every manager runs this."""

import logging
import random
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from pydantic import ValidationError

from rolecall.errors import Unreachable
from rolecall.processes.logs import about
from rolecall.services import Services
from rolecall.store.notices import DeliveryResult, NoticeQueue
from rolecall_manager.service.error_logging import logged
from rolecall_manager.service.notifications.channel import Channel, DeliveryError, Notice

MAX_IN_FLIGHT = 8
POLL_SECONDS = 0.25
PAUSES = (1, 5, 30, 120, 600, 1800, *(hours * 3600 for hours in (2, 5, 10, 14, 20, 24)))
"""The sender waits these seconds before each retry. They add up to a little over three days."""

log = logging.getLogger(__name__)


def keep_sending(services: Services, channel: Channel) -> None:
    notices = NoticeQueue(services.store.connection, channel.kind)
    senders = ThreadPoolExecutor(MAX_IN_FLIGHT, channel.kind)
    held: dict[Future[DeliveryResult], bytes] = {}
    while True:
        done = wait(held, POLL_SECONDS, FIRST_COMPLETED).done
        unfinished = {sending: text for sending, text in held.items() if sending not in done}
        with logged(f"The {channel.kind} notices wait in Redis"):
            taken = notices.exchange(
                [sending.result() for sending in done],
                unfinished.values(),
                most=MAX_IN_FLIGHT - len(unfinished),
                lease=services.settings.lease_seconds,
            )
            held = unfinished | {senders.submit(try_once, channel, text): text for text in taken}
            if not held:
                time.sleep(POLL_SECONDS)
            continue
        time.sleep(1)


def try_once(channel: Channel, text: bytes) -> DeliveryResult:
    try:
        notice = Notice.model_validate_json(text)
    except ValidationError:
        log.warning("A %s notice needs a newer Rolecall, and is left for one.", channel.kind)
        return DeliveryResult(text, again=text, pause=600)
    with about(notice.job):
        try:
            channel.send(notice)
        except DeliveryError as error:
            return _retry_later(channel.kind, text, notice, error)
        except Exception as error:
            if not isinstance(error, Unreachable):
                log.exception("Sending the %s broke", channel.kind)
            return _retry_later(channel.kind, text, notice, DeliveryError(str(error)))
    return DeliveryResult(text)


def _retry_later(kind: str, text: bytes, notice: Notice, error: DeliveryError) -> DeliveryResult:
    if error.is_final or notice.tries >= len(PAUSES):
        log.error("The %s is given up: %s", kind, error)
        return DeliveryResult(text)
    pause = max(PAUSES[notice.tries], min(error.retry_after, PAUSES[-1])) * random.uniform(1, 1.1)
    log.warning("The %s will be tried again in %.0f s: %s", kind, pause, error)
    return DeliveryResult(text, notice.but(tries=notice.tries + 1).encode().encode(), pause)
