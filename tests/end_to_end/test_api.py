"""What programs are written against: names, arguments, attributes, hooks, flags and types."""

import ast
import enum
import importlib
import inspect
import re
import textwrap
from pathlib import Path
from typing import Unpack, get_args, get_origin

import attrs
import click

import toolcrib_mcp
from toolcrib import Sandbox, ToolRegistry
from toolcrib._plugins import hooks as core_hooks
from toolcrib.cli import main
from toolcrib_calculator import calculator

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
MODULES = [
    *("toolcrib", "toolcrib.cli", "toolcrib.testing"),
    *("toolcrib_agent.strategies", "toolcrib_agent.testing"),
    *sorted(path.name for path in ROOT.glob("plugins/*/toolcrib_*")),
]
NOT_CONSTRUCTED = (
    "Decider",
    "InstalledPlugin",
    "Model",
    "Node",
    "PermissionDecision",
    "PluginHost",
    "RunStream",
    "StrategyPath",
)
# What `with`, `for`, `len`, `in`, `+`, indexing and calling need.
PROTOCOLS = re.compile(r"__(a?enter|a?iter|len|contains|add|getitem|call)__")


def exports(module):
    return sorted(getattr(importlib.import_module(module), "__all__", ()))


def parameters(function):
    """Yield a function's parameters, with the keywords that `**options: Unpack[...]` stands for."""
    for each in inspect.signature(function).parameters.values():
        if each.kind is each.VAR_KEYWORD and get_origin(each.annotation) is Unpack:
            [keywords] = get_args(each.annotation)
            for name in sorted(keywords.__annotations__):
                yield inspect.Parameter(name, each.KEYWORD_ONLY, default=attrs.NOTHING)
        elif each.name != "self" and not each.name.startswith("_"):
            yield each.replace(annotation=each.empty)


def arguments(function):
    return str(inspect.Signature([*parameters(function)]))


def is_function(value):
    return inspect.isfunction(value) or inspect.ismethod(value)


def is_ours(value):
    return getattr(value, "__module__", "").startswith("toolcrib")


def assigned_to_self(cls):
    for node in ast.walk(ast.parse(textwrap.dedent(inspect.getsource(cls)))):
        match node:
            case ast.Attribute(value=ast.Name("self"), attr=name, ctx=ast.Store()):
                yield name


def members(cls):
    """Return the public names that a class and our bases of it define, annotate or assign."""
    names = set()
    for base in filter(is_ours, cls.__mro__):
        names.update(vars(base), inspect.get_annotations(base), assigned_to_self(base))
    return sorted(name for name in names if not name.startswith("_") or PROTOCOLS.fullmatch(name))


def described_members(name, cls):
    for member in members(cls):
        method = getattr(cls, member, None)
        yield f"{name}.{member}" + (arguments(method) if is_function(method) else "")


def described(name, value, *, is_constructed=True):
    if not inspect.isclass(value) or not is_ours(value):
        yield name + (arguments(value) if is_function(value) else "")
        return
    is_made = is_constructed and not issubclass(value, enum.Enum)
    has_init = inspect.isfunction(value.__init__) or "__new__" in vars(value)
    yield name + (arguments(value) if is_made and has_init else "")
    yield from described_members(name, value)


def unexported_classes():
    """Return the classes that users reach without importing them, by how they are reached."""
    [launch] = get_args(inspect.signature(Sandbox.prepare).return_annotation)
    return {
        "toolcrib.Sandbox.prepare()": launch,
        "toolcrib.ToolRegistry.builder()": type(ToolRegistry.builder()),
        "toolcrib.tool()": type(calculator),
        "toolcrib_mcp.connect()": type(toolcrib_mcp.connect(["never-started"])),
    }


def hooks():
    modules = map(importlib.import_module, MODULES)
    added = [each.toolcrib_addhooks() for each in modules if hasattr(each, "toolcrib_addhooks")]
    for specifications in [core_hooks, *added]:
        for name, function in inspect.getmembers(specifications, is_function):
            if name.startswith("toolcrib_"):
                yield f"hook {name}{arguments(function)}"


def flags(words, command):
    names = (name for each in command.params for name in each.opts if name.startswith("-"))
    yield " ".join([words, *sorted(names)])
    context = click.Context(command)
    for name in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from flags(f"{words} {name}", command.resolve_command(context, [name])[1])


def surface():
    """Yield the lines of api.txt."""
    for module in MODULES:
        for name in exports(module):
            value = getattr(importlib.import_module(module), name)
            yield from described(
                f"{module}.{name}", value, is_constructed=name not in NOT_CONSTRUCTED
            )
    for name, cls in unexported_classes().items():
        yield from described_members(name, cls)
    yield from hooks()
    yield from flags("toolcrib", main)


def test_the_public_surface_is_the_promised_one():
    """A line of api.txt may be added, or gain an optional argument. Anything else is a break."""
    assert [*surface()] == (HERE / "api.txt").read_text("utf-8").splitlines()


def test_the_api_page_has_every_public_name_and_no_other():
    core, _, others = (ROOT / "docs/api.md").read_text("utf-8").partition("## Other modules")
    listed = {"toolcrib": re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\| (.*?) \|", core)))}
    for module, names in re.findall(r"(?m)^\| \[`(.*?)`.*? \| (.*)", others):
        listed.setdefault(module, []).extend(re.findall(r"`(\w+)`", names))
    assert {module: sorted(names) for module, names in listed.items()} == {
        module: exports(module) for module in MODULES if exports(module)
    }


def test_what_users_write_is_typed(python):
    programs = HERE / "typed_program.py", HERE / "typed_sdks.py"
    cache = f"--cache-dir={ROOT / '.mypy_cache'}"  # The SDKs' types take long to read.
    process = python("-m", "mypy", "--strict", cache, *programs, timeout=110)
    assert process.stdout.startswith("Success"), process.stdout
