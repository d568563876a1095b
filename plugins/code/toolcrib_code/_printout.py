"""What a program prints."""

from collections.abc import Callable

MAX_PRINTED_CHARACTERS = 1_000_000


class Printout:
    """Collects printed text up to the limit, and then calls `on_overflow`."""

    def __init__(self, on_overflow: Callable[[], None]) -> None:
        self._on_overflow = on_overflow
        self._pieces: list[str] = []
        self._characters_left = MAX_PRINTED_CHARACTERS

    @property
    def has_overflowed(self) -> bool:
        return self._characters_left < 0

    def write(self, stream: str, text: str) -> None:
        """Add what was written to "stdout" or "stderr"."""
        if self._characters_left > 0:
            self._pieces.append(text[: self._characters_left])
        self._characters_left -= len(text)
        if self.has_overflowed:
            self._on_overflow()

    def text(self) -> str:
        """Return the text so far. This is safe from any thread."""
        return "".join(self._pieces).removesuffix("\n")
