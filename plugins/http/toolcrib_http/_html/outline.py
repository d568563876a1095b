"""An element's place in the structure of its page, judged by HTML's tags and ARIA roles."""

from collections.abc import Hashable, Iterable, Iterator
from xml.etree.ElementTree import Element

from toolcrib_http._html.tree import HEADINGS, text_of

_BOILERPLATE_TAGS = frozenset({"nav", "aside", "footer", "dialog", "button", "noscript"})
_BOILERPLATE_ROLES = frozenset(
    {"navigation", "complementary", "contentinfo", "banner", "search", "dialog", "menu"}
)
NOTE_ROLES = frozenset({"note", "doc-footnote", "doc-endnote", "doc-tip", "doc-notice"})
_BOXES = frozenset({"html", "body", "main", "article", "figure", "form", "header", "td", "th"})
_PAGER_RELATIONS = frozenset({"prev", "previous", "next", "up"})
_MAX_PAGER_ROWS = 3
_MAX_PAGER_LENGTH = 300


class Outline:
    """Answers questions about the elements of one tree."""

    def __init__(self, root: Element) -> None:
        self._parents = {child: parent for parent in root.iter() for child in parent}
        self._titled = {parent for child, parent in self._parents.items() if child.tag in HEADINGS}
        self._pagers = set(filter(_is_pager, root.iter("table")))

    def ancestors(self, element: Element) -> Iterator[Element]:
        """Yield the element, its parent, and so on up to the root."""
        yield element
        while element in self._parents:
            element = self._parents[element]
            yield element

    def common_ancestor(self, elements: Iterable[Element]) -> Element:
        """Return the innermost element that holds all of these."""
        first, *others = elements
        candidates = list(self.ancestors(first))
        depths = {element: index for index, element in enumerate(candidates)}
        outermost = 0
        for element in others:
            shared = next(each for each in self.ancestors(element) if each in depths)
            outermost = max(outermost, depths[shared])
        return candidates[outermost]

    def declared_main(self, element: Element) -> Element | None:
        """Return the `<main>` around an element, or else the page's only `<article>`."""
        ancestors = list(self.ancestors(element))
        for each in ancestors:
            if each.tag == "main" or each.get("role") == "main":
                return each
        articles = ancestors[-1].findall(".//article")
        return articles[0] if len(articles) == 1 and articles[0] in ancestors else None

    def box(self, element: Element) -> Hashable:
        """Return a key for the innermost layout container (a "box") around an element.

        A list or a section is part of a text, so it is not a box. Sibling boxes that have the same
        class and each have a heading are sections of one text, so they get the same key.
        """
        box = next(each for each in self.ancestors(element) if _is_box(each))
        if box not in self._titled:
            return box
        return self._parents.get(box), box.tag, box.get("class")

    def is_boilerplate(self, element: Element) -> bool:
        """Return whether the page marks an element as navigation, a sidebar or the like."""
        in_header = False
        for each in self.ancestors(element):
            role = each.get("role")
            if role in NOTE_ROLES:
                return False
            if each.tag in _BOILERPLATE_TAGS or role in _BOILERPLATE_ROLES or each in self._pagers:
                return True
            if each.tag in ("main", "article", "section") or role == "main":
                in_header = False  # the header of a text, and not of the site
            in_header = in_header or each.tag == "header"
        return in_header

    def is_in_text(self, element: Element) -> bool:
        """Return whether an element is outside all boilerplate tags, not counting `<aside>`."""
        return not any(
            each.tag in _BOILERPLATE_TAGS - {"aside"} for each in self.ancestors(element)
        )

    def is_aside(self, element: Element) -> bool:
        """Return whether an element is in an `<aside>`, which manuals use for warnings."""
        tags = {each.tag for each in self.ancestors(element)}
        return "aside" in tags and "nav" not in tags


def _is_pager(table: Element) -> bool:
    """Return whether a table is a bar of links such as Previous, Up and Next."""
    links = table.findall(".//a[@href]")
    paging_links = sum(
        "accesskey" in link.attrib or not _PAGER_RELATIONS.isdisjoint(link.get("rel", "").split())
        for link in links
    )
    return (
        paging_links > len(links) / 2
        and len(table.findall(".//tr")) <= _MAX_PAGER_ROWS
        and len(text_of(table)) <= _MAX_PAGER_LENGTH
    )


def _is_box(element: Element) -> bool:
    """Return whether an element is a layout container.

    A `<div>` without attributes is not one, because it has no style or script of its own.
    """
    return element.tag in _BOXES or (element.tag == "div" and bool(element.attrib))
