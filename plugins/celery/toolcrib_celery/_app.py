"""The Celery app that callers and workers share."""

import contextlib
import ssl
from collections.abc import Callable, Iterator
from typing import Any

import celery

from toolcrib_celery._settings import Settings, broker_url
from toolcrib_celery._store import NETWORK_TIMEOUT_SECONDS

TASK_NAME = "toolcrib.call"

_CELERY_OPTIONS = {
    "accept_content": ["json"],
    "task_serializer": "json",
    "task_ignore_result": True,
    "task_publish_retry": False,
    # With these two options, a worker takes no more calls than it can run. They also make the
    # broker deliver a dead worker's calls again. That is harmless, because only one delivery can
    # take the ticket.
    "task_acks_late": True,
    "worker_prefetch_multiplier": 1,
    "worker_cancel_long_running_tasks_on_connection_loss": False,
    "worker_enable_remote_control": False,
    "broker_connection_max_retries": None,
    "broker_connection_timeout": NETWORK_TIMEOUT_SECONDS,
}

# With a prefetch limit, kombu's Redis transport frees a slot only after Redis has accepted the
# call's acknowledgement (`kombu.transport.redis.QoS.ack`). One that fails in an outage is not sent
# again, so its slot is lost. A worker with no slot left stops reading, and so never reconnects.
# These options remove that limit, and make Celery count the calls that are really running.
_COUNT_RUNNING_CALLS = {"worker_prefetch_multiplier": 0, "worker_disable_prefetch": True}

_REDIS_TRANSPORT_OPTIONS = {
    "visibility_timeout": 30,
    "socket_timeout": NETWORK_TIMEOUT_SECONDS,
    "socket_connect_timeout": NETWORK_TIMEOUT_SECONDS,
    # With the default keys, this short visibility timeout would redeliver other apps' tasks.
    "unacked_key": "toolcrib:unacked",
    "unacked_index_key": "toolcrib:unacked_index",
    "unacked_mutex_key": "toolcrib:unacked_mutex",
}


class App(celery.Celery):  # type: ignore[misc]
    """A Celery app that is isolated from other apps, and ignores the `CELERY_*` variables."""

    backend_cls = "disabled"  # As a class attribute, it overrides CELERY_RESULT_BACKEND.

    def __init__(self, settings: Settings) -> None:
        super().__init__("toolcrib", fixups=[], set_as_current=False)
        self._url = broker_url(settings)
        self.conf.update(_CELERY_OPTIONS, task_default_queue=settings.queue)
        if self._url.startswith(("redis", "sentinel")):
            self.conf.update(_COUNT_RUNNING_CALLS)
        if self._url.startswith("redis"):
            self.conf.broker_transport_options = dict(_REDIS_TRANSPORT_OPTIONS)
        if self._url.startswith("rediss") and "ssl_" not in self._url:
            # By default, Celery does not check the certificate.
            self.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        """Return a connection to the configured broker, even if CELERY_BROKER_URL names another."""
        return super().connection_for_read(self._url, **options)

    connection_for_write = connection_for_read

    @contextlib.contextmanager
    def publisher(self) -> Iterator[Callable[[str], None]]:
        """Connect to the broker, and yield a function that publishes one request."""
        with self.connection_for_write() as connection:
            connection.connect()
            producer = self.amqp.Producer(connection, auto_declare=False)

            def publish(text: str) -> None:
                # `argsrepr` keeps the tool's arguments out of Celery's logs.
                self.send_task(
                    TASK_NAME, [text], producer=producer, argsrepr="(...)", ignore_result=True
                )

            yield publish
