"""SQL for a model, on SQLite and PostgreSQL, read-only unless the operator says otherwise."""

from toolcrib import hookimpl
from toolcrib_database._settings import Settings
from toolcrib_database._tools import Databases

__all__ = ["Databases", "Settings"]


@hookimpl
def toolcrib_settings() -> type[Settings]:
    return Settings


@hookimpl
def toolcrib_toolsets(settings: Settings) -> list[Databases]:
    return [Databases(settings)]
