"""Storing a result that is too long, and writing the shorter text that the model receives."""

import logging

from toolcrib import Tool, ToolCall, ToolContext, ToolRegistry, ToolResult, on_overflow, render
from toolcrib_results._json import Document, find_document
from toolcrib_results._reader import IS_PAGE, Reader
from toolcrib_results._shape import describe_shape, example_query
from toolcrib_results._store import StoreError

RESULT_ID = "toolcrib.result_id"

_MAX_SHAPE_LENGTH = 800
_MAX_EXAMPLE_LENGTH = 80
_MIN_LIMIT_FOR_ADVICE = 800  # under a lower output limit, the notice only names the tool and the id
_MIN_LIMIT_FOR_SUMMARY = 200

_log = logging.getLogger("toolcrib")


@on_overflow
async def shorten(call: ToolCall, result: ToolResult) -> ToolResult:
    """Store a result that is over the output limit, and return it cut, with a notice."""
    import asyncio  # which `toolcrib list` does not need

    if IS_PAGE in result.metadata:  # Middleware has made a page too long. Do not store it again.
        return result
    return await asyncio.to_thread(_shortened, result, call.context)


def _shortened(result: ToolResult, context: ToolContext) -> ToolResult:
    text, limit = result.content, context.max_output
    assert limit is not None
    document = find_document(text)
    structure = document if document and _can_cut_by_items(text, document) else None
    notice = _summary(text, document, limit)
    offered = _offered_reader(context.executor.registry)
    if offered is None:
        return result.replace(content=_with_notice(text, structure, notice, limit))
    tool, reader = offered
    try:
        result_id = reader.store.add(text, context.caller)
    except StoreError as error:
        _log.warning("%s", error)
        notice += " The rest could not be kept."
        return result.replace(content=_with_notice(text, structure, notice, limit))

    def content(offset: int) -> str:
        advice = _advice(tool, result_id, document, limit, offset)
        return _with_notice(text, structure, f"{notice} {advice}", limit)

    # The notice gives the offset of the first cut, but its own length moves that cut. So find the
    # cut in a draft that has the longest possible offset.
    first_cut = _common_length(text, content(len(text)))
    metadata = {**result.metadata, RESULT_ID: result_id}
    return result.replace(content=content(first_cut), metadata=metadata)


def _offered_reader(registry: ToolRegistry) -> tuple[Tool, Reader] | None:
    """Find `read_result` under whatever name it has, unless the model cannot call it."""
    for tool in registry:
        reader = getattr(getattr(tool, "execute", None), "__self__", None)
        if isinstance(reader, Reader) and tool.hidden is not True:
            return tool, reader
    return None


def _summary(text: str, document: Document | None, limit: int) -> str:
    if limit < _MIN_LIMIT_FOR_SUMMARY:
        return "Cut."
    size = f"This result was cut. It has {len(text):,} characters"
    if document is None:
        lines = text.count("\n") + (not text.endswith("\n"))
        return f"{size} in {lines:,} lines." if lines > 1 else f"{size}."
    shape = describe_shape(document.data, min(_MAX_SHAPE_LENGTH, limit // 5))
    return f"{size} of JSON, shaped {shape}."


def _advice(tool: Tool, result_id: str, document: Document | None, limit: int, offset: int) -> str:
    if limit < _MIN_LIMIT_FOR_ADVICE:
        return f'More: {tool.name}(id="{result_id}")'
    options = [f"offset={offset} to read on", 'search="some text" to find a place']
    if document is not None and len(example := example_query(document.data)) < _MAX_EXAMPLE_LENGTH:
        options.append(f"a JMESPath query such as {example}")
    where = " (search for that tool)" if tool.hidden else ""  # the finder has hidden it
    return (
        f'For the rest, call {tool.name}{where} with id="{result_id}" and {", or ".join(options)}.'
    )


def _can_cut_by_items(text: str, document: Document) -> bool:
    """Return whether rendering the data again gives exactly the same text.

    Any other JSON is cut as text, because the model must see the same characters that it searches.
    """
    return render(document.data, None) == text[document.start : document.end]


def _with_notice(text: str, structure: Document | None, notice: str, limit: int) -> str:
    """Cut as the executor does: items from the middle of a structure, or characters from text."""
    ending = f"\n\n[{notice}]"
    room = max(limit - len(ending), 0)
    if structure is not None:
        before, after = text[: structure.start], text[structure.end :]
        if len(before) + len(after) < room / 2:
            text = before + render(structure.data, room - len(before) - len(after)) + after
    # The slice is for a limit so low that even the marker of the cut does not fit.
    return render(text, room)[:room] + ending


def _common_length(first: str, second: str) -> int:
    """Return how many characters two texts start with in common."""
    pairs = enumerate(zip(first, second, strict=False))
    return next((index for index, (one, other) in pairs if one != other), 0)
