"""What a model is told about a tool, and what each provider makes of it."""

import collections
import json
import math
from collections.abc import Iterable, Iterator
from typing import Any

import jsonschema_rs

from toolcrib import Executor, Tool
from toolcrib_devtools._check.findings import ERROR, NOTE, WARNING, Finding
from toolcrib_devtools._schemas import Schema, parts, step, target, text, walk

_PROVIDERS = {
    "OpenAI": "openai-chat",
    "Anthropic": "anthropic",
    "Gemini": "gemini",
    "Ollama": "ollama",
}
_STRUCTURE = {
    "oneOf", "allOf", "not", "if", "contains", "prefixItems", "patternProperties", "propertyNames",
    "dependentRequired", "dependentSchemas", "unevaluatedItems", "unevaluatedProperties",
}  # fmt: skip
_BOUNDS = {
    "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength",
    "maxLength", "pattern", "format", "minItems", "maxItems", "uniqueItems", "minProperties",
    "maxProperties",
}  # fmt: skip
_CHARACTERS_A_TOKEN = 4


def tokens(tool: Tool) -> int:
    definition = Executor([tool.replace(hidden=False)]).schemas("openai-responses")[0]
    return math.ceil(len(json.dumps(definition, ensure_ascii=False)) / _CHARACTERS_A_TOKEN)


def check_definition(tool: Tool) -> Iterator[Finding]:
    executor = Executor([tool.replace(hidden=False)])
    schema = executor.schemas("mcp")[0]["inputSchema"]  # whole, and in one dialect
    for level, problem, fix in (
        *_descriptions(tool, schema),
        *_ignored_aliases(tool),
        *_defaults(schema),
        *_names(tool, executor, schema),
        *_losses(executor, schema),
    ):
        yield Finding(level, tool.name, problem, fix)


def check_descriptions_differ(tools: Iterable[Tool]) -> Iterator[Finding]:
    """Warn of each tool that has the description of an earlier one."""
    first_names: dict[str, str] = {}
    for tool in tools:
        description = " ".join(tool.description.casefold().split())
        first = first_names.setdefault(description, tool.name)
        if description and first != tool.name:
            yield Finding(
                WARNING,
                tool.name,
                f'It has the same description as "{first}", so a model cannot choose between them.',
                "Say in each description when to use that tool. To rename a tool, use aliases.",
            )


Fault = tuple[str, str, str]


def _ignored_aliases(tool: Tool) -> Iterator[Fault]:
    """Most options are class attributes, so it is easy to write this one that way too."""
    attribute = getattr(tool, "aliases", None)
    if attribute and isinstance(attribute, list | tuple) and not tool.descriptor.aliases:
        yield (
            WARNING,
            "Its attribute `aliases` has no effect on calls or on deny rules.",
            'If those are former names, write class NAME(Tool, aliases=["old_name"]).',
        )


def _descriptions(tool: Tool, root: Schema) -> Iterator[Fault]:
    if not tool.description.strip():
        yield ERROR, "It has no description.", "Give it a docstring that says when to use it."
    for path, schema in walk(root):
        for key, part in parts("properties", schema.get("properties")).items():
            if isinstance(part, dict) and not _is_described(part, root):
                yield (
                    WARNING if path else ERROR,  # a field's name often says enough
                    f'The parameter "{step(path, "properties", key)}" has no description.',
                    'Annotate it as Annotated[TYPE, "What it is"], or list it in the docstring.',
                )


def _is_described(schema: Schema, root: Schema) -> bool:
    """The description of its type will do, also for an optional one."""
    arms = [
        *schema.get("allOf", ()),
        *(a for a in schema.get("anyOf", ()) if a != {"type": "null"}),
    ]
    forms = [form for form in (schema, *(arms if len(arms) == 1 else ())) if isinstance(form, dict)]
    forms += [target(form["$ref"], root) for form in forms if "$ref" in form]
    return any(isinstance(form, dict) and form.get("description", "").strip() for form in forms)


def _defaults(root: Schema) -> Iterator[Fault]:
    stores = {key: root[key] for key in ("$defs", "definitions") if key in root}
    for path, schema in walk(root):
        if "default" in schema:
            try:
                validator = jsonschema_rs.validator_for(
                    stores | schema, offline=True, validate_formats=False
                )
            except ValueError:  # it refers to another place in the root
                continue
            if not validator.is_valid(schema["default"]):
                yield (
                    ERROR,
                    f'The default of "{path}", {text(schema["default"])}, breaks its own schema.',
                    "Change the default, or widen the type: None needs `| None`.",
                )


def _names(tool: Tool, executor: Executor, root: Schema) -> Iterator[Fault]:
    if (safe := executor.name_for(tool.name, "openai-chat")) != tool.name:
        yield (
            ERROR,
            f'Some providers refuse its name, so models see it as "{safe}".',
            "Use up to 64 letters, digits, _ and -, and start with a letter.",
        )
    own, kept = _keys(root), _keys(_exported(executor, "gemini"))
    for key in sorted(own - kept):
        if not (key.isascii() and key.isidentifier() and len(key) <= 64):
            yield (
                WARNING,
                f'Gemini refuses the parameter name "{key}", so it sees another.',
                "Use up to 64 letters, digits and _, and start with a letter.",
            )


def _losses(executor: Executor, root: Schema) -> Iterator[Fault]:
    losers = collections.defaultdict[tuple[str, ...], list[str]](list)
    for provider, format in _PROVIDERS.items():
        lost = _features(root) - _features(_exported(executor, format))
        losers[tuple(sorted(lost))].append(provider)
    for lost_features, providers in losers.items():
        problem = f"For {' and '.join(providers)}, words stand in for {', '.join(lost_features)}."
        if {*lost_features} - _BOUNDS:
            yield WARNING, problem, "Prefer flat parameters of one type each, or several tools."
        elif lost_features:
            yield NOTE, problem, "None is needed: calls are still checked against the whole schema."
    if not executor.schemas("openai-responses", strict=True)[0]["strict"]:
        yield (
            NOTE,
            "It cannot use OpenAI's strict mode.",
            "If you need that, avoid free maps, untyped values, tuples and recursion.",
        )


def _features(root: Schema) -> set[str]:
    found = {"a union at the root"} if root.keys() & {"anyOf", "oneOf"} else set()
    for _, schema in walk(root):
        found |= schema.keys() & (_STRUCTURE | _BOUNDS)
        if sum(arm != {"type": "null"} for arm in schema.get("anyOf", ())) > 1:
            found.add("a union")
        if (reference := schema.get("$ref")) and _leads_back(reference, root):
            found.add("a recursive type")
    return found


def _leads_back(reference: str, root: Schema) -> bool:
    reached, waiting = set[str](), [reference]
    while waiting:
        onward = {s["$ref"] for _, s in walk(target(waiting.pop(), root)) if "$ref" in s}
        waiting += onward - reached
        reached |= onward
    return reference in reached


def _keys(root: Schema) -> set[str]:
    return {key for _, schema in walk(root) for key in schema.get("properties", ())}


def _exported(executor: Executor, format: str) -> Schema:
    entry: Any = executor.schemas(format)[0]
    entry = entry.get("function") or entry.get("functionDeclarations", [entry])[0]
    schema: Schema = (
        entry.get("parameters") or entry.get("input_schema") or entry["parametersJsonSchema"]
    )
    return schema
