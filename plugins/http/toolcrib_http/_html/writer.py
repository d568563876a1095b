"""Collecting text into blocks, with white space collapsed as a browser does it."""

import contextlib
import dataclasses
import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple
from xml.etree.ElementTree import Element

Kind = Literal["text", "heading", "code", "table"]


class Block(NamedTuple):
    """A paragraph, heading, list item, table or piece of code.

    Attributes:
        text: What the model reads.
        plain: The page's own text, without URLs, notation and descriptions of pictures.
        link_length: How many characters of `plain` are in links.
        element: The element that holds the start of the block.
        breaks: How many line breaks come before the block.
    """

    text: str
    plain: str
    link_length: int
    element: Element
    kind: Kind
    breaks: int


@dataclasses.dataclass
class Mark:
    """Notation around inline text. It is written with the first word, so it is never empty.

    Attributes:
        is_link: Whether this is a link, whose text stays on one line.
        is_bare: Whether this is an exponent or index that needs parentheses if a word touches it.
        position: Where `opening` is among the parts of the current block, once it is written.
    """

    opening: str
    closing: str
    is_link: bool = False
    is_bare: bool = False
    position: int | None = None


def join(blocks: Iterable[Block]) -> str:
    """Return the text of the blocks, with the line breaks between them."""
    return "".join("\n" * block.breaks + block.text for block in blocks).strip()


class Writer:
    """Receives a page's text in order, and makes blocks of it.

    Attributes:
        prefix: A list item's or a heading's marker, which the next block starts with.
        kind: The kind of the next block.
        is_preformatted: Whether white space is kept, and line breaks stay within the block.
        count: How many pieces of text and blocks it has received.
    """

    def __init__(self, marks: Iterable[Mark] = ()) -> None:
        self.prefix = ""
        self.kind: Kind = "text"
        self.is_preformatted = False
        self.count = 0
        self._blocks: list[Block] = []
        self._marks = list(marks)
        self._last_bare: Mark | None = None
        self._breaks = 1
        self._needs_space = False
        self._element: Element | None = None
        self._parts: list[str] = []
        self._plain: list[str] = []
        self._link_length = 0

    def nested(self) -> "Writer":
        """Return a writer for a table's cell, in which the open marks still apply."""
        return Writer(dataclasses.replace(mark, position=None) for mark in self._marks)

    def finish(self) -> list[Block]:
        """Return all the blocks."""
        self._end_block()
        return self._blocks

    def write(self, text: str | None, element: Element, *, is_picture: bool = False) -> None:
        """Add text that is directly inside `element`, or that describes a picture."""
        if not text:
            return
        if self.is_preformatted:
            self._append(text.replace("\r\n", "\n"), element, is_picture)
            return
        if text[0].isspace():
            self._needs_space = True
        if words := " ".join(text.split()):
            self._append(words, element, is_picture)
            self._needs_space = text[-1].isspace()

    def break_line(self, count: int) -> None:
        """Put at least `count` line breaks before the next text."""
        if self.is_preformatted:
            if self._plain and not self._plain[-1].endswith("\n"):
                self._parts.append("\n")
                self._plain.append("\n")
        elif any(mark.is_link and mark.position is not None for mark in self._marks):
            self._needs_space = True
        else:
            self._end_block()
            self._breaks = max(self._breaks, count)

    def add(self, block: Block) -> None:
        """Add a block that another writer made."""
        self.count += 1
        self._end_block()
        # A table or a fence must start its line, so a list item's marker gets a line of its own.
        separator = "\n" if self.prefix and block.kind in ("code", "table") else ""
        text = self.prefix + separator + block.text
        self._blocks.append(block._replace(text=text, breaks=max(self._breaks, block.breaks)))
        self.prefix = ""
        self._breaks = 1

    @contextlib.contextmanager
    def marked(self, mark: Mark | None) -> Iterator[None]:
        """Put a mark around the text that the `with` body writes, in each block that it spans."""
        if mark is None:
            yield
            return
        self._marks.append(mark)
        yield
        self._marks.pop()
        if mark.position is not None:
            self._parts.append(mark.closing)
            self._last_bare = mark if mark.is_bare else None

    def _append(self, text: str, element: Element, is_picture: bool) -> None:
        self.count += 1
        if self._element is None:
            self._element = element
        elif self._needs_space:
            self._parts.append(" ")
            self._plain.append(" ")
        elif self._last_bare and self._last_bare.position is not None:
            # Text that touches a bare exponent would read as part of it: write 2^(3)x, not 2^3x.
            starts_script = any(mark.position is None and mark.is_bare for mark in self._marks)
            if re.match(r"\w|\.\d", text) and not starts_script:
                self._parts[self._last_bare.position] += "("
                self._parts[-1] += ")"
        self._last_bare = None
        self._needs_space = False

        for mark in self._marks:
            if mark.position is None:
                mark.position = len(self._parts)
                self._parts.append(mark.opening)
        self._parts.append(text)
        if is_picture:
            return
        self._plain.append(text)
        if any(mark.is_link for mark in self._marks):
            self._link_length += len(text)

    def _end_block(self) -> None:
        if self._element is None:
            return
        for mark in reversed(self._marks):
            if mark.position is not None:
                self._parts.append(mark.closing)
                mark.position = None
        text = self.prefix + "".join(self._parts)
        plain = "".join(self._plain)
        if plain.isspace():
            plain = ""
        self._blocks.append(
            Block(text, plain, self._link_length, self._element, self.kind, self._breaks)
        )
        self.prefix = ""
        self.kind = "text"
        self._breaks = 1
        self._element = None
        self._parts = []
        self._plain = []
        self._link_length = 0
