"""The options of pydantic's `Field` that choose an alternative: `discriminator` and `union_mode`.

Neither changes the schema, which stays a plain `anyOf`.
"""

import sys
import types
from collections.abc import Sequence
from typing import Annotated, Any, get_args

from toolcrib._errors import ToolcribError
from toolcrib._schema import hints
from toolcrib._schema.fields import is_pydantic, is_record, record_fields
from toolcrib._schema.pydantic_markers import input_keys, option
from toolcrib._schema.scalars import JSON_TYPES


def union_adapter(bare: Any, metadata: Sequence[Any]) -> Any:
    """Return a TypeAdapter that applies these options, or None.

    None means that neither is set, or that pydantic would not read each alternative as we do.
    """
    options = {name: option(metadata, name) for name in ("discriminator", "union_mode")}
    if not any(options.values()):
        return None
    alternatives = _alternatives(bare)
    if len(alternatives) < 2 or not all(map(_is_read_alike, alternatives)):
        return None
    pydantic: Any = sys.modules["pydantic"]
    given = {name: value for name, value in options.items() if value}
    return pydantic.TypeAdapter(Annotated[bare, pydantic.Field(**given)])


def tag_keys(bare: Any, metadata: Sequence[Any]) -> list[str]:
    """Return the key of the discriminator in each record of a union. Without one, return [].

    Raises:
        ToolcribError: One of the records has no such field.
    """
    name = option(metadata, "discriminator")
    name = getattr(name, "discriminator", name)  # as in `Discriminator("kind")`
    if not isinstance(name, str):
        return []
    keys = []
    for alternative in _alternatives(bare):
        record, _ = hints.split(alternative)
        if info := getattr(record, "__pydantic_fields__", {}).get(name):
            keys.append((*input_keys([info]), name)[0])
            continue
        fields = record_fields(record) if is_record(record) else []
        tags = [field.key for field in fields if field.name == name]
        if not tags:
            type_name = getattr(record, "__name__", record)
            raise ToolcribError(f'its discriminator "{name}" is not a field of {type_name}.')
        keys += tags
    return keys


def _alternatives(hint: Any, aliases_seen: tuple[Any, ...] = ()) -> list[Any]:
    """Return the alternatives of a union and of the unions within it, apart from None."""
    bare, _ = hints.split(hint)
    if bare is types.NoneType or bare in aliases_seen:
        return []
    if hints.is_alias(bare):
        return _alternatives(hints.alias_value(bare), (*aliases_seen, bare))
    if not hints.is_union(bare):
        return [hint]
    return [each for member in get_args(bare) for each in _alternatives(member, aliases_seen)]


def _is_read_alike(hint: Any) -> bool:
    bare, metadata = hints.split(hint)
    is_json_scalar = type(bare) is type and bare in JSON_TYPES
    return is_json_scalar or any(is_pydantic(part) for part in (bare, *metadata))
