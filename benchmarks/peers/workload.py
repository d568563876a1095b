"""The tools and arguments that every library gets. It needs only the standard library."""

import asyncio
import datetime
import enum
import json
import runpy
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class Priority(enum.Enum):
    LOW = "low"
    HIGH = "high"


@dataclass
class Item:
    sku: str
    qty: int
    price: float


@dataclass
class Order:
    customer: str
    items: list[Item]
    priority: Priority
    due: datetime.date
    note: str | None = None


async def aadd(a: int, b: int) -> int:
    return a + b


async def wait_and_add(a: int, b: int) -> int:
    await asyncio.sleep(0)
    return a + b


def add(a: int, b: int) -> int:
    return a + b


async def place(order: Order) -> str:
    await asyncio.sleep(0)
    # This fails unless the typed objects were really built.
    return f"{sum(item.qty for item in order.items)} {order.priority.name} {order.due.year}"


async def anap(i: int) -> str:
    await asyncio.sleep(0.05)
    return "slept"


def nap(i: int) -> str:
    time.sleep(0.05)
    return "slept"


for _function in (aadd, wait_and_add, add, place, anap, nap):  # smolagents needs all of this
    _names = _function.__code__.co_varnames[: _function.__code__.co_argcount]
    _lines = "".join(f"    {name}: The {name}.\n" for name in _names)
    _function.__doc__ = f"Run {_function.__name__}.\n\nArgs:\n{_lines}"

NUMBERS = '{"a": 1, "b": 2}'
_ITEMS = [{"sku": f"sku-{i}", "qty": i, "price": 1.5} for i in range(10)]
_HEAD = {"customer": "Ada", "priority": "high", "due": "2030-01-02", "note": None}
ORDER = json.dumps({"order": _HEAD | {"items": _ITEMS}})

ADD_SOURCE = '''
def add(a: int, b: int) -> int:
    """Add two numbers.

    Args:
        a: First.
        b: Second.
    """
    return a + b
'''
_SEARCH_SOURCE = '''
def tool_{i}(query: str, limit_{i}: int = 10, tags: list[str] | None = None) -> str:
    """Search collection {i}.

    Args:
        query: What to look for.
        limit_{i}: Most results to return.
        tags: Only these tags.
    """
    return query
'''
_serial_numbers = iter(range(10**9))


def new_functions(count: int) -> list[Callable[..., Any]]:
    """Each has a text that no earlier one had, so that no cache knows it."""
    numbers = [next(_serial_numbers) for _ in range(count)]
    with tempfile.NamedTemporaryFile("w", suffix=".py", delete=False) as file:  # some read it
        file.writelines(_SEARCH_SOURCE.format(i=i) for i in numbers)
    scope = runpy.run_path(file.name)
    return [scope[f"tool_{i}"] for i in numbers]
