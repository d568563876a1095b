"""Reading text that is JSON apart from its wrapping or spelling. Nothing missing is made up."""

import ast
import contextlib
import json
import re
from typing import Any

from toolcrib._schema.budget import checkpoint
from toolcrib._schema.decoding import (
    ControlCharacterError,
    CutOffError,
    FloatLiterals,
    OverLimitError,
    check_size,
    parse_json,
)
from toolcrib._schema.encoding import MAX_DEPTH, TOO_DEEP
from toolcrib._schema.wording import ArgumentsError

_FENCE = re.compile(r"(`{3,})(?:[A-Za-z]\w*(?=[\s{\[]))?")
# A string in either kind of quotes, a quote that is never closed, punctuation, or a Python word.
_TOKEN = re.compile(
    r""" "[^"\\]*+(?:\\.[^"\\]*+)*+" | '[^'\\]*+(?:\\.[^'\\]*+)*+' | ["'] | [][{}(),]
    | \b(?:True|False|None)\b """,
    re.VERBOSE | re.DOTALL,
)
# Its group matches an escape that Python never writes. Python would read \a, \b, \f and \v, but
# in a model's text they are more likely \alpha or C:\bin.
_ESCAPE = re.compile(r"""\\(?:[\\'"nrtxuU]|(.))""", re.DOTALL)
_ESCAPED_FOR_PYTHON = str.maketrans({"\n": r"\n", "\r": r"\r", "\0": r"\x00"})
_JSON_SPELLING = {"True": "true", "False": "false", "None": "null", "(": "[", ")": "]"}
_OPENING_BRACKET = {")": "(", "]": "[", "}": "{"}
_TUPLE = "(,"  # an open parenthesis that has had a comma; `(1)` is not a list


def parse_loosely(text: str, literals: FloatLiterals) -> tuple[Any, list[str]]:
    """Return the value, and notes on what had to be changed to read it.

    Raises:
        ValueError: The text has no single clear reading.
    """
    check_size(text)
    notes = []
    text = text.removeprefix("\ufeff").strip()
    if fence := _FENCE.match(text):
        text = _inside_fence(text[fence.end() :], fence[1])
        notes.append("took off a code fence")
    try:
        return _parse_keeping_line_breaks(text, literals, notes)
    except (CutOffError, OverLimitError):
        raise
    except ValueError:
        rewritten = _python_to_json(text)
        if rewritten is None:
            raise
    notes.append("read Python literals or trailing commas")
    return _parse_keeping_line_breaks(rewritten, literals, notes)


def _parse_keeping_line_breaks(
    text: str, literals: FloatLiterals, notes: list[str]
) -> tuple[Any, list[str]]:
    try:
        return parse_json(text, literals), notes
    except ControlCharacterError:
        value = parse_json(text, literals, strict=False)
        return value, [*notes, "kept raw line breaks or tabs inside strings"]


def _inside_fence(rest: str, backticks: str) -> str:
    if rest.endswith(backticks):
        return rest.removesuffix(backticks).strip()
    if f"\n{backticks}" in rest:
        raise ArgumentsError("there is text after their code fence")
    raise CutOffError


def _python_to_json(text: str) -> str | None:
    """Rewrite Python's literals and trailing commas as JSON. None if that would not help."""
    parts: list[str] = []
    open_brackets: list[str] = []
    has_changed = False
    end = 0
    for match in _TOKEN.finditer(text):
        checkpoint()
        token = match[0]
        if (gap := text[end : match.start()]).strip():
            parts.append(gap)
        end = match.end()
        if token in ("'", '"'):  # a string that never ends; the parser will say that it is cut off
            return "".join([*parts, '"']) if has_changed or text[match.start() :] != '"' else None
        if token in ("(", "[", "{"):
            open_brackets.append(token)
            if len(open_brackets) > MAX_DEPTH:
                raise OverLimitError(TOO_DEEP)
        elif token == "," and open_brackets[-1:] == ["("]:
            open_brackets[-1] = _TUPLE
        elif token in _OPENING_BRACKET:
            opening = open_brackets.pop() if open_brackets else ""
            if opening[:1] != _OPENING_BRACKET[token] or (opening == "(" and parts[-1] != "["):
                return None
            if parts[-1] == "," and parts[-2] not in ("[", "{", ","):
                parts.pop()
                has_changed = True
        parts.append(_json_string(token) if token[0] in "'\"" else _JSON_SPELLING.get(token, token))
        has_changed = has_changed or parts[-1] != token
    return "".join([*parts, text[end:]]) if has_changed else None


def _json_string(token: str) -> str:
    """Return a string literal as JSON. One that is neither JSON nor Python is unchanged."""
    if "\\" not in token and token.isprintable():
        return token if token[0] == '"' else json.dumps(token[1:-1], ensure_ascii=False)
    with contextlib.suppress(ValueError):
        json.loads(token, strict=False)
        return token
    if not any(match[1] for match in _ESCAPE.finditer(token)):
        with contextlib.suppress(ValueError, SyntaxError):
            return json.dumps(ast.literal_eval(token.translate(_ESCAPED_FOR_PYTHON)))
    return token
