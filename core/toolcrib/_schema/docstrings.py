"""Reading descriptions from Google, NumPy and Sphinx docstrings."""

import inspect
import re

_NUMPY_SECTION = re.compile(
    r"^(?:Parameters|Attributes|Returns|Yields|Raises)\s*\n-{3}", re.MULTILINE
)
_SPHINX_FIELD = re.compile(r"^:(?:param|arg|key|return|raise)\w*[ :]", re.MULTILINE)
_SPHINX_PARAMETER_WITH_TYPE = re.compile(r"^:param [^:\n]+ (\S+):", re.MULTILINE)
_GOOGLE_TITLE = re.compile(
    r"(?:(?P<parameters>(?:Keyword )?(?:Args|Arguments)|Param(?:eter)?s|Attributes)"
    r"|Returns?|Yields?|Raises|Examples?):\s*"
)
# Matches `name: text` and `name (type): text`, also with a bullet, stars or backticks.
_GOOGLE_ENTRY = re.compile(r"(?:[-*] +)?[*\\`]*(?P<name>\w+)`* *(?:\(.*?\))? *(?::|- )(?P<text>.*)")


def parse(docstring: str | None) -> tuple[str, dict[str, str]]:
    """Return the text outside the sections, and the description of each parameter by name."""
    text = inspect.cleandoc(docstring or "")
    if _NUMPY_SECTION.search(text):
        return _parse_with_library(text, "NUMPYDOC")
    if _SPHINX_FIELD.search(text):
        return _parse_with_library(_SPHINX_PARAMETER_WITH_TYPE.sub(r":param \1:", text), "REST")
    return _parse_google(text)


def _parse_google(text: str) -> tuple[str, dict[str, str]]:
    """Parse a Google docstring by its indentation.

    docstring-parser is not used here, because one untidy line makes it reject the whole docstring.
    """
    prose: list[str] = []
    parameters: dict[str, list[str]] = {}
    section = None  # the title of the current section
    entry_indent = None  # the indentation of that section's first line
    entry_words: list[str] = []  # the description that a continuation line is added to
    after_blank_line = True
    for line in text.splitlines():
        if title := _GOOGLE_TITLE.fullmatch(line):
            section = title
            entry_indent = None
            entry_words = []
        elif section and line.strip():
            indent = len(line) - len(line.lstrip())
            if entry_indent is None:
                entry_indent = indent
            entry = _GOOGLE_ENTRY.match(line, indent)
            # An indented section ends at the first line that is not indented. A section that is
            # level with its title ends at the first new paragraph that is not an entry.
            if indent == 0 and (entry_indent > 0 or (after_blank_line and not entry)):
                section = None
            elif section["parameters"] and entry and indent <= entry_indent:
                entry_words = entry["text"].split()
                parameters[entry["name"]] = entry_words
            else:
                entry_words.extend(line.split())
        if section is None:
            prose.append(line)
        after_blank_line = not line.strip()
    descriptions = {name: " ".join(words) for name, words in parameters.items()}
    return "\n".join(prose).strip(), descriptions


def _parse_with_library(text: str, style: str) -> tuple[str, dict[str, str]]:
    import docstring_parser  # It is slow to import, and most docstrings do not need it.

    try:
        parsed = docstring_parser.parse(text, docstring_parser.DocstringStyle[style])
    except docstring_parser.ParseError:
        return text, {}
    descriptions = {}
    for entry in parsed.params:
        for name in entry.arg_name.split(","):  # NumPy's style allows `x, y : int`.
            descriptions[name.strip(" *\\")] = " ".join((entry.description or "").split())
    return (parsed.description or "").strip(), descriptions
