"""Hiding secrets in text."""

import functools
import json
import re
from collections.abc import Iterable, Iterator

_MASK = "***"
_SHORTEST_SECRET = 4  # anything shorter would match inside ordinary words
_WINDOW = 100_000  # characters that one search covers
_LONGEST_SPELLING = 32  # of one character
_BACKSLASHES = r"\\{1,4}"  # JSON within JSON, or within a repr, doubles each backslash


def redact(text: str, secrets: Iterable[str]) -> str:
    """Return `text` with every occurrence of each secret replaced by `***`.

    A secret is found as plain text, URL-encoded, or escaped as in JSON or a Python `repr`, and in
    any mix of those forms. Secrets of fewer than four characters are left alone, because they
    would match inside ordinary words.

    ```pycon
    >>> redact("GET /?key=ab%2Fcd failed", ["ab/cd"])
    'GET /?key=*** failed'
    ```

    Args:
        text: A message that may contain secrets, such as a server's error.
        secrets: The values to hide.
    """
    if isinstance(secrets, str):
        secrets = [secrets]
    spans = sorted(
        span
        for secret in set(secrets)
        if _SHORTEST_SECRET <= len(secret) <= len(text)  # a long one is slow to compile
        for span in _find(secret, text)
    )
    parts, position = [], 0
    for start, end in spans:
        if start >= position:  # secrets that overlap share one mask
            parts += [text[position:start], _MASK]
        position = max(position, end)
    return "".join([*parts, text[position:]])


def _find(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Search in overlapping windows, because no other thread can run during a search."""
    pattern, overlap = _pattern_for(secret), _LONGEST_SPELLING * len(secret)
    for start in range(0, len(text), _WINDOW):
        for match in pattern.finditer(text, start, start + _WINDOW + overlap):
            yield match.span()


@functools.lru_cache(maxsize=256)
def _pattern_for(secret: str) -> re.Pattern[str]:
    parts = re.findall(r"\\+|.", secret, re.DOTALL)
    return re.compile("".join(map(_spellings, parts)))


@functools.cache
def _spellings(character: str) -> str:
    """Return a regular expression for each way of writing a character, or a run of backslashes."""
    if character.startswith("\\"):  # taken one by one, they would match in exponentially many ways
        count = len(character)
        return rf"(?i:\\(?:u005c|x5c)?|%(?:25)?5c){{{count},{4 * count}}}"
    utf8 = character.encode(errors="surrogatepass")
    utf16 = character.encode("utf-16-be", errors="surrogatepass").hex(" ", 2).split()
    hexadecimal = [
        "".join(f"%(?:25)?{byte:02x}" for byte in utf8),  # in a URL, or a URL within a URL
        "".join(f"{_BACKSLASHES}u{unit}" for unit in utf16),
        "".join(f"{_BACKSLASHES}x{byte:02x}" for byte in utf8),
    ]
    forms = [f"(?i:{form})" for form in hexadecimal]
    if not (character.isascii() and character.isalnum()):
        escapes = dict.fromkeys([json.dumps(character)[1:-1], ascii(character)[1:-1]])
        forms += [_BACKSLASHES + re.escape(each.removeprefix("\\")) for each in escapes]
    if character == " ":
        forms.append(r"\+")
    return f"(?:{'|'.join([*forms, re.escape(character)])})"
