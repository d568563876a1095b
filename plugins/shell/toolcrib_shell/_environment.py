"""The variables that a command gets, and which of their values are secrets."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from toolcrib import PluginHost
from toolcrib_shell._settings import Settings

_ALWAYS_INHERITED = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME")
_INHERITED_WITHOUT_SANDBOX = ("HOME", "TMPDIR")  # the sandbox has its own
_DEFAULTS = {
    "PATH": "/usr/local/bin:/usr/bin:/bin",
    "LANG": "C.UTF-8",
    "TERM": "dumb",
    "PYTHONUNBUFFERED": "1",  # or what Python has printed is lost when it is stopped
}

_SECRET_NAME = re.compile(
    r"(?i)(token|secret|passw(or)?d|passphrase|credential|cookie|apikey|(api|access|private)_key)s?(_|$)"
    r"|(^|_)(pass|pwd|pat|auth|dsn)(_|$)"
)
_KEY_NAME = re.compile(r"(?i)keys?(_|$)")  # such as SORT_KEY, so its value must look secret too
_PASSWORD_IN_URL = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_RANDOM_WORD = re.compile(r"(?a)(?=\w*\d)\w{20,}")
_ORDINARY_WORD = re.compile(r"[A-Za-z]{,11}|\d{,7}")  # or an empty line


def environment(settings: Settings, host: PluginHost) -> dict[str, str]:
    """Return a command's variables, and tell the host the secrets among them."""
    inherited = (
        _ALWAYS_INHERITED if settings.sandbox else (*_ALWAYS_INHERITED, *_INHERITED_WITHOUT_SANDBOX)
    )
    env = settings.env
    configured = dict(env) if isinstance(env, Mapping) else _values_of(env, host)
    host.keep_secret(*_secrets_in(configured))
    inherited_values = {name: os.environ[name] for name in inherited if os.environ.get(name)}
    return _DEFAULTS | inherited_values | configured


def secrets_to_hide(env: Mapping[str, str], host: PluginHost) -> set[str]:
    """Return the texts to hide in a command's output.

    Each line of a secret is hidden by itself, because progress is reported line by line. Ordinary
    words are skipped: other plugins mark whole tables as secret, and hiding a value such as "info"
    would spoil the output.
    """
    lines = {line.strip() for secret in host.secrets for line in secret.splitlines()}
    return {line for line in lines if not _ORDINARY_WORD.fullmatch(line)} | {*_secrets_in(env)}


def _values_of(names: Iterable[str], host: PluginHost) -> dict[str, str]:
    """Return the values of the named variables, without those that are unset or empty."""
    return {name: value for name in names if (value := host.expand(f"${{{name}:-}}"))}


def _secrets_in(env: Mapping[str, str]) -> Iterator[str]:
    """Yield the values that look like secrets, and the passwords in URLs."""
    for name, value in env.items():
        yield from _PASSWORD_IN_URL.findall(value)
        if os.path.isabs(value) and os.path.exists(value.partition(os.pathsep)[0]):
            continue  # It is a path, or a list of paths.
        has_secret_name = _SECRET_NAME.search(name) and value.lower() not in ("true", "false")
        is_key = _KEY_NAME.search(name) and not _ORDINARY_WORD.fullmatch(value)
        looks_random = _RANDOM_WORD.search(value) and not name.endswith("PATH")
        if has_secret_name or is_key or looks_random:
            yield value
