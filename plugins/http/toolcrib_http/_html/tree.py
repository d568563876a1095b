"""Parsing HTML into a tree of limited depth.

This is the standard library's tokenizer with HTML's rules for omitted end tags. lxml's parser would
change the meaning of sloppy markup: it ends `<s>` at a `<p>`, nests the next cell inside a cell
that has an unclosed `<div>`, and drops what is nested too deeply.
"""

import collections
import html.parser
import re
from collections.abc import Collection
from xml.etree.ElementTree import Element, TreeBuilder

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
CELLS = frozenset({"td", "th"})
ROW_GROUPS = frozenset({"thead", "tbody", "tfoot"})
LISTS = frozenset({"ul", "ol", "menu"})
# Elements with a blank line around them, and those that only start a new line.
PARAGRAPHS = HEADINGS | LISTS | {"p", "title", "blockquote", "pre", "table", "dl", "hr", "figure"}
LINES = frozenset({
    "address", "article", "aside", "br", "caption", "center", "dd", "details", "dialog", "div",
    "dt", "fieldset", "figcaption", "footer", "form", "header", "hgroup", "legend", "li", "main",
    "nav", "section", "summary", "td", "th", "tr",
})  # fmt: skip

_VOID = frozenset({
    "area", "base", "br", "col", "embed", "frame", "hr", "img", "input", "link", "meta", "param",
    "source", "track", "wbr",
})  # fmt: skip
_TABLE_PARTS = CELLS | ROW_GROUPS | {"table", "tr", "caption"}
# For a start tag: the open elements that it ends, and those at which the search for them stops.
_IMPLIED_ENDS: dict[str, tuple[Collection[str], Collection[str]]] = {
    "a": ({"a"}, {"table"}),
    "li": ({"li"}, LISTS | {"table"}),
    **dict.fromkeys(("dt", "dd"), ({"dt", "dd"}, {"dl", "table"})),
    **dict.fromkeys(("rt", "rp"), ({"rt", "rp"}, {"ruby"})),
    **dict.fromkeys(CELLS, (CELLS | {"caption"}, {"table"})),
    "tr": (CELLS | {"caption", "tr"}, {"table"}),
    **dict.fromkeys(ROW_GROUPS, (_TABLE_PARTS - {"table"}, {"table"})),
}
# Past the first depth, tags that only group or style text stop nesting. Past the second, all do.
_MAX_WRAPPER_DEPTH = 80
_MAX_DEPTH = 120
_WRAPPERS = frozenset({"div", "span", "font", "p", "center", "b", "i", "u", "em", "strong"})
_RAW_TEXT = frozenset({"script", "style"})
_MAX_TAG_LENGTH = 100_000


def parse(markup: str) -> Element:
    """Return the tree of a page, however malformed it is."""
    # The tokenizer would read `<!-->` as the start of a comment, and the `&reg` of `?a=1&region=2`
    # as a character. It raises for a character reference with thousands of digits.
    markup = re.sub("<!---?>", "<!---->", markup)
    markup = re.sub(r"&(?=[\w-]+=)", "&amp;", markup)
    markup = re.sub(r"&#[0-9]{100,};?", "\N{REPLACEMENT CHARACTER}", markup)
    parser = _Parser()
    # In some Python releases, close() takes quadratic time over unclosed tags. A last tag brings
    # out the text that the tokenizer would hold back until then.
    parser.feed(markup + "<br>")
    return parser.finish()


def text_of(element: Element) -> str:
    """Return the text within an element, on one line."""
    return " ".join("".join(element.itertext()).split())


def integer(element: Element, attribute: str) -> int | None:
    """Return the number at the start of an attribute's value, as a browser reads it."""
    match = re.match(r"\s*[+-]?[0-9]{1,9}", element.get(attribute, ""))
    return int(match[0]) if match else None


class _Parser(html.parser.HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._builder = TreeBuilder()
        self._builder.start("html", {})
        self._open: list[str] = []
        self._open_counts: collections.Counter[str] = collections.Counter()
        self._too_deep: collections.Counter[str] = collections.Counter()  # started but not nested

    def finish(self) -> Element:
        self._close_from(0)
        return self._builder.end("html")

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _IMPLIED_ENDS:
            self._close_outermost(*_IMPLIED_ENDS[tag])
        if self._open[-1:] == ["p"] and tag != "br" and (tag in PARAGRAPHS or tag in LINES):
            self._close_from(len(self._open) - 1)
        if (tag == "tr" or tag in CELLS) and not self._open_counts["table"]:
            self.handle_starttag("table", [])  # a fragment of a page

        max_depth = _MAX_WRAPPER_DEPTH if tag in _WRAPPERS else _MAX_DEPTH
        if len(self._open) >= max_depth and tag not in _VOID and tag not in _RAW_TEXT:
            self._too_deep[tag] += 1
            self._separate(tag)
            return
        # If an attribute is repeated, the first value counts, as in a browser.
        self._builder.start(tag, {name: value or "" for name, value in reversed(attrs)})
        if tag in _VOID:
            self._builder.end(tag)
        else:
            self._open.append(tag)
            self._open_counts[tag] += 1

    def handle_endtag(self, tag: str) -> None:
        if self._too_deep[tag]:
            self._too_deep[tag] -= 1
            self._separate(tag)
            return
        if tag in ("body", "html"):  # what follows them is still part of the page
            return
        names = HEADINGS if tag in HEADINGS else {tag}  # any heading's end tag ends a heading
        if any(self._open_counts[name] for name in names):
            for depth in reversed(range(len(self._open))):
                if self._open[depth] in names:
                    self._close_from(depth)
                    return
                if self._open[depth] == "table":
                    break
        if tag not in _VOID:
            self._separate(tag)

    def handle_data(self, data: str) -> None:
        self._builder.data(data)

    def parse_starttag(self, i: int) -> int:
        """Skip a huge tag. The standard method needs 150 bytes for each byte of its attributes."""
        end = self.rawdata.find(">", i)
        return end + 1 if end - i > _MAX_TAG_LENGTH else super().parse_starttag(i)

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """Skip `<![...]>`. The standard method raises for any that it does not know."""
        return self.parse_bogus_comment(i)

    def _separate(self, tag: str) -> None:
        """Insert a line break in place of a block tag that is left out of the tree."""
        if tag in PARAGRAPHS or tag in LINES:
            self._builder.start("div", {})
            self._builder.end("div")

    def _close_outermost(self, tags: Collection[str], boundaries: Collection[str]) -> None:
        """Close the outermost open element among `tags`, looking no further than a boundary."""
        if not any(self._open_counts[tag] for tag in tags):
            return
        outermost = len(self._open)
        for depth in reversed(range(len(self._open))):
            if self._open[depth] in boundaries:
                break
            if self._open[depth] in tags:
                outermost = depth
        self._close_from(outermost)

    def _close_from(self, depth: int) -> None:
        while len(self._open) > depth:
            tag = self._open.pop()
            self._open_counts[tag] -= 1
            self._builder.end(tag)
        if depth < _MAX_WRAPPER_DEPTH:
            self._too_deep.clear()
