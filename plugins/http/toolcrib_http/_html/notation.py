"""Plain-text notation for markup that affects the meaning of a value."""

import re
import string
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from toolcrib_http._html.tree import LISTS, integer, text_of
from toolcrib_http._html.writer import Mark

_STRUCK_STYLE = re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through", re.IGNORECASE)
_RAISED_STYLE = re.compile(r"vertical-align\s*:\s*(sup|sub)", re.IGNORECASE)
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_BRACKETED = re.compile(r"\[[^\[\]]*\]|\([^()]*\)")
_FOOTNOTE_HINT = re.compile(r"note|foot|cite|\bfn", re.IGNORECASE)
_MAX_FOOTNOTE_MARK_LENGTH = 20
_FORMULAS = {
    "msup": "{}^{}",
    "msub": "{}_{}",
    "msubsup": "{}_{}^{}",
    "mover": "{}^{}",
    "munder": "{}_{}",
    "munderover": "{}_{}^{}",
    "mfrac": "({}/{})",
    "mroot": "root({}, {})",
}
_FORMULA_SEPARATORS = {"mtable": "; ", "mtr": ", ", "mfenced": ", "}
_ROMAN = {
    "m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40, "x": 10,
    "ix": 9, "v": 5, "iv": 4, "i": 1,
}  # fmt: skip


def is_hidden(element: Element) -> bool:
    """Return whether this is a hidden span, such as a sort key, that would merge with a value.

    Hidden blocks count as visible, because they are often tabs or answers that open on a click.
    """
    is_invisible = "hidden" in element.attrib or _HIDDEN_STYLE.search(element.get("style", ""))
    return element.tag == "span" and bool(is_invisible)


def inline_mark(element: Element) -> Mark | None:
    """Return the mark for struck, raised, lowered, quoted or hidden text, or else None."""
    if is_hidden(element):
        return Mark("(hidden: ", ")")
    style = element.get("style", "")
    if element.tag in ("del", "s", "strike") or _STRUCK_STYLE.search(style):
        return Mark("~~", "~~")
    if element.tag == "q":
        return Mark("“", "”")
    if element.tag == "rt":
        return Mark("(", ")")
    tag = _effective_tag(element)
    if tag not in ("sup", "sub"):
        return None
    sign = "^" if tag == "sup" else "_"
    text = text_of(element)
    if _BRACKETED.fullmatch(text):
        return Mark(sign, "")
    if _is_one_symbol(text) and not any(inner.tag in ("sup", "sub") for inner in _inside(element)):
        return Mark(sign, "", is_bare=True)
    return Mark(f"{sign}(", ")")


def footnote_mark(element: Element) -> Mark | None:
    """Return the mark for a link to a footnote, which must not read as an exponent, or None."""
    if element.tag != "a" and _effective_tag(element) != "sup":
        return None
    text = text_of(element)
    if not 0 < len(text) <= _MAX_FOOTNOTE_MARK_LENGTH or not _is_footnote(element, text):
        return None
    return Mark("", "") if text.startswith("[") else Mark("[note ", "]")


def formula(element: Element) -> str:
    """Return MathML on one line: the author's own text for it, or else its structure."""
    if source := element.get("alttext"):
        return source
    if element.tag in ("annotation", "annotation-xml", "mphantom"):
        return ""
    parts = [formula(child) for child in element]
    template = _FORMULAS.get(element.tag, "")
    if template and template.count("{}") == len(parts):
        operands = [part if _is_one_symbol(part) else f"({part.strip()})" for part in parts]
        return template.format(*operands) + " "
    tails = [(child.tail or "").strip() for child in element]
    separator = _FORMULA_SEPARATORS.get(element.tag, "")
    text = (element.text or "").strip()
    text += separator.join(part + tail for part, tail in zip(parts, tails, strict=True)).strip()
    if element.tag == "msqrt":
        return f"sqrt({text})"
    return f"({text})" if element.tag in ("mtable", "mfenced") else text


def list_markers(element: Element) -> dict[Element, str]:
    """Return the bullet or the number that a browser shows for each item of a list."""
    items = list(_items(element))
    if element.tag != "ol":
        return dict.fromkeys(items, "- ")
    step = -1 if "reversed" in element.attrib else 1
    number = integer(element, "start")
    if number is None:
        number = len(items) if step < 0 else 1
    markers = {}
    for item in items:
        if (value := integer(item, "value")) is not None:
            number = value
        markers[item] = _numeral(number, item.get("type") or element.get("type", "1")) + ". "
        number += step
    return markers


def backticks(code: str, at_least: int) -> str:
    """Return a run of backticks that is longer than any in the code."""
    longest = max(map(len, re.findall("`+", code)), default=0)
    return "`" * max(at_least, longest + 1)


def _effective_tag(element: Element) -> str:
    """Return the element's tag, or `sup` or `sub` for a span that is styled as one."""
    raised = _RAISED_STYLE.search(element.get("style", "")) if element.tag == "span" else None
    return raised[1].lower() if raised else element.tag


def _is_footnote(element: Element, text: str) -> bool:
    links = list(element.iter("a"))
    linked_text = "".join(map(text_of, links))
    if not links or re.sub(r"\W", "", linked_text) != re.sub(r"\W", "", text):
        return False
    names = [each.get(name, "") for each in element.iter() for name in ("href", "class", "role")]
    has_footnote_hint = any(map(_FOOTNOTE_HINT.search, names))
    has_fragment = all("#" in link.get("href", "") for link in links)
    if not any(_effective_tag(each) == "sup" and text_of(each) == text for each in element.iter()):
        return has_footnote_hint and has_fragment and text.isdigit()  # a style sheet may raise it
    # A raised letter may be an exponent that links to its definition.
    is_variable = not text.startswith("[") and any(map(str.isalpha, text))
    return has_footnote_hint or (has_fragment and not is_variable)


def _is_one_symbol(text: str) -> bool:
    return len(text) == 1 or text.isdigit()


def _inside(element: Element) -> Iterator[Element]:
    for child in element:
        yield from child.iter()


def _items(element: Element) -> Iterator[Element]:
    for child in element:
        if child.tag == "li":
            yield child
        elif child.tag not in LISTS:
            yield from _items(child)


def _numeral(number: int, style: str) -> str:
    """Return a list item's number in the style of HTML's `type` attribute."""
    if style not in ("a", "A", "i", "I") or not 0 < number < 4000:
        return str(number)
    text = ""
    if style in ("a", "A"):
        while number:
            number, index = divmod(number - 1, 26)
            text = string.ascii_lowercase[index] + text
    else:
        for letters, value in _ROMAN.items():
            count, number = divmod(number, value)
            text += letters * count
    return text.upper() if style.isupper() else text
