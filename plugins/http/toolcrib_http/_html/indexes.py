"""Recognizing an index page: one whose purpose is its links or its form, rather than its text.

Lengths are in UTF-8 bytes, since a Chinese character says about as much as three Latin letters.
"""

import collections
import itertools
from collections.abc import Iterable
from xml.etree.ElementTree import Element

from toolcrib_http._html.outline import Outline
from toolcrib_http._html.writer import Block

MIN_CONTENT_LENGTH = 250  # trafilatura's own threshold for a successful extraction
_MAX_LABEL_LENGTH = 40  # such as a date or a byline
_MAX_SUMMARY_LENGTH = 1000
_MAX_SUMMARY_PARAGRAPHS = 3
_MIN_LISTING_ENTRIES = 3


def is_index(chosen: set[Block], blocks: list[Block], scope: Element, outline: Outline) -> bool:
    """Return whether the page is an index, so that the chosen text is not its real content.

    Args:
        chosen: The blocks that would be the main content.
        blocks: All the blocks in `scope`, except for navigation and sidebars.
        scope: The page's main element, or its root.
    """
    prose = prose_length(chosen)
    if prose < MIN_CONTENT_LENGTH or is_mostly_links(*chosen) or _is_listing(chosen, blocks):
        return True
    if prose >= _MAX_SUMMARY_LENGTH or _says_it_is_an_article(scope, outline):
        return False
    # A short text beside a form or a longer list of links only introduces it.
    others = [block for block in blocks if block not in chosen]
    return _has_form(scope, outline) or _length(others) - prose_length(others) > prose


def prose_length(blocks: Iterable[Block]) -> float:
    """Return how much of the text is not in links."""
    return sum(
        _length([block]) * (1 - block.link_length / len(block.plain))
        for block in blocks
        if block.plain
    )


def is_mostly_links(*blocks: Block) -> bool:
    """Return whether more than half of the text is in links."""
    link_length = sum(block.link_length for block in blocks)
    return 2 * link_length > sum(len(block.plain) for block in blocks)


def _length(blocks: Iterable[Block]) -> int:
    return sum(len(block.plain.encode(errors="replace")) for block in blocks)


def _is_listing(chosen: set[Block], blocks: list[Block]) -> bool:
    """Return whether the text is only summaries, under links that look alike, as in a search."""
    link_styles: collections.Counter[tuple[str, str | None]] = collections.Counter()
    links: list[Block] = []
    for are_links, run in itertools.groupby(blocks, is_mostly_links):
        if are_links:
            links += run
            continue
        summary = [each for each in run if each in chosen and _length([each]) > _MAX_LABEL_LENGTH]
        if len(summary) > _MAX_SUMMARY_PARAGRAPHS or prose_length(summary) >= _MAX_SUMMARY_LENGTH:
            return False
        if summary:
            link_styles.update({(link.element.tag, link.element.get("class")) for link in links})
            links = []
    return max(link_styles.values(), default=0) >= _MIN_LISTING_ENTRIES


def _says_it_is_an_article(scope: Element, outline: Outline) -> bool:
    *_, root = outline.ancestors(scope)
    return root.find(".//meta[@property='og:type'][@content='article']") is not None


def _has_form(scope: Element, outline: Outline) -> bool:
    """Return whether there is a form with more to fill in than a search box."""
    for form in scope.iter("form"):
        fields = [
            element
            for element in form.iter()
            if element.tag in ("input", "select", "textarea")
            and element.get("type") not in ("hidden", "submit", "button", "image", "reset")
        ]
        if len(fields) > 1 and not outline.is_boilerplate(form):
            return True
    return False
