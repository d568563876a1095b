"""One page of a file."""

from collections.abc import Iterator

from toolcrib import Attachment, ToolError, ToolResult
from toolcrib_files._content import Content, opened
from toolcrib_files._roots import Place
from toolcrib_files._settings import Settings

_LARGEST_IMAGE = 5_000_000
_LARGEST_COUNTED = 20_000_000  # in a larger file, counting the lines would cost more than the page


def read(
    place: Place, settings: Settings, first: int, limit: int | None, room: int, advice: str
) -> ToolResult:
    """Lines from `first` in `room` characters. `advice` says how to read on at line `{}`."""
    with opened(place, settings) as content:
        if content.encoding is None:
            return _described(place, content)
        blocks = content.blocks()
        text = _skip(blocks, first - 1, place)
        while len(text) <= room and (block := next(blocks, None)) is not None:
            text += block
        page = text if len(text) <= room else text[: text.rfind("\n", 0, room) + 1 or room]
        if limit and page.count("\n") >= limit:
            page = page[: len(page) - len(page.split("\n", limit)[-1])]
        shown = content.encoding.shown(page) or "[The file is empty.]"
        if page != text:
            last = first + page.count("\n", 0, -1)
            whole = f"a file of {content.size:,} bytes"
            if content.size <= _LARGEST_COUNTED:
                whole = str(first + "".join((text, *blocks)).count("\n", 0, -1))
            cut = "" if page.endswith("\n") else f"Line {last} is cut short here. "
            advice = "To see more of it, search it." if whole == str(last) else advice
            shown += f"\n[{cut}Lines {first}-{last} of {whole}. {advice.format(last + 1)}]"
        return ToolResult(shown, metadata={"encoding": content.encoding.name})


def _skip(blocks: Iterator[str], lines: int, place: Place) -> str:
    """The rest of the block in which the line after that many starts."""
    passed, ending = 0, "\n"
    for block in filter(None, blocks):
        count = block.count("\n")
        if passed + count >= lines and (rest := block.split("\n", lines - passed)[-1]):
            return rest
        passed, ending = passed + count, block[-1]
    if lines:
        total = passed + (ending != "\n")
        raise ToolError(f"{place.label} ends at line {total}. Use a smaller offset.")
    return ""


def _described(place: Place, content: Content) -> ToolResult:
    kind = content.media_type or "application/octet-stream"
    facts = f"({kind}, {content.size:,} bytes)"
    if not kind.startswith("image/"):
        return ToolResult(f"{place.label} is a binary file {facts}. It cannot be shown as text.")
    if content.size > _LARGEST_IMAGE:
        return ToolResult(f"{place.label} is an image {facts}, and too large to attach.")
    image = Attachment(content.file.read(_LARGEST_IMAGE), kind, place.path.name)
    return ToolResult(f"{place.label} is an image {facts}, attached.", attachments=[image])
