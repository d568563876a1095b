"""Listing a spec's operations, naming them, and selecting the wanted ones."""

import difflib
import itertools
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

import attrs

from toolcrib_openapi._errors import SettingError, SpecError
from toolcrib_openapi._spec.document import Document, JsonObject, as_text

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace", "query")
# Between the words of "getPet", of "HTTPStatus" but not of "IDs", and of "v2Users".
_WORD_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z](?!s(?![a-z]))[a-z])")


@attrs.frozen
class Operation:
    """An operation as it is written in the spec.

    Attributes:
        name: The name of its tool.
        method: The HTTP method, in upper case.
        path: The key in `paths`.
        fields: The operation object.
        shared: The path item, whose parameters and servers apply to it too.
        flaw: Why it cannot be read, or an empty string.
    """

    name: str
    method: str
    path: str
    fields: JsonObject = attrs.Factory(dict)
    shared: JsonObject = attrs.Factory(dict)
    flaw: str = ""

    @property
    def id(self) -> str:
        return as_text(self.fields.get("operationId"))

    @property
    def tags(self) -> list[str]:
        tags = self.fields.get("tags")
        return [*filter(None, map(as_text, tags if isinstance(tags, list) else [tags]))]


def list_operations(document: Document) -> list[Operation]:
    """Return all operations, with unique names. A path that cannot be read counts as one."""
    operations = []
    for path, item in document.object(document.root.get("paths"), '"paths"').items():
        if not str(path).startswith("x-"):
            operations += _operations_at(str(path), item, document)
    return _with_unique_names(operations)


def select(operations: list[Operation], patterns: Sequence[str]) -> list[Operation]:
    """Return the operations that match any of the patterns.

    Raises:
        SettingError: A pattern matches nothing.
    """
    selected = set()
    for pattern in patterns:
        matching = {operation.name for operation in operations if _matches(operation, pattern)}
        if not matching:
            hint = _hint_for(pattern, operations)
            raise SettingError(f'operations: "{pattern}" matches no operation. {hint}')
        selected |= matching
    return [operation for operation in operations if operation.name in selected]


def _operations_at(path: str, item: object, document: Document) -> list[Operation]:
    try:
        shared = document.object(item, "its path item")
        additional = document.object(shared.get("additionalOperations"), "its path item")
    except SpecError as error:
        return [Operation(_snake_case(path) or "root", "*", path, flaw=str(error))]
    operations = []
    for key, given in shared.items():
        if str(key).lower() not in _METHODS:
            continue
        operation = Operation(_snake_case(f"{key} {path}"), key.upper(), path, shared=shared)
        try:
            operation = attrs.evolve(operation, fields=document.object(given, "it"))
        except SpecError as error:
            operation = attrs.evolve(operation, flaw=str(error))
        operations.append(attrs.evolve(operation, name=_snake_case(operation.id) or operation.name))
    for method in additional:  # of OpenAPI 3.2
        name = _snake_case(f"{method} {path}")
        operations.append(Operation(name, str(method), path, flaw="its method is not supported"))
    return operations


def _snake_case(text: str) -> str:
    return re.sub(r"\W+", "_", _WORD_BOUNDARY.sub("_", text)).strip("_").lower()


def _with_unique_names(operations: list[Operation]) -> list[Operation]:
    """Add a number to repeated names. The first operation with that `operationId` keeps it."""
    owners: dict[str, Operation] = {}
    for operation in sorted(operations, key=lambda each: not each.id):
        owners.setdefault(operation.name, operation)
    unique = []
    for operation in operations:
        if owners[operation.name] is not operation:
            name = next(
                numbered
                for n in itertools.count(2)
                if (numbered := f"{operation.name}_{n}") not in owners
            )
            operation = attrs.evolve(operation, name=name)
            owners[name] = operation
        unique.append(operation)
    return unique


def _matches(operation: Operation, pattern: str) -> bool:
    if pattern.startswith("tag:"):
        wanted = pattern.removeprefix("tag:").strip().lower()
        return any(fnmatchcase(tag.lower(), wanted) for tag in operation.tags)
    if route := re.fullmatch(r"(\S+)\s+([/*].*)", pattern):
        has_method = operation.method == "*" or fnmatchcase(operation.method, route[1].upper())
        return has_method and fnmatchcase(operation.path, route[2])
    return fnmatchcase(operation.name, pattern) or fnmatchcase(operation.id, pattern)


def _hint_for(pattern: str, operations: list[Operation]) -> str:
    spellings = set()
    for operation in operations:
        spellings |= {operation.name, f"{operation.method} {operation.path}"}
        spellings |= {f"tag:{tag}" for tag in operation.tags}
    if close := difflib.get_close_matches(pattern, spellings, n=1):
        return f'Did you mean "{close[0]}"?'
    return "Write a tool's name, tag:TAG or METHOD /PATH, each with globs."
