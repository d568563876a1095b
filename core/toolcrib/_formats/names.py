"""Safe, stable and unique stand-ins for the names that a provider refuses."""

import collections
import re
import unicodedata
import zlib
from collections.abc import Collection
from typing import Any, NamedTuple

from toolcrib._schema import Schema, expand


class Alphabet(NamedTuple):
    first: str  # a character class of a regular expression, without its brackets
    rest: str
    longest: int

    def fits(self, name: str) -> bool:
        return len(name) <= self.longest and bool(
            re.fullmatch(f"[{self.first}][{self.rest}]*", name)
        )

    def spelling(self, name: str) -> str:
        letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
        text = re.sub(f"[^{self.rest}]+", "_", "".join(letters).replace("ß", "ss"))
        return text if re.match(f"[{self.first}]", text) else f"_{text}"


# What every model provider takes, so that a chat can move from one to another.
PORTABLE = Alphabet("a-zA-Z_", "a-zA-Z0-9_-", 64)


def safe_names(names: Collection[str], alphabet: Alphabet) -> dict[str, str]:
    """For each name that does not fit, one that does. The order of the names plays no part."""
    plain = {name: alphabet.spelling(name) for name in sorted(names) if not alphabet.fits(name)}
    uses = collections.Counter([*names, *plain.values()])
    safe = {}
    for name, spelling in plain.items():
        chosen, digest = spelling, 0
        if len(chosen) > alphabet.longest or uses[chosen] > 1 or not chosen.strip("_"):
            while chosen in uses:
                digest = zlib.crc32(name.encode(errors="backslashreplace"), digest)
                chosen = f"{spelling[: alphabet.longest - 9]}_{digest:08x}"
            uses[chosen] = 1
        safe[name] = chosen
    return safe


def restore_keys(value: Any, root: Schema, keys: dict[str, str]) -> Any:
    """Undo `keys` wherever the exported schema declares them. The keys of a free map are data."""
    own = {safe: key for key, safe in keys.items()}

    def restore(value: Any, schemas: list[Any]) -> Any:
        if not isinstance(value, dict | list):
            return value
        schemas, seen = [expand(schema, root) for schema in schemas], set()
        for schema in schemas:  # it grows by the alternatives
            for keyword in ("anyOf", "oneOf", "allOf"):
                fresh = [arm for arm in schema.get(keyword, ()) if id(arm) not in seen]
                seen |= {*map(id, fresh)}
                schemas += [expand(arm, root) for arm in fresh]
        if isinstance(value, list):
            inner = [part for s in schemas for part in (s.get("items"), *s.get("prefixItems", ()))]
            return [restore(item, inner) for item in value]
        restored = {}
        for key, item in value.items():
            declared = [s["properties"][key] for s in schemas if key in s.get("properties", ())]
            name = own[key] if declared and key in own and own[key] not in value else key
            restored[name] = restore(
                item, declared or [s.get("additionalProperties") for s in schemas]
            )
        return restored

    try:
        return restore(value, [root])
    except RecursionError:
        return value  # the executor refuses what is this deep
