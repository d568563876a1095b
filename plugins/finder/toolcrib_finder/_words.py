"""From a tool to its text, and from text to the terms that are searched."""

import functools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from toolcrib import Tool

_GRAMMAR = """
    a about am an and any are as at be been being but by can could d did do does for from had has
    have he her him his how i if in into is it its just ll m may me might must my of or our please
    re s shall she should so some such t than that the their them then there these they this those
    to us ve very was we were what when where which while who whom why will with would you your
"""
_STOP_WORDS = frozenset(_GRAMMAR.split())
_HUMP = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao, CJK
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # its vowel signs are no letters to a regular expression
_WORD = re.compile(f"[{_UNSPACED}]+|[{_INDIC}]+|[^\\W_{_UNSPACED}{_INDIC}]+")
_STARTS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
_DEEPER = "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"


def spoken(name: str) -> str:
    """`getHTTPStatus` and `get_http_status` as words."""
    return " ".join(_HUMP.sub(" ", name).replace("_", " ").split())


def parameter_text(tool: Tool) -> str:
    """The names, descriptions and choices of its parameters, at any depth."""
    return " ".join(_texts(tool.descriptor.schema))


def _texts(schema: Any) -> Iterator[str]:
    if isinstance(schema, list):
        for member in schema:
            yield from [member] if isinstance(member, str) else _texts(member)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
                yield from _texts([*value, *value.values()])
            elif key in ("description", "enum", "const", *_DEEPER):
                yield from _texts([value])


def terms(text: str) -> list[str]:
    if not text.isascii():
        text = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFKD", text)))
    return [term for word in _WORD.findall(text) for term in _terms_of(word)]


@functools.lru_cache(maxsize=50_000)
def _terms_of(word: str) -> tuple[str, ...]:
    if _STARTS_UNSPACED(word):  # with no spaces to go by, each character and pair is a term
        return (*word, *(word[start : start + 2] for start in range(len(word) - 1)))
    import Stemmer

    forms = dict.fromkeys(form.casefold() for form in (word, *_HUMP.split(word)))  # GitHub too
    stemmer = Stemmer.Stemmer("english", 0)  # one must not be shared by threads
    return tuple(stemmer.stemWords([form for form in forms if form not in _STOP_WORDS]))
