"""A cache of embeddings on disk, so that each tool's text is embedded only once."""

import contextlib
import hashlib
import logging
import os
import sqlite3
from collections.abc import Callable
from pathlib import Path

_log = logging.getLogger("toolcrib")

_FORMAT_VERSION = 1  # It is in the file's name, so that releases with other formats can coexist.
_BATCH_SIZE = 100  # An interrupted run loses at most this many embeddings.


def embed_with_cache(
    model_digest: bytes, texts: list[str], embed: Callable[[str], bytes]
) -> list[bytes]:
    """Return the embedding of each text. If the cache does not work, warn and do without it.

    Args:
        model_digest: Identifies the model, so that each model has its own entries.
        texts: The texts to embed.
        embed: Calculates an embedding that is not in the cache.
    """
    keys = [hashlib.sha256(model_digest + text.encode(errors="replace")).digest() for text in texts]
    text_by_key = dict(zip(keys, texts, strict=True))
    vectors: dict[bytes, bytes] = {}
    file = _cache_file()
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(file)) as database:
            database.execute(
                "CREATE TABLE IF NOT EXISTS vectors (key BLOB PRIMARY KEY, vector BLOB)"
            )
            for key in text_by_key:
                vectors.update(database.execute("SELECT * FROM vectors WHERE key = ?", [key]))
            missing = [key for key in text_by_key if key not in vectors]
            for start in range(0, len(missing), _BATCH_SIZE):
                batch = missing[start : start + _BATCH_SIZE]
                new = {key: embed(text_by_key[key]) for key in batch}
                vectors.update(new)
                with database:
                    database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", new.items())
    except (OSError, sqlite3.Error) as error:
        _log.warning("The cache %s cannot be used: %s. It is safe to delete.", file, error)
    return [vectors.get(key) or embed(text_by_key[key]) for key in keys]


def _cache_file() -> Path:
    folder = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.cache"
    return Path(os.path.expanduser(folder), "toolcrib", f"vectors-v{_FORMAT_VERSION}.db")
