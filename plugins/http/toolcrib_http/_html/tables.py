"""Tables as text, with each value in its own row and column."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

from toolcrib_http._html.tree import CELLS, ROW_GROUPS, integer
from toolcrib_http._html.writer import Block

_MAX_COLSPAN = 1000  # as in a browser
_MAX_REPEATED_LENGTH = 200
_MAX_DATA_CELL_LENGTH = 1000

Row = list[Element]


class _Slot(NamedTuple):
    """A place in the grid: the cell that covers it, and where that cell starts."""

    cell: Element
    row: int
    column: int


def row_groups(table: Element) -> list[list[Row]]:
    """Return a table's cells by row group and row, in the order in which a browser shows them."""
    groups: dict[Element, dict[Element, Row]] = {}
    for cell, row, group in _cells(table, table, table):
        cells = groups.setdefault(group, {}).setdefault(row, [])
        if cell is not None:
            cells.append(cell)
    order = sorted(groups, key=lambda group: {"thead": -1, "tfoot": 1}.get(group.tag, 0))
    return [list(groups[group].values()) for group in order]


def is_layout(table: Element, contents: Mapping[Element, Sequence[Block]]) -> bool:
    """Return whether a table only arranges parts of the page, and has no rows of data."""
    if table.get("role") in ("presentation", "none"):
        return True
    if any(cell.tag == "th" for cell in contents):
        return False
    if len(contents) == 1:
        return True
    filled = [blocks for blocks in contents.values() if blocks]
    long_cells = sum(_is_part_of_a_page(blocks) for blocks in filled)
    # Many rows of short cells are data, even if a few cells are long.
    return long_cells > 0 and (len(filled) <= 3 or _holds_most_text(filled))


def has_header(table: Element, groups: list[list[Row]]) -> bool:
    """Return whether the first row names the columns."""
    first_row = next(row for group in groups for row in group if row)
    return table.find("thead") is not None or first_row[-1].tag == "th"


def grid(groups: list[list[Row]], contents: Mapping[Element, Sequence[Block]]) -> list[list[str]]:
    """Return the text of each row. A merged cell is repeated in each place that it covers."""
    rows = [row for group in groups for row in _assign_slots(group)]
    # A column in which no cell starts, as after colspan="100", would only repeat its neighbour.
    columns = sorted({slot.column for _, slots in rows for slot in slots.values()})
    texts = {cell: _cell_text(blocks) for cell, blocks in contents.items()}
    lines = []
    for number, slots in rows:
        line = [_slot_text(slots.get(column), number, column, texts) for column in columns]
        if len({slot.cell for slot in slots.values()}) == 1 and slots.keys() >= {*columns}:
            line = line[:1]  # a subheading or a note across the whole table
        if any(line):
            lines.append(line)
    return lines


def as_text(rows: list[list[str]]) -> str:
    """Return a table with a bar before each cell."""
    lines = []
    for row in rows:
        filled = max(index for index, text in enumerate(row) if text) + 1
        lines.append(" ".join(f"| {_escape(text)}".rstrip() for text in row[:filled]))
    return "\n".join(lines)


def as_markdown(rows: list[list[str]], has_header: bool) -> str:
    """Return a Markdown table. Its header is empty if the page's table has none."""
    width = max(map(len, rows))
    header, *body = rows if has_header else [[], *rows]
    padded = [row + [""] * (width - len(row)) for row in [header, ["---"] * width, *body]]
    return "\n".join(f"| {' | '.join(map(_escape, row))} |" for row in padded)


def as_one_line(rows: list[list[str]]) -> str:
    """Return a nested table on one line, such as `[[a; 1], [b; 2]]`."""
    return "[" + ", ".join(f"[{'; '.join(row)}]" for row in rows) + "]"


def _cells(
    parent: Element, row: Element, group: Element
) -> Iterator[tuple[Element | None, Element, Element]]:
    """Yield each cell with its row and row group, and None at the start of each row."""
    for child in parent:
        if child.tag in CELLS:
            yield child, row, group
        elif child.tag == "tr":
            yield None, child, group
            yield from _cells(child, child, group)
        elif child.tag in ROW_GROUPS:
            yield from _cells(child, child, child)
        elif child.tag not in ("table", "template"):  # such as a form around the rows
            yield from _cells(child, row, group)


def _is_part_of_a_page(blocks: Sequence[Block]) -> bool:
    return any(block.kind in ("heading", "code") for block in blocks) or (
        len(blocks) > 1 and _length(blocks) > _MAX_DATA_CELL_LENGTH
    )


def _holds_most_text(cells: list[Sequence[Block]]) -> bool:
    lengths = [_length(blocks) for blocks in cells]
    return max(lengths) > max(_MAX_DATA_CELL_LENGTH, sum(lengths) / 2)


def _length(blocks: Sequence[Block]) -> int:
    return sum(len(block.plain) for block in blocks)


def _assign_slots(rows: list[Row]) -> list[tuple[int, dict[int, _Slot]]]:
    """Return each row's number, and which cell covers each of its columns."""
    placed: list[dict[int, _Slot]] = [{} for _ in rows]
    for number, row in enumerate(rows):
        column = 0
        for cell in row:
            while column in placed[number]:
                column += 1
            width = min(max(integer(cell, "colspan") or 1, 1), _MAX_COLSPAN)
            height = integer(cell, "rowspan")
            end = len(rows) if height == 0 else number + max(height or 1, 1)
            covered = dict.fromkeys(range(column, column + width), _Slot(cell, number, column))
            for slots in placed[number:end]:
                slots.update(covered)
            column += width
    return list(enumerate(placed))


def _slot_text(slot: _Slot | None, row: int, column: int, texts: Mapping[Element, str]) -> str:
    if slot is None:
        return ""
    text = texts[slot.cell]
    if len(text) <= _MAX_REPEATED_LENGTH or (row, column) == (slot.row, slot.column):
        return text
    return "(as above)" if row > slot.row else "(as on the left)"


def _cell_text(blocks: Sequence[Block]) -> str:
    lines = [f"`{block.plain}`" if block.kind == "code" else block.text for block in blocks]
    return "\n".join(lines).replace("\n", "<br>")


def _escape(text: str) -> str:
    return text.replace("|", r"\|")
