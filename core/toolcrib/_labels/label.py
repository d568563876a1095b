"""A plugin's label: all that `toolcrib plugins NAME` tells about it."""

import logging
import re
from importlib.metadata import PackageMetadata
from typing import Literal, NamedTuple

from toolcrib._config.config import Config
from toolcrib._errors import NeedsSettingsError
from toolcrib._labels.alone import refuse_if_denied, with_requirements
from toolcrib._labels.describing import describe
from toolcrib._labels.isolation import describe_in_isolation
from toolcrib._labels.lookup import COMMANDS_GROUP, MODELS_GROUP, Found, manifest_file
from toolcrib._plugins.instances import with_instances
from toolcrib._plugins.manifest import Manifest, ManifestError, read_manifest
from toolcrib._plugins.sources import installed_plugins

Source = Literal["manifest", "import", "metadata"]

# The labels of `[project.urls]` that are most likely to lead to the project, best first.
_URL_LABELS = ("homepage", "source", "sourcecode", "repository", "documentation")

_log = logging.getLogger("toolcrib")


class Label(NamedTuple):
    """What is known of one plugin. All the text in it is the publisher's, and untrusted.

    Attributes:
        use: For an instance, the name of the plugin that it uses.
        has_hooks: False for a distribution that has no entry point in `toolcrib.plugins`.
        source: Where `manifest` is from. With "metadata" it is empty, because nothing is known.
        manifest: Its tools have the prefix and the note that the configuration gives them.
    """

    name: str
    use: str | None
    distribution: str | None
    version: str | None
    summary: str | None
    url: str | None
    commands: list[str]
    models: list[str]
    has_hooks: bool
    source: Source
    manifest: Manifest


def read_label(found: Found, config: Config) -> Label:
    """Return a label from the plugin's metadata and manifest. None of its code runs."""
    file = manifest_file(found)
    try:
        manifest = read_manifest(file) if file else None
    except ManifestError as error:
        _log.warning('The manifest of "%s" cannot be read: %s.', found.name, error)
        manifest = None
    if manifest is None:
        return _label(found, "metadata", Manifest())
    return _label(found, "manifest", _as_configured(manifest, found, config))


def import_label(found: Found, config: Config) -> Label:
    """Return a label from the plugin's code, with the user's settings.

    Raises:
        ToolcribError: The deny list or the lock forbids importing it, or it fails to load.
    """
    refuse_if_denied(found.name, config)
    if found.plugin is None:
        return _label(found, "import", Manifest())
    try:
        manifest = describe(with_requirements(found.plugin, config), config)
    except NeedsSettingsError as error:
        _log.warning("%s It is described with placeholder settings.", error)
        manifest = _as_configured(describe_in_isolation(found, config).manifest, found, config)
    return _label(found, "import", manifest)


def _as_configured(manifest: Manifest, found: Found, config: Config) -> Manifest:
    config, _ = with_instances(config, installed_plugins())
    prefix = config.prefixes.get(found.name, "")
    note = found.plugin.note if found.plugin else ""
    tools = tuple(
        tool._replace(
            name=prefix + tool.name,
            description="\n\n".join(filter(None, (tool.description, note))),
        )
        for tool in manifest.tools
    )
    aliases = {
        prefix + tool: [prefix + name for name in names] for tool, names in manifest.aliases.items()
    }
    return manifest._replace(tools=tools, aliases=aliases)


def _label(found: Found, source: Source, manifest: Manifest) -> Label:
    metadata = found.distribution.metadata
    return Label(
        name=found.name,
        use=found.plugin.use if found.plugin else None,
        distribution=_field(metadata, "Name"),
        version=_field(metadata, "Version"),
        summary=_field(metadata, "Summary"),
        url=_project_url(metadata),
        commands=found.names_in(COMMANDS_GROUP),
        models=found.names_in(MODELS_GROUP),
        has_hooks=found.plugin is not None,
        source=source,
        manifest=manifest,
    )


def _field(metadata: PackageMetadata, name: str) -> str | None:
    return next(iter(metadata.get_all(name, [])), None)


def _project_url(metadata: PackageMetadata) -> str | None:
    urls: dict[str, str] = {}
    for entry in metadata.get_all("Project-URL", []):
        label, _, url = entry.partition(",")
        urls.setdefault(re.sub(r"[\W_]", "", label).lower(), url.strip())
    candidates = [_field(metadata, "Home-page"), *map(urls.get, _URL_LABELS), *urls.values()]
    return next(filter(None, candidates), None)
