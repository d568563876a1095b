"""A spec, and the references within it."""

import functools
import posixpath
import re
import urllib.parse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from toolcrib_openapi._errors import SpecError
from toolcrib_openapi._spec.files import read_file

JsonObject = dict[str, Any]

_REMOTE = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:|//|\\\\")


class Document:
    """A parsed spec. It is only read, never changed.

    Args:
        root: Its content.
        path: Its file. Only a spec that is a file can refer to other files.
        url: Where it was downloaded from.

    Raises:
        SpecError: It is not a spec in a known version.
    """

    def __init__(self, root: Any, *, path: Path | None = None, url: str | None = None) -> None:
        if not isinstance(root, dict) or not root.keys() & {"openapi", "swagger"}:
            raise SpecError(
                'it is not an OpenAPI description: it has no "openapi" or "swagger" key'
            )
        self.version = str(root.get("openapi") or root.get("swagger"))
        if self.version.partition(".")[0] not in ("2", "3"):
            raise SpecError(f"its version is {self.version:.20}, and only 2 and 3 are supported")
        self.root: JsonObject = root
        self.url = url
        self._folder = path.absolute().parent.resolve() if path else None
        self._files: dict[str, Any] = {"": root} | ({path.name: root} if path else {})

    @property
    def is_swagger(self) -> bool:
        """Whether it is in version 2."""
        return self.version.startswith("2")

    def object(self, value: Any, what: str) -> JsonObject:
        """Return the object that a value is or refers to. A missing value is an empty object.

        Args:
            value: A part of the spec.
            what: What to call it in an error, such as "its request body".
        """
        followed = set()
        while isinstance(value, dict) and isinstance(reference := value.get("$ref"), str):
            if reference in followed:
                raise SpecError(f"the reference {reference:.200} leads back to itself")
            followed.add(reference)
            siblings = {key: item for key, item in value.items() if key != "$ref"}
            target = self.target(reference)
            value = target | siblings if isinstance(target, dict) else target
        if value is None or value == []:  # PHP writes an empty object as []
            return {}
        if not isinstance(value, dict):
            raise SpecError(f"{what} is not an object")
        return value

    def target(self, reference: str) -> Any:
        """Return what a `$ref` points at."""
        file, _, pointer = reference.partition("#")
        is_remote = _REMOTE.match(file) and file != self.url
        found = None if is_remote else _follow_pointer(self._content_of(file), pointer)
        if found is None:
            found = self._named_schemas.get(reference)
        if found is None and is_remote:
            raise SpecError(f"the reference {reference:.200} is a URL, and those are never fetched")
        if found is None:
            raise SpecError(f"the reference {reference:.200} leads nowhere")
        return found

    def _content_of(self, file: str) -> Any:
        if file in ("", self.url):
            return self.root
        name = posixpath.normpath(urllib.parse.unquote(file))
        if name not in self._files:
            try:
                self._files[name] = self._read(name)
            except SpecError as error:
                self._files[name] = error  # many operations may refer to it
        if isinstance(self._files[name], SpecError):
            raise SpecError(str(self._files[name]))
        return self._files[name]

    def _read(self, name: str) -> Any:
        label = f"the file {name:.200}"
        if self._folder is None:
            raise SpecError(f"it refers to {label}, which only a spec that is a file can do")
        try:
            path = (self._folder / name).resolve()  # a link may lead out of the folder too
        except (ValueError, RuntimeError):  # a null character, or links in a loop
            raise SpecError(f"{label} cannot be found") from None
        if not path.is_relative_to(self._folder):
            raise SpecError(f"it refers to {label}, which is outside the spec's folder")
        content = read_file(path, label)
        for each in _objects_in(content):
            if isinstance(each.get("$ref"), str):
                each["$ref"] = _relative_to_spec_folder(each["$ref"], name)
        return content

    @functools.cached_property
    def _named_schemas(self) -> dict[str, Any]:
        """The schemas that are referred to by an `$id`, an `$anchor` or a nested `$defs`."""
        candidates: dict[str, list[Any]] = {}
        for each in _objects_in(self.root):
            if isinstance(each.get("$id"), str):
                candidates.setdefault(each["$id"], []).append(each)
            if isinstance(each.get("$anchor"), str):
                candidates.setdefault(f"#{each['$anchor']}", []).append(each)
            if isinstance(each.get("$defs"), dict):
                for name, schema in each["$defs"].items():
                    candidates.setdefault(f"#/$defs/{name}", []).append(schema)
        return {
            reference: first
            for reference, (first, *others) in candidates.items()
            if all(other == first for other in others)
        }


def as_list(value: Any, what: str) -> list[Any]:
    """Return a part of the spec that must be a list. A missing one is empty."""
    if value and not isinstance(value, list):
        raise SpecError(f"{what} is not a list")
    return value or []


def as_text(value: Any) -> str:
    """Return a description or the like, or an empty string if it is missing or is not text."""
    # JSON can contain a lone surrogate, which would make the validator refuse the whole schema.
    return value.strip().encode(errors="replace").decode() if isinstance(value, str) else ""


def _follow_pointer(content: Any, pointer: str) -> Any:
    """Return the target of a JSON pointer, or None."""
    start, *steps = urllib.parse.unquote(pointer).split("/")
    target = None if start else content
    for step in steps:
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(target, list):
            target = dict(enumerate(target))
        if not isinstance(target, dict):
            return None
        target = target.get(key if key in target or not key.isdecimal() else int(key))
    return target


def _relative_to_spec_folder(reference: str, file: str) -> str:
    """Rewrite a reference in a file, so that it starts from the spec's folder."""
    if _REMOTE.match(reference):
        return reference
    base = urllib.parse.quote(file)
    if reference.startswith("#"):
        return base + reference
    return posixpath.join(posixpath.dirname(base), reference)


def _objects_in(content: Any) -> Iterator[JsonObject]:
    """Yield every object in a JSON value once, even if it is shared or part of a cycle."""
    unvisited = [content]
    visited = set()
    while unvisited:
        value = unvisited.pop()
        if isinstance(value, dict | list) and id(value) not in visited:
            visited.add(id(value))
            if isinstance(value, dict):
                yield value
            unvisited += value.values() if isinstance(value, dict) else value
