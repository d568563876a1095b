"""The Celery app that callers and workers share."""

import contextlib
import ssl
from collections.abc import Callable, Iterator
from typing import Any

import celery

from toolcrib_celery._settings import Settings
from toolcrib_celery._store import PATIENCE_SECONDS

TASK = "toolcrib.call"


class App(celery.Celery):  # type: ignore[misc]
    """It keeps clear of any other Celery app in the process, the environment or the broker."""

    backend_cls = "disabled"  # here, CELERY_RESULT_BACKEND cannot win over it

    def __init__(self, settings: Settings) -> None:
        super().__init__("toolcrib", fixups=[], set_as_current=False)
        self._url = url = settings._broker_url
        self.conf.update(
            accept_content=["json"],
            task_serializer="json",
            task_default_queue=settings.queue,
            task_ignore_result=True,
            task_publish_retry=False,
            # A worker holds no more than it runs. What a dead one held is offered again, which
            # is harmless, since only one delivery gets the ticket.
            task_acks_late=True,
            worker_prefetch_multiplier=1,
            worker_cancel_long_running_tasks_on_connection_loss=False,
            worker_enable_remote_control=False,
            broker_connection_max_retries=None,
            broker_connection_timeout=PATIENCE_SECONDS,
        )
        if url.startswith("redis"):
            self.conf.broker_transport_options = {
                "visibility_timeout": 30,
                "socket_timeout": PATIENCE_SECONDS,
                "socket_connect_timeout": PATIENCE_SECONDS,
                # With the usual keys, our short timeout would hand out other apps' tasks again.
                "unacked_key": "toolcrib:unacked",
                "unacked_index_key": "toolcrib:unacked_index",
                "unacked_mutex_key": "toolcrib:unacked_mutex",
            }
        if url.startswith("rediss") and "ssl_" not in url:  # Celery would check no certificate
            self.conf.broker_use_ssl = {"ssl_cert_reqs": ssl.CERT_REQUIRED}

    def connection_for_read(self, url: str | None = None, **options: Any) -> Any:
        """CELERY_BROKER_URL would win over the configuration."""
        return super().connection_for_read(self._url, **options)

    connection_for_write = connection_for_read

    @contextlib.contextmanager
    def sending(self) -> Iterator[Callable[[str], None]]:
        with self.connection_for_write() as connection:
            connection.connect()
            producer = self.amqp.Producer(connection, auto_declare=False)
            yield lambda text: self.send_task(
                TASK, [text], producer=producer, argsrepr="(...)", ignore_result=True
            )
