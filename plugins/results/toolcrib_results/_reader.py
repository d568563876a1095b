"""The tool `read_result`."""

from typing import Annotated

from annotated_types import Ge

from toolcrib import ToolContext, ToolError, ToolResult
from toolcrib_results._limits import run_within_limits
from toolcrib_results._passages import read_page, search_text
from toolcrib_results._query import run_query
from toolcrib_results._store import Store, StoreError

IS_PAGE = "toolcrib.result_page"  # the metadata key that marks a result of `read_result`

_DEFAULT_LIMIT = 20_000  # for an executor that has no output limit of its own


class Reader:
    """Provides the tool `read_result` for one store."""

    def __init__(self, store: Store) -> None:
        self.store = store

    async def read_result(
        self,
        id: Annotated[str, "The id in the notice of the result that was cut"],
        offset: Annotated[int, Ge(0), "The character at which to start reading or searching"] = 0,
        search: Annotated[str | None, "Literal text to find; not a regular expression"] = None,
        query: Annotated[
            str | None, "JMESPath, for JSON: items[?id == `7`] or [?name == 'Ann'].email"
        ] = None,
        *,
        context: ToolContext,
    ) -> ToolResult:
        """Read more of a tool's result that was cut, without running that tool again. Give an
        offset for a page of it, search to find text in it, or query to select from its JSON."""
        import asyncio  # which `toolcrib list` does not need

        # A tenth is left free for what middleware may add, since a page must not be cut again.
        max_length = (context.max_output or _DEFAULT_LIMIT) * 9 // 10
        text = await asyncio.to_thread(self._load, id, context)
        projection = await run_query(query, text) if query else None
        if projection is not None:
            text = projection.text

        if search:
            result = await run_within_limits(
                "search", search_text, text, search, offset, max_length
            )
        elif projection is None:
            result = read_page(text, offset, max_length)
        elif offset == 0 and len(text) <= max_length:
            result = ToolResult(text + projection.hint, value=projection.value)
        else:
            result = read_page(text, offset, max_length).replace(value=projection.value)
        # Without `call`, the executor would replace a projection of None with the text.
        return result.replace(metadata={IS_PAGE: True}, call=context.call)

    def _load(self, result_id: str, context: ToolContext) -> str:
        try:
            text = self.store.get(result_id.strip(), context.caller)
        except StoreError as error:
            raise RuntimeError(error) from None  # not a ToolError, so that mask_errors applies
        if text is not None:
            return text

        message = f'There is no result with the id "{result_id[:40]}": it has expired, '
        if self.store.path is None:
            message += (
                "or the id is wrong, or another process made it and the setting path is unset."
            )
        else:
            message += "or the id is wrong."
        # An MCP server's notice names its own tool, without the prefix that it has here.
        readers = [
            tool.name
            for tool in context.executor.registry
            if tool.name.endswith("read_result") and not tool.hidden
        ]
        if others := [name for name in readers if name != context.call.name]:
            message += f" If the result came from a server, use its tool: {' or '.join(others)}."
        raise ToolError(f"{message} Repeat the first call only if that is safe.")
