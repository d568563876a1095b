"""Choosing a page's main content.

trafilatura decides what the content is, and the text comes from our own blocks, so that both views
write values in the same way. trafilatura is made for articles. It drops headings, short paragraphs
and lists of links, and at times a table or code, which in a manual are often the answer.
It also drops warnings and drawings. `_add_related_blocks` puts those back.
"""

import collections
import itertools
import re
import unicodedata
from collections.abc import Iterator
from xml.etree.ElementTree import Element, tostring

from toolcrib_http._html.indexes import MIN_CONTENT_LENGTH, is_index, is_mostly_links, prose_length
from toolcrib_http._html.notes import note_elements
from toolcrib_http._html.outline import Outline
from toolcrib_http._html.render import render
from toolcrib_http._html.tree import parse
from toolcrib_http._html.writer import Block, join

_CODE_TAGS = frozenset({"pre", "code", "kbd", "samp", "tt"})
# Text with up to this many letters, such as "Home", may occur in the article by chance.
_MAX_CHANCE_MATCH = 40
_SAMPLE_LENGTH = 20
_MAX_SAMPLES = 9


def main_content(markup: str, url: str, link_budget: int) -> str | None:
    """Return a page's title and main content as Markdown, or None if it has no main content.

    The arguments are those of `whole_page`.
    """
    root = parse(markup)
    blocks = render(root, url, link_budget, is_markdown=True)
    title = next((block for block in blocks if block.element.tag == "title"), None)
    blocks = [block for block in blocks if block.element.tag != "title"]
    if prose_length(blocks) < MIN_CONTENT_LENGTH:
        return None

    outline = Outline(root)
    body = [block for block in blocks if not outline.is_boilerplate(block.element)]
    found = _article_blocks(_article_text(root), body)
    if not found:
        return None
    code = [block for block in body if block.kind == "code"]
    container = outline.common_ancestor(block.element for block in found + code)
    main = outline.declared_main(container)
    if main is not None:
        container = main
    chosen = _add_related_blocks(found, container, _blocks_within(container, blocks), body, outline)
    scope = root if main is None else main
    if is_index(chosen, _blocks_within(scope, body), scope, outline):
        return None
    return _with_title(title, [block for block in blocks if block in chosen])


def _article_text(root: Element) -> str:
    """Return the text that trafilatura extracts. It is given markup, so it makes no request."""
    import trafilatura  # Importing it takes half a second.

    markup = tostring(root, encoding="unicode", method="html")
    # With `deduplicate`, it would drop text that this process has seen on earlier pages.
    return trafilatura.extract(markup, include_comments=False, deduplicate=False) or ""


def _article_blocks(article: str, blocks: list[Block]) -> list[Block]:
    """Return the blocks that the article is made of."""
    texts = [_letters_only(block.plain) for block in blocks]
    matches = list(_matches(texts, article))
    certain = [n for n, text in enumerate(texts) if matches[n] and len(text) > _MAX_CHANCE_MATCH]
    if not certain:
        return []
    start, end = certain[0], certain[-1] + 1
    while start > 0 and matches[start - 1]:
        start -= 1
    while end < len(blocks) and matches[end]:
        end += 1
    return [blocks[index] for index in range(start, end) if matches[index]]


def _letters_only(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFC", text))


def _matches(texts: list[str], article: str) -> Iterator[bool]:
    """Yield for each text whether it is in the article.

    A short text must be a whole line there. A long one that the page repeats, such as a caption,
    matches only as often as the article has it.
    """
    lines = collections.Counter(map(_letters_only, article.splitlines()))
    letters = _letters_only(article)
    seen: collections.Counter[str] = collections.Counter()
    for text in texts:
        seen[text] += 1
        if len(text) <= _MAX_CHANCE_MATCH:
            yield bool(text) and text in lines
        else:
            yield seen[text] <= max(1, lines[text]) and _occurs(text, letters)


def _occurs(text: str, article: str) -> bool:
    """Return whether most samples of a long text are in the article.

    An exact match is too strict, because trafilatura writes parts such as formulas differently.
    """
    step = max(_SAMPLE_LENGTH, len(text) // _MAX_SAMPLES)
    starts = range(0, len(text) - _SAMPLE_LENGTH + 1, step)
    hits = sum(text[start : start + _SAMPLE_LENGTH] in article for start in starts)
    return hits > len(starts) / 2


def _blocks_within(container: Element, blocks: list[Block]) -> list[Block]:
    inside = set(container.iter())
    return [block for block in blocks if block.element in inside]


def _add_related_blocks(
    found: list[Block], container: Element, area: list[Block], body: list[Block], outline: Outline
) -> set[Block]:
    """Return the article's blocks, plus the related blocks that trafilatura dropped.

    Args:
        found: The blocks of trafilatura's article.
        container: The element that holds the article and the page's code.
        area: The blocks in `container`.
        body: All of the page's blocks, except for navigation and sidebars.
    """
    chosen = set(found)
    asides = [
        block for block in area if outline.is_aside(block.element) and not is_mostly_links(block)
    ]
    chosen.update(block for block in asides if block.kind == "table")
    if any(element.tag in _CODE_TAGS for element in container.iter()):
        # In technical writing, a line of any length may be the answer, and so may a warning.
        chosen.update(set(area).intersection(body), asides)
        chosen.update(_summary(chosen, body, outline))
    # Text in the same container as the article's is part of it. Advertisements and teasers have
    # containers of their own.
    boxes = {outline.box(block.element) for block in found if len(block.plain) > _MAX_CHANCE_MATCH}
    chosen.update(block for block in body if block.plain and outline.box(block.element) in boxes)
    notes = note_elements(container, boxes, outline)
    chosen.update(
        block for block in area if block.element in notes and outline.is_in_text(block.element)
    )
    chosen.update(block for block in _blocks_within(container, body) if block.element.tag == "svg")
    chosen.update(block for block in body if block.kind == "table" and not is_mostly_links(block))
    for following, block in itertools.pairwise(reversed(body)):
        is_label = block.kind == "heading" or block.element.tag == "caption"
        if is_label and block.plain and following in chosen and not is_mostly_links(block):
            chosen.add(block)
    return chosen


def _summary(chosen: set[Block], body: list[Block], outline: Outline) -> list[Block]:
    """Return the headline before the content with the prose under it, such as a man page's NAME."""
    before = list(itertools.takewhile(lambda block: block not in chosen, body))
    for index, block in reversed(list(enumerate(before))):
        lineage = itertools.pairwise(outline.ancestors(block.element))
        header = next((parent for child, parent in lineage if child.tag == "h1"), None)
        if header is not None:
            under = [
                each
                for each in _blocks_within(header, before[index + 1 :])
                if not is_mostly_links(each)
            ]
            return [block, *under] if under else []
    return []


def _with_title(title: Block | None, blocks: list[Block]) -> str:
    """Join the blocks under the page's title, or under its headline if the two are similar."""
    if title is None:
        return join(blocks)
    headings = (block for block in blocks if block.kind == "heading")
    headline = next((block for block in headings if block.text.startswith("# ")), None)
    if headline is not None:
        words = set(headline.plain.lower().split())
        if len(words.intersection(title.plain.lower().split())) > len(words) / 2:
            return f"{headline.text}\n\n{join(block for block in blocks if block is not headline)}"
    return f"# {title.text}\n\n{join(blocks)}"
