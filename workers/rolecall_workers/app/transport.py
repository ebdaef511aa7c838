"""Guards Kombu's Redis transport against malformed items, any of which would end the worker.

A worker with many free slots takes several items at a time, so that their claims travel together.
"""

import base64
import json
from collections.abc import Callable
from queue import Empty
from typing import Any

from rolecall.broker import TASK
from rolecall.store.connection import Connection, patiently

SLOTS_FOR_EACH_EXTRA = 8
"""A worker takes one extra item for this many free slots, so that a few tasks still spread over all."""
MOST_EXTRA = 32


def guarded_transport(
    plain: Any,
    connection: Connection,
    set_aside: Callable[[bytes, str], None],
    free_slots: Callable[[], int | None],
) -> type:
    """Returns the guarded transport. `free_slots` must return None once the worker is shutting down."""

    class Channel(plain.Channel):  # type: ignore[misc]
        def _brpop_start(self, timeout: float | None = None) -> None:
            if free_slots() is not None:
                super()._brpop_start(timeout)

        def _brpop_read(self, **options: Any) -> Any:
            parse = self.client.parse_response

            def screened(*arguments: Any, **more: Any) -> Any:
                popped = parse(*arguments, **more)
                if popped and (fault := fault_of(popped[1])):
                    set_aside(popped[1], fault)
                    raise Empty
                return popped

            self.client.parse_response = screened
            try:
                super()._brpop_read(**options)
            finally:
                del self.client.parse_response
            self._take_more(min((free_slots() or 0) // SLOTS_FOR_EACH_EXTRA, MOST_EXTRA))

        def _take_more(self, count: int) -> None:
            [queue] = self.active_queues
            for item in (count and self.client.rpop(queue, count)) or ():
                if fault := fault_of(item):
                    set_aside(item, fault)
                else:
                    self.connection._deliver(json.loads(item), queue)

    def establish_connection(transport: Any) -> Any:
        """Waits for Redis here, since Celery's own pauses between tries grow to half a minute."""
        patiently(connection.check_writable)
        return plain.establish_connection(transport)

    return type("Transport", (plain,), {"Channel": Channel, "establish_connection": establish_connection})


def fault_of(item: bytes) -> str | None:
    """Returns what is wrong with an item of the queue, or None if it is as the manager publishes it."""
    try:
        envelope = json.loads(item)
    except (ValueError, RecursionError):
        return "It is not JSON."
    try:
        headers, properties = envelope["headers"], envelope["properties"]
        arguments, keywords, _ = json.loads(base64.b64decode(envelope["body"]))
        if headers["task"] != TASK:
            return f"It is for the Celery task {headers['task']!r}."
        whole = headers["id"] and properties["delivery_tag"] and properties["delivery_info"]["routing_key"]
        plain = envelope["content-type"] == "application/json" and not (headers.get("eta") or keywords)
    except (ValueError, KeyError, TypeError, RecursionError):
        return "It is not a Celery message."
    is_ours = whole and plain and isinstance(arguments, list) and len(arguments) == 1
    return None if is_ours else "It is not in the form that Rolecall sends."
