"""Finding the warnings and notes in a text, which trafilatura takes for sidebars."""

import re
from collections.abc import Collection, Hashable
from xml.etree.ElementTree import Element

from toolcrib_http._html.outline import NOTE_ROLES, Outline
from toolcrib_http._html.tree import text_of

_NOTE_CLASSES = frozenset(
    {"admonition", "callout", "caution", "danger", "important", "note", "tip", "warning"}
)
_WIDGET_TAGS = frozenset({"blockquote", "button", "figure", "form", "iframe", "img", "script"})
_MAX_LABEL_LENGTH = 40  # such as "Advertisement"


def note_elements(
    container: Element, boxes: Collection[Hashable], outline: Outline
) -> set[Element]:
    """Return the warnings and notes in `container`, and every element within them.

    Args:
        container: The element that holds the main content.
        boxes: The containers of the content's paragraphs, as `Outline.box` returns them.
    """
    elements: set[Element] = set()
    for element in container.iterfind(".//*"):
        if element in elements:
            continue
        if _says_it_is_a_note(element) or (_is_remark(element) and outline.box(element) in boxes):
            elements.update(element.iter())
    return elements


def _says_it_is_a_note(element: Element) -> bool:
    words = re.findall("[a-z]+", element.get("class", "").lower())
    return element.get("role") in NOTE_ROLES or not _NOTE_CLASSES.isdisjoint(words)


def _is_remark(element: Element) -> bool:
    """Return whether this is an `<aside>` of plain prose, unlike a teaser or a pull quote."""
    if element.tag != "aside" or any(inner.tag in _WIDGET_TAGS for inner in element.iter()):
        return False
    length = len(text_of(element))
    link_length = sum(len(text_of(link)) for link in element.iter("a"))
    return length > _MAX_LABEL_LENGTH and link_length < length / 3
