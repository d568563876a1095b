"""Describing a plugin by importing it, for both `toolcrib manifest` and `plugins NAME --import`."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import pluggy

from toolcrib._errors import ToolcribError
from toolcrib._plugins.assembly import assemble_plugins
from toolcrib._plugins.config import Config
from toolcrib._plugins.instances import with_instances
from toolcrib._plugins.lock import lock_of, plugin_mismatch, read_lock
from toolcrib._plugins.manifest import Manifest, SettingEntry, ToolEntry
from toolcrib._plugins.records import Assembly, Plugin
from toolcrib._plugins.settings import secrets_of, settings_shape
from toolcrib._plugins.sources import installed_plugins
from toolcrib._schema import Schema, expand, union_alternatives
from toolcrib._schema.encoding import to_jsonable
from toolcrib._schema.wording import expected

_TOOL_HOOKS = ("toolcrib_tools", "toolcrib_toolsets", "toolcrib_registry")
_EMPTY_DEFAULTS: Mapping[object, Any] = {dict: {}, list: [], tuple: [], set: [], frozenset: []}

Hooks = dict[str, list[Callable[..., Any]]]


class DeclaredSetting(NamedTuple):
    """One setting as its class declares it.

    Attributes:
        schema: Its own schema, with any `examples` from the field's metadata.
        root: The schema of all the settings, to which `schema` may refer.
    """

    entry: SettingEntry
    schema: Schema
    root: Schema


def refuse_if_forbidden(plugin: Plugin | str, config: Config) -> None:
    """Raise if the deny list or the lock forbids importing a plugin, or the one that it uses."""
    names = [plugin] if isinstance(plugin, str) else [plugin.name, plugin.use or plugin.name]
    for pattern in config.lists.deny:
        for name in names:
            if pattern.tool == "*" and pattern.matches_plugin(name):
                raise ToolcribError(
                    f'The plugin "{name}" is denied by "{pattern.text}", so it is not imported. '
                    f"`toolcrib plugins {name}` describes it without importing it."
                )
    if config.locked and isinstance(plugin, Plugin):
        if reason := plugin_mismatch(read_lock(config.lock_file), plugin):
            raise ToolcribError(f'The plugin "{plugin.name}" is not imported: {reason}.')


def with_requirements(plugin: Plugin, config: Config) -> list[Plugin]:
    """Import a plugin and those that it requires, directly or not, and return them all.

    One that is not installed is skipped here, and reported by the assembly.
    """
    _, available = with_instances(config, installed_plugins())
    by_name = {each.name: each for each in reversed(available)}
    plugins = [plugin]
    for each in plugins:  # the list grows
        refuse_if_forbidden(each, config)
        for requires in _hooks_of(each).get("toolcrib_requires", ()):
            names = requires() or ()
            for name in [names] if isinstance(names, str) else names:
                if name in by_name and all(known.name != name for known in plugins):
                    plugins.append(by_name[name])
    return plugins


def assemble_only(plugins: Sequence[Plugin], config: Config) -> Assembly:
    """Assemble just these plugins, whatever the allow-list says. Any failure raises."""
    config, _ = with_instances(config, installed_plugins())
    names = [plugin.name for plugin in plugins]
    narrowed = Config(
        config.env,
        config.file,
        deny=[each.text for each in config.lists.deny if any(map(each.matches_plugin, names))],
        plugins={name: table for name, table in config.plugins.items() if name in names},
        prefixes={name: prefix for name, prefix in config.prefixes.items() if name in names},
    )
    return assemble_plugins(narrowed, plugins=plugins, on_failure="raise")


def describe_without_tools(plugin: Plugin) -> Manifest:
    """Return a plugin's hooks and settings, which do not depend on any configuration."""
    hooks = _hooks_of(plugin)
    settings = tuple(setting.entry for setting in declared_settings(plugin))
    tool_hooks_take_settings = any(
        "settings" in inspect.signature(function).parameters
        for hook in _TOOL_HOOKS
        for function in hooks.get(hook, ())
    )
    return Manifest(tuple(sorted(hooks)), settings, (), bool(settings) and tool_hooks_take_settings)


def describe(plugins: Sequence[Plugin], config: Config) -> Manifest:
    """Return all that the first plugin provides. The others are those that it requires."""
    assembly = assemble_only(plugins, config)
    with assembly.registry:
        entries = lock_of(assembly)["tools"]  # these have sorted keys, and their secrets masked
    tools = tuple(
        ToolEntry(name, entry["description"], entry["schema"])
        for name, entry in entries.items()
        if entry["plugin"] == plugins[0].name
    )
    return describe_without_tools(plugins[0])._replace(tools=tools)


def _hooks_of(plugin: Plugin) -> Hooks:
    """Import a plugin, and return its functions for each hook that it implements."""
    source = plugin.load()
    manager = pluggy.PluginManager("toolcrib")
    hooks: Hooks = {}
    for attribute in dir(source):
        if (options := manager.parse_hookimpl_opts(source, attribute)) is not None:
            hook = options.get("specname") or attribute
            hooks.setdefault(hook, []).append(getattr(source, attribute))
    return hooks


def declared_settings(plugin: Plugin) -> list[DeclaredSetting]:
    """Import a plugin, and return the fields of its settings class."""
    classes = (function() for function in _hooks_of(plugin).get("toolcrib_settings", ()))
    cls = next(filter(None, classes), None)
    if cls is None:
        return []
    root = settings_shape(cls).schema
    fields = _fields_by_key(cls)
    return [_declared(key, root, fields.get(key)) for key in root.get("properties", {})]


def _fields_by_key(cls: type) -> dict[str, Any]:
    """Return the field objects of an attrs class, a dataclass or a pydantic model."""
    fields = {field.alias: field for field in getattr(cls, "__attrs_attrs__", ())}
    fields |= getattr(cls, "__dataclass_fields__", {})
    for name, field in getattr(cls, "__pydantic_fields__", {}).items():
        aliases = getattr(field.validation_alias, "choices", [field.validation_alias])
        fields |= {key: field for key in (name, *aliases) if isinstance(key, str)}
    # A field that is named after a keyword, such as `import_`, has the key `import`.
    return {name.removesuffix("_"): field for name, field in fields.items()} | fields


def _declared(key: str, root: Schema, field: Any) -> DeclaredSetting:
    schema = expand(root["properties"][key], root)
    metadata = getattr(field, "metadata", None)
    if isinstance(metadata, Mapping) and "examples" in metadata:
        schema = schema | {"examples": to_jsonable(metadata["examples"])}

    forms = [schema, *(expand(arm, root) for arm in union_alternatives(schema))]
    is_secret = not getattr(field, "repr", True) or any(form.get("writeOnly") for form in forms)
    entry = SettingEntry(
        name=key,
        type=expected(schema, root),
        default=None if is_secret else _default_of(field, schema),
        description=schema.get("description", ""),
        secret=is_secret,
        required=key in root.get("required", ()),
    )
    return DeclaredSetting(entry, schema, root)


def _default_of(field: Any, schema: Schema) -> Any:
    """Return a setting's default as JSON data, or None if it has a secret in it or is computed."""
    default = getattr(field, "default", None)
    if any(secrets_of(default)):
        return None
    # A factory is never called, since it might read the environment or the clock.
    factory = getattr(default, "factory", None) or getattr(field, "default_factory", None)
    return schema.get("default", _EMPTY_DEFAULTS.get(factory))
