"""A pool of daemon threads.

The standard pool has a fixed size and is joined at exit, so hung tools would starve later
calls and keep the program alive. This one grows as needed and is never waited for.
"""

import os
import queue
import threading
from collections.abc import Callable

_IDLE_SECONDS = 10

Job = Callable[[], object]
_Inbox = queue.SimpleQueue[tuple[Job, Job]]

_idle: list[_Inbox] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def submit(work: Job, announce: Job) -> None:
    """Run `work` in a thread, and then `announce` once that thread is free. Neither may raise."""
    try:
        inbox = _idle.pop()
    except IndexError:
        inbox = _Inbox()
        threading.Thread(target=_serve, args=[inbox], name="toolcrib-worker", daemon=True).start()
    inbox.put((work, announce))


def _serve(inbox: _Inbox) -> None:
    while True:
        try:
            work, announce = inbox.get(timeout=_IDLE_SECONDS)
        except queue.Empty:
            try:
                _idle.remove(inbox)
            except ValueError:
                continue  # a job is on its way
            return
        work()
        _idle.append(inbox)
        announce()
        del work, announce  # an idle thread must not keep a result alive
