"""A rough conversion, for a page that has too many tags to build its tree."""

import html
import re

from toolcrib_http._html.tree import LINES, PARAGRAPHS

# Each pattern also matches to the end of the page if its tag is never closed. So a failed match is
# never tried again from a later position, and the time is linear.
_TAG_END = r"(?![\w-])[^>]*>?"
_REPLACEMENTS = [
    (r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1[^>]*>?|\Z)", ""),
    (r"&#[0-9]{100,};?", "\N{REPLACEMENT CHARACTER}"),  # int() refuses huge numbers
    (r"\s+", " "),
    (rf"<t[dh]{_TAG_END}", " | "),
    (r"<sup[^<>]*> ?<a [^<>#]*#[^<>]*>\[?([\d*†‡]+)\]?</a> ?</sup>", r"[note \1]"),
    (rf"<text{_TAG_END}", "\n"),  # a label in a drawing
    (rf"<sup{_TAG_END}", "^("),
    (rf"<sub{_TAG_END}", "_("),
    (rf"</su[pb]{_TAG_END}", ")"),
    (rf"</?(?:del|s|strike){_TAG_END}", "~~"),
    (rf"</?(?:{'|'.join(sorted((PARAGRAPHS | LINES) - {'td', 'th'}))}){_TAG_END}", "\n"),
    (r"<[a-z/!?][^<>\n]*>?", ""),
    (r"\n\s+", "\n"),
]


def flat_text(markup: str) -> str:
    """Return a page's text with its lines and cells, but no links, merged cells or lists."""
    for pattern, replacement in _REPLACEMENTS:
        markup = re.sub(pattern, replacement, markup, flags=re.IGNORECASE | re.DOTALL)
    return html.unescape(markup).strip()
