"""Safe, stable and unique stand-ins for the names that a provider refuses."""

import collections
import contextlib
import re
import unicodedata
import zlib
from collections.abc import Collection
from typing import Any, NamedTuple

from toolcrib._schema import Schema, expand, types_of
from toolcrib._schema.encoding import dumps
from toolcrib._text import same_but_for_style

# The namespaces in which providers show tools to their models.
_NAMESPACE = re.compile(r"^\s*(?:functions?|tools?|default_api)[.:]")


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


def meant_name(name: str, names: Collection[str]) -> str | None:
    """The one tool that has this name or is offered under it, but for a namespace or its style."""
    known = {own: own for own in names} | {v: k for k, v in safe_names(names, PORTABLE).items()}
    for text in dict.fromkeys((name, _NAMESPACE.sub("", name))):
        if text in known:
            return known[text]
        matches = {own for spelling, own in known.items() if same_but_for_style(text, [spelling])}
        if len(matches) == 1:
            return matches.pop()
    return None


def restore_keys(value: Any, root: Schema, keys: dict[str, str]) -> Any:
    """Undo `keys` wherever the exported schema declares them. The keys of a free map are data.

    It also reaches into what repair will unpack or wrap, and leaves that for repair to do.
    """
    from toolcrib._schema.loose_json import parse_loosely

    own = {safe: key for key, safe in keys.items()}

    def restore(value: Any, schemas: list[Any]) -> Any:
        if not isinstance(value, dict | list | str):
            return value
        schemas, seen = [expand(schema, root) for schema in schemas], set()
        for schema in schemas:  # it grows by the alternatives
            for keyword in ("anyOf", "oneOf", "allOf"):
                fresh = [arm for arm in schema.get(keyword, ()) if id(arm) not in seen]
                seen |= {*map(id, fresh)}
                schemas += [expand(arm, root) for arm in fresh]
        kinds = {kind for schema in schemas for kind in types_of(schema)}
        inner = [part for s in schemas for part in (s.get("items"), *s.get("prefixItems", ()))]
        if isinstance(value, str):
            with contextlib.suppress(ValueError):
                if kinds & {"array", "object"} and "string" not in kinds:
                    sent = parse_loosely(value, {})[0]
                    return value if (meant := restore(sent, schemas)) == sent else dumps(meant)
            return value
        if isinstance(value, list):
            return [restore(item, inner) for item in value]
        if "array" in kinds and "object" not in kinds:
            return restore(value, inner)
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
