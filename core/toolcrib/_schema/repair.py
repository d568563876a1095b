"""Mending a value that its schema refuses, where the schema leaves no doubt what was meant."""

import contextlib
import decimal
import json
import re
from typing import Any, NamedTuple

from toolcrib._schema import Schema, escape, expand, follow, types_of, unquote
from toolcrib._schema.encoding import dumps, to_jsonable
from toolcrib._schema.loose_json import Literals, parse_loosely
from toolcrib._schema.scalars import JSON_KINDS
from toolcrib._schema.validation import Validator, declared_places, item_place
from toolcrib._schema.wording import Fault, Path
from toolcrib._text import same_but_for_style, shorten

_MOST_STEPS = 100_000  # it runs on the event loop
_LIKE_A_COLLECTION = re.compile(
    r"""[\[({]\s*["'] | \[\s*([\[{0-9-]|true|false|null|none|$) | \[[^,]*,.*\]$ | \[[^]]*$
    | ``` | "\[""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,300})(?:\.[0-9]{1,300})?(?:[eE][-+]?[0-9]{1,2})?")


class Mended(NamedTuple):
    value: Any
    notes: tuple[str, ...] = ()

    def then(self, later: "Mended") -> "Mended":
        return Mended(later.value, self.notes + later.notes)


class _OutOfStepsError(Exception):
    pass


def repair(validator: Validator, value: Any, literals: Literals) -> Mended:
    """As much as could be mended. What is left is for validation to explain."""
    try:
        mended = _Repairer(validator, literals).mend("#", value, ())
        return Mended(to_jsonable(mended.value), mended.notes)  # unpacked text may nest too deep
    except (_OutOfStepsError, RecursionError, ValueError):
        return Mended(value)


class _Repairer:
    def __init__(self, validator: Validator, literals: Literals) -> None:
        self._root, self._accepts, self._literals = validator.root, validator.accepts, literals
        self._steps = 0
        self._referred: dict[tuple[str, int, Path, bool], tuple[Any, Mended]] = {}

    def mend(self, pointer: str, value: Any, path: Path, *, may_wrap: bool = True) -> Mended:
        is_valid = self._accepts(pointer, value)
        if is_valid and type(value) not in (dict, list):
            return Mended(value)
        self._steps += 1
        if self._steps > _MOST_STEPS:
            if is_valid:
                return Mended(value)
            raise _OutOfStepsError
        if not isinstance(schema := follow(self._root, pointer), dict):
            return Mended(value)

        # Within what is valid, this finds only the misspelt keys that an open object lets pass.
        mended = self._own(schema, pointer, value, path, may_wrap)
        if "$ref" in schema:
            mended = mended.then(self._target(schema["$ref"], mended.value, path, may_wrap))
        parts = [f"{pointer}/allOf/{index}" for index in range(len(schema.get("allOf", ())))]
        if type(mended.value) is dict:
            present = (key for key in schema.get("dependentSchemas", ()) if key in mended.value)
            parts += [f"{pointer}/dependentSchemas/{escape(key)}" for key in present]
        for part in parts:
            mended = mended.then(self.mend(part, mended.value, path, may_wrap=may_wrap))
        for keyword in ("anyOf", "oneOf"):
            if arms := [f"{pointer}/{keyword}/{i}" for i in range(len(schema.get(keyword, ())))]:
                mended = mended.then(self._union(arms, mended.value, path, may_wrap))
        if "if" in schema:
            branch = "then" if self._accepts(f"{pointer}/if", mended.value) else "else"
            mended = mended.then(self.mend(f"{pointer}/{branch}", mended.value, path))
        is_spoilt = is_valid and mended.notes and not self._accepts(pointer, mended.value)
        return Mended(value) if is_spoilt else mended

    def _target(self, reference: str, value: Any, path: Path, may_wrap: bool) -> Mended:
        """Each alternative of a recursive union leads here, so the work would double by level."""
        if (key := (reference, id(value), path, may_wrap)) not in self._referred:
            mended = self.mend(unquote(reference), value, path, may_wrap=may_wrap)
            self._referred[key] = value, mended  # while the value lives, its id is its own
        return self._referred[key][1]

    def _own(self, schema: Schema, pointer: str, value: Any, path: Path, may_wrap: bool) -> Mended:
        """By the schema's own keywords, those that lead to other schemas of this value aside."""
        choices = [schema["const"]] if "const" in schema else schema.get("enum", [])
        kinds = {*types_of(schema)} or {JSON_KINDS[type(choice)] for choice in choices}
        mended = Mended(value)
        if (kinds and not _is_of(value, kinds)) or (choices and value not in choices):
            mended = self._converted(value, kinds, path)
            if isinstance(mended.value, str) and choices and mended.value not in choices:
                texts = (choice for choice in choices if isinstance(choice, str))
                if (meant := same_but_for_style(mended.value, texts)) is not None:
                    mended = _noted(meant, path, f"read {_shown(value)} as {_shown(meant)}")
        if type(mended.value) is dict and ("object" in kinds or not kinds):
            return mended.then(self._object(schema, pointer, mended.value, path))
        if "array" in kinds or (not kinds and type(mended.value) is list):
            return mended.then(self._array(schema, pointer, mended.value, path, kinds, may_wrap))
        return mended

    def _converted(self, value: Any, kinds: set[str], path: Path) -> Mended:
        meant, text = value, value.strip() if isinstance(value, str) else ""
        if type(value) in (int, float) and "string" in kinds and not _is_of(value, kinds):
            meant = self._literals.get(id(value), (None, dumps(value)))[1]  # 1.10 is not 1.1
        elif text.lower() in ("true", "false") and "boolean" in kinds:
            meant = text.lower() == "true"
        elif kinds & {"integer", "number"} and _NUMBER.fullmatch(text):
            exact = decimal.Decimal(text)
            if "number" in kinds:
                meant = json.loads(text)
            elif exact == exact.to_integral_value():
                meant = int(exact)
        elif kinds & {"array", "object"} and text[:1] in ("[", "{", "(", '"', "`"):
            with contextlib.suppress(ValueError):
                inner, _ = parse_loosely(text, self._literals)
                inner = parse_loosely(inner, self._literals)[0] if type(inner) is str else inner
                meant = inner if type(inner) in (list, dict) and _is_of(inner, kinds) else value
        if meant is value:
            return Mended(value)
        what = "JSON text" if type(meant) in (list, dict) else _shown(value)
        return _noted(meant, path, f"read {what} as {JSON_KINDS[type(meant)]}")

    def _object(self, schema: Schema, pointer: str, value: dict[str, Any], path: Path) -> Mended:
        meant = self._meant_keys(schema, pointer, value)
        fields, notes = {}, list[str]()
        for sent, item in value.items():
            key = meant.get(sent, sent)
            where, mended = (*path, key), Mended(item)
            if key != sent:
                mended = _noted(item, where, f"read the key {_shown(sent)} as this")
            places = declared_places(schema, pointer, key)
            is_optional = key in schema.get("properties", ()) and key not in schema.get(
                "required", ()
            )
            if item is None and is_optional and not self._accepts(places[0], None):
                notes += _noted(None, where, "read null as left out").notes
                continue
            for place in places or [f"{pointer}/additionalProperties"]:
                mended = mended.then(self.mend(place, mended.value, where))
            fields[key] = mended.value
            notes += mended.notes
        return Mended(fields if notes else value, tuple(notes))

    def _meant_keys(self, schema: Schema, pointer: str, value: dict[str, Any]) -> dict[str, str]:
        names = [*schema.get("properties", ()), *schema.get("required", ())]
        # Where other keys are invited, one is a slip only if the call cannot do without it.
        invites = schema.get("additionalProperties", False) is not False
        wanted = {*(schema.get("required", ()) if invites else names)} - value.keys()
        if not wanted:
            names = expand(schema.get("propertyNames"), self._root).get("enum", [])
            names = [name for name in names if isinstance(name, str)]
            wanted = {*names} - value.keys()
        unknown = (
            [key for key in value if not declared_places(schema, pointer, key)] if wanted else []
        )
        self._steps += len(unknown) * len(names) // 10
        if self._steps > _MOST_STEPS:
            return {}
        meant = [(key, same_but_for_style(key, names)) for key in unknown]
        targets = [name for _, name in meant if name in wanted]
        return {key: name for key, name in meant if name and targets.count(name) == 1}

    def _array(
        self, schema: Schema, pointer: str, value: Any, path: Path, kinds: set[str], may_wrap: bool
    ) -> Mended:
        as_sent = Mended(value)
        if type(value) is list:
            items = [
                self.mend(item_place(schema, pointer, index), item, (*path, index))
                for index, item in enumerate(value)
            ]
            notes = tuple(note for item in items for note in item.notes)
            as_sent = Mended([item.value for item in items], notes) if notes else as_sent
        if not may_wrap or not _may_be_one_item(value) or self._accepts(pointer, value):
            return as_sent
        if type(value) is not list and _is_of(value, kinds):
            return as_sent
        item = self.mend(item_place(schema, pointer, 0), value, (*path, 0), may_wrap=False)
        wrapped = _noted([item.value], path, "read one value as a list of it")
        wrapped = Mended(wrapped.value, wrapped.notes + item.notes)
        if not self._accepts(pointer, wrapped.value):
            return as_sent
        # For a list of lists, [1, 2] may be [[1, 2]] or [[1], [2]].
        if as_sent.notes and self._accepts(pointer, as_sent.value):
            if not any("one value" in note for note in as_sent.notes):
                return as_sent
            return wrapped if as_sent.value == wrapped.value else Mended(value)
        return wrapped

    def _union(self, arms: list[str], value: Any, path: Path, may_wrap: bool) -> Mended:
        """The one outcome that needs the fewest repairs."""
        if fitting := [arm for arm in arms if self._accepts(arm, value)]:
            return self.mend(fitting[0], value, path) if len(fitting) == 1 else Mended(value)
        self._steps += 20 * (type(value) in (dict, list))
        tries = {arm: self.mend(arm, value, path, may_wrap=may_wrap) for arm in arms}
        tries = {arm: mended for arm, mended in tries.items() if mended.notes}
        valid = [mended for arm, mended in tries.items() if self._accepts(arm, mended.value)]
        fewest = min((len(mended.notes) for mended in valid), default=0)
        # With none valid, a lone attempt still lets the error name what is really wrong.
        best = [mended for mended in valid if len(mended.notes) == fewest] or [*tries.values()]
        is_clear = best and all(mended.value == best[0].value for mended in best)
        if is_clear and valid and type(best[0].value) is dict:
            # Without its null, {"path": "a", "limit": null} of a Read may pass for a Delete.
            taken_for = next(arm for arm in arms if self._accepts(arm, best[0].value))
            is_clear = taken_for in tries and tries[taken_for].value == best[0].value
        return best[0] if is_clear else Mended(value)


def _is_of(value: Any, kinds: set[str]) -> bool:
    if type(value) in (int, float):
        return "number" in kinds or ("integer" in kinds and value % 1 == 0)
    return JSON_KINDS[type(value)] in kinds


def _may_be_one_item(value: Any) -> bool:
    """Not if it may stand for nothing at all, or be a list that could not be read."""
    if isinstance(value, str):
        text = value.strip()
        with contextlib.suppress(ValueError):
            if text[:1] == "{" and type(parse_loosely(text, {})[0]) is dict:
                return True
        return not _LIKE_A_COLLECTION.match(text) and text not in ("", "null", "None")
    return value is not None and value != []


def _noted(value: Any, path: Path, note: str) -> Mended:
    return Mended(value, (Fault(path, note).describe(),))


def _shown(value: Any) -> str:
    return shorten(json.dumps(value), 60)
