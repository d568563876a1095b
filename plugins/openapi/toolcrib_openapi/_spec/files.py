"""Parsing the spec's files, in JSON or YAML, into JSON values."""

import json
from pathlib import Path
from typing import Any

import charset_normalizer
import yaml12

from toolcrib import run_in_process, run_sync
from toolcrib_openapi._errors import SpecError

MAX_BYTES = 100_000_000

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # in order of preference
_YAML_SECONDS = 60
_YAML_MEMORY = 2**30


def read_file(path: Path, label: str) -> Any:
    """Return the value in a file. Messages call the file `label`."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SpecError(f"{label} is over the limit of {MAX_BYTES:,} bytes")
        data = path.read_bytes()
    except OSError as error:
        raise SpecError(f"{label} cannot be read ({error.strerror})") from None
    matches = charset_normalizer.from_bytes(
        data, cp_isolation=_ENCODINGS, threshold=float("inf"), preemptive_behaviour=False
    )
    if not matches:
        raise SpecError(f"{label} is not text")
    return parse(str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding))), label)


def parse(text: str, label: str) -> Any:
    """Return the value of a JSON or YAML text."""
    try:
        return json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        json_error = error

    # The parser copies what an alias refers to, and recurses in native code. So a small file can
    # exhaust the memory or the stack. Run it in a child process, to protect this one.
    parsing = run_in_process(parse_yaml, text, timeout=_YAML_SECONDS, max_memory=_YAML_MEMORY)
    try:
        return run_sync(parsing)
    except ValueError as error:
        cause = json_error if text.lstrip().startswith("{") else error
        raise SpecError(f"{label} is neither JSON nor YAML ({cause})") from None
    except (TimeoutError, MemoryError, ChildProcessError, RecursionError):
        raise SpecError(f"{label} is nested too deeply, or its aliases expand too far") from None


def parse_yaml(text: str) -> Any:
    """Parse YAML 1.2, in which `on` and `12:30` are text."""
    return _as_json(yaml12.parse_yaml(text))


def _as_json(value: Any) -> Any:
    """Remove tags, turn keys such as 200 into text, and apply the merge key `<<`."""
    if isinstance(value, yaml12.Yaml):
        return _as_json(value.value)
    if isinstance(value, list):
        return [_as_json(item) for item in value]
    if not isinstance(value, dict):
        return value
    own = {_as_key(key): _as_json(item) for key, item in value.items()}
    bases = own.pop("<<", [])
    for base in bases if isinstance(bases, list) else [bases]:
        if isinstance(base, dict):
            own = base | own
    return own


def _as_key(key: Any) -> str:
    key = _as_json(key)
    return key if isinstance(key, str) else json.dumps(key)
