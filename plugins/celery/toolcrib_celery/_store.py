"""Tickets, results and notices in Redis or Valkey. They add the guarantees that a broker lacks.

**Tickets.** A caller creates a ticket for each call, which is a key that expires at the call's
deadline. A worker runs a call only if it is the one to delete that key. So a call runs at most once
and never starts late, however often the broker delivers it and whatever the machines' clocks say.

**Notices.** Callers and workers are both called parties. Each party subscribes to a channel of its
own, and counts as alive for as long as it is subscribed. A heartbeat would not work, because it
would stop whenever a tool holds the GIL. A notice is one of these JSON objects:

    {"ticket": T, "taken": WORKER}      to a caller: this worker has started the call
    {"ticket": T, "progress": [...]}    to a caller: progress reports
    {"ticket": T, "ended": true}        to a caller: the result can be fetched
    {"ticket": T, "cancel": true}       to a worker: cancel the call
    {"gone": PARTY}                     to oneself: this peer has died

Callers and workers can have different releases, so these forms and the key names must not change.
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

from toolcrib_celery._settings import Settings, store_url

NETWORK_TIMEOUT_SECONDS = 5
_PEER_CHECK_SECONDS = 1
_RESULT_LIFETIME_SECONDS = 600  # for a result that nobody fetches
_MAX_TICKET_SECONDS = 1e9  # Redis refuses an expiry time that is too large.

# Atomically deletes a ticket and notifies its caller. It returns the ticket's remaining
# milliseconds, -1 if the ticket had no expiry, or 0 if the ticket or the caller is gone.
_TAKE_TICKET_SCRIPT = """
local left = redis.call('PTTL', KEYS[1])
if redis.call('DEL', KEYS[1]) == 1 and redis.call('PUBLISH', ARGV[1], ARGV[2]) > 0 then
    return left
end
return 0
"""

Notice = dict[str, Any]

_subscriptions = weakref.WeakSet[Any]()


def _close_inherited_subscriptions() -> None:
    """Close a forked child's copies of the sockets, which would make a dead parent seem alive."""
    for subscription in _subscriptions:
        if subscription.connection:
            subscription.connection.disconnect()  # The parent's connection stays open.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_close_inherited_subscriptions)


class Store:
    """One party's connection to Redis. If it breaks, the party creates a new `Store`.

    Creating one connects to the server, and starts a listener thread.

    Args:
        settings: The settings that name the server.
        on_notice: Receives each notice, on the listener thread. `{"gone": PARTY}` comes after all
            of that party's own notices. If the connection fails, the last notice is
            `{"broken": EXCEPTION}`.
        peers: Returns the names of the parties whose death should be reported.

    Attributes:
        name: This party's unique name.
        is_open: False once the connection is closed or broken.
    """

    def __init__(
        self, settings: Settings, on_notice: Callable[[Notice], None], peers: Callable[[], set[str]]
    ) -> None:
        self.name = uuid.uuid4().hex
        self.is_open = True
        self._on_notice = on_notice
        self._peers = peers
        self._redis = _redis_client(settings)
        self._subscription = self._redis.pubsub()
        self._subscribe()
        self._listener = threading.Thread(target=self._listen, name="toolcrib-celery", daemon=True)
        self._listener.start()

    def create_ticket(self, ticket: str, seconds: float | None) -> None:
        """Create a ticket that expires after `seconds`, or never if that is None."""
        milliseconds = None
        if seconds is not None:
            milliseconds = max(1, int(min(seconds, _MAX_TICKET_SECONDS) * 1000))
        self._redis.set(_ticket_key(ticket), "", px=milliseconds)

    def delete_ticket(self, ticket: str) -> None:
        """Delete a ticket, so that no worker can start its call."""
        self._redis.delete(_ticket_key(ticket))

    def take_ticket(self, ticket: str, caller: str) -> float:
        """Claim a call for this worker, and return the seconds until its deadline.

        Returns 0 if the call must not run: its ticket has expired or was taken, or its caller is
        gone. Returns infinity if the call has no deadline.
        """
        notice = json.dumps({"ticket": ticket, "taken": self.name})
        milliseconds = self._redis.eval(
            _TAKE_TICKET_SCRIPT, 1, _ticket_key(ticket), _channel(caller), notice
        )
        return math.inf if milliseconds < 0 else float(milliseconds / 1000)

    def notify(self, party: str, **notice: Any) -> None:
        """Send a notice to a caller or a worker."""
        self._redis.publish(_channel(party), json.dumps(notice, default=str))

    def put_result(self, ticket: str, caller: str, text: str) -> None:
        """Store a call's result, and notify its caller.

        The result is not part of the notice, because Redis disconnects a subscriber that is sent
        too much at once.
        """
        # If Redis is full, the caller finds no result and reports that.
        with contextlib.suppress(redis.ResponseError):
            self._redis.set(_result_key(ticket), text, ex=_RESULT_LIFETIME_SECONDS)
        self.notify(caller, ticket=ticket, ended=True)

    def take_result(self, ticket: str) -> bytes | None:
        """Fetch and delete a call's result. Return None if there is none."""
        text: bytes | None = self._redis.getdel(_result_key(ticket))
        return text

    def close(self) -> None:
        """Stop the listener and disconnect. The peers then see this party as gone."""
        was_open = self.is_open
        self.is_open = False
        if was_open:
            with contextlib.suppress(redis.RedisError):
                self.notify(self.name)  # An empty notice wakes the listener.
        self._listener.join(_PEER_CHECK_SECONDS)
        self._close_idle_sockets()

    def _subscribe(self) -> None:
        """Subscribe to this party's channel, and wait for the server to confirm it."""
        _subscriptions.add(self._subscription)
        try:
            self._subscription.subscribe(_channel(self.name))
            if not self._subscription.get_message(timeout=NETWORK_TIMEOUT_SECONDS):
                raise TimeoutError("it does not answer")
        except BaseException:
            self._disconnect()
            raise

    def _listen(self) -> None:
        """Pass on the notices that arrive, and check regularly that the peers are alive."""
        next_check = time.monotonic() + _PEER_CHECK_SECONDS
        try:
            while self.is_open:
                message = self._subscription.get_message(
                    ignore_subscribe_messages=True, timeout=_PEER_CHECK_SECONDS / 2
                )
                if message:
                    self._on_notice(json.loads(message["data"]))
                if self.is_open and time.monotonic() > next_check:
                    self._check_peers()
                    next_check = time.monotonic() + _PEER_CHECK_SECONDS
        except Exception as error:
            self.is_open = False
            self._on_notice({"broken": error})
        finally:
            self._disconnect()

    def _check_peers(self) -> None:
        """Report each peer that has lost its subscription. Raise if this party has lost its own."""
        parties = [self.name, *self._peers()]
        counts = self._redis.pubsub_numsub(*map(_channel, parties))
        for party, (_, subscribers) in zip(parties, counts, strict=True):
            if subscribers:
                continue
            if party == self.name:
                raise ConnectionError("it has dropped the connection")
            # Sent through Redis, so that it arrives after the peer's last notices.
            self.notify(self.name, gone=party)

    def _disconnect(self) -> None:
        self._subscription.close()
        self._close_idle_sockets()

    def _close_idle_sockets(self) -> None:
        """Close the pool's sockets, except those that another thread is using."""
        self._redis.connection_pool.disconnect(inuse_connections=False)


def _redis_client(settings: Settings) -> Any:
    """Return a client that never repeats a command, and gives up on a server that is silent."""
    from_url: Any = redis.Redis.from_url  # Its annotations differ between releases.
    return from_url(
        store_url(settings),
        socket_timeout=NETWORK_TIMEOUT_SECONDS,
        socket_connect_timeout=NETWORK_TIMEOUT_SECONDS,
        retry=Retry(NoBackoff(), 0),
        max_connections=10_000,
    )


def _ticket_key(ticket: str) -> str:
    return f"toolcrib:ticket:{ticket}"


def _result_key(ticket: str) -> str:
    return f"toolcrib:result:{ticket}"


def _channel(party: str) -> str:
    return f"toolcrib:party:{party}"
