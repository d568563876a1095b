"""Translating tools, calls and results to and from each provider's format.

`FormatTranslator` is the entry point. Each provider has one module, which implements `Format`.
"""

import json
from collections.abc import Iterable
from typing import Any, Protocol, cast

from toolcrib._calls import ToolCall, ToolResult
from toolcrib._errors import ToolcribError
from toolcrib._formats import anthropic, gemini, mcp, ollama, openai_chat, openai_responses
from toolcrib._formats.adapting import AdaptedSchema, Rules, adapt
from toolcrib._formats.common import ExportedResult, ExportedTool, SentCall, new_id
from toolcrib._formats.examples import AdaptedExample, adapt_examples, describe_examples
from toolcrib._formats.former_keys import AcceptedKeys, with_former_keys
from toolcrib._formats.keys import restore_keys
from toolcrib._formats.names import (
    ToolNames,
    alias_names,
    meant_name,
    safe_names,
    tool_names,
    without_template_tokens,
)
from toolcrib._formats.strict import StrictBudget
from toolcrib._registry import ToolRegistry, alias_targets
from toolcrib._schema.encoding import dumps, render
from toolcrib._text import suggest
from toolcrib._tools.base import Tool, definition_of
from toolcrib._tools.listings import description_in


class Format(Protocol):
    """What the module of each provider defines."""

    RULES: Rules

    def write_tools(self, tools: list[ExportedTool]) -> list[dict[str, Any]]:
        """Return the value of a request's `tools` field."""

    def read_calls(self, reply: Any) -> Iterable[SentCall]:
        """Yield the calls in a reply. Raise ToolcribError if the reply is of the wrong kind."""

    def write_results(self, results: list[ExportedResult]) -> list[dict[str, Any]]:
        """Return the messages to append to the history."""


_FORMATS: dict[str, Format] = {
    "openai-chat": openai_chat,
    "openai-responses": openai_responses,
    "anthropic": anthropic,
    "gemini": gemini,
    "ollama": ollama,
    "mcp": mcp,
}
FORMATS = tuple(_FORMATS)


class FormatTranslator:
    """Translates between the tools of one registry and one provider's format.

    Create one for each use, because it does not notice later changes to the registry.
    """

    def __init__(self, name: str, registry: ToolRegistry) -> None:
        if name not in FORMATS:
            hint = suggest(str(name), FORMATS, "formats")
            raise ToolcribError(f'There is no format "{name}". {hint}')
        self._format = _FORMATS[name]
        self._rules = self._format.RULES
        self._registry = registry
        self._cached_names: ToolNames | None = None

    def definitions(
        self, tools: Iterable[Tool], *, strict: bool = False, drops_nulls: bool = True
    ) -> list[dict[str, Any]]:
        """Return the value of a request's `tools` field.

        Args:
            tools: The tools to offer.
            strict: Whether to use the provider's strict mode for each tool that allows it.
            drops_nulls: Whether the executor treats null for an optional parameter as omitted.
        """
        strict_rules = self._rules.strict if strict else None
        budget = StrictBudget(strict_rules, drops_nulls) if strict_rules else None
        exported = []
        for tool in tools:
            adapted = _strict_schema(tool, strict_rules) if strict_rules else None
            if strict_rules and budget and adapted and budget.admit(adapted):
                exported.append(self._export(tool, adapted, strict_rules))
            else:
                exported.append(self._export(tool, self._ordinary_schema(tool), self._rules))
        return self._format.write_tools(exported)

    def parse_calls(self, reply: Any) -> list[ToolCall]:
        """Return the calls in a reply, with unique ids and with the tools' own names and keys.

        An alias stays an alias, so that the result can be sent back under the name that was called.
        """
        calls: dict[str, ToolCall] = {}
        for sent in self._format.read_calls(reply):
            call_id = str(sent.id) if type(sent.id) is int else sent.id
            if not call_id or not isinstance(call_id, str) or call_id in calls:
                call_id = new_id()
            name = self._own_name(str(sent.name or ""))
            if sent.is_cut_off:
                arguments = _as_unfinished_json(sent.arguments)
            else:
                arguments = self._with_own_keys(name, sent.arguments)
            calls[call_id] = ToolCall(name, arguments, call_id)
        if not calls:
            _check_for_other_formats(reply)
        return list(calls.values())

    def render_results(self, results: Iterable[ToolResult]) -> list[dict[str, Any]]:
        """Return the messages that give the results to the model."""
        exported = []
        for result in results:
            if result.call is None:
                raise ToolcribError("A result needs its call: ToolResult(text, call=call).")
            name = self._exported_name(result.metadata.get("called_as", result.call.name))
            exported.append(ExportedResult(result, name, self._registry.get(result.call.name)))
        return self._format.write_results(exported) if exported else []

    def safe_name(self, name: str) -> str:
        """Return the name under which a tool is offered, given its real name or an alias.

        A name that no tool has gets a spelling that the provider accepts. A history may contain
        such a name, if the model made a mistake. Template tokens are removed from it, so that the
        model does not learn them as a part of the name.
        """
        if name not in self._registry:
            name = without_template_tokens(name)
        tool = self._registry.get(name)
        if tool is not None and (tool.name == name or name not in self._names().own):
            return self._exported_name(tool.name)
        return safe_names([name], self._rules.tool_alphabet).get(name, name)

    def _export(self, tool: Tool, adapted: AdaptedSchema, rules: Rules) -> ExportedTool:
        in_field = []
        in_description = []
        for example in _adapted_examples(tool, adapted, rules):
            # The provider refuses the whole request if an example in its field is not valid.
            if self._rules.supports_examples and example.is_valid:
                in_field.append(json.loads(example.text))
            else:
                in_description.append(example)
        paragraphs = [
            _deprecation_notice(tool),
            description_in(self._registry, tool),
            adapted.notes,
            describe_examples(in_description),
        ]
        return ExportedTool(
            name=self._exported_name(tool.name),
            description=render("\n\n".join(filter(None, paragraphs)), None),
            schema=json.loads(adapted.text),
            is_strict=rules.is_strict,
            examples=in_field,
            tool=tool,
        )

    def _ordinary_schema(self, tool: Tool) -> AdaptedSchema:
        adapted = _adapted_schema(tool, self._rules)
        assert adapted is not None  # Only strict rules can refuse a schema.
        return adapted

    def _names(self) -> ToolNames:
        if self._cached_names is None:
            self._cached_names = tool_names(tuple(self._registry.names), self._rules.tool_alphabet)
        return self._cached_names

    def _alias_names(self) -> ToolNames:
        aliases = alias_targets(self._registry)
        return alias_names(self._registry.names, aliases, self._rules.tool_alphabet)

    def _exported_name(self, name: str) -> str:
        if self._rules.tool_alphabet.allows(name):
            return name
        return self._names().safe.get(name) or self._alias_names().safe.get(name, name)

    def _own_name(self, name: str) -> str:
        """Return the real name or the alias that the provider's spelling stands for."""
        tool = self._registry.get(name)
        if tool is not None and tool.name == name:
            return name
        if name in self._names().own:  # An offered name wins over another tool's alias.
            return self._names().own[name]
        if tool is not None:
            return name
        own = {**self._alias_names().own, **self._names().own}
        if name in own:
            return own[name]
        # If the model put a namespace first, keep it. Repair decides whether to remove it.
        namespace, dot, rest = name.partition(".")
        return namespace + dot + own.get(rest, rest)

    def _with_own_keys(self, name: str, arguments: Any) -> Any:
        """Undo the renaming of the keys that the provider would have refused."""
        if self._rules.key_alphabet is None:
            return arguments
        tool = self._registry.get(name)
        if tool is None:
            # A wrong name is repaired later, but the keys of the tool that it means are needed now.
            meant = meant_name(name, self._registry.names, alias_targets(self._registry))
            if meant is None:
                return arguments
            tool = self._registry[meant]
        schema, renamed_keys = _accepted_keys(tool, self._ordinary_schema(tool), self._rules)
        return restore_keys(arguments, schema, renamed_keys) if renamed_keys else arguments


def _adapted_schema(tool: Tool, rules: Rules) -> AdaptedSchema | None:
    """Return the tool's schema under some rules. The result is cached with the schema."""
    shape = definition_of(tool).shape
    if rules not in shape.exports:
        shape.exports[rules] = adapt(shape.schema, rules)
    return cast(AdaptedSchema | None, shape.exports[rules])


def _strict_schema(tool: Tool, rules: Rules) -> AdaptedSchema | None:
    """Return the tool's strict schema, unless it has none or that would forbid an example."""
    adapted = _adapted_schema(tool, rules)
    if adapted and all(example.is_valid for example in _adapted_examples(tool, adapted, rules)):
        return adapted
    return None


def _adapted_examples(tool: Tool, adapted: AdaptedSchema, rules: Rules) -> list[AdaptedExample]:
    """Return the tool's examples under some rules. The result is cached with the schema."""
    definition = definition_of(tool)
    examples = definition.descriptor.examples
    if not examples:
        return []
    exports = definition.shape.exports
    key = (rules, dumps(examples))  # Tools with different examples can share a schema.
    if key not in exports:
        exports[key] = adapt_examples(examples, adapted, rules)
    return cast(list[AdaptedExample], exports[key])


def _accepted_keys(tool: Tool, adapted: AdaptedSchema, rules: Rules) -> AcceptedKeys:
    """Return the keys that a model may send to the tool. The result is cached with the schema."""
    shape = definition_of(tool).shape
    key = (rules, AcceptedKeys)
    if key not in shape.exports:
        if shape.aliases and rules.key_alphabet:
            shape.exports[key] = with_former_keys(
                shape.schema, shape.aliases, adapted.renamed_keys, rules.key_alphabet
            )
        else:
            shape.exports[key] = AcceptedKeys(json.loads(adapted.text), adapted.renamed_keys)
    return cast(AcceptedKeys, shape.exports[key])


def _deprecation_notice(tool: Tool) -> str:
    """Return the paragraph that starts a deprecated tool's description, or ""."""
    reason = definition_of(tool).descriptor.deprecated
    if reason is None:
        return ""
    notice = f"Deprecated: {reason}"
    # A tool that another toolcrib serves over MCP arrives with the notice in its description.
    return "" if tool.description.startswith(notice) else notice


def _as_unfinished_json(arguments: Any) -> str:
    """Return the arguments without their closing brace, so that the executor refuses them."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, default=str)
    return text.rstrip().removesuffix("}") or "{"


def _check_for_other_formats(reply: Any) -> None:
    """Raise if a reply that seems to have no calls has some in another format.

    Otherwise, naming the wrong format would end the caller's loop silently.
    """
    for name, other in _FORMATS.items():
        if name == "mcp":
            continue  # MCP treats any object with a name as a call.
        try:
            first_call = next(iter(other.read_calls(reply)), None)
        except ToolcribError:
            continue
        if first_call is not None:
            raise ToolcribError(f'The reply has calls in another format, such as "{name}".')
