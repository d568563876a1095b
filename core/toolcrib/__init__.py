"""Write a tool once, publish it as a package, and hand it to any language model."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from toolcrib._calls import Attachment, ErrorKind, ToolCall, ToolResult
    from toolcrib._context import ToolContext
    from toolcrib._errors import (
        DuplicateToolError,
        NeedsSettingsError,
        ToolcribError,
        ToolError,
        UnknownToolError,
    )
    from toolcrib._events import (
        ToolCallCompleted,
        ToolCallFailed,
        ToolCallProgress,
        ToolCallStarting,
    )
    from toolcrib._executor.event_json import to_jsonable
    from toolcrib._executor.executor import Executor
    from toolcrib._installation import install_command
    from toolcrib._middleware import Middleware, after_permission, every_call, on_overflow
    from toolcrib._pdf.reading import PdfText, read_pdf
    from toolcrib._permissions import (
        Answer,
        Decider,
        Permission,
        PermissionDecision,
        PermissionRequest,
        Permissions,
    )
    from toolcrib._plugins.api import discover, load
    from toolcrib._plugins.hooks import hookimpl, hookspec
    from toolcrib._plugins.host import PluginHost
    from toolcrib._proxies import proxy_for
    from toolcrib._redaction import redact
    from toolcrib._registry import ToolRegistry, ToolSource
    from toolcrib._runtime.background import run_sync
    from toolcrib._runtime.deadlines import pause_deadlines
    from toolcrib._runtime.processes import run_in_process
    from toolcrib._sandbox.sandbox import Sandbox
    from toolcrib._schema.aliases import Alias
    from toolcrib._schema.encoding import render
    from toolcrib._tools.base import Tool
    from toolcrib._tools.descriptor import ToolDescriptor
    from toolcrib._tools.function import tool
    from toolcrib._tools.lazy import lazy
    from toolcrib._tools.parameters import ParameterType, ToolParameter
    from toolcrib._tools.toolset import ToolSet

__all__ = [
    "Alias",
    "Answer",
    "Attachment",
    "Decider",
    "DuplicateToolError",
    "ErrorKind",
    "Executor",
    "Middleware",
    "NeedsSettingsError",
    "ParameterType",
    "PdfText",
    "Permission",
    "PermissionDecision",
    "PermissionRequest",
    "Permissions",
    "PluginHost",
    "Sandbox",
    "Tool",
    "ToolCall",
    "ToolCallCompleted",
    "ToolCallFailed",
    "ToolCallProgress",
    "ToolCallStarting",
    "ToolContext",
    "ToolDescriptor",
    "ToolError",
    "ToolParameter",
    "ToolRegistry",
    "ToolResult",
    "ToolSet",
    "ToolSource",
    "ToolcribError",
    "UnknownToolError",
    "after_permission",
    "discover",
    "every_call",
    "hookimpl",
    "hookspec",
    "install_command",
    "lazy",
    "load",
    "on_overflow",
    "pause_deadlines",
    "proxy_for",
    "read_pdf",
    "redact",
    "render",
    "run_in_process",
    "run_sync",
    "to_jsonable",
    "tool",
]

# Each name is imported when it is first used, so a program pays only for what it needs.
_EXPORTS = {
    "_calls": ["Attachment", "ErrorKind", "ToolCall", "ToolResult"],
    "_context": ["ToolContext"],
    "_errors": [
        "DuplicateToolError",
        "NeedsSettingsError",
        "ToolError",
        "ToolcribError",
        "UnknownToolError",
    ],
    "_events": ["ToolCallCompleted", "ToolCallFailed", "ToolCallProgress", "ToolCallStarting"],
    "_executor.event_json": ["to_jsonable"],
    "_executor.executor": ["Executor"],
    "_installation": ["install_command"],
    "_middleware": ["Middleware", "after_permission", "every_call", "on_overflow"],
    "_pdf.reading": ["PdfText", "read_pdf"],
    "_permissions": [
        "Answer",
        "Decider",
        "Permission",
        "PermissionDecision",
        "PermissionRequest",
        "Permissions",
    ],
    "_plugins.api": ["discover", "load"],
    "_plugins.hooks": ["hookimpl", "hookspec"],
    "_plugins.host": ["PluginHost"],
    "_proxies": ["proxy_for"],
    "_redaction": ["redact"],
    "_registry": ["ToolRegistry", "ToolSource"],
    "_runtime.background": ["run_sync"],
    "_runtime.deadlines": ["pause_deadlines"],
    "_runtime.processes": ["run_in_process"],
    "_sandbox.sandbox": ["Sandbox"],
    "_schema.aliases": ["Alias"],
    "_schema.encoding": ["render"],
    "_tools.base": ["Tool"],
    "_tools.descriptor": ["ToolDescriptor"],
    "_tools.function": ["tool"],
    "_tools.lazy": ["lazy"],
    "_tools.parameters": ["ParameterType", "ToolParameter"],
    "_tools.toolset": ["ToolSet"],
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _EXPORTS.items():
            if name in names:
                globals()[name] = getattr(__import__(f"toolcrib.{module}", fromlist=[name]), name)
                return globals()[name]
        raise AttributeError(f"module 'toolcrib' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
