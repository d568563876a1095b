"""Each provider's way of writing tools, calls and results."""

import contextlib
import functools
import importlib
import json
from collections.abc import Iterable
from typing import Any, Protocol, cast

from toolcrib._calls import ToolCall, ToolResult
from toolcrib._errors import ToolcribError
from toolcrib._formats.common import Answered, Offer, new_id
from toolcrib._formats.fitting import Fitted, Rules, fit
from toolcrib._formats.names import meant_name, restore_keys, safe_names
from toolcrib._formats.strict import Budget
from toolcrib._registry import ToolRegistry
from toolcrib._schema.encoding import render
from toolcrib._text import suggest
from toolcrib._tools.base import Tool

FORMATS = ("openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "mcp")


class Format(Protocol):
    """A module of this package."""

    RULES: Rules

    def definition(self, offer: Offer) -> dict[str, Any]: ...

    def calls(self, reply: Any) -> Iterable[tuple[Any, Any, Any]]:
        """The name, the arguments and the id of each, as they were sent."""

    def messages(self, answers: list[Answered]) -> list[dict[str, Any]]: ...


def _module(name: str) -> Format:
    return cast(Format, importlib.import_module(f"{__name__}.{name.replace('-', '_')}"))


def _check_no_calls(reply: Any) -> None:
    """In the wrong format, a reply would seem to have none, and the loop would just end."""
    for name in FORMATS[:-1]:  # to MCP, anything with a name is a call
        found = None
        with contextlib.suppress(ToolcribError):
            found = next(iter(_module(name).calls(reply)), None)
        if found:
            raise ToolcribError(f'The reply has calls in another format, such as "{name}".')


class Wire:
    """One format, for the tools of one registry."""

    def __init__(self, name: str, registry: ToolRegistry) -> None:
        if name not in FORMATS:
            hint = suggest(str(name), FORMATS, "formats")
            raise ToolcribError(f'There is no format "{name}". {hint}')
        self._format = _module(name)
        self._registry, self._rules = registry, self._format.RULES

    def definitions(
        self, tools: Iterable[Tool], *, strict: bool = False, drops_nulls: bool = True
    ) -> list[dict[str, Any]]:
        """`drops_nulls` says that a null for an optional parameter will be read as left out."""
        strictness = self._rules.strict if strict else None
        budget, definitions = Budget(), []
        for tool in tools:
            fitted = self._fitted(tool, strictness) if strictness else None
            is_strict = bool(
                fitted and strictness and budget.admits(fitted, strictness, drops_nulls)
            )
            if not fitted or not is_strict:
                fitted = self._fitted(tool, self._rules)
            assert fitted  # only strict rules can refuse a schema
            description = render("\n\n".join(filter(None, (tool.description, fitted.notes))), None)
            name, schema = self._wire_name(tool.name), json.loads(fitted.text)
            offer = Offer(name, description, schema, is_strict if strict else None, tool)
            definitions.append(self._format.definition(offer))
        # Gemini's `tools` holds groups of declarations.
        return getattr(self._format, "tools", list)(definitions)

    def parse_calls(self, reply: Any) -> list[ToolCall]:
        calls: dict[str, ToolCall] = {}
        for name, arguments, call_id in self._format.calls(reply):
            call_id = str(call_id) if type(call_id) is int else call_id
            if not call_id or not isinstance(call_id, str) or call_id in calls:
                call_id = new_id()
            name = self._own_name(str(name or ""))
            if self._rules.key:
                arguments = self._with_own_keys(name, arguments)
            calls[call_id] = ToolCall(name, arguments, call_id)
        if not calls:
            _check_no_calls(reply)
        return list(calls.values())

    def render_results(self, results: Iterable[ToolResult]) -> list[dict[str, Any]]:
        answers = []
        for result in results:
            if result.call is None:
                raise ToolcribError("A result needs its call: ToolResult(text, call=call).")
            name = self._wire_name(result.metadata.get("called_as", result.call.name))
            answers.append(Answered(result, name, self._registry.get(result.call.name)))
        return self._format.messages(answers) if answers else []

    def safe_name(self, name: str) -> str:
        """Also for a name that no tool has, such as a model's mistake in a history."""
        name = self._wire_name(name)
        return safe_names([name], self._rules.name).get(name, name)

    def _fitted(self, tool: Tool, rules: Rules) -> Fitted | None:
        shape = tool.descriptor._shape
        if rules not in shape.exports:
            shape.exports[rules] = fit(shape.schema, rules)
        return cast(Fitted | None, shape.exports[rules])

    def _wire_name(self, name: str) -> str:
        return name if self._rules.name.fits(name) else self._renamed.get(name, name)

    def _own_name(self, name: str) -> str:
        if name in self._registry:
            return name
        # A namespace that the model put first stays there, for repair to take off or not.
        space, dot, bare = name.partition(".")
        own = {wire: own for own, wire in self._renamed.items()}
        return own.get(name) or space + dot + own.get(bare, bare)

    def _with_own_keys(self, name: str, arguments: Any) -> Any:
        """A name that needs repair is left for that, but its tool's keys are needed now."""
        meant = name if name in self._registry else meant_name(name, self._registry.names)
        fitted = self._fitted(self._registry[meant], self._rules) if meant else None
        if fitted and fitted.keys:
            return restore_keys(arguments, json.loads(fitted.text), fitted.keys)
        return arguments

    @functools.cached_property
    def _renamed(self) -> dict[str, str]:
        return safe_names(self._registry.names, self._rules.name)
