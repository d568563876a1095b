"""Removing patterns and secrets from text, JSON data and whole results."""

import contextlib
import functools
import itertools
import json
import traceback
from collections.abc import Callable, Collection
from typing import Any

import attrs

from toolcrib import Attachment, ToolResult, redact, render

_MASK = "***"
_MAX_CHARACTERS = 32_000_000  # the most that the executor ever passes on as a whole text
_VALUE_WITHHELD = "[withheld, because it is too large to be checked for sensitive data]"

_dumps = functools.partial(json.dumps, ensure_ascii=False)


class Scrubber:
    """Cleans the parts of one result or message.

    Args:
        hide_patterns: Masks the patterns in a text, if there are any. It may raise `TimeoutError`.
        secrets: Literal texts to mask.
    """

    def __init__(
        self, hide_patterns: Callable[[str], str] | None, secrets: Collection[str]
    ) -> None:
        self._hide_patterns = hide_patterns
        self._secrets = secrets
        self._cleaned: dict[str, str] = {}  # in a list of records, keys and many values repeat

    def text(self, text: str) -> str:
        """Return the text with each secret and each match masked."""
        if text not in self._cleaned:
            clean = redact(text, self._secrets) if self._secrets else text
            self._cleaned[text] = self._hide_patterns(clean) if self._hide_patterns else clean
        return self._cleaned[text]

    def data(self, data: Any) -> Any:
        """Return JSON data with the same shape, and each key and value cleaned."""
        if not isinstance(data, dict | list):
            return self._clean_parts(data)
        text = _dumps(data)
        present = [secret for secret in self._secrets if redact(text, [secret]) != text]
        if present or self._hide_patterns:
            data = Scrubber(self._hide_patterns, present)._clean_parts(data)
        # A pattern such as `"ssn": "\d+"` spans a key and its value.
        return self._mask_pairs(data) if self._matches(_dumps(data)) else data

    def result(self, result: ToolResult, max_output: int | None) -> ToolResult:
        """Return a cleaned result. Its value stays the same object if there is nothing to hide."""
        content, value = self._content_and_value(result, max_output)
        return result.replace(
            content=content,
            value=value,
            metadata={
                self._clean_object(key): self._clean_object(item)
                for key, item in result.metadata.items()
            },
            attachments=tuple(map(self._clean_attachment, result.attachments)),
            exception=self._safe_exception(result.exception),
        )

    def _content_and_value(self, result: ToolResult, max_output: int | None) -> tuple[str, Any]:
        """Return the result's cleaned text and its cleaned value."""
        is_text = isinstance(result.value, str)
        try:
            whole_text = render(result.value, None if is_text else _MAX_CHARACTERS, cut=False)
        except ValueError:
            return self._clean_cut_content(result.content), _VALUE_WITHHELD
        data = result.value if is_text else _parsed(whole_text)
        clean = self.data(data)
        # If the text shows the value, render the clean value again. Cleaning the text could
        # break its JSON, and would miss a match that the output limit has cut in two.
        if result.content == whole_text:
            content = whole_text if clean == data else render(clean, None)
        else:
            content = self.text(result.content)
            has_changed = clean != data or content != result.content
            if has_changed and result.content == render(result.value, max_output):
                content = render(clean, max_output)
        is_unchanged = clean == data and content == result.content
        return content, (result.value if is_unchanged else clean)

    def _clean_cut_content(self, content: str) -> str:
        """Clean the text of a value that is itself too large to check."""
        if "characters cut ...]" in content:  # a match may have been cut in two
            return _VALUE_WITHHELD
        return self.text(render(self.data(_parsed(content)), None))

    def _clean_parts(self, data: Any) -> Any:
        """Clean each key and scalar by itself. A number that is masked becomes text."""
        if isinstance(data, str):
            return self.text(data)
        if isinstance(data, list):
            return [self._clean_parts(item) for item in data]
        if isinstance(data, dict):
            if self._hide_patterns and _is_table(data):
                data = data | {"rows": self._mask_cells(data["columns"], data["rows"])}
            return dict(
                zip(self._clean_keys(data), map(self._clean_parts, data.values()), strict=True)
            )
        if not _could_be_sensitive(data):
            return data
        digits = self.text(str(data))
        return data if digits == str(data) else digits

    def _clean_keys(self, keys: Collection[str]) -> list[str]:
        """Return the cleaned keys. Keys that become equal are numbered, so no value is lost."""
        names: dict[str, None] = {}
        numbers = itertools.count(2)
        for key in keys:
            name = clean = self.text(key)
            while name in names:
                name = f"{clean} ({next(numbers)})"
            names[name] = None
        return list(names)

    def _mask_pairs(self, data: Any) -> Any:
        """Mask each value that a pattern matches together with its key."""
        if isinstance(data, list):
            return [self._mask_pairs(item) for item in data]
        if not isinstance(data, dict):
            return data
        return {
            key: _MASK if self._matches_pair(key, item) else self._mask_pairs(item)
            for key, item in data.items()
        }

    def _mask_cells(self, columns: list[Any], rows: list[Any]) -> list[Any]:
        """Mask each cell of a table that a pattern matches together with its column's name."""
        copied = [list(row) if isinstance(row, list) else row for row in rows]
        rows = [row for row in copied if isinstance(row, list) and len(row) == len(columns)]
        for position, name in enumerate(map(str, columns)):
            if self._matches(_dumps([{name: row[position]} for row in rows])):
                for row in rows:
                    cell = row[position]
                    if self._matches_pair(name, cell) and not self._matches(_dumps(cell)):
                        row[position] = _MASK
        return copied

    def _matches_pair(self, key: str, item: Any) -> bool:
        """Return whether a pattern matches a key and its value, written together as JSON."""
        if not isinstance(item, dict | list):
            return _could_be_sensitive(item) and self._matches(_dumps({key: item}))
        return self._matches(_dumps({key: item})) and not self._matches(_dumps(item))

    def _matches(self, text: str) -> bool:
        return self._hide_patterns is not None and self._hide_patterns(text) != text

    def _clean_object(self, value: Any) -> Any:
        """Return any value as cleaned JSON data, or unchanged if it has nothing to hide."""
        data = as_data(value)
        clean = self.data(data)
        return value if clean == data else clean

    def _clean_attachment(self, attachment: Attachment) -> Attachment:
        """Clean the name, and the data if it is UTF-8 text. An image or a PDF cannot be checked."""
        data = attachment.data
        with contextlib.suppress(UnicodeDecodeError):
            data = self.text(data.decode()).encode()
        return attrs.evolve(
            attachment, data=data, name=attachment.name and self.text(attachment.name)
        )

    def _safe_exception(self, exception: BaseException | None) -> BaseException | None:
        """Drop an exception if printing it, with its causes, would show something sensitive."""
        printed = "" if exception is None else "".join(traceback.format_exception(exception))
        return exception if self.text(printed) == printed else None


def as_data(value: Any) -> Any:
    """Return the value as the model would see it with no output limit, but as JSON data."""
    return value if isinstance(value, str) else _parsed(render(value, None))


def _parsed(text: str) -> Any:
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    return text


def _is_table(data: dict[str, Any]) -> bool:
    """Return whether the data has the form of a data frame."""
    return isinstance(data.get("columns"), list) and isinstance(data.get("rows"), list)


def _could_be_sensitive(scalar: Any) -> bool:
    """Return whether to check a scalar. A fraction's digits would often match a card pattern."""
    if isinstance(scalar, float):
        return scalar.is_integer()
    return scalar is not None and not isinstance(scalar, bool)
