"""Vectors on disk, so that each tool's text is embedded once."""

import contextlib
import hashlib
import logging
import os
import sqlite3
from collections.abc import Callable
from pathlib import Path

_FORMAT_VERSION = 1  # in the file's name, so that releases can stand side by side
_BATCH = 100  # an interrupted run loses no more than this


def cached(model: bytes, texts: list[str], embed: Callable[[str], bytes]) -> list[bytes]:
    """The vector of each text. A cache that does not work only costs time."""
    keys = [hashlib.sha256(model + text.encode(errors="replace")).digest() for text in texts]
    wanted, vectors = dict(zip(keys, texts, strict=True)), dict[bytes, bytes]()
    home = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    file = Path(os.path.expanduser(home), "toolcrib", f"vectors-v{_FORMAT_VERSION}.db")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
            )
            for key in wanted:
                vectors.update(database.execute("SELECT * FROM vectors WHERE key = ?", [key]))
            missing = [key for key in wanted if key not in vectors]
            for start in range(0, len(missing), _BATCH):
                vectors |= (new := {k: embed(wanted[k]) for k in missing[start : start + _BATCH]})
                with database:
                    database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
    except (OSError, sqlite3.Error) as error:
        logging.getLogger("toolcrib").warning(
            "The cache %s cannot be used: %s. It is safe to delete.", file, error
        )
    return [vectors.get(key) or embed(wanted[key]) for key in keys]
