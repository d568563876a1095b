"""Each provider's way of writing tools, calls and results."""

from collections.abc import Iterable
from typing import Any, Protocol

from toolcrib._calls import ToolCall, ToolResult
from toolcrib._errors import ToolcribError
from toolcrib._formats import openai_chat
from toolcrib._text import suggest
from toolcrib._tools.descriptor import ToolDescriptor


class Format(Protocol):
    def definition(self, descriptor: ToolDescriptor) -> dict[str, Any]: ...

    def parse_calls(self, reply: Any) -> list[ToolCall]: ...

    def render_results(self, results: Iterable[ToolResult]) -> list[dict[str, Any]]: ...


FORMATS: dict[str, Format] = {"openai-chat": openai_chat}


def get_format(name: str) -> Format:
    if name not in FORMATS:
        raise ToolcribError(f'There is no format "{name}". {suggest(name, FORMATS, "formats")}')
    return FORMATS[name]
