"""Rewriting a tool's examples as a model must send them under the exported schema."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from toolcrib._formats.adapting import AdaptedSchema, Rules
from toolcrib._formats.keys import replace_keys
from toolcrib._schema import Schema
from toolcrib._schema.encoding import dumps
from toolcrib._schema.shape import Shape


class AdaptedExample(NamedTuple):
    """An example as one provider gets it.

    Attributes:
        text: The arguments as JSON. Each request parses it to get a copy of its own.
        is_valid: Whether the exported schema accepts it. That schema can be narrower than the
            tool's own, for example because a strict object takes only the keys that it declares.
    """

    text: str
    is_valid: bool


def adapt_examples(
    examples: Sequence[dict[str, Any]], adapted: AdaptedSchema, rules: Rules
) -> list[AdaptedExample]:
    """Return the examples with the provider's keys, and with the nulls that strict mode needs."""
    schema = json.loads(adapted.text)
    is_valid = Shape(schema).validator.is_valid
    results = []
    for example in examples:
        # A lone surrogate cannot be sent.
        arguments = json.loads(dumps(example).encode(errors="replace"))
        if adapted.renamed_keys:
            arguments = replace_keys(arguments, schema, adapted.renamed_keys)
        if rules.is_strict:
            arguments = _with_nulls_for_omitted(arguments, schema)
        results.append(AdaptedExample(dumps(arguments), is_valid(arguments)))
    return results


def describe_examples(examples: Sequence[AdaptedExample]) -> str:
    """Return a paragraph for the tool's description, or "" if there are no examples."""
    if not examples:
        return ""
    return "\n".join(["Example arguments:", *(example.text for example in examples)])


def _with_nulls_for_omitted(value: Any, schema: Schema) -> Any:
    """Add null for each property that the value omits and a strict schema requires.

    A strict schema has no references, and each of its subschemas has one type or only an `anyOf`.
    """
    if not isinstance(value, dict | list):
        return value
    if "anyOf" in schema:
        candidates = []
        for alternative in schema["anyOf"]:
            filled = _with_nulls_for_omitted(value, alternative)
            if Shape(alternative).validator.is_valid(filled):
                candidates.append(filled)
        # With more nulls than it needs, the value could turn into another alternative.
        return min(candidates, key=lambda filled: len(dumps(filled)), default=value)
    if isinstance(value, list):
        return [_with_nulls_for_omitted(item, schema.get("items", {})) for item in value]

    properties = schema.get("properties", {})
    given = {
        key: _with_nulls_for_omitted(item, properties.get(key, {})) for key, item in value.items()
    }
    return dict.fromkeys(schema.get("required", ())) | given
