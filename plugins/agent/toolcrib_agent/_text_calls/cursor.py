"""A position in a model's text. It only moves forward, which keeps parsing linear in time."""

import re

_SPACE = re.compile(r"\s*")


class NotACallError(Exception):
    """The text is not a call, or it has more than one reading."""


class RepeatedKeyError(Exception):
    """A call has the same key twice, so it is not clear which value the model meant."""


class Cursor:
    """Reads a text from left to right. White space before a token is skipped."""

    def __init__(self, text: str, position: int = 0) -> None:
        self.text = text
        self.position = position

    def is_at_end(self) -> bool:
        """Skip white space, and return whether nothing is left."""
        self._skip_space()
        return self.position == len(self.text)

    def take(self, token: re.Pattern[str]) -> re.Match[str] | None:
        """Read the token if it comes next."""
        self._skip_space()
        match = token.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def take_text(self, token: str) -> bool:
        """Read this exact text if it comes next."""
        self._skip_space()
        is_next = self.text.startswith(token, self.position)
        if is_next:
            self.position += len(token)
        return is_next

    def expect(self, token: re.Pattern[str]) -> re.Match[str]:
        """Read the token, which must come next."""
        match = self.take(token)
        if match is None:
            raise NotACallError
        return match

    def read_until(self, end: re.Pattern[str]) -> str:
        """Return the exact text before the next `end`, and move past that `end`."""
        match = end.search(self.text, self.position)
        if match is None:
            raise NotACallError
        text = self.text[self.position : match.start()]
        self.position = match.end()
        return text

    def _skip_space(self) -> None:
        if space := _SPACE.match(self.text, self.position):
            self.position = space.end()
