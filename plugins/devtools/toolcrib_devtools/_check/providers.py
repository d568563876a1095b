"""Checking how much of a tool's definition survives in each model provider's format."""

import collections
import json
import math
from collections.abc import Iterator
from typing import Any

from toolcrib import Executor, Tool
from toolcrib_devtools._check.findings import ERROR, NOTE, WARNING, Finding
from toolcrib_devtools._schemas import Schema, resolve_reference, walk

_FORMATS_BY_PROVIDER = {
    "OpenAI": "openai-chat",
    "Anthropic": "anthropic",
    "Gemini": "gemini",
    "Ollama": "ollama",
}
_STRUCTURE_KEYWORDS = {
    "oneOf", "allOf", "not", "if", "contains", "prefixItems", "patternProperties", "propertyNames",
    "dependentRequired", "dependentSchemas", "unevaluatedItems", "unevaluatedProperties",
}  # fmt: skip
_BOUND_KEYWORDS = {
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength",
    "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems", "minProperties",
    "maxProperties",
}  # fmt: skip
_CHARACTERS_PER_TOKEN = 4


def estimate_tokens(tool: Tool) -> int:
    """Return roughly how many tokens a tool's definition adds to a request."""
    definition = _executor_for(tool).schemas("openai-responses")[0]
    return math.ceil(len(json.dumps(definition, ensure_ascii=False)) / _CHARACTERS_PER_TOKEN)


def full_schema(tool: Tool) -> Schema:
    """Return a tool's input schema in MCP's format, which drops nothing and has one dialect."""
    schema: Schema = _executor_for(tool).schemas("mcp")[0]["inputSchema"]
    return schema


def check_providers(tool: Tool, root: Schema) -> Iterator[Finding]:
    """Check for names and schema features that a provider does not accept.

    Args:
        tool: The tool to check.
        root: Its `full_schema`.
    """
    executor = _executor_for(tool)
    yield from _check_names(tool.name, executor, root)
    yield from _check_features(tool.name, executor, root)
    if not executor.schemas("openai-responses", strict=True)[0]["strict"]:
        yield Finding(
            NOTE,
            tool.name,
            "It cannot use OpenAI's strict mode.",
            "If you need that mode, avoid dicts with arbitrary keys, untyped values, tuples and "
            "recursive types.",
        )


def _executor_for(tool: Tool) -> Executor:
    return Executor([tool.replace(hidden=False)])  # A hidden tool would have no exported schema.


def _check_names(name: str, executor: Executor, root: Schema) -> Iterator[Finding]:
    safe_name = executor.name_for(name, "openai-chat")
    if safe_name != name:
        yield Finding(
            ERROR,
            name,
            f'Some providers refuse its name, so models see it as "{safe_name}".',
            "Use up to 64 letters, digits, _ and -, and start with a letter.",
        )
    missing = _property_names(root) - _property_names(_exported_schema(executor, "gemini"))
    for key in sorted(missing):
        if not (key.isascii() and key.isidentifier() and len(key) <= 64):
            yield Finding(
                WARNING,
                name,
                f'Gemini refuses the parameter name "{key}", so it is sent under another name.',
                "Use up to 64 letters, digits and _, and start with a letter.",
            )


def _check_features(name: str, executor: Executor, root: Schema) -> Iterator[Finding]:
    """Yield one finding for each group of providers that lack the same features."""
    providers_by_features: dict[frozenset[str], list[str]] = collections.defaultdict(list)
    for provider, format in _FORMATS_BY_PROVIDER.items():
        if unsupported := _features(root) - _features(_exported_schema(executor, format)):
            providers_by_features[frozenset(unsupported)].append(provider)

    for features, providers in providers_by_features.items():
        problem = (
            f"The schema for {' and '.join(providers)} cannot express "
            f"{', '.join(sorted(features))}, so that moves into the description."
        )
        if features <= _BOUND_KEYWORDS:
            fix = "None is needed, because calls are still checked against the whole schema."
            yield Finding(NOTE, name, problem, fix)
        else:
            fix = "Prefer flat parameters of one type each, or several tools."
            yield Finding(WARNING, name, problem, fix)


def _features(root: Schema) -> set[str]:
    """Return the features of a schema that some provider may not support."""
    features = set()
    if "anyOf" in root or "oneOf" in root:
        features.add("a union at the root")
    for _, schema in walk(root):
        features |= schema.keys() & (_STRUCTURE_KEYWORDS | _BOUND_KEYWORDS)
        members = [member for member in schema.get("anyOf", ()) if member != {"type": "null"}]
        if len(members) > 1:
            features.add("a union")
        reference = schema.get("$ref")
        if reference and _is_recursive(reference, root):
            features.add("a recursive type")
    return features


def _is_recursive(reference: str, root: Schema) -> bool:
    reached: set[str] = set()
    pending = [reference]
    while pending:
        target = resolve_reference(pending.pop(), root)
        references = {schema["$ref"] for _, schema in walk(target) if "$ref" in schema}
        pending += references - reached
        reached |= references
    return reference in reached


def _property_names(root: Schema) -> set[str]:
    return {key for _, schema in walk(root) for key in schema.get("properties", ())}


def _exported_schema(executor: Executor, format: str) -> Schema:
    """Return the input schema of the executor's only tool, wherever the format puts it."""
    entry: Any = executor.schemas(format)[0]
    entry = entry.get("function") or entry.get("functionDeclarations", [entry])[0]
    schema: Schema = (
        entry.get("parameters") or entry.get("input_schema") or entry["parametersJsonSchema"]
    )
    return schema
