"""File names that look the same, though their characters differ.

macOS puts a narrow no-break space into the names of screenshots, and may store "é" as two
characters. A model that copies such a name from a listing usually types the ordinary form.
"""

import json
import os
import unicodedata

_HYPHENS = "\N{HYPHEN}\N{NON-BREAKING HYPHEN}"


def decode_name(name: str) -> str:
    """Return a file name decoded as UTF-8. Python does not do that under the C locale."""
    return name if name.isascii() else os.fsencode(name).decode(errors="replace")


def appearance(text: str) -> str:
    """Return a normalized form, which is the same for names that differ only invisibly."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", "".join(map(_appearance_of_character, text)))
    return text.strip(" ")


def quote_name(name: str) -> str:
    """Return a name in quotes, with JSON's escape for each character that is not ASCII."""

    return json.dumps(decode_name(name))


def _appearance_of_character(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Zs":  # every kind of space
        return " "
    if category == "Cf":  # zero-width characters, direction marks and the soft hyphen
        return ""
    if category == "Mn" and "VARIATION SELECTOR" in unicodedata.name(character, ""):
        return ""
    return "-" if character in _HYPHENS else character
