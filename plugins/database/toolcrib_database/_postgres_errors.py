"""Turning PostgreSQL's errors into messages for the model, without revealing a password."""

import re
import urllib.parse

import psycopg

from toolcrib import ToolError, redact
from toolcrib_database._engine import (
    CHECK_NAMES_ADVICE,
    CHECK_VALUES_ADVICE,
    ROW_TOO_LARGE_MESSAGE,
    ReadOnlyError,
)
from toolcrib_database._postgres_sql import ROW_TOO_LARGE_MARKER

# SQLSTATE codes
_NOT_A_READING_QUERY = ("42601", "0A000", "25006")  # bad syntax, not supported, read-only
_NOT_POSSIBLE = ("42501", "25001")  # no privilege, not allowed in a transaction
_CONSTRAINT_CLASS = "23"


def connection_error(error: Exception, url: str) -> ToolError:
    """Describe a failure to connect."""
    # libpq quotes the part of a URL that it cannot read. With an @ in the password, it takes the
    # rest of the password for the host.
    if not isinstance(error, psycopg.OperationalError) or url.count("@") > 1:
        cause = "its URL cannot be used; special characters in it must be percent-encoded"
    else:
        cause = _as_sentences([_without_passwords(part, url) for part in _messages(error)])
    return ToolError(f"PostgreSQL cannot be reached: {cause}. Tell the user.")


def statement_error(error: Exception, *, writable: bool) -> ToolError:
    """Describe a failed statement. Such errors never quote the URL, so nothing is redacted."""
    cause = f"PostgreSQL: {_as_sentences(_messages(error))}."
    state = getattr(error, "sqlstate", None) or ""
    if ROW_TOO_LARGE_MARKER in cause:
        return ToolError(ROW_TOO_LARGE_MESSAGE)
    if not writable and state in _NOT_A_READING_QUERY:
        return ReadOnlyError(
            f"{cause} This database is read-only: send one valid SELECT, EXPLAIN or SHOW."
        )
    if state in _NOT_POSSIBLE:
        return ToolError(f"{cause} That cannot be done from here. Tell the user.")
    if state.startswith(_CONSTRAINT_CLASS):
        return ToolError(f"{cause} {CHECK_VALUES_ADVICE}")
    return ToolError(f"{cause} {CHECK_NAMES_ADVICE}")


def _messages(error: Exception) -> list[str]:
    if not isinstance(error, psycopg.Error) or not error.diag.message_primary:
        return [str(error)]
    parts = (error.diag.message_primary, error.diag.message_detail, error.diag.message_hint)
    return [part for part in parts if part]


def _as_sentences(messages: list[str]) -> str:
    return ". ".join(" ".join(message.split()).rstrip(".") for message in messages)


def _without_passwords(text: str, url: str) -> str:
    """Return the text with the URL's passwords hidden."""
    found = re.findall(r"://[^:@]*:(.+)@", url) + re.findall(r"[?&]password=([^&]+)", url)
    # libpq splits a password at these characters, unless they are percent-encoded.
    pieces = [piece for password in found for piece in re.findall(r"[^/:?]+", password)]
    passwords = [urllib.parse.unquote(piece) for piece in pieces]
    text = redact(text, passwords)
    for password in passwords:  # redact() skips short ones, so hide those as whole words
        text = re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", text)
    return text
