"""Converting a program's values to JSON data: the arguments of its calls, and its result."""

import re
from typing import Any

from pydantic_monty import MontyClassProxy

from toolcrib import to_jsonable

_MAX_CHARACTERS = 10_000_000
_CHARACTERS_PER_VALUE = 8
_BITS_PER_DIGIT = 3
_MAX_DEPTH = 100

# monty passes these objects as their repr, in a plain string.
_AWAITABLE = re.compile(
    r"<coroutine (object \w+|external_future\(\d+\))>|<gather\(\d+\)>|<Task \w+ name='Task-\d+'"
)
_ITERABLE = re.compile(
    r"<(map|filter|\w+_iterator|itertools\.\w+) object>"
    r"|dict_(keys|values|items)\(\[.*\]\)|range\(-?\d+(, -?\d+){1,2}\)",
    re.DOTALL,
)
_STARTS_OF_OBJECTS = ("dict_", "range(")  # The reprs of all other objects contain "<".
_OTHER_OBJECT = re.compile(r"<function \S+ at 0x\w+>|<re\.Match object; .*>", re.DOTALL)


def json_data(value: Any, code: str) -> Any:
    """Return a value of the program `code` as dicts, lists, text, numbers, bools and None.

    Raises:
        ValueError: The value is not JSON data, or is too large. The message says how to fix it.
    """
    return _Converter(code).convert(value, 0)


class _Converter:
    """Converts a value, and counts its size. A short program can build a list of 2**40 items."""

    def __init__(self, code: str) -> None:
        self._code = code
        self._characters_left = _MAX_CHARACTERS

    def convert(self, value: Any, depth: int) -> Any:
        self._spend(_CHARACTERS_PER_VALUE)
        if depth > _MAX_DEPTH:
            raise ValueError(f"it is nested more than {_MAX_DEPTH} levels deep")
        match value:
            case str():
                self._spend(len(value))
                if "<" in value or value.startswith(_STARTS_OF_OBJECTS):
                    self._check_is_text(value)
                return value
            case int():
                self._spend(value.bit_length() // _BITS_PER_DIGIT)
                return value
            case None | float():
                return value
            case dict():
                return self._convert_dict(value, depth + 1)
            case list() | tuple() | set() | frozenset():
                return [self.convert(item, depth + 1) for item in value]
            case MontyClassProxy():
                return self._convert_dict(value.attributes, depth + 1)
        return self.convert(to_jsonable(value), depth)  # a date, a path or bytes becomes text

    def _convert_dict(self, value: dict[Any, Any], depth: int) -> dict[str, Any]:
        data = {str(self.convert(key, depth)): self.convert(value[key], depth) for key in value}
        if len(data) < len(value):
            raise ValueError("a dict has two keys that are the same as text")
        return data

    def _spend(self, characters: int) -> None:
        self._characters_left -= characters
        if self._characters_left < 0:
            raise ValueError("it is over the limit of 10 MB")

    def _check_is_text(self, text: str) -> None:
        """Raise ValueError if a string is an object's repr, unless the program's code has it."""
        for found, advice in (
            (_AWAITABLE.search(text), "Put await before the call"),
            (_ITERABLE.fullmatch(text), "Convert it with list()"),
            (_OTHER_OBJECT.fullmatch(text), "Use plain data instead"),
        ):
            if found and found[0] not in self._code:
                raise ValueError(f"it holds {found[0][:40]}. {advice}")
