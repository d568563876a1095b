"""The state of an assembly while it runs: which plugins are left out, and what must be closed."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from toolcrib._errors import ToolcribError
from toolcrib._plugins.failures import FailurePolicy, HookError
from toolcrib._plugins.records import Collected, Configured, Imported, Plugin, Status
from toolcrib._plugins.required import is_required
from toolcrib._plugins.requirements import required_names, unmet_requirement
from toolcrib._registry import ToolRegistry, build_registry, closers_of

Record = Plugin | Imported | Configured | Collected
Before = TypeVar("Before", bound=Record)
After = TypeVar("After", bound=Record)


class Progress:
    """Runs the stages for each plugin, and leaves out a plugin that fails with all that need it.

    Attributes:
        available: All plugins, whether they are allowed or not.
        left_out: The status of each plugin that takes no further part.
        seconds: The time that each plugin's stages have taken.
    """

    def __init__(self, available: Sequence[Plugin], policy: FailurePolicy) -> None:
        self.available = available
        self.policy = policy
        self.left_out: dict[Plugin, Status] = {}
        self.seconds: dict[Plugin, float] = {}
        self._requirements: dict[Plugin, tuple[str, ...]] = {}
        self._opened: list[ToolRegistry] = []

    def run(self, stage: Callable[[Before], After], inputs: Iterable[Before]) -> list[After]:
        """Run a stage for each plugin. Return the results of those that are still loaded."""
        results = []
        for each in inputs:
            if _plugin_of(each) in self.left_out:
                continue
            try:
                with self._timing(_plugin_of(each)):
                    results.append(stage(each))
            except BaseException as error:  # a plugin may even call sys.exit
                self._fail(each, error)
        return self.remaining(results)

    def remaining(self, records: Iterable[Before]) -> list[Before]:
        """Return the records of the plugins that are not left out."""
        return [each for each in records if _plugin_of(each) not in self.left_out]

    def leave_out(self, status: Status) -> None:
        """Record that a plugin is not loaded, and fail the plugins that require it."""
        self.left_out[status.plugin] = status
        self._fail_dependents()

    def enforce_requirements(self, imported: Iterable[Imported]) -> list[Imported]:
        """Ask each plugin what it requires. From now on, it fails as soon as that is left out."""

        def ask(each: Imported) -> Imported:
            if names := required_names(each.hooks):
                self._requirements[each.plugin] = names
            return each

        asked = self.run(ask, imported)
        self._fail_dependents()
        return self.remaining(asked)

    def track(self, registry: ToolRegistry) -> ToolRegistry:
        """Return the registry, and remember it for `close_unused`."""
        self._opened.append(registry)
        return registry

    def close_unused(self, result: ToolRegistry) -> None:
        """Close the tools and toolsets that hooks provided, except those that `result` closes."""
        everything = build_registry([], inherit_from=self._opened)
        self._opened.clear()
        kept = closers_of(result)
        for key, closer in reversed(closers_of(everything).items()):
            if key not in kept:
                closer.close_if_unused()

    def _fail(self, record: Record, error: BaseException) -> None:
        if isinstance(error, HookError) and error.implementer.plugin not in self.left_out:
            # The fault is in a plugin that this one called. This one may try again without it.
            record, error = error.implementer, error.original
        self.leave_out(self.policy.handle(record, error))

    def _fail_dependents(self) -> None:
        for plugin in self._requirements:
            if plugin in self.left_out:
                continue
            names = self._requirements[plugin]
            optional = not is_required(plugin, self.policy.config)
            problem = unmet_requirement(names, self.available, self.left_out, is_optional=optional)
            if problem:
                self.leave_out(self.policy.handle(plugin, ToolcribError(problem)))

    @contextlib.contextmanager
    def _timing(self, plugin: Plugin) -> Iterator[None]:
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[plugin] = self.seconds.get(plugin, 0) + time.perf_counter() - start


def _plugin_of(record: Record) -> Plugin:
    return record if isinstance(record, Plugin) else record.plugin
