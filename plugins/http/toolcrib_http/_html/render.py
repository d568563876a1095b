"""A page's tree as blocks of text, with headings, lists, links and code as in Markdown."""

import contextlib
import re
import urllib.parse
from collections.abc import Iterator
from xml.etree.ElementTree import Element

from toolcrib_http._html import notation, pictures, tables
from toolcrib_http._html.outline import Outline
from toolcrib_http._html.tree import HEADINGS, LINES, LISTS, PARAGRAPHS, parse, text_of
from toolcrib_http._html.writer import Block, Mark, Writer, join

_INVISIBLE_TAGS = frozenset({"script", "style", "template", "select", "rp"})
_FORMULA_CLASS = re.compile(r"math|latex|equation|formula", re.IGNORECASE)
_MAX_URL_LENGTH = 2000
_MAX_ICON_TEXT = 20
_MAX_INDENT = 8


def whole_page(markup: str, url: str, link_budget: int) -> str:
    """Return all of a page's text and links.

    Args:
        markup: The page's HTML.
        url: The page's address, which links are relative to.
        link_budget: How many characters all URLs may take. A long base URL is repeated in each
            link, so without this the text could be far larger than the page.
    """
    return join(render(parse(markup), url, link_budget, is_markdown=False))


def render(root: Element, url: str, link_budget: int, *, is_markdown: bool) -> list[Block]:
    """Return the blocks of a page. `is_markdown` selects full Markdown, for the `main` view."""
    writer = Writer()
    _Renderer(Outline(root), url, link_budget, is_markdown).content(root, writer)
    return writer.finish()


class _Renderer:
    """Walks a page's tree, and sends its text to a `Writer`."""

    def __init__(self, outline: Outline, url: str, link_budget: int, is_markdown: bool) -> None:
        self._outline = outline
        self._base = url
        self._link_budget = link_budget
        self._is_markdown = is_markdown
        self._list_depth = 0
        self._table_depth = 0
        self._in_code = False
        self._markers: dict[Element, str] = {}
        self._rendered_cells: set[Element] = set()
        self._footnote_parts: set[Element] = set()
        self._drawings: set[str] = set()
        self._table_rows: dict[Element, list[list[str]]] = {}

    def content(self, element: Element, writer: Writer) -> None:
        """Write everything inside an element. If it has no text, treat it as an icon."""
        count = writer.count
        writer.write(element.text, element)
        for child in element:
            if not self._is_skipped(child):
                self._element(child, writer)
            writer.write(child.tail, element)
        if writer.count == count:
            self._icon(element, writer)

    def _is_skipped(self, element: Element) -> bool:
        return (
            element.tag in _INVISIBLE_TAGS
            or element in self._rendered_cells
            or element.get("class") == "katex-html"  # a picture of the MathML beside it
            or (self._is_markdown and notation.is_hidden(element))
        )

    def _element(self, element: Element, writer: Writer) -> None:
        tag = element.tag
        breaks = self._breaks_around(element, writer)
        if breaks:
            writer.break_line(breaks)
        with writer.marked(self._mark(element)):
            if tag in HEADINGS and not writer.is_preformatted:
                self._heading(element, writer)
            elif tag in LISTS:
                self._list(element, writer)
            elif tag == "li" and not writer.is_preformatted:
                self._item(element, writer)
            elif tag == "table" and not writer.is_preformatted:
                self._table(element, writer)
            elif tag == "pre" and not writer.is_preformatted:
                self._code_block(element, writer)
            elif tag == "blockquote" and self._is_markdown and not writer.is_preformatted:
                self._quotation(element, writer)
            else:
                self._inline(element, writer)
        if breaks:
            writer.break_line(breaks)

    def _mark(self, element: Element) -> Mark | None:
        if element in self._footnote_parts:
            return None
        if mark := notation.footnote_mark(element):
            self._footnote_parts.update(element.iter())
            return mark
        return notation.inline_mark(element)

    def _breaks_around(self, element: Element, writer: Writer) -> int:
        """Return how many line breaks separate an element from the text around it."""
        if element.tag in HEADINGS or (element.tag in PARAGRAPHS and not self._list_depth):
            return 2
        if element.tag == "br" and writer.is_preformatted:
            return 0  # it is written as text, so that blank lines are kept
        return 1 if element.tag in PARAGRAPHS or element.tag in LINES else 0

    def _inline(self, element: Element, writer: Writer) -> None:
        match element.tag:
            case "a":
                self._link(element, writer)
            case "code" if self._is_markdown and not writer.is_preformatted and not self._in_code:
                self._code(element, writer)
            case "br":
                writer.write("\n", element)
            case "img":
                self._image(element, writer)
            case "svg":
                self._drawing(element, writer)
            case "math":
                writer.write(notation.formula(element), element)
            case "input" if element.get("type", "").lower() in ("checkbox", "radio"):
                writer.write("[x] " if "checked" in element.attrib else "[ ] ", element)
            case "button" | "textarea":  # Keep their text apart from the text around them.
                writer.write(" ", element)
                self.content(element, writer)
                writer.write(" ", element)
            case "base":
                self._base = self._absolute(element.get("href", "")) or self._base
            case "meta" if element.get("http-equiv", "").lower() == "refresh":
                target = element.get("content", "").partition("=")[2].strip("'\" ")
                if url := self._absolute(target):
                    writer.write(f"[This page moves on to {url}]", element)
            case _:
                self.content(element, writer)

    def _link(self, element: Element, writer: Writer) -> None:
        reference = element.get("href", "")
        if self._is_markdown and reference.startswith("#") and text_of(element) in ("¶", "§", "#"):
            return  # a heading's link to itself
        is_markdown_code = self._is_markdown and (writer.is_preformatted or self._in_code)
        url = None if is_markdown_code else self._absolute(reference)
        with writer.marked(Mark("[", f"]({url})", is_link=True) if url else None):
            self.content(element, writer)

    def _image(self, element: Element, writer: Writer) -> None:
        """Write an image's alt text. The `main` view keeps it only if it may be a value."""
        text = element.get("alt") or element.get("aria-label", "")
        if _FORMULA_CLASS.search(element.get("class", "")):
            writer.write(text, element)
        elif not self._is_markdown or self._table_depth or len(text) <= _MAX_ICON_TEXT:
            writer.write(text, element, is_picture=True)

    def _drawing(self, element: Element, writer: Writer) -> None:
        """Write a drawing's text. The `main` view drops a repeat, unless it is a value."""
        text = pictures.drawing_text(element)
        is_repeat = self._is_markdown and text in self._drawings
        if not text:
            self._icon(element, writer)
        elif not is_repeat or pictures.is_value(element, self._outline):
            self._drawings.add(text)
            writer.write(text, element, is_picture=True)

    def _icon(self, element: Element, writer: Writer) -> None:
        """Write an icon's name. The `main` view keeps it only if it is a value."""
        name = pictures.icon_name(element)
        if not name or writer.is_preformatted:
            return
        if not self._is_markdown or pictures.is_value(element, self._outline):
            writer.write(f" {name} ", element, is_picture=True)

    def _code(self, element: Element, writer: Writer) -> None:
        if element.find(".//a[@href]") is not None or element.find(".//pre") is not None:
            self.content(element, writer)  # backticks would make the link or the fence literal
            return
        ticks = notation.backticks(text_of(element), at_least=1)
        padding = " " if len(ticks) > 1 else ""
        self._in_code = True
        with writer.marked(Mark(ticks + padding, padding + ticks)):
            self.content(element, writer)
        self._in_code = False

    def _heading(self, element: Element, writer: Writer) -> None:
        with _prefixed(writer, "#" * int(element.tag[1]) + " "):
            writer.kind = "heading"
            self.content(element, writer)
        writer.kind = "text"

    def _list(self, element: Element, writer: Writer) -> None:
        self._markers |= notation.list_markers(element)
        self._list_depth += 1
        self.content(element, writer)
        self._list_depth -= 1

    def _item(self, element: Element, writer: Writer) -> None:
        indent = "" if writer.prefix else "  " * min(self._list_depth - 1, _MAX_INDENT)
        with _prefixed(writer, indent + self._markers.pop(element, "- ")):
            self.content(element, writer)

    def _quotation(self, element: Element, writer: Writer) -> None:
        for block in self._blocks(element, writer):
            is_prose = block.kind == "text"
            writer.add(block._replace(text=f"> {block.text}") if is_prose else block)

    def _code_block(self, element: Element, writer: Writer) -> None:
        inner = writer.nested()
        inner.is_preformatted = True
        self.content(element, inner)
        for block in inner.finish():
            if block.plain.strip():
                code = block.text.removeprefix("\n").removesuffix("\n")
                fence = notation.backticks(code, at_least=3)
                text = f"{fence}\n{code}\n{fence}"
                plain = block.plain.strip("\n")
                writer.add(block._replace(text=text, plain=plain, element=element, kind="code"))

    def _table(self, table: Element, writer: Writer) -> None:
        groups = tables.row_groups(table)
        cells = [cell for group in groups for row in group for cell in row]
        self._table_depth += 1
        contents = {cell: self._blocks(cell, writer, notation.inline_mark(cell)) for cell in cells}
        self._table_depth -= 1
        # Anything outside the cells, such as the caption, comes before the table.
        self._rendered_cells.update(cells)
        self.content(table, writer)

        blocks = [block for cell in cells for block in contents[cell]]
        if tables.is_layout(table, contents):
            for block in blocks:
                writer.add(block)
        elif blocks:
            on_one_line = {cell: [*map(self._flatten, contents[cell])] for cell in cells}
            rows = tables.grid(groups, on_one_line)
            self._table_rows[table] = rows
            if self._is_markdown:
                text = tables.as_markdown(rows, tables.has_header(table, groups))
            else:
                text = tables.as_text(rows)
            plain = " ".join(block.plain for block in blocks)
            link_length = sum(block.link_length for block in blocks)
            writer.add(Block(text, plain, link_length, table, "table", breaks=1))

    def _blocks(self, element: Element, writer: Writer, mark: Mark | None = None) -> list[Block]:
        """Return an element's content as blocks, without adding them to `writer`."""
        inner = writer.nested()
        with inner.marked(mark):
            self.content(element, inner)
        return inner.finish()

    def _flatten(self, block: Block) -> Block:
        """Put a table on one line, because it is in a cell of another table."""
        if block.kind != "table":
            return block
        return block._replace(text=tables.as_one_line(self._table_rows[block.element]))

    def _absolute(self, reference: str) -> str | None:
        """Return a link's absolute URL, or None if it is unusable or the link budget is spent."""
        reference = reference.strip()
        if not reference or reference.startswith("#") or self._link_budget < 0:
            return None
        try:
            url = urllib.parse.urljoin(self._base, reference).replace(" ", "%20")
        except ValueError:
            return None
        if len(url) > _MAX_URL_LENGTH or not re.match(r"https?:|mailto:", url, re.IGNORECASE):
            return None
        self._link_budget -= len(url)
        return url


@contextlib.contextmanager
def _prefixed(writer: Writer, marker: str) -> Iterator[None]:
    """Start the next block with a marker. Drop the marker if the `with` body writes nothing."""
    outer = writer.prefix
    writer.prefix += marker
    yield
    writer.break_line(1)
    if writer.prefix:
        writer.prefix = outer
