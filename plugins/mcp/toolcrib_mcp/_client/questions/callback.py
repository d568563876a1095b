"""Passing a question to the application's `on_question`."""

import asyncio
import concurrent.futures
import inspect
import threading
from collections.abc import Awaitable, Callable
from typing import TypeVar

from toolcrib_mcp._client.endpoint import Ask, Caller
from toolcrib_mcp._client.questions.question import OnQuestion, Question, Reply

T = TypeVar("T")


def ask_with_callback(on_question: OnQuestion) -> Ask:
    """Return a function that passes a question to `on_question`.

    A sync callback runs in its own thread. An async one runs on the event loop that made the call.
    """

    async def ask(question: Question, caller: Caller) -> Reply:
        context = caller.context.copy()
        reply = await run_in_own_thread(lambda: context.run(on_question, question), daemon=True)
        if not inspect.isawaitable(reply):
            return reply
        # Use a new copy: only one thread can be in a context, and that thread may not have left.
        run = caller.context.copy().run
        future = run(asyncio.run_coroutine_threadsafe, _awaited(reply), caller.loop)
        return await asyncio.wrap_future(future)

    return ask


async def run_in_own_thread(work: Callable[[], T], *, daemon: bool) -> T:
    """Run a function that waits for a person. In a thread pool, it would block other work."""
    future = concurrent.futures.Future[T]()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        except BaseException as error:  # SystemExit must not end the connections' loop
            future.set_exception(RuntimeError(repr(error)))

    threading.Thread(target=run, name="toolcrib-mcp-question", daemon=daemon).start()
    return await asyncio.wrap_future(future)


async def _awaited(reply: Awaitable[Reply]) -> Reply:
    return await reply
