"""Translating the OAuth settings of other clients."""

import re
from collections.abc import Callable
from typing import Any

from toolcrib_mcp._client.importing.file import Dialect, Entry, as_object
from toolcrib_mcp._settings import is_local_redirect

# Cursor uses "auth". Cline also stores its tokens in "oauth", under keys that are not read here.
_SECTIONS = ("auth", "oauth")
_SPELLINGS = {
    "client_id": ("clientId", "client_id", "CLIENT_ID"),
    "client_secret": ("clientSecret", "client_secret", "CLIENT_SECRET"),
    "scopes": ("scopes", "scope"),
    "redirect_uri": ("redirectUri", "redirect_uri"),
    "port": ("callbackPort", "callback_port"),
    "metadata_url": ("authServerMetadataUrl", "auth_server_metadata_url"),
}
_WELL_KNOWN = re.compile(r"/\.well-known/(oauth-authorization-server|openid-configuration)")


def oauth_settings(
    entry: Entry, expand: Callable[[Any], str], overridden: set[str]
) -> dict[str, Any]:
    """Return the entry's OAuth settings under the names that `Server` has.

    Args:
        overridden: The settings that toolcrib.toml replaces. Their variables need not be set.
    """
    found = {key: value for key, value in _raw_settings(entry).items() if key not in overridden}
    settings: dict[str, Any] = {
        key: expand(found[key]) for key in ("client_id", "client_secret") if key in found
    }
    if "scopes" in found:
        scopes = found["scopes"] if isinstance(found["scopes"], list) else [found["scopes"]]
        settings["scopes"] = " ".join(map(expand, scopes)).split()
    if "metadata_url" in found and "issuer" not in overridden:
        settings["issuer"] = _WELL_KNOWN.sub("", expand(found["metadata_url"]))
    if "redirect_uri" in found and is_local_redirect(uri := expand(found["redirect_uri"])):
        settings["redirect_uri"] = uri
    elif "port" in found and "redirect_uri" not in overridden:
        host = "127.0.0.1" if entry.dialect is Dialect.OPENCODE else "localhost"
        settings["redirect_uri"] = f"http://{host}:{expand(found['port'])}/callback"
    return settings


def _raw_settings(entry: Entry) -> dict[str, Any]:
    """Return the entry's non-empty OAuth values, under the keys of `_SPELLINGS`."""
    found = {}
    for name in _SECTIONS:
        section = as_object(entry.keys.get(name))
        for key, spellings in _SPELLINGS.items():
            for spelling in spellings:
                if section.get(spelling) not in (None, "", 0):
                    found[key] = section[spelling]
    return found
