"""Celery, set up alike where it publishes and where it consumes. It only delivers; leases decide."""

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
    """For one thread."""

    def __init__(self, app: Celery) -> None:
        self._app = app
        self._producer: Any = None

    def publish(self, messages: Iterable[tuple[str, Any]]) -> None:
        """Each message to its role's queue, in one round trip."""
        try:
            producer = self._producer = self._producer or self._app.amqp.Producer(self._connection())
            with producer.batch():
                for role, message in messages:
                    options = {"producer": producer, "ignore_result": True, "argsrepr": "", "declare": []}
                    self._app.send_task(TASK, [message], queue=queue_of(role), **options)
        except (KombuError, RedisError, OSError) as error:
            self._producer = None  # its connection may lead to a server that is no longer the primary
            raise RedisAway(f"Cannot publish to the queues: {error}") from None

    def _connection(self) -> Any:
        return self._app.connection_for_write().ensure_connection(max_retries=0)


def _transport(connection: Connection) -> type:
    """Kombu's, connecting as the store does. By itself it would not verify a server's certificate."""

    class Channel(redis.Channel):  # type: ignore[misc]
        connection_class = connection.options["connection_class"]

        def _connparams(self, asynchronous: bool = False) -> dict[str, Any]:
            watched = super()._connparams(asynchronous)["connection_class"]
            return {"db": 0} | connection.options | {"connection_class": watched}

    return type("Transport", (redis.Transport,), {"Channel": Channel})


def celery_app(connection: Connection) -> Celery:
    app = Celery("rolecall", set_as_current=False, fixups=[])
    app.conf.update(
        # Not `broker_url`, which a CELERY_BROKER_URL meant for another program would override.
        broker_read_url="redis://rolecall",
        broker_write_url="redis://rolecall",
        broker_transport=_transport(connection),
        broker_transport_options={
            "global_keyprefix": connection.prefix,
            "health_check_interval": SOCKET_TIMEOUT,  # how long a silent server is waited for
            "priority_steps": [0],
            "ack_emulation": False,
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        result_backend_thread_safe=True,  # there is none, and each thread would search for it anew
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
