"""The spellings under which a provider knew a tool's parameters before they were renamed."""

import copy
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from toolcrib._formats.adapting import property_names, rename_properties
from toolcrib._formats.names import Alphabet, safe_names
from toolcrib._schema import Schema, follow


class AcceptedKeys(NamedTuple):
    """What `restore_keys` needs for the arguments that a model may send.

    Attributes:
        schema: A schema that declares each accepted key in the provider's spelling.
        renamed_keys: The replacement for each key that the provider refuses.
    """

    schema: Schema
    renamed_keys: dict[str, str]


def with_former_keys(
    schema: Schema,
    aliases: Mapping[str, Sequence[str]],
    renamed_keys: dict[str, str],
    alphabet: Alphabet,
) -> AcceptedKeys:
    """Return the keys of the exported schema together with the parameters' former names.

    Args:
        schema: The tool's own schema.
        aliases: The former names of properties, by each property's JSON pointer.
        renamed_keys: The replacements in the exported schema. No former name displaces one.
        alphabet: The keys that the provider accepts.
    """
    widened = copy.deepcopy(schema)
    for pointer, former_names in aliases.items():
        properties = follow(widened, "#" + pointer.rpartition("/")[0])
        for former_name in former_names:
            properties.setdefault(former_name, follow(widened, "#" + pointer))

    # Compute the spelling that each alias had before the rename, so leave out the new names.
    new_names = {pointer.rpartition("/")[2] for pointer in aliases}
    names = property_names(widened)
    taken = names | set(renamed_keys.values())
    former_keys = {
        name: spelling
        for name, spelling in safe_names(names - new_names, alphabet).items()
        if spelling not in taken
    }
    keys = former_keys | renamed_keys
    return AcceptedKeys(rename_properties(widened, keys), keys)
