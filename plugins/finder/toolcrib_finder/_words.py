"""Extracting the text of a tool's parameters, and splitting text into search terms."""

import functools
import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from toolcrib import Tool

_STOP_WORD_TEXT = """
    a about am an and any are as at be been being but by can could d did do does for from had has
    have he her him his how i if in into is it its just ll m may me might must my of or our please
    re s shall she should so some such t than that the their them then there these they this those
    to us ve very was we were what when where which while who whom why will with would you your
"""
_STOP_WORDS = frozenset(_STOP_WORD_TEXT.split())
_CAMEL_CASE_BOUNDARY = re.compile(r"(?<=[a-z\d])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_ACCENT = re.compile("[\u0300-\u036f]")
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, Lao and CJK
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # `\w` does not match these scripts' vowel signs.
_WORD = re.compile(f"[{_UNSPACED}]+|[{_INDIC}]+|[^\\W_{_UNSPACED}{_INDIC}]+")
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_SUBSCHEMA_KEYWORDS = "items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf"


def split_identifier(name: str) -> str:
    """Return a name such as `getHTTPStatus` or `get_http_status` with spaces between its words."""
    return " ".join(_CAMEL_CASE_BOUNDARY.sub(" ", name).replace("_", " ").split())


def parameter_text(tool: Tool) -> str:
    """Return the names, descriptions and allowed values of a tool's parameters, at any depth."""
    return " ".join(_texts_in(tool.descriptor.schema))


def _texts_in(schema: Any) -> Iterator[str]:
    if isinstance(schema, str):
        yield schema
    elif isinstance(schema, list):
        for member in schema:
            yield from _texts_in(member)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key in ("properties", "$defs", "definitions") and isinstance(value, dict):
                yield from _texts_in([*value.keys(), *value.values()])
            elif key in ("description", "enum", "const", *_SUBSCHEMA_KEYWORDS):
                yield from _texts_in(value)


def terms(text: str) -> list[str]:
    """Return a text's search terms: its words, stemmed, without case, accents or stop words."""
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text)
        text = unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))
    return [term for word in _WORD.findall(text) for term in _terms_of(word)]


@functools.lru_cache(maxsize=50_000)
def _terms_of(word: str) -> tuple[str, ...]:
    if _UNSPACED_CHARACTER.match(word):
        # These scripts may not separate words, so each character and each pair is a term.
        return (*word, *(word[start : start + 2] for start in range(len(word) - 1)))
    import Stemmer

    # Keep the whole word as well as its parts, so that "github" finds "GitHub".
    forms = dict.fromkeys(form.casefold() for form in (word, *_CAMEL_CASE_BOUNDARY.split(word)))
    stemmer = Stemmer.Stemmer("english", 0)  # Threads must not share a stemmer.
    return tuple(stemmer.stemWords([form for form in forms if form not in _STOP_WORDS]))
