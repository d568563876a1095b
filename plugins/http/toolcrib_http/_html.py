"""HTML as readable text, with headings, lists and links as in Markdown."""

import contextlib
import html.parser
import re
import urllib.parse

_UNSEEN = frozenset({"script", "style", "template", "svg", "select"})
_PARAGRAPHS = frozenset(
    {"p", "title", "blockquote", "pre", "table", "ul", "ol", "dl", "hr", "figure"}
)
_LINES = frozenset({
    "address", "article", "aside", "br", "caption", "dd", "details", "div", "dt", "figcaption",
    "footer", "form", "header", "li", "main", "nav", "section", "summary", "tr",
})  # fmt: skip
_HEADINGS = {f"h{level}": "#" * level + " " for level in range(1, 7)}
_INLINE = {"sup": ("^", ""), "del": ("~~", "~~"), "s": ("~~", "~~"), "strike": ("~~", "~~")}
_LONGEST_URL = 2000


def readable(markup: str, url: str, limit: int) -> str:
    page = _Page(url, limit)
    # The parser would read the `&reg` of `?a=1&region=2` as a character, and `<!-->` as a start.
    markup = re.sub(r"&(?=[\w-]+=)", "&amp;", re.sub("<!---?>", "<!---->", markup))
    # No close(): in some Python releases that takes quadratic time over unclosed tags. The last
    # tag brings out the text that the parser would hold back until then.
    with contextlib.suppress(ValueError):  # a character reference with thousands of digits
        page.feed(markup + "<br>")
    return "".join(page.parts).strip()


class _Page(html.parser.HTMLParser):
    def __init__(self, url: str, limit: int) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._base, self._room_for_links = url, limit
        self._unseen: list[str] = []
        self._lists: list[int | None] = []  # the last number of each open list; None for bullets
        self._link: str | None = None
        self._in_link = self._in_pre = self._in_row = self._at_cell = False
        # What goes before the next word, so that an empty element leaves no trace.
        self._breaks, self._space, self._marker, self._sign = 0, "", "", ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._unseen.append(tag)
        if self._unseen:
            return
        values = {name: value or "" for name, value in attrs}
        self._break_at(tag)
        if tag in _HEADINGS:
            self._marker = _HEADINGS[tag]
        elif tag in ("ul", "ol"):
            start = re.fullmatch(r"[0-9]{1,9}", values.get("start", ""))
            self._lists.append(None if tag == "ul" else int(start[0]) - 1 if start else 0)
        elif tag == "li":
            self._start_item()
        elif tag in ("td", "th"):
            self._space = (self._space if "|" in self._space else " ")[-60:] + "| "
            self._breaks *= not self._in_row  # a paragraph in a cell does not end the row
            self._at_cell = True
        elif tag in _INLINE:
            self._sign = _INLINE[tag][0]
        elif tag == "meta" and values.get("http-equiv", "").lower() == "refresh":
            if url := self._absolute(values.get("content", "").partition("=")[2].strip("'\" ")):
                self._write(f"[This page moves on to {url}]")
        elif tag == "pre":
            self._write("```\n")
            self._in_pre = True
        elif tag == "img":
            self.handle_data(values.get("alt", ""))
        elif tag == "base":
            self._base = self._absolute(values.get("href", "")) or self._base
        elif tag == "a":
            self._end_link()
            self._link = self._absolute(values.get("href", ""))

    def handle_endtag(self, tag: str) -> None:
        if self._unseen:
            if tag == self._unseen[-1]:
                self._unseen.pop()
            return
        if tag == "a":
            self._end_link()
        elif tag in _INLINE:
            self.parts.append("" if self._sign else _INLINE[tag][1])
            self._sign = ""
        elif tag == "pre" and self._in_pre:
            self._in_pre = False
            self.parts.append("```" if self.parts[-1].endswith("\n") else "\n```")
        elif tag in ("ul", "ol") and self._lists:
            self._lists.pop()
        elif tag == "li" or tag in _HEADINGS:
            self._marker = ""
        self._break_at(tag)

    def handle_data(self, data: str) -> None:
        if self._unseen or not data:
            return
        if self._in_pre:
            self._write(data.replace("\r\n", "\n"))
            return
        if data[0].isspace():
            self._space = self._space or " "
        if words := " ".join(data.split()):
            self._write(words)
            self._space = " " * data[-1].isspace()

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """The standard one raises at any `<![` that it does not know."""
        return self.parse_bogus_comment(i)

    def _break_at(self, tag: str) -> None:
        if tag in ("tr", "table"):
            self._breaks *= not self._in_row
            self._in_row = self._at_cell = False
        elif self._at_cell and tag in ("p", "div"):
            return
        is_paragraph = (tag in _PARAGRAPHS and not self._lists) or tag in _HEADINGS
        if is_paragraph or tag in _LINES or tag in _PARAGRAPHS:
            self._breaks, self._space = max(self._breaks, 1 + is_paragraph), ""

    def _start_item(self) -> None:
        indent, bullet = "  " * min(len(self._lists) - 1, 8), "- "
        if self._lists and (number := self._lists[-1]) is not None:
            self._lists[-1], bullet = number + 1, f"{number + 1}. "
        self._marker = indent + bullet

    def _write(self, text: str) -> None:
        if self._in_link and self._breaks:
            gap = " "  # a link's text stays on one line
        else:
            gap = (
                "\n" * self._breaks + self._marker + self._space.lstrip()
                if self._breaks
                else self._space
            )
        opens_link = self._link is not None and not self._in_link
        self.parts.append(gap + self._sign + "[" * opens_link + text)
        self._in_link |= opens_link
        self._in_row, self._at_cell = self._in_row or self._at_cell, False
        self._breaks, self._space, self._marker, self._sign = 0, "", "", ""

    def _end_link(self) -> None:
        if self._in_link:
            self.parts.append(f"]({self._link})")
        self._link, self._in_link = None, False

    def _absolute(self, reference: str) -> str | None:
        if not reference.strip() or reference.startswith("#") or self._room_for_links < 0:
            return None
        with contextlib.suppress(ValueError):
            url = urllib.parse.urljoin(self._base, reference.strip()).replace(" ", "%20")
            if len(url) <= _LONGEST_URL and re.match(r"https?:|mailto:", url, re.IGNORECASE):
                self._room_for_links -= len(url)
                return url
        return None
