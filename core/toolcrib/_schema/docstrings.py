"""Descriptions of a function and its parameters, from Google, NumPy or Sphinx docstrings."""

import functools
import inspect
import re
from collections.abc import Callable
from typing import Any

_GOOGLE_PARAMETERS = ("Keyword Args", "Keyword Arguments")
_GOOGLE_TITLE = re.compile(
    r"^(?:(?:Keyword )?(?:Args|Arguments)|Param(?:eter)?s|Attributes|Returns|Yields|Raises):\s*$",
    re.MULTILINE,
)
_STYLES = {
    "numpy": re.compile(r"^(?:Parameters|Attributes|Returns|Yields|Raises)\s*\n-{3}", re.MULTILINE),
    "sphinx": re.compile(r"^:(?:param|arg|key|return|raise)\w*[ :]", re.MULTILINE),
    "google": _GOOGLE_TITLE,
}


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    """The text before the first section, and the description of each parameter by name."""
    text = _dedent(docstring or "")
    style = next((style for style, sign in _STYLES.items() if sign.search(text)), None)
    if style is None:
        return text, {}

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


def _dedent(docstring: str) -> str:
    text = inspect.cleandoc(docstring)
    title, _, body = text.partition("\n")
    if not _GOOGLE_TITLE.match(title) or body.startswith(" "):
        return text
    # A title on the opening line has lost the indentation of its entries.
    lines = (line if _GOOGLE_TITLE.match(line) else f"    {line}" for line in body.splitlines())
    return "\n".join([title, *lines])


@functools.cache
def _parser(style: str) -> Callable[[str], Any]:
    from docstring_parser import google, numpydoc, rest

    if style == "sphinx":
        return rest.parse
    if style == "numpy":
        return numpydoc.NumpydocParser().parse
    extra = [google.Section(t, "param", google.SectionType.MULTIPLE) for t in _GOOGLE_PARAMETERS]
    parser = google.GoogleParser([*google.DEFAULT_SECTIONS, *extra])
    # The parser dedents again; a leading newline keeps an opening title above its entries.
    return lambda text: parser.parse("\n" + text)
