"""A Griffe extension that prepares our source for the API reference.

Griffe is the library with which mkdocstrings reads the source. It does not run the code, so on its
own it would miss the constructors that attrs generates.
"""

import ast
import enum
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from typing import Any

import attrs
import griffe

# Values and defaults that would mean nothing to a reader: private names and sentinels.
INTERNAL_VALUE = re.compile(r"\b_\w|\bUNSET\b|\bcast\(")


class PublicReference(griffe.Extension):
    """Completes the public classes, and hides internal details."""

    def on_package(self, *, pkg: griffe.Module, **kwargs: Any) -> None:
        for cls in objects_in(pkg):
            if isinstance(cls, griffe.Class):
                describe_attributes(cls)
                describe_stored_arguments(cls)
        for path, cls in exported_classes(pkg).items():
            real_class = pkgutil.resolve_name(path)
            inherit_docstrings(cls)
            name_public_bases(cls, real_class)
            if attrs.has(real_class):
                add_attrs_constructor(cls, real_class)
        for each in objects_in(pkg):
            hide_internal_details(each)


def objects_in(parent: griffe.Object) -> Iterator[griffe.Object]:
    """Yield all that is defined in a module or class, at any depth. Imported names are skipped."""
    for member in parent.members.values():
        if isinstance(member, griffe.Object):
            yield member
            yield from objects_in(member)


def exported_classes(package: griffe.Module) -> dict[str, griffe.Class]:
    """Return the classes in `__all__` of a package and its public modules, by public path."""
    submodules = [each for each in package.members.values() if isinstance(each, griffe.Module)]
    classes = {}
    for module in [package, *(each for each in submodules if not each.name.startswith("_"))]:
        for name in module.exports or ():
            member = module[str(name)]
            if member.is_class:
                classes[member.path] = member.final_target if member.is_alias else member
    return classes


def describe_attributes(cls: griffe.Class) -> None:
    """Give attributes the descriptions from `Annotated[T, "..."]` and the `Attributes:` section."""
    for member in cls.members.values():
        if isinstance(member, griffe.Attribute):
            unwrap_annotated(member)
    sections = cls.docstring.parsed if cls.docstring else []
    for section in list(sections):
        if isinstance(section, griffe.DocstringSectionAttributes):
            sections.remove(section)
            for entry in section.value:
                describe_attribute(cls, entry)


def describe_attribute(cls: griffe.Class, entry: griffe.DocstringAttribute) -> None:
    if entry.name not in cls.members:
        attribute = griffe.Attribute(entry.name, annotation=entry.annotation, lineno=cls.lineno)
        cls.set_member(entry.name, attribute)
    member = cls.members[entry.name]
    member.docstring = member.docstring or griffe.Docstring(entry.description)


def unwrap_annotated(attribute: griffe.Attribute) -> None:
    """Turn `Annotated[T, "text"]` into the type `T` and the docstring "text"."""
    annotation = attribute.annotation
    if not isinstance(annotation, griffe.ExprSubscript) or str(annotation.left) != "Annotated":
        return
    assert isinstance(annotation.slice, griffe.ExprTuple)
    attribute.annotation, *metadata = annotation.slice.elements
    for item in metadata:
        if isinstance(item, str) and item.startswith(("'", '"')) and not attribute.docstring:
            attribute.docstring = griffe.Docstring(ast.literal_eval(item))


def describe_stored_arguments(cls: griffe.Class) -> None:
    """Describe attributes that `__init__` sets, unless the class's docstring has done that."""
    for name, member in cls.members.items():
        if isinstance(member, griffe.Attribute) and member.labels == {"instance-attribute"}:
            if not member.docstring and name in cls.parameters:
                member.docstring = griffe.Docstring(f"Set from the constructor's `{name}`.")
            member.value = None  # It is an expression of the constructor's arguments.


def inherit_docstrings(cls: griffe.Class) -> None:
    """Where a member has no docstring, use that of the member that it overrides."""
    for name, member in cls.members.items():
        for base in cls.mro():
            if name != "__init__" and name in base.members and not member.docstring:
                member.docstring = base.members[name].docstring


def name_public_bases(cls: griffe.Class, real_class: type) -> None:
    """Name the nearest base class that is a public name or a built-in exception."""
    for base in real_class.__mro__[1:]:
        package = base.__module__.partition(".")[0]
        if package == "builtins" and issubclass(base, BaseException):
            name = f"`{base.__name__}`"
        elif package.startswith("toolcrib") and base.__name__ in exports_of(package):
            name = f"[`{base.__name__}`][{package}.{base.__name__}]"
        else:
            continue
        if cls.docstring:
            cls.docstring.parsed.insert(0, griffe.DocstringSectionText(f"Base class: {name}"))
        return


def exports_of(package: str) -> list[str]:
    return getattr(importlib.import_module(package), "__all__", [])


def add_attrs_constructor(cls: griffe.Class, real_class: type[attrs.AttrsInstance]) -> None:
    """Add the `__init__` that attrs generates, and show defaults in place of `attrs.field(...)`."""
    attributes = {}
    for field in attrs.fields(real_class):
        if not field.name.startswith("_"):
            member = cls[field.name]
            attribute = member.final_target if member.is_alias else member
            attribute.value = default_of(field, attribute)
            attributes[field.alias] = attribute
    if "__init__" in cls.members:
        return
    parameters = [
        griffe.Parameter(
            name,
            annotation=attributes[name].annotation,
            kind=griffe.ParameterKind[parameter.kind.name.lower()],
            default=attributes[name].value,
        )
        for name, parameter in inspect.signature(real_class).parameters.items()
        if name in attributes
    ]
    signature = griffe.Parameters(griffe.Parameter("self"), *parameters)
    cls.set_member("__init__", griffe.Function("__init__", parameters=signature))


def default_of(field: Any, attribute: griffe.Attribute) -> str | griffe.Expr | None:
    default = field.default
    if default is attrs.NOTHING:
        return None
    if hasattr(default, "factory"):
        return {dict: "{}", list: "[]"}.get(default.factory, "...")
    if isinstance(default, enum.Enum):
        return f"{type(default).__name__}.{default.name}"
    if isinstance(default, str | int | float | tuple | None):
        return repr(default)
    return "..." if str(attribute.value).startswith("attrs.") else attribute.value


def hide_internal_details(obj: griffe.Object) -> None:
    if isinstance(obj, griffe.Attribute):
        obj.labels -= {"class-attribute", "instance-attribute", "module-attribute"}
        if INTERNAL_VALUE.search(str(obj.value)):
            obj.value = None
    elif isinstance(obj, griffe.Function):
        for parameter in obj.parameters:
            if INTERNAL_VALUE.search(str(parameter.default)):
                parameter.default = "..."
