"""What a structuring hook is, and how its exceptions become faults."""

from collections.abc import Callable, Iterator
from typing import Any

from toolcrib._schema.validation import MAX_FAULTS
from toolcrib._schema.wording import Fault, InvalidValueError, Path

# A hook takes a valid JSON value and returns the typed value. It raises if the type refuses it.
Hook = Callable[[Any], Any]


def faults_of(error: Exception, path: Path = ()) -> Iterator[Fault]:
    """Yield the faults behind an exception from a hook, from cattrs or from a record's own checks.

    Args:
        error: The exception.
        path: The location of the value that caused it. It is put before each fault's own path.
    """
    if isinstance(error, InvalidValueError):
        for fault in error.faults:
            yield fault._replace(path=path + fault.path)
    elif isinstance(error, ExceptionGroup):
        for inner in error.exceptions[:MAX_FAULTS]:
            yield from faults_of(inner, path + _item_position(inner))
    elif error.args and isinstance(error.args[0], str):
        yield Fault(path, error.args[0])  # attrs' validators add the field and the value to `args`.
    else:
        yield Fault(path, repr(error))


def _item_position(error: Exception) -> Path:
    """Return the index or key that cattrs noted on the exception, as a path of one step or none."""
    for note in reversed(getattr(error, "__notes__", ())):
        if isinstance(note.index, int | str):  # On any other note, `index` is the method of str.
            return (note.index,)
    return ()
