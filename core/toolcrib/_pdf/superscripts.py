"""Marking the superscripts that follow a digit. PDFium's plain text turns 2³¹ into 231."""

import ctypes
import math
import re
from typing import Any, NamedTuple

_DIGIT = re.compile("[0-9]")
_PLAIN_EXPONENT = re.compile(r"[-+\N{MINUS SIGN}]?[0-9]+|\w")
_ORDINAL_ENDINGS = ("st", "nd", "rd", "th")
_MAX_LENGTH = 40


class _Glyph(NamedTuple):
    """Where a character's baseline starts, and its font size on the page."""

    x: float
    y: float
    size: float


def mark_superscripts(text: str, text_page: Any) -> str:
    """Return a page's visible text with such superscripts written as `2^31` or `2^(n+1)`."""
    # Only this form of the text can be mapped to positions. Its line breaks differ from those of
    # the visible text, so the two are aligned by their digits.
    indexed = text_page.get_text_range(errors="replace")
    if _DIGIT.findall(indexed) != _DIGIT.findall(text):
        return text  # some of the digits are outside the page
    parts = []
    position = 0
    for digit, visible_digit in zip(_DIGIT.finditer(indexed), _DIGIT.finditer(text), strict=True):
        if visible_digit.start() < position:
            continue  # it is a part of the last superscript
        raised = _superscript_after(digit.start(), indexed, text_page)
        if not raised or raised in _ORDINAL_ENDINGS:
            continue
        pattern = re.compile("".join(rf"\s*{re.escape(character)}" for character in raised))
        if found := pattern.match(text, visible_digit.end()):
            runs_on = text[found.end() : found.end() + 1].isalnum()
            is_clear = _PLAIN_EXPONENT.fullmatch(raised) and not runs_on
            exponent = raised if is_clear else f"({raised})"
            parts += [text[position : found.start()], "^", exponent]
            position = found.end()
    return "".join(parts) + text[position:]


def _superscript_after(index: int, text: str, text_page: Any) -> str:
    """Return the smaller, raised characters that directly follow the one at `index`."""
    base = previous = _glyph_at(index, text_page)
    raised = ""
    for offset, character in enumerate(text[index + 1 : index + _MAX_LENGTH], 1):
        if character.isspace():
            continue  # PDFium may insert a space or a line break where the baseline moves
        glyph = _glyph_at(index + offset, text_page)
        is_smaller = glyph.size < 0.9 * base.size
        is_raised = 0.2 * base.size < glyph.y - base.y < 0.8 * base.size
        is_adjacent = 0 < glyph.x - previous.x < base.size
        if not (is_smaller and is_raised and is_adjacent):
            break
        raised += character
        previous = glyph
    return raised


def _glyph_at(text_index: int, text_page: Any) -> _Glyph:
    from pypdfium2 import raw

    handle = text_page.raw
    index = raw.FPDFText_GetCharIndexFromTextIndex(handle, text_index)
    x, y, matrix = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX()
    raw.FPDFText_GetCharOrigin(handle, index, x, y)
    raw.FPDFText_GetMatrix(handle, index, matrix)
    size = raw.FPDFText_GetFontSize(handle, index) * math.hypot(matrix.c, matrix.d)
    return _Glyph(x.value, y.value, size)
