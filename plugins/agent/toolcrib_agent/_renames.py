"""Tools and parameters that were renamed after a strategy was written or a run was saved."""

from toolcrib import Executor, Permission, PermissionRequest, ToolCall, ToolRegistry


def real_name(name: str, tools: ToolRegistry) -> str:
    """Return the real name of the tool that has this alias. Any other name is returned as it is."""
    tool = tools.get(name)
    return name if tool is None else tool.name


def under_all_names(request: PermissionRequest) -> list[Permission]:
    """Return the requested permission, and the same permission for each of the tool's aliases."""
    permission = request.permission
    tool = request.call.tool
    if tool is None or permission.target != f"tool:{tool.name}":
        return [permission]
    aliases = tool.descriptor.aliases
    return [permission, *(Permission(permission.operation, f"tool:{alias}") for alias in aliases)]


async def with_current_names(request: PermissionRequest, executor: Executor) -> PermissionRequest:
    """Return a saved request as the executor would make it now.

    An approval holds only for the call and the permission that were shown. Nothing but the names
    changes here, so the approval does not extend to any other call.
    """
    shown = request.call
    checked = await executor.replace(repair=False).validate(shown.name, shown.arguments)
    if not checked.ok:
        return request
    call = ToolCall(checked.call.name, checked.call.arguments, shown.id)
    permission = request.permission
    if permission.target == f"tool:{shown.name}":
        permission = Permission(permission.operation, f"tool:{call.name}")
    return PermissionRequest(permission, call, request.context)
