"""Sending the team's calls, killing replicas midway, and collecting the evidence."""

import contextlib
import http.client
import tempfile
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import team_plan
from clients import Client
from team_plan import PROFILE_BY_CLIENT, Call
from team_servers import Replica, Servers, Start, wait_until


class Sent(NamedTuple):
    """A call as its client saw it. `text` is None if no reply came."""

    call: Call
    pid: int
    is_error: bool
    text: str | None


class Records(NamedTuple):
    """What the tools had written at some time, and the audit log just after that."""

    starts: list[Start]
    log: list[dict[str, Any]]


class Evidence(NamedTuple):
    """All that is known about a load. `after_kill` was read before any replica was restarted."""

    sent: list[Sent]
    rate_limit: int
    killed_pids: set[int]
    after_kill: Records
    at_end: Records


def run(count: int, kills: int, edit_configuration: Callable[[str], str] = str) -> Evidence:
    """Send `count` calls to two replicas. Halfway, kill `kills` of them, and start them again.

    Args:
        edit_configuration: Changes the text of toolcrib.toml, to show that a check can fail.
    """
    limit = team_plan.rate_limit(count)
    with (
        tempfile.TemporaryDirectory() as folder,
        ThreadPoolExecutor(len(PROFILE_BY_CLIENT) + kills) as pool,
        contextlib.closing(Servers(Path(folder))) as servers,
    ):
        configuration = team_plan.configuration(limit, servers.start_redis())
        servers.configure(edit_configuration(configuration))
        with contextlib.closing(_Load(servers, pool, count, kills)) as load:
            return load.run(limit)


class _Load:
    def __init__(self, servers: Servers, pool: ThreadPoolExecutor, count: int, kills: int) -> None:
        self._servers = servers
        self._pool = pool
        self._count = count
        self._kills = kills
        self._replicas: list[Replica] = []
        self._killed_pids: set[int] = set()
        self._sent: list[Sent] = []
        self._is_closed = threading.Event()

    def run(self, limit: int) -> Evidence:
        self._replicas = self._servers.start_replicas(2)
        calls = team_plan.plan(self._count)
        clients = [
            self._pool.submit(self._send_all, [call for call in calls if call.client == name])
            for name in PROFILE_BY_CLIENT
        ]
        after_kill = Records([], [])
        if self._kills:
            wait_until(lambda: len(self._sent) >= self._count / 2 or all(c.done() for c in clients))
            self._kill_replicas()
            after_kill = self._read_records()
            self._replicas[: self._kills] = self._servers.start_replicas(self._kills)
        for client in clients:
            client.result()
        return Evidence(self._sent, limit, self._killed_pids, after_kill, self._read_records())

    def close(self) -> None:
        """Stop the clients, if the load has ended early."""
        self._is_closed.set()

    def _kill_replicas(self) -> None:
        """Send each victim a call that never ends, so that it is sure to die with one running."""
        hanging = [self._pool.submit(self._send_all, [_hang(n)]) for n in range(self._kills)]
        wait_until(
            lambda: sum(s.tool == "hang" for s in self._servers.read_starts()) == self._kills
        )
        victims = [replica.process for replica in self._replicas[: self._kills]]
        self._killed_pids = {victim.pid for victim in victims}
        for victim in victims:
            victim.kill()
        for victim in victims:
            victim.wait()
        for sender in hanging:
            sender.result()

    def _read_records(self) -> Records:
        starts = self._servers.read_starts()
        return Records(starts, self._servers.read_log(10 * self._count))

    def _send_all(self, calls: list[Call]) -> None:
        """Be one client. Half of the clients are stateless, and half have sessions."""
        name = calls[0].client
        is_stateless = list(PROFILE_BY_CLIENT).index(name) % 2 == 0
        connections: dict[Replica, Client] = {}
        for call in calls:
            replica = self._replica_for(call)
            is_error, text = True, None
            with contextlib.suppress(OSError, http.client.HTTPException):  # It is not sent again.
                if replica not in connections:
                    token = team_plan.token_of(name)
                    connections[replica] = Client(replica.port, is_stateless, token)
                is_error, text = connections[replica].ask(call.tool, call.arguments, call.number)
            self._sent.append(Sent(call, replica.process.pid, is_error, text))

    def _replica_for(self, call: Call) -> Replica:
        """Act as a proxy would: use the other replica if one is down, and wait if both are."""

        def live_replica() -> Replica | None:
            if self._is_closed.is_set():
                raise RuntimeError("The load has ended.")
            choices = self._replicas[call.replica], self._replicas[1 - call.replica]
            return next((r for r in choices if r.process.pid not in self._killed_pids), None)

        return wait_until(live_replica)


def _hang(replica: int) -> Call:
    number = -1 - replica
    client = list(PROFILE_BY_CLIENT)[replica]
    return Call(number, client, replica, "hang", {"number": number}, "unfinished")
