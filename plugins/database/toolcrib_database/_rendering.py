"""A query's outcome as text for the model. Whatever is left out, the text says how to get it."""

import json
import math
from collections.abc import Iterator, Sequence
from typing import Any

from toolcrib_database._engine import Outcome

_ROOM_FOR_NOTICES = 330
_LONGEST_CELL = 2000  # among several rows that do not all fit
_LONGEST_BINARY = 32


def render_outcome(outcome: Outcome, offset: int, max_output: int | None) -> str:
    """Return the columns and each row as a line of JSON, followed by a line that counts them.

    Args:
        outcome: What the statement gave.
        offset: How many rows were skipped before these.
        max_output: The output limit. The text stops at the last whole row that fits. One row that
            is longer, and the rows of a change, are left for the executor to cut.
    """
    if not outcome.columns:
        return "Done." if outcome.changed is None else f"Done: {_count(outcome.changed)} changed."
    heading = json.dumps(outcome.columns, ensure_ascii=False)

    if outcome.changed is not None:  # Offer no next page: a change must not be repeated.
        lines = [_line(row) for row in outcome.rows]
        notices = [f"Done: {_count(outcome.changed)} changed."]
        if outcome.truncated:
            notices.append(f"Truncated: only the first {_count(len(lines))}.")
    else:
        room = (max_output or math.inf) - len(heading) - 1
        lines, first_cut_row = _fit(outcome.rows, room)
        notices = list(_notices(outcome, len(lines), first_cut_row, offset))
    if any(_has_long_binary(row) for row in outcome.rows[: len(lines)]):
        notices.append("To read binary data, select substr() of it as hex.")

    footer = " ".join(notices)
    if len(notices) == 1 and outcome.changed is None:  # A count alone is not a sentence.
        footer = footer.removesuffix(".")
    return "\n".join([heading, *lines, f"({footer})"])


def _fit(rows: Sequence[Sequence[Any]], room: float) -> tuple[list[str], int | None]:
    """Return the lines that fit, and the position of the first one that has a cut value."""
    room -= _ROOM_FOR_NOTICES
    lines = _first_lines(rows, room, longest_cell=None)
    if len(rows) <= 1 or (len(lines) == len(rows) and len(lines[0]) <= room):
        return lines, None
    lines = _first_lines(rows, room, _LONGEST_CELL)
    cut_rows = (position for position, line in enumerate(lines) if line != _line(rows[position]))
    return lines, next(cut_rows, None)


def _first_lines(rows: Sequence[Sequence[Any]], room: float, longest_cell: int | None) -> list[str]:
    """Return the lines that fit, and always the first one."""
    lines: list[str] = []
    for row in rows:
        line = _line(row, longest_cell)
        room -= len(line) + 1
        if room < 0 and lines:
            break
        lines.append(line)
    return lines


def _notices(outcome: Outcome, shown: int, first_cut_row: int | None, offset: int) -> Iterator[str]:
    count = _count(shown) + (f" after offset {offset}" if offset else "")
    if outcome.truncated or shown < len(outcome.rows):
        yield f"Truncated: only the first {count}."
        yield f"For the next rows, repeat the call with offset={offset + shown}."
    else:
        yield f"{count}."
    if first_cut_row is not None:
        yield (
            "For a row with its values uncut, repeat the call with limit=1 and that row's offset, "
            f"such as offset={offset + first_cut_row}."
        )


def _line(row: Sequence[Any], longest_cell: int | None = None) -> str:
    cells = [_cell(value, longest_cell) for value in row]
    return json.dumps(cells, ensure_ascii=False, default=str)


def _cell(value: Any, longest: int | None) -> Any:
    if isinstance(value, list):
        return [_cell(item, longest) for item in value]
    if isinstance(value, bytes):
        if len(value) > _LONGEST_BINARY:
            return f"[{len(value):,} bytes of binary data]"
        return f"x'{value.hex()}'"
    if longest and isinstance(value, str) and len(value) > longest:
        return f"{value[:longest]}[... {len(value) - longest:,} characters cut]"
    return value


def _has_long_binary(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_has_long_binary, value))
    return isinstance(value, bytes) and len(value) > _LONGEST_BINARY


def _count(rows: int) -> str:
    return "1 row" if rows == 1 else f"{rows:,} rows"
