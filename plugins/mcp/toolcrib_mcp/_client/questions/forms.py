"""The fields of a server's form, and parsing what a user types into them."""

import math
from collections.abc import Mapping
from typing import Any

import attrs

from toolcrib_mcp._client.schemas import validator_for

_BOOLEANS = {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}


@attrs.frozen
class Field:
    """One property of a form's JSON Schema."""

    name: str
    schema: Mapping[str, Any]
    is_required: bool

    @property
    def default(self) -> Any:
        return self.schema.get("default")

    @property
    def kind(self) -> str:
        """The JSON type."""
        return str(self.schema.get("type", "string"))

    @property
    def choices(self) -> list[tuple[Any, str]]:
        """The values to choose from, each with its label. Empty if any value can be entered."""
        schema = _object(self.schema.get("items")) if self.kind == "array" else self.schema
        if options := [*map(_object, _list(schema.get("oneOf") or schema.get("anyOf")))]:
            options = [each for each in options if "const" in each]
            return [(each["const"], str(each.get("title", each["const"]))) for each in options]
        values, labels = _list(schema.get("enum")), _list(schema.get("enumNames"))
        labels = labels if len(labels) == len(values) else values
        return list(zip(values, map(str, labels), strict=True))

    def describe(self, value: Any) -> str:
        """Return a value as a person would have entered it."""
        if isinstance(value, list):
            return ", ".join(map(self.describe, value))
        if isinstance(value, bool):
            return "yes" if value else "no"
        return next((label for choice, label in self.choices if choice == value), str(value))

    def parse(self, text: str) -> Any:
        """Convert the text that a user has typed to a value of this field.

        Raises:
            ValueError: The text is not a valid value. The message is meant for the user.
        """
        value = self._convert(text)
        if validator := validator_for(self.schema, checks_formats=True):
            for error in validator.iter_errors(value):
                raise ValueError(f"{error.message}.")
        return value

    def _convert(self, text: str) -> Any:
        if self.kind == "array":
            items = [item.strip() for item in text.split(",") if item.strip()]
            return [*map(self._choose, items)] if self.choices else items
        if self.choices:
            return self._choose(text)
        if self.kind == "boolean":
            if text.lower() not in _BOOLEANS:
                raise ValueError("Enter yes or no.")
            return _BOOLEANS[text.lower()]
        return _number(text) if self.kind in ("integer", "number") else text

    def _choose(self, text: str) -> Any:
        """Return the chosen value. Choices can be numbers, so a label wins over a position."""
        for value, label in self.choices:
            if text in (label, str(value)):
                return value
        for number, (value, _) in enumerate(self.choices, 1):
            if text == str(number):
                return value
        raise ValueError("Enter one of the choices, or its number.")


def fields_of(schema: Mapping[str, Any]) -> list[Field]:
    required = _list(schema.get("required"))
    properties = _object(schema.get("properties"))
    return [Field(name, _object(each), name in required) for name, each in properties.items()]


def _number(text: str) -> int | float:
    for kind in (int, float):
        try:
            number: int | float = kind(text)
        except ValueError:
            continue
        if isinstance(number, int) or math.isfinite(number):
            return number
    raise ValueError("Enter a number.")


def _object(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else {}


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
