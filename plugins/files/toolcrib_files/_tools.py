"""The file tools, and the permissions that each call needs.

The tools' docstrings and parameter descriptions are sent to the model, and lock files pin them.
"""

import os
import weakref
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from annotated_types import Ge, Le, MaxLen, MinLen

from toolcrib import Permission, Tool, ToolContext, ToolError, ToolResult, ToolSet, tool
from toolcrib_files import _change, _read
from toolcrib_files._guards import check_writable
from toolcrib_files._names import quote_name
from toolcrib_files._roots import Place, Roots
from toolcrib_files._settings import Settings

if TYPE_CHECKING:
    from toolcrib_files._query import Query

_NOTICE_LENGTH = 200
_MAX_RESULT_LENGTH = 10_000_000

FilePath = Annotated[str, "The file's path"]
Column = Annotated[int, Ge(1), "The character of that line or page to start at"]
ResultOffset = Annotated[int, Ge(0), Le(10**9), "How many lines of the result to skip"]
OperationOffset = Annotated[int, Ge(0), Le(10**9), "Where to go on, as a cut result tells you"]
Context = ToolContext | None

_places_by_call = weakref.WeakKeyDictionary[ToolContext, dict[tuple[Roots, str], Place]]()


class Files(ToolSet):
    """A toolset that reads, writes, edits, lists and searches the files in chosen folders.

    ```python
    executor = Executor([Files(Settings(roots=[Path("notes")], read_only=True))])
    ```

    Args:
        settings: The folders to use, and which tools to provide. By default, all five tools work
            in the working folder.
        protect: Extra files or folders that must never be written, such as a plugin's
            `host.protected_paths`. `.git` and toolcrib's usual configuration files are always
            protected.

    Raises:
        NeedsSettingsError: `roots` is empty, or it is not set and the working folder is the home
            folder or the root of the file system.
    """

    def __init__(self, settings: Settings | None = None, *, protect: Collection[Path] = ()) -> None:
        self._protected = protect
        self._settings = settings or Settings()
        self._roots = Roots(self._settings.roots)

    def tools(self) -> list[Tool]:
        """Return the tools, as chosen by the settings `single_tool` and `read_only`."""
        is_read_only = self._settings.read_only
        if self._settings.single_tool:
            chosen: list[Tool] = [self._read_only_operation if is_read_only else self._operation]
        else:
            chosen = [
                self.read_file,
                self.write_file,
                self.edit_file,
                self.list_files,
                self.search_files,
            ]
        if others := ", ".join(map(str, self._roots.folders[1:])):
            note = f" Paths in these folders work too: {others}."
            chosen = [each.replace(description=each.description + note) for each in chosen]
        return [each for each in chosen if each.read_only or not is_read_only]

    def _read_permissions(self, path: str, tool_context: Context) -> list[Permission]:
        return self._find(path, tool_context).permissions("read")

    def _write_permissions(self, path: str, context: Context) -> list[Permission]:
        place = self._find(path, context)
        self._check_writable(place)
        return place.permissions("write")

    def _edit_permissions(self, path: str, context: Context) -> list[Permission]:
        return self._read_permissions(path, context) + self._write_permissions(path, context)

    def _operation_permissions(
        self, operation: str, path: str, context: Context
    ) -> list[Permission]:
        if operation == "write":
            return self._write_permissions(path, context)
        return self._read_permissions(path, context)

    @tool(read_only=True, permissions=_read_permissions)
    def read_file(
        self,
        path: FilePath,
        offset: Annotated[int, Ge(0), "The line to start at, or a PDF's page; the first is 1"] = 1,
        limit: Annotated[
            int | None, Ge(1), "How many lines or pages; by default as many as fit"
        ] = None,
        context: Context = None,
        column: Column = 1,
    ) -> ToolResult:
        """Read a text file or a PDF, or look at an image. A long file comes a part at a time."""
        window = _read.Window(max(offset, 1), column, limit, _max_length(context))
        return _read.read(self._place(path, context), self._settings, window)

    @tool(sequential=True, permissions=_write_permissions)
    def write_file(
        self, path: FilePath, content: Annotated[str, "The whole text"], context: Context = None
    ) -> str:
        """Create a text file, or replace all of one. Missing folders are made.

        To change a part of a file, edit it instead.
        """
        _change.write(self._writable_place(path, context), content)
        return f"Successfully wrote to {path}"

    @tool(sequential=True, permissions=_edit_permissions)
    def edit_file(
        self,
        path: FilePath,
        old: Annotated[
            str, MinLen(1), "The exact text to replace; without replace_all it must occur just once"
        ],
        new: Annotated[str, "The text to put in its place"],
        context: Context = None,
        replace_all: Annotated[bool, "Replace every occurrence"] = False,
    ) -> str:
        """Replace one piece of text in a file, and keep the rest. Read the file first."""
        place = self._writable_place(path, context)
        count, line = _change.edit(place, self._settings, old, new, replace_all=replace_all)
        if count == 1:
            return f"Edited {path} at line {line}."
        return f"Edited {path} in {count} places, the first at line {line}."

    @tool(read_only=True, permissions=_read_permissions)
    async def list_files(
        self,
        path: Annotated[str, "The folder"] = ".",
        pattern: Annotated[str, MaxLen(1000), "A glob: *.md here, **/*.md at any depth"] = "*",
        context: Context = None,
        offset: ResultOffset = 0,
    ) -> str:
        """List a folder, or find files by name. The names of folders end in a slash.

        With **, files that .gitignore excludes come last.
        """
        from toolcrib_files._list import list_entries  # imports asyncio and pathspec

        start = self._place(path, context)
        return await list_entries(self._query(context, offset), self._roots, start, pattern or "*")

    @tool(read_only=True, permissions=_read_permissions)
    async def search_files(
        self,
        pattern: Annotated[str, MinLen(1), "A regular expression; (?i) first ignores case"],
        path: Annotated[str, "A file, or a folder to search at any depth"] = ".",
        context: Annotated[int, Ge(0), Le(1000), "Lines to show before and after each match"] = 0,
        glob: Annotated[
            str | None, MaxLen(1000), "Only these files: *.py at any depth, or src/**/*.{js,ts}"
        ] = None,
        offset: ResultOffset = 0,
        tool_context: Context = None,
    ) -> str:
        """Find text in files, as path:line: text. Use it to learn which file to read.

        It skips binary files, secrets, and folders such as .git, .venv and node_modules. Files
        that .gitignore excludes come last.
        """
        from toolcrib_files._search import Search, search_files  # imports asyncio and pathspec

        # In the other tools, `context` is the ToolContext. A direct caller may pass it here too.
        if not isinstance(context, int):
            tool_context = context or tool_context
            context = 0
        search = Search(pattern, self._place(path, tool_context), glob, context)
        query = self._query(tool_context, offset)
        return await search_files(query, self._roots, self._settings, search)

    @tool(name="file_operation", sequential=True, permissions=_operation_permissions)
    def _operation(
        self,
        operation: Annotated[Literal["read", "write", "list"], "The operation to perform"],
        path: Annotated[str, "The file or folder"],
        content: Annotated[str | None, "The whole text, for write"] = None,
        context: Context = None,
        offset: OperationOffset = 0,
        column: Column = 1,
    ) -> object:
        """Read a file, write a whole text file, or list a folder."""
        if operation != "write":
            return self._read_only_operation(operation, path, context, offset, column)
        if offset > 1 or column > 1:
            raise ToolError("A write replaces the whole file, so it takes no offset or column.")
        if content is None and os.path.lexists(self._writable_place(path, context).path):
            raise ToolError(f'{path} exists. Give content, or "" to empty it.')
        return self.write_file(path, content or "", context)

    @tool(name="file_operation", read_only=True, permissions=_read_permissions)
    def _read_only_operation(
        self,
        operation: Annotated[Literal["read", "list"], "The operation to perform"],
        path: Annotated[str, "The file or folder"],
        context: Context = None,
        offset: OperationOffset = 0,
        column: Column = 1,
    ) -> object:
        """Read a file, or list a folder."""
        if operation == "list":
            return self.list_files(path, context=context, offset=offset)  # the executor awaits it
        return self.read_file(path, offset, context=context, column=column)

    def _find(self, path: str, context: Context) -> Place:
        """Resolve a path only once in a call, so that the tool uses the place that was permitted.

        Otherwise a link could change while a person is being asked for permission.
        """
        places = _places_by_call.setdefault(context, {}) if context and context.call else {}
        key = (self._roots, path)
        if key not in places:
            places[key] = self._roots.find(path)
        return places[key]

    def _place(self, path: str, context: Context) -> Place:
        """Return the place to work on, or raise `ToolError` if the path is ambiguous.

        That error reveals file names, so call this only after permission has been granted.
        """
        place = self._find(path, context)
        if place.lookalikes:
            raise ToolError(
                f"{path} is ambiguous. These names differ only in characters that look the same: "
                f"{', '.join(map(quote_name, place.lookalikes))}. Give one of them exactly."
            )
        return place

    def _writable_place(self, path: str, context: Context) -> Place:
        place = self._place(path, context)
        self._check_writable(place)
        return place

    def _check_writable(self, place: Place) -> None:
        if self._settings.read_only:
            raise ToolError("These folders are read-only. Tell the user what to change.")
        check_writable(place, self._roots, self._protected)

    def _query(self, context: Context, offset: int) -> "Query":
        from toolcrib_files._query import Query

        timeout = self._settings.search_timeout
        return Query(context or ToolContext(), timeout, offset, _max_length(context))


def _max_length(context: Context) -> int:
    """Return how many characters fit the output limit, leaving space for a notice.

    The executor would cut the middle out of a longer result.
    """
    limit = (context and context.max_output) or _MAX_RESULT_LENGTH
    return max(limit - _NOTICE_LENGTH, limit // 2, 1)
