"""Masking the secrets in configured values, so that the values can be shown.

A settings class says which of its fields are secret. But secrets also end up in other places: in
a URL, in a program's arguments, or under a misspelt key. When in doubt, a value is masked.
"""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple, get_args, get_origin

from toolcrib._config.values import schema_for, texts_in
from toolcrib._redaction import redact
from toolcrib._schema import Schema, expand, hints, union_alternatives
from toolcrib._schema.fields import is_record, record_fields

MASK = "***"

_SECRET_WORD = (
    r"(?:token|secret|password|passwd|passphrase|credential|cookie|signature|apikey"
    r"|(?<![a-z])(?:key|pass|pat|auth|authorization|dsn))s?"
)
_SECRET_NAME = re.compile(rf"{_SECRET_WORD}$", re.IGNORECASE)
_SECRET_NUMBER_NAME = re.compile(r"(?:token|secret|password|(?<![a-z])pin)$", re.IGNORECASE)
_SECRET_TABLE_NAME = re.compile(r"(?:headers|(?<![a-z])env|environment)$", re.IGNORECASE)
_START_OF_CAMEL_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")

# Each match is replaced by its first group and the mask.
_SECRETS_IN_TEXT = [
    re.compile(rf"({_SECRET_WORD}[\"']?\s*(?:=|:\s|(?<=[\"']):)\s*)\S.*", re.IGNORECASE),
    re.compile(rf"((?<!\S)--?[\w-]*{_SECRET_WORD}\s+)\S+", re.IGNORECASE),  # --token VALUE
    re.compile(r"((?:Bearer|Basic) +|Authorization:)\S.*"),
    re.compile(r"(^[\w.-]+:)[^\s/]+(?=@)"),  # user:password@host
]
_URL_AFTER_SCHEME = re.compile(r"(?<=://)(?:[^\s/:@]*:[^/@]*@)?\S*")  # a password may have spaces
_START_OF_QUERY = re.compile(r"([?#;])")
_TOKEN_IN_PATH = re.compile(r"(?<=/)(?=[^/]*[\dA-Z])[^/]{16,}")  # as in a webhook's URL
_FLAG_FOR_HEADER_OR_VARIABLE = re.compile(r"-[He]|--(?:headers?|env)")
_NAME_AND_VALUE = re.compile(r"^([\w-]+[:=]\s*).+", re.DOTALL)
# To mask a word such as "info" in other values would spoil them, and the gap would reveal it.
_ORDINARY_WORD = re.compile(r"[A-Za-z]{,11}|\d{,7}")


class Masker(NamedTuple):
    """Masks the values of one table.

    Attributes:
        root: The table's schema.
        marked_keys: The keys that its settings class marks as secret, at any depth.
        known_secrets: Texts that are masked wherever they occur.
    """

    root: Schema
    marked_keys: Collection[str] = ()
    known_secrets: Collection[str] = ()

    def is_secret(self, key: str, value: Any, schema: Any) -> bool:
        """Return whether the whole of a value must be masked. An unknown key's schema is False."""
        if key in self.marked_keys or schema is False:
            return True
        forms = _forms_of(schema, self.root)
        if any(form.get("writeOnly") or form.get("format") == "password" for form in forms):
            return True
        if isinstance(value, dict) and _SECRET_TABLE_NAME.search(_in_snake_case(key)):
            return True
        if _is_number(value):
            return bool(_SECRET_NUMBER_NAME.search(_in_snake_case(key)))  # not max_tokens
        return not isinstance(value, bool) and is_secret_name(key)

    def mask(self, key: str, value: Any, schema: Any) -> Any:
        """Return a JSON value with its secrets masked. That a secret is empty is not hidden."""
        if value is None or value in ("", [], {}):
            return value
        if self.is_secret(key, value, schema) or self._is_misshapen(value, schema):
            return MASK
        schema = schema_for(value, schema, self.root)
        if isinstance(value, dict):
            return {
                mask_urls(name): self.mask(name, item, schema_of_key(name, schema))
                for name, item in value.items()
            }
        if isinstance(value, list):
            items = [self.mask("", item, schema.get("items", True)) for item in value]
            return list(_mask_arguments(items))
        return self._mask_text(value) if isinstance(value, str) else value

    def _is_misshapen(self, value: Any, schema: Any) -> bool:
        """Return whether a table is wanted and something else is given, or the other way round.

        The schema then says nothing about what is inside the value, which may be broken JSON.
        """
        types = {form.get("type") for form in _forms_of(schema, self.root)} - {"null"}
        if None in types:
            return False
        if isinstance(value, dict):
            return "object" not in types
        is_broken_list = types == {"array"} and isinstance(value, str) and "{" in value
        return types == {"object"} or is_broken_list

    def _mask_text(self, text: str) -> str:
        secrets = [each for each in self.known_secrets if not _ORDINARY_WORD.fullmatch(each)]
        text = mask_urls(redact(text, secrets))
        for pattern in _SECRETS_IN_TEXT:
            text = pattern.sub(rf"\g<1>{MASK}", text)
        return text


def schema_of_key(key: str, table_schema: Schema) -> Any:
    """Return the schema of one key of a table. It is False if the table has no such key."""
    properties = table_schema.get("properties", {})
    return properties.get(key, table_schema.get("additionalProperties", not properties))


def is_secret_name(name: str) -> bool:
    """Return whether a key, a flag or a variable has a name such as `api_key` or `GITHUB_TOKEN`."""
    return bool(_SECRET_NAME.search(_in_snake_case(name)))


def mask_urls(text: str) -> str:
    """Mask the user, password and query of each URL in a text, and any token in its path."""
    return _URL_AFTER_SCHEME.sub(_mask_url, text)


def _mask_url(after_scheme: re.Match[str]) -> str:
    user, _, rest = after_scheme[0].rpartition("@")  # the user's name may be a token too
    if _START_OF_QUERY.search(user):
        return MASK  # the @ may be in the query, or the ? in the password
    address, *query = _START_OF_QUERY.split(rest, maxsplit=1)
    masked = _TOKEN_IN_PATH.sub(MASK, address)
    if user:
        masked = f"{MASK}@{masked}"
    return masked + query[0] + MASK if query else masked


def _mask_arguments(items: list[Any]) -> Iterator[Any]:
    """Mask what follows a flag such as `--token` or `--header` in a program's arguments."""
    flag = ""
    for item in items:
        if is_secret_name(flag):
            yield MASK
        elif _FLAG_FOR_HEADER_OR_VARIABLE.fullmatch(flag) and isinstance(item, str):
            yield _NAME_AND_VALUE.sub(rf"\g<1>{MASK}", item)
        else:
            yield item
        flag = item if isinstance(item, str) and item.startswith("-") else ""


def _forms_of(subschema: Any, root: Schema) -> list[Schema]:
    """Return the alternatives of a union, or else the schema alone."""
    schema = expand(subschema, root)
    return [expand(arm, root) for arm in union_alternatives(schema)] or [schema]


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _in_snake_case(name: str) -> str:
    return _START_OF_CAMEL_WORD.sub("_", name)


def marked_keys(settings_class: Any) -> set[str]:
    """Return the keys of the fields with `repr=False`, in a class and in all that it contains.

    It reads only types, so it also works for settings that are too faulty to be built.
    """
    keys: set[str] = set()
    types = [settings_class]
    for hint in types:  # the list grows
        cls = get_origin(hint) or hint
        keys.update(_marked_keys_of_class(cls))
        contained = [*get_args(hint), *_field_types(hint)]
        if hints.is_alias(hint):
            contained.append(hints.alias_value(hint))
        for each in contained:
            if (bare := hints.split(each)[0]) not in types:
                types.append(bare)
    return keys | {key.removesuffix("_") for key in keys}  # `import_` is the key `import`


def marked_texts(value: Any, keys: Collection[str]) -> Iterator[str]:
    """Yield each text under one of the keys, at any depth, and its last word, as in "Bearer X"."""
    if isinstance(value, list):
        for item in value:
            yield from marked_texts(item, keys)
    elif isinstance(value, dict):
        for key, item in value.items():
            if key in keys:
                for text in texts_in(item):
                    yield from (text, *text.split()[-1:])
            else:
                yield from marked_texts(item, keys)


def _field_types(hint: Any) -> list[Any]:
    if model_fields := getattr(hint, "__pydantic_fields__", None):
        return [field.annotation for field in model_fields.values()]
    return [field.hint for field in record_fields(hint)] if is_record(hint) else []


def _marked_keys_of_class(cls: Any) -> Iterator[str]:
    fields = {field.alias: field for field in getattr(cls, "__attrs_attrs__", ())}
    fields |= getattr(cls, "__dataclass_fields__", {}) | getattr(cls, "__pydantic_fields__", {})
    for name, field in fields.items():
        if field.repr is not True:  # attrs also takes a function, which may be there to mask it
            alias = getattr(field, "validation_alias", None)  # pydantic's
            choices = getattr(alias, "choices", [alias])
            yield from (key for key in (name, *choices) if isinstance(key, str))
