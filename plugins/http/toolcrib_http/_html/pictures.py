"""The text of inline drawings, and the names of icons."""

import itertools
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from toolcrib_http._html.outline import Outline
from toolcrib_http._html.tree import CELLS, ROW_GROUPS, text_of

_NOT_DRAWN = frozenset({"defs", "symbol", "metadata", "style", "script", "title", "desc"})
_NEVER_ICONS = ROW_GROUPS | {"table", "tr", "input", "textarea"}
_VALUE_HOLDERS = CELLS | {"li", "dd"}
_MAX_VALUE_LENGTH = 100


def drawing_text(svg: Element) -> str:
    """Return a drawing's name and the text in it, or an empty string if it has no text."""
    labels = [label for label in _labels(svg) if label]
    if not labels:
        return ""
    if name := icon_name(svg):
        labels.insert(0, name)
    return f"[Drawing: {'; '.join(labels)}]"


def icon_name(element: Element) -> str:
    """Return what a screen reader says for an element that has no text, or an empty string."""
    if element.tag in _NEVER_ICONS or element.get("aria-hidden") == "true":
        return ""
    if element.get("href", "").startswith("#"):  # such as a heading's link to itself
        return ""
    if label := element.get("aria-label", "").strip():
        return label
    if element.tag == "svg":
        title = element.find("title")
        return "" if title is None else text_of(title)
    return element.get("title", "").strip() if element.tag in ("i", "span") else ""


def is_value(icon: Element, outline: Outline) -> bool:
    """Return whether an icon is part of a short cell or list item, as a tick in a price list is.

    An icon in prose, in a button or beside a link's text is only decoration.
    """
    is_link = False
    for element in outline.ancestors(icon):
        if element.tag == "button" or element.get("role") == "button":
            return False
        if element.tag == "a":
            is_link = True
            if element is not icon and _has_more_text(element, than=len(text_of(icon))):
                return False
        if element.tag in _VALUE_HOLDERS:
            # A list of icons that are links is a menu, such as for sharing the page.
            is_menu = is_link and element.tag == "li"
            return not is_menu and not _has_more_text(element, than=_MAX_VALUE_LENGTH)
    return False


def _labels(element: Element) -> Iterator[str]:
    for child in element:
        if child.tag == "text":
            yield " ".join("".join(_pieces(child)).split())
        elif child.tag == "foreignobject":  # HTML, which is how Mermaid writes its labels
            yield " ".join(" ".join(_pieces(child)).split())
        elif child.tag not in _NOT_DRAWN:
            yield from _labels(child)


def _pieces(element: Element) -> Iterator[str]:
    """Yield a label's text, with a space before each part that has a position of its own."""
    if element.attrib.keys() & {"x", "y", "dy"}:
        yield " "
    yield element.text or ""
    for child in element:
        if child.tag not in _NOT_DRAWN:
            yield from _pieces(child)
        yield child.tail or ""


def _has_more_text(element: Element, than: int) -> bool:
    """Return whether an element has more than `than` characters of text.

    This stops counting early, because a cell that lays out a page may contain thousands of icons.
    """
    lengths = (len(text.strip()) for text in element.itertext())
    return any(total > than for total in itertools.accumulate(lengths))
