"""Sets Celery up for the manager and the workers. It only delivers; leases decide who runs a task."""

from collections.abc import Iterable
from typing import Any

from celery import Celery
from kombu.exceptions import KombuError
from kombu.transport import redis
from redis import RedisError

from rolecall.errors import RedisAway
from rolecall.store.address import SOCKET_TIMEOUT
from rolecall.store.connection import Connection

TASK = "rolecall.assign"


def queue_of(role: str) -> str:
    return f"queue:{role}"


class Publisher:
    """This publishes assignments. Each thread needs its own publisher."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._producer: Any = None

    def publish(self, messages: Iterable[tuple[str, Any]]) -> None:
        """Sends each message to its role's queue, all in one round trip."""
        try:
            if not self._producer:
                connection = self._app.connection_for_write().ensure_connection(max_retries=0)
                self._producer = self._app.amqp.Producer(connection)
            options = {"producer": self._producer, "ignore_result": True, "argsrepr": "", "declare": []}
            with self._producer.batch():
                for role, message in messages:
                    self._app.send_task(TASK, [message], queue=queue_of(role), **options)
        except (KombuError, RedisError, OSError) as error:
            self._producer = None  # its connection may lead to a server that is no longer the primary
            raise RedisAway(f"Cannot publish to the queues: {error}") from None


def _transport(connection: Connection) -> type:
    """Returns a Kombu transport that connects as the store does. Kombu's own verifies no certificate."""

    class Channel(redis.Channel):  # type: ignore[misc]
        connection_class = connection.options["connection_class"]

        def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
            watched = super()._connparams(asynchronous)["connection_class"]
            return {"db": 0} | connection.options | {"connection_class": watched}

    return type("Transport", (redis.Transport,), {"Channel": Channel})


def celery_app(connection: Connection) -> Celery:
    app = Celery("rolecall", set_as_current=False, fixups=[])
    app.conf.update(
        # `broker_url` is not used, as a CELERY_BROKER_URL meant for another program would override it.
        broker_read_url="redis://rolecall",
        broker_write_url="redis://rolecall",
        broker_transport=_transport(connection),
        broker_transport_options={
            "global_keyprefix": connection.prefix,
            "health_check_interval": SOCKET_TIMEOUT,  # a silent server is given up after this
            "priority_steps": [0],
            "ack_emulation": False,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        result_backend_thread_safe=True,  # there is no backend, and each thread would look for one
        # Late acknowledgement would run a slow task twice, and bring back a dead worker's after an hour.
        task_acks_late=False,
        task_publish_retry=False,
        worker_disable_prefetch=True,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_prefetch_count_reduction=False,
    )
    return app
