"""Descriptions of a function and its parameters, from Google, NumPy or Sphinx docstrings."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

_NUMPY = re.compile(r"^(?:Parameters|Attributes|Returns|Yields|Raises)\s*\n-{3}", re.MULTILINE)
_SPHINX = re.compile(r"^:(?:param|arg|key|return|raise)\w*[ :]", re.MULTILINE)
_SPHINX_TYPE = re.compile(r"^:param [^:\n]+ (\S+):", re.MULTILINE)
_GOOGLE_TITLE = re.compile(
    r"(?:(?P<parameters>(?:Keyword )?(?:Args|Arguments)|Param(?:eter)?s|Attributes)"
    r"|Returns?|Yields?|Raises|Examples?):\s*"
)
_GOOGLE_ENTRY = re.compile(r"(?:[-*] +)?[*\\`]*(\w+)`* *(?:\(.*?\))? *(?::|- )(.*)")


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The text outside the sections, and the description of each parameter by name."""
    text = inspect.cleandoc(docstring or "")
    if _NUMPY.search(text):
        return _with_library("numpy", text)
    if _SPHINX.search(text):
        return _with_library("sphinx", _SPHINX_TYPE.sub(r":param \1:", text))
    return _google(text)


def _google(text: str) -> tuple[str, dict[str, str]]:
    """By indentation alone: docstring-parser gives up on all of it at the first untidy line."""
    prose: list[str] = []
    parameters: dict[str, list[str]] = {}
    words: list[str] = []
    section, margin, previous = None, None, ""
    for line in text.splitlines():
        indent = len(line) - len(line.lstrip())
        entry = _GOOGLE_ENTRY.match(line, indent)
        if title := _GOOGLE_TITLE.fullmatch(line):
            section, margin, words = title, None, []
        elif section and line.strip():
            margin = indent if margin is None else margin
            if not indent and (margin or not (previous.strip() or entry)):
                section = None  # entries that are level with their title end at a blank line
            elif section["parameters"] and entry and indent <= margin:
                words = parameters[entry[1]] = entry[2].split()
            else:
                words += line.split()
        if section is None:
            prose.append(line)
        previous = line
    return "\n".join(prose).strip(), {name: " ".join(found) for name, found in parameters.items()}


def _with_library(style: str, text: str) -> tuple[str, dict[str, str]]:
    from docstring_parser import ParseError

    try:
        parsed = _parser(style)(text)
    except ParseError:
        return text, {}
    parameters = {
        name.strip(" *\\"): " ".join((entry.description or "").split())
        for entry in parsed.params
        for name in entry.arg_name.split(",")
    }
    return (parsed.description or "").strip(), parameters


@functools.cache
def _parser(style: str) -> Callable[[str], Any]:
    from docstring_parser import numpydoc, rest

    return rest.parse if style == "sphinx" else numpydoc.NumpydocParser().parse
