"""Explaining a search that found nothing: which files it searched, and which it could not."""

import collections

from toolcrib_files._query import Query, one_line
from toolcrib_files._roots import Place

PDFS = "PDFs (read them page by page)"
BINARY_FILES = "binary files"
UNREADABLE_FILES = "files that may hold secrets or cannot be read"

_NAMES_SHOWN = 3


class Coverage:
    """The files that a search visited.

    Attributes:
        searched: The files whose text was searched.
        skipped: The other files, by the reason for skipping them.
    """

    def __init__(self) -> None:
        self.searched: list[Place] = []
        self.skipped: dict[str, list[Place]] = collections.defaultdict(list)

    async def explain_no_matches(self, query: Query, start: Place, glob: str | None) -> str:
        """Return the result of a search with no matches, without naming a file that is denied."""
        notes = []
        for kind, places in self.skipped.items():
            if labels := await _readable_labels(query, places, _NAMES_SHOWN + 1):
                more = " and more" if len(labels) > _NAMES_SHOWN else ""
                notes.append(f"[Not searched: {kind}: {', '.join(labels[:_NAMES_SHOWN])}{more}]")
        among = f", among the files that match {glob}" if glob else ""
        if await _readable_labels(query, self.searched, 1):
            reason = ". Try a shorter pattern, or (?i) to ignore case."
        elif notes:
            reason = ": none of the files could be searched."
        elif glob:
            return (
                f"No matches: no file in {start.label} matches the glob {glob}, so nothing was "
                "searched. Give one glob, such as *.py or *.{py,md}. Folders such as .git and "
                "node_modules are searched only if the path or the glob names them."
            )
        else:
            reason = ": it has no files to search."
        return "\n".join([f"No matches in {start.label}{among}{reason}", *notes])


async def _readable_labels(query: Query, places: list[Place], count: int) -> list[str]:
    """Return the labels of the first `count` places that may be shown."""
    labels: list[str] = []
    for place in places:
        if len(labels) == count:
            break
        if await query.may_read(place):
            labels.append(one_line(place.label))
    return labels
