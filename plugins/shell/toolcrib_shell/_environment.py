"""The variables that a command gets, and which of their values are secrets."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from toolcrib import PluginHost
from toolcrib_shell._settings import Settings

_HARMLESS = ("PATH", "LANG", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME")
_WITHOUT_SANDBOX = ("HOME", "TMPDIR")  # the sandbox has its own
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
    inherited = _HARMLESS if settings.sandbox else (*_HARMLESS, *_WITHOUT_SANDBOX)
    env = settings.env
    chosen = dict(env) if isinstance(env, Mapping) else _passed_on(env, host)
    host.keep_secret(*_secrets_in(chosen))
    ours = {name: os.environ[name] for name in inherited if os.environ.get(name)}
    return _DEFAULTS | ours | chosen


def secrets_to_hide(env: Mapping[str, str], host: PluginHost) -> set[str]:
    """Return the texts to hide in output. Each line of one counts, since progress comes by lines.

    Other plugins call whole tables secret, and to hide a word such as "info" would spoil output.
    """
    lines = {line.strip() for secret in host.secrets for line in secret.splitlines()}
    return {line for line in lines if not _ORDINARY_WORD.fullmatch(line)} | {*_secrets_in(env)}


def _passed_on(names: Iterable[str], host: PluginHost) -> dict[str, str]:
    return {name: value for name in names if (value := host.expand(f"${{{name}:-}}"))}


def _secrets_in(env: Mapping[str, str]) -> Iterator[str]:
    for name, value in env.items():
        yield from _PASSWORD_IN_URL.findall(value)
        if os.path.isabs(value) and os.path.exists(value.partition(os.pathsep)[0]):
            continue
        is_named_so = _SECRET_NAME.search(name) and value.lower() not in ("true", "false")
        is_key = _KEY_NAME.search(name) and not _ORDINARY_WORD.fullmatch(value)
        if is_named_so or is_key or (_RANDOM_WORD.search(value) and not name.endswith("PATH")):
            yield value
