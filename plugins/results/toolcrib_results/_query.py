"""Running a JMESPath query on a stored result."""

import json
import re
from typing import Any, NamedTuple

from toolcrib import ToolError
from toolcrib_results._json import find_document
from toolcrib_results._limits import run_within_limits
from toolcrib_results._shape import describe_shape, example_query, is_table

_MAX_QUERY_LENGTH = 2000
_MIN_GROWTH_LIMIT = 1_000_000  # An answer can have this many characters, or twice the result's.
_SHAPE_LENGTH = 600
_LITERALS_ADVICE = (
    "Put numbers, true and false in backticks, and text in single quotes: [?id == `7`]."
)


class Projection(NamedTuple):
    """What a query has selected. If that is nothing, `hint` says what may be wrong."""

    value: Any
    text: str
    hint: str


async def run_query(query: str, text: str) -> Projection:
    """Apply a query to the JSON in a result's text. A mistake in it raises a `ToolError`."""
    if len(query) > _MAX_QUERY_LENGTH:
        raise ToolError(f"query is over {_MAX_QUERY_LENGTH:,} characters.")
    return await run_within_limits("query", _project, query, text)


def _project(query: str, text: str) -> Projection:
    import jmespath  # Only the child process needs it.

    document = find_document(text)
    if document is None:
        raise ToolError("This result is not JSON, or its JSON is incomplete. Use search or offset.")
    shape = f"The JSON is shaped {describe_shape(document.data, _SHAPE_LENGTH)}."
    try:
        value = jmespath.search(query, document.data)
        selected = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    except jmespath.exceptions.JMESPathTypeError as error:  # its message quotes all of the value
        wanted = " or ".join(error.expected_types)
        cause = f"{error.function_name}() takes {wanted}, but got {error.actual_type}"
        raise ToolError(f"The query failed: {cause}. {shape}") from None
    except jmespath.exceptions.ParseError as error:
        raise ToolError(f"The query is not valid JMESPath. {error}\n{_LITERALS_ADVICE}") from None
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        raise ToolError(f"The query failed: {error!s:.200}. {shape}") from None
    if len(selected) > max(2 * len(text), _MIN_GROWTH_LIMIT):
        raise ToolError("The query's answer is much larger than the result itself. Select less.")

    if value not in (None, [], ""):
        return Projection(value, selected, "")
    advice = shape
    if is_table(document.data):
        advice += f" A row is a list, so filter as in {example_query(document.data)}."
    if re.search("[=<>]", query):
        advice += f" {_LITERALS_ADVICE}"
    return Projection(value, selected, f"\n\n[Nothing was selected. {advice}]")
