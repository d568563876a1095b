"""Tools that run SQL on SQLite and PostgreSQL. Databases are read-only by default."""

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
