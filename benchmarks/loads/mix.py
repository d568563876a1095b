"""The tools under load, and what each call must give. Every answer holds its call's number."""

import asyncio
import json
import random
import time
from typing import NamedTuple

from toolcrib import ToolContext, ToolError, tool

_hanging: set[int] = set()


@tool
async def at_once(number: int) -> str:
    return f"<{number}>"


@tool
async def after_a_wait(number: int) -> str:
    await asyncio.sleep(0.001)
    return f"<{number}>"


@tool
def in_a_thread(number: int) -> str:
    return f"<{number}>"


@tool
async def refuses(number: int) -> str:
    raise ToolError(f"<{number}>")


@tool
def crashes(number: int) -> str:
    raise (SystemExit if number % 2 else RuntimeError)(f"<{number}>")


@tool(timeout=0.005)
async def too_slow(number: int) -> None:
    await asyncio.Future()


@tool(timeout=0.005)
def too_slow_in_a_thread(number: int, seconds: float = 2) -> None:
    time.sleep(seconds)


@tool(timeout=None)
async def hangs(number: int, context: ToolContext) -> None:
    _hanging.add(number)
    context.progress(1)
    try:
        await asyncio.Future()
    finally:
        _hanging.remove(number)


@tool
def count_hanging() -> int:
    return len(_hanging)


class Case(NamedTuple):
    name: str
    arguments: str
    error: str | None
    text: str

    def check(self, is_right: bool, content: str) -> None:
        if not is_right or self.text not in content:
            raise AssertionError(f"{self} gave {content!r}")


_GOOD, _MARK = '{"number": #}', "<#>"
_SHARES = {  # in hundredths
    Case("at_once", _GOOD, None, _MARK): 20,
    Case("after_a_wait", _GOOD, None, _MARK): 20,
    Case("in_a_thread", _GOOD, None, _MARK): 20,
    Case("at_once", '{"number": "#"}', None, _MARK): 5,  # repaired
    Case("at_once", '{"number": "<#>"}', "invalid_arguments", _MARK): 5,
    Case("at_once", '{"number": [#', "invalid_arguments", "at_once"): 5,
    Case("tool_#", _GOOD, "unknown_tool", "tool_#"): 5,
    Case("refuses", _GOOD, "failed", _MARK): 5,
    Case("crashes", _GOOD, "failed", _MARK): 5,
    Case("too_slow", _GOOD, "timeout", "too_slow did not"): 4,
    Case("too_slow_in_a_thread", _GOOD, "timeout", "thread did not"): 1,
    Case("hangs", _GOOD, "interrupted", "interrupted"): 5,
}
_CASES = random.Random(0).sample([*_SHARES] * 10, 1000, counts=[*_SHARES.values()] * 10)
STILL_RUNNING_AT_THE_EXIT = Case(
    "too_slow_in_a_thread", json.dumps({"number": 0, "seconds": 600}), "timeout", "did not"
)


def case(number: int) -> Case:
    name, arguments, error, text = _CASES[number % len(_CASES)]
    name, arguments, text = (part.replace("#", str(number)) for part in (name, arguments, text))
    return Case(name, arguments, error, text)
