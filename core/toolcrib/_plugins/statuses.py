"""Reporting the outcome of an assembly: warnings about dropped tools, and each plugin's status."""

import collections
import logging
from collections.abc import Iterable

from toolcrib._plugins.lock import ADVICE
from toolcrib._plugins.progress import Progress
from toolcrib._plugins.records import Collected, Combined, Plugin, Status, Withheld
from toolcrib._registry import listeners_of, middleware_of
from toolcrib._tools.base import Tool, provenance_of

_log = logging.getLogger("toolcrib")


def warn_of_dropped_tools(combined: Combined, withheld: Withheld) -> None:
    for kept, dropped in combined.clashes:
        _log.warning(
            'The plugins "%s" and "%s" both provide a tool named "%s". The first is kept; '
            "to have both, give one a prefix under [prefixes].",
            kept.plugin,
            dropped.plugin,
            dropped.name,
        )
    for (_, name), reason in withheld.items():
        _log.warning('The tool "%s" is not offered: %s. %s', name, reason, ADVICE)


def statuses_of(
    progress: Progress, combined: Combined, tools: Iterable[Tool], withheld: Withheld
) -> tuple[Status, ...]:
    """Return the status of every available plugin. `tools` are those of the final registry."""
    statuses = progress.left_out | _describe_loaded(combined, tools, withheld)
    return tuple(
        statuses[plugin]._replace(seconds=progress.seconds.get(plugin))
        for plugin in progress.available
    )


def _describe_loaded(
    combined: Combined, tools: Iterable[Tool], withheld: Withheld
) -> dict[Plugin, Status]:
    # Two plugins may have one name, so a tool's plugin is known by its provenance record.
    tool_counts = collections.Counter(id(provenance_of(tool)) for tool in tools)
    shadowed: dict[int, list[str]] = collections.defaultdict(list)
    for _, dropped in combined.clashes:
        shadowed[id(provenance_of(dropped))].append(dropped.name)
    withheld_names: dict[str | None, list[str]] = collections.defaultdict(list)
    for plugin_name, tool_name in withheld:
        withheld_names[plugin_name].append(tool_name)

    statuses = {}
    for each in combined.plugins:
        problems = each.notes.problems
        if names := withheld_names[each.plugin.name]:
            problems = [f"Not as in toolcrib.lock: {', '.join(names)}.", *problems]
        statuses[each.plugin] = Status(
            each.plugin,
            "loaded",
            detail=" ".join(problems),
            tool_count=tool_counts[id(each.provenance)],
            missing_prefixes=tuple(each.notes.missing_prefixes),
            hooks=each.hooks.names,
            shadowed=tuple(shadowed[id(each.provenance)]),
            global_hooks=_global_hooks(each),
        )
    return statuses


def _global_hooks(plugin: Collected) -> tuple[str, ...]:
    """Middleware and listeners also count if they came in a registry from `toolcrib_tools`."""
    registries = plugin.provided.values()
    provides = {
        "toolcrib_listeners": any(map(listeners_of, registries)),
        "toolcrib_middleware": any(map(middleware_of, registries)),
        "toolcrib_registry": False,
    }
    return tuple(hook for hook in provides if provides[hook] or hook in plugin.hooks.names)
