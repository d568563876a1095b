"""What a broker cannot promise, kept in Redis or Valkey.

A caller leaves a ticket for each call, which expires at its deadline. A worker runs a call only if
it takes that ticket. So a call runs at most once, and never late, however often it is delivered
and whatever the machines' clocks say.

Each caller and each worker listens on a channel of its own, and is alive as long as it does. A
heartbeat would stop whenever a tool holds the GIL.
"""

import contextlib
import json
import math
import os
import threading
import time
import uuid
import weakref
from collections.abc import Callable
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from toolcrib_celery._settings import Settings

PATIENCE_SECONDS = 5
_ROLL_CALL_SECONDS = 1
_RESULT_SECONDS = 600  # for which one is kept that nobody fetches
_TAKE = """
local left = redis.call('PTTL', KEYS[1])
if redis.call('DEL', KEYS[1]) == 1 and redis.call('PUBLISH', ARGV[1], ARGV[2]) > 0 then
    return left
end
return 0
"""

Notice = dict[str, Any]

_channels = weakref.WeakSet[Any]()


def _let_go_of_channels() -> None:
    """A forked child that kept them would make its dead parent seem alive."""
    for channel in _channels:
        if channel.connection:
            channel.connection.disconnect()  # in another process, this only closes the copy


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_go_of_channels)


class Store:
    """One party's connection. Once it has broken, the party makes another.

    Args:
        hear: Gets each notice, on a thread of its own. `{"gone": NAME}` says that a peer is dead,
            after all that it has said, and `{"broken": ERROR}` is the last.
        peers: The parties to watch.
    """

    def __init__(
        self, settings: Settings, hear: Callable[[Notice], None], peers: Callable[[], set[str]]
    ) -> None:
        self.name, self.is_open = uuid.uuid4().hex, True
        self._hear, self._peers = hear, peers
        connect: Any = redis.Redis.from_url  # Its annotations differ between releases.
        self._redis = connect(
            settings._store_url,
            socket_timeout=PATIENCE_SECONDS,
            socket_connect_timeout=PATIENCE_SECONDS,
            retry=Retry(NoBackoff(), 0),
            max_connections=10_000,
        )
        self._channel = self._redis.pubsub()
        _channels.add(self._channel)
        try:
            self._channel.subscribe(_channel(self.name))
            if not self._channel.get_message(timeout=PATIENCE_SECONDS):
                raise TimeoutError("it does not answer")
        except BaseException:
            self._release()
            raise
        self._listener = threading.Thread(target=self._listen, name="toolcrib-celery", daemon=True)
        self._listener.start()

    def leave_ticket(self, ticket: str, seconds: float | None) -> None:
        lifetime = None if seconds is None else max(1, int(min(seconds, 1e9) * 1000))
        self._redis.set(f"toolcrib:ticket:{ticket}", "", px=lifetime)

    def withdraw_ticket(self, ticket: str) -> None:
        self._redis.delete(f"toolcrib:ticket:{ticket}")

    def take_ticket(self, ticket: str, caller: str) -> float:
        """The seconds that the call has left. 0 if it is late or taken, or its caller is gone."""
        notice = json.dumps({"ticket": ticket, "taken": self.name})
        left = self._redis.eval(_TAKE, 1, f"toolcrib:ticket:{ticket}", _channel(caller), notice)
        return math.inf if left < 0 else float(left / 1000)

    def tell(self, party: str, **notice: Any) -> None:
        self._redis.publish(_channel(party), json.dumps(notice, default=str))

    def leave_result(self, ticket: str, caller: str, text: str) -> None:
        """It goes under a key, as the server drops a listener that is sent too much at once."""
        with contextlib.suppress(redis.ResponseError):  # it is full; the caller finds no result
            self._redis.set(f"toolcrib:result:{ticket}", text, ex=_RESULT_SECONDS)
        self.tell(caller, ticket=ticket, ended=True)

    def take_result(self, ticket: str) -> bytes | None:
        text: bytes | None = self._redis.getdel(f"toolcrib:result:{ticket}")
        return text

    def close(self) -> None:
        was_open, self.is_open = self.is_open, False
        if was_open:
            with contextlib.suppress(redis.RedisError):
                self.tell(self.name)  # this wakes the listener
        self._listener.join(_ROLL_CALL_SECONDS)
        self._disconnect()

    def _listen(self) -> None:
        due = time.monotonic() + _ROLL_CALL_SECONDS
        try:
            while self.is_open:
                message = self._channel.get_message(True, timeout=_ROLL_CALL_SECONDS / 2)
                if message:
                    self._hear(json.loads(message["data"]))
                if self.is_open and time.monotonic() > due:
                    self._call_the_roll()
                    due = time.monotonic() + _ROLL_CALL_SECONDS
        except Exception as error:
            self.is_open = False
            self._hear({"broken": error})
        finally:
            self._release()

    def _call_the_roll(self) -> None:
        parties = [self.name, *self._peers()]
        counts = self._redis.pubsub_numsub(*map(_channel, parties))
        for party, (_, listeners) in zip(parties, counts, strict=True):
            if not listeners and party == self.name:
                raise ConnectionError("it has dropped the connection")
            if not listeners:
                self.tell(self.name, gone=party)

    def _release(self) -> None:
        self._channel.close()
        self._disconnect()

    def _disconnect(self) -> None:
        """Not those that another thread is reading from."""
        self._redis.connection_pool.disconnect(inuse_connections=False)


def _channel(party: str) -> str:
    return f"toolcrib:party:{party}"
