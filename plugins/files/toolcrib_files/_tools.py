"""The tools as a model sees them, and what each call needs."""

import os
import weakref
from typing import Annotated, Literal

from annotated_types import Ge, MaxLen, MinLen

from toolcrib import Permission, Tool, ToolContext, ToolError, ToolResult, ToolSet, tool
from toolcrib_files import _change, _read
from toolcrib_files._guards import check_writable
from toolcrib_files._roots import Place, Roots
from toolcrib_files._settings import Settings

_ROOM_FOR_A_NOTICE = 200
_LARGEST_PAGE = 10_000_000

FilePath = Annotated[str, "The file's path"]
Context = ToolContext | None

_places_of_calls = weakref.WeakKeyDictionary[ToolContext, dict[tuple[Roots, str], Place]]()


class Files(ToolSet):
    """The file tools, for the roots of its settings."""

    def __init__(self, settings: Settings | None = None) -> None:
        self._settings = settings or Settings()
        self._roots = Roots(self._settings.roots)

    def tools(self) -> list[Tool]:
        is_read_only = self._settings.read_only
        if self._settings.single_tool:
            chosen: list[Tool] = [self._look if is_read_only else self._operate]
        else:
            chosen = [self.read_file, self.write_file, self.edit_file]
            chosen += [self.list_files, self.search_files]
        if others := ", ".join(map(str, self._roots.folders[1:])):
            note = f" Paths in these folders work too: {others}."
            chosen = [t.replace(description=t.description + note) for t in chosen]
        return [t for t in chosen if t.read_only or not is_read_only]

    def _to_read(self, path: str, context: Context) -> list[Permission]:
        return [self._place(path, context).needs("read")]

    def _to_write(self, path: str, context: Context) -> list[Permission]:
        return [self._writable(path, context).needs("write")]

    def _to_edit(self, path: str, context: Context) -> list[Permission]:
        return self._to_read(path, context) + self._to_write(path, context)

    def _to_operate(self, operation: str, path: str, context: Context) -> list[Permission]:
        return (self._to_write if operation == "write" else self._to_read)(path, context)

    @tool(read_only=True, permissions=_to_read)
    def read_file(
        self,
        path: FilePath,
        offset: Annotated[int, Ge(0), "The line to start at; the first is 1"] = 1,
        limit: Annotated[int | None, Ge(1), "How many lines; by default as many as fit"] = None,
        context: Context = None,
    ) -> ToolResult:
        """Read a text file, or look at an image. A long file comes a page at a time."""
        place, advice = self._place(path, context), "Read on with offset={}."
        return _read.read(place, self._settings, max(offset, 1), limit, _room(context), advice)

    @tool(sequential=True, permissions=_to_write)
    def write_file(
        self, path: FilePath, content: Annotated[str, "The whole text"], context: Context = None
    ) -> str:
        """Create a text file, or replace all of one. Missing folders are made.

        To change a part of a file, edit it instead.
        """
        _change.write(self._writable(path, context), content)
        return f"Successfully wrote to {path}"

    @tool(sequential=True, permissions=_to_edit)
    def edit_file(
        self,
        path: FilePath,
        old: Annotated[str, MinLen(1), "The exact text to replace; it must occur just once"],
        new: Annotated[str, "The text to put in its place"],
        context: Context = None,
    ) -> str:
        """Replace one piece of text in a file, and keep the rest. Read the file first."""
        line = _change.edit(self._writable(path, context), self._settings, old, new)
        return f"Edited {path} at line {line}."

    @tool(read_only=True, permissions=_to_read)
    async def list_files(
        self,
        path: Annotated[str, "The folder"] = ".",
        pattern: Annotated[str, MaxLen(1000), "A glob: *.md here, **/*.md at any depth"] = "*",
        context: Context = None,
    ) -> str:
        """List a folder, or find files by name. The names of folders end in a slash."""
        from toolcrib_files._find import Finder

        finder = Finder(self._roots, self._settings, context or ToolContext(), _room(context))
        return await finder.list(self._place(path, context), pattern or "*")

    @tool(read_only=True, permissions=_to_read)
    async def search_files(
        self,
        pattern: Annotated[str, MinLen(1), "A regular expression; (?i) first ignores case"],
        path: Annotated[str, "A file, or a folder to search at any depth"] = ".",
        context: Context = None,
    ) -> str:
        """Find text in files, as path:line: text. Use it to learn which file to read.

        It skips binary files, secrets, and folders such as .git, .venv and node_modules.
        """
        from toolcrib_files._find import Finder

        finder = Finder(self._roots, self._settings, context or ToolContext(), _room(context))
        return await finder.search(self._place(path, context), pattern)

    @tool(name="file_operation", sequential=True, permissions=_to_operate)
    def _operate(
        self,
        operation: Annotated[Literal["read", "write", "list"], "The operation to perform"],
        path: Annotated[str, "The file or folder"],
        content: Annotated[str | None, "The whole text, for write"] = None,
        context: Context = None,
    ) -> object:
        """Read a file, write a whole text file, or list a folder."""
        if operation != "write":
            return self._look(operation, path, context)
        if content is None and os.path.lexists(self._writable(path, context).path):
            raise ToolError(f'{path} exists. Give content, or "" to empty it.')
        return self.write_file(path, content or "", context)

    @tool(name="file_operation", read_only=True, permissions=_to_read)
    def _look(
        self,
        operation: Annotated[Literal["read", "list"], "The operation to perform"],
        path: Annotated[str, "The file or folder"],
        context: Context = None,
    ) -> object:
        """Read a file, or list a folder."""
        if operation == "list":
            return self.list_files(path, context=context)  # the executor awaits it
        place, advice = self._place(path, context), "The rest cannot be shown."
        return _read.read(place, self._settings, 1, None, _room(context), advice)

    def _place(self, path: str, context: Context) -> Place:
        """Found once for a call: a link that changes while a person is asked changes nothing."""
        places = _places_of_calls.setdefault(context, {}) if context and context.call else {}
        if (key := (self._roots, path)) not in places:
            places[key] = self._roots.find(path)
        return places[key]

    def _writable(self, path: str, context: Context) -> Place:
        if self._settings.read_only:
            raise ToolError("These folders are read-only. Tell the user what to change.")
        check_writable(place := self._place(path, context), self._roots)
        return place


def _room(context: Context) -> int:
    """A page must fit the output limit, or the executor would cut its middle out."""
    limit = (context and context.max_output) or _LARGEST_PAGE
    return max(limit - _ROOM_FOR_A_NOTICE, limit // 2, 1)
