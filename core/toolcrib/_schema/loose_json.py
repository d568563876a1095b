"""Text that is JSON but for its wrapping or its spelling. Nothing missing is ever made up."""

import ast
import json
import re
from typing import Any

from toolcrib._schema.decoding import CutOffError, parse_json
from toolcrib._schema.encoding import MAX_BYTES

Literals = dict[int, tuple[float, str]]

_TOKEN = re.compile(
    r""" "[^"\\]*+(?:\\.[^"\\]*+)*+" | '[^'\\]*+(?:\\.[^'\\]*+)*+' | ["'] | [][{}(),]
    | \b(?:True|False|None)\b """,
    re.VERBOSE | re.DOTALL,
)
# Python reads \a, \b, \f and \v too, but never writes them: they are \alpha, or C:\bin.
_NOT_IN_PYTHON = re.compile(r"""\\(?:[\\'"nrtxuU]|(.))""", re.DOTALL)
_WORDS = {"True": "true", "False": "false", "None": "null", "(": "[", ")": "]"}
_OPENERS = {")": "(", "]": "[", "}": "{"}


def parse_loosely(text: str, literals: Literals) -> tuple[Any, list[str]]:
    """The value, and what was done to read it. ValueError if there is none beyond doubt."""
    text, notes = text.removeprefix("\ufeff").strip(), []
    if fence := re.match(r"(`{3,})(?:[A-Za-z]\w*(?=[\s{\[]))?", text):
        if not text[fence.end() :].endswith(fence[1]):
            is_followed = f"\n{fence[1]}" in text
            raise ValueError("there is text after their code fence") if is_followed else CutOffError
        text, notes = text[fence.end() : -len(fence[1])].strip(), ["took off a code fence"]
    try:
        return parse_json(text, literals), notes
    except ValueError:
        respelt = text if len(text) > MAX_BYTES else _respelt(text)
        if "".join(respelt.split()) == "".join(text.split()):
            raise
    return parse_json(respelt, literals), [*notes, "read Python literals or trailing commas"]


def _respelt(text: str) -> str:
    parts: list[str] = []
    brackets: list[str] = []  # those that are open; a tuple's becomes "(," at its first comma
    end = 0
    for match in _TOKEN.finditer(text):
        token, gap, end = match[0], text[end : match.start()], match.end()
        parts += [gap] if gap.strip() else []
        if token in ("'", '"'):  # a string that never ends
            return "".join([*parts, '"'])
        if token[0] in "'\"":
            token = _string(token)
        elif token in "([{":
            brackets.append(token)
        elif token == "," and brackets[-1:] == ["("]:
            brackets[-1] = "(,"
        elif token in _OPENERS:
            opener = brackets.pop() if brackets else ""
            if opener[:1] != _OPENERS[token] or (opener == "(" and parts[-1] != "["):
                return text
            if parts[-1] == "," and parts[-2] not in ("[", "{", ","):
                parts.pop()
        parts.append(_WORDS.get(token, token))
    return "".join([*parts, text[end:]])


def _string(token: str) -> str:
    """A string in JSON's quotes and escapes. One that is neither JSON nor Python stays, to fail."""
    try:
        if token[0] == '"':
            json.loads(token)
            return token
    except ValueError:
        pass
    try:
        is_python = not any(_NOT_IN_PYTHON.findall(token))
        return json.dumps(ast.literal_eval(token)) if is_python else token
    except (ValueError, SyntaxError):
        return token
