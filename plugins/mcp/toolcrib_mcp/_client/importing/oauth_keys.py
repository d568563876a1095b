"""What other clients call the settings of an OAuth client."""

import re
from collections.abc import Callable
from typing import Any

from toolcrib_mcp._client.importing.file import Dialect, Entry
from toolcrib_mcp._settings import is_local_redirect

# Cursor has "auth". Cline keeps its own tokens in "oauth", under keys that are not read here.
_OBJECTS = ("auth", "oauth")
_SPELLINGS = {
    "client_id": ("clientId", "client_id", "CLIENT_ID"),
    "client_secret": ("clientSecret", "client_secret", "CLIENT_SECRET"),
    "scopes": ("scopes", "scope"),
    "redirect_uri": ("redirectUri", "redirect_uri"),
    "port": ("callbackPort", "callback_port"),
    "metadata_url": ("authServerMetadataUrl", "auth_server_metadata_url"),
}
_WELL_KNOWN = re.compile(r"/\.well-known/(oauth-authorization-server|openid-configuration)")


def oauth_settings(entry: Entry, expand: Callable[[Any], str], amended: set[str]) -> dict[str, Any]:
    """Return the entry's OAuth settings under the names that `Server` has.

    Args:
        amended: The settings that toolcrib.toml replaces. Their variables need not be set.
    """
    found = {
        key: table[spelling]
        for name in _OBJECTS
        if isinstance(table := entry.keys.get(name), dict)
        for key, spellings in _SPELLINGS.items()
        for spelling in spellings
        if table.get(spelling) not in (None, "", 0) and key not in amended
    }
    settings: dict[str, Any] = {
        key: expand(found[key]) for key in ("client_id", "client_secret") if key in found
    }
    if "scopes" in found:
        scopes = found["scopes"] if isinstance(found["scopes"], list) else [found["scopes"]]
        settings["scopes"] = " ".join(map(expand, scopes)).split()
    if "metadata_url" in found and "issuer" not in amended:
        settings["issuer"] = _WELL_KNOWN.sub("", expand(found["metadata_url"]))
    if "redirect_uri" in found and is_local_redirect(uri := expand(found["redirect_uri"])):
        settings["redirect_uri"] = uri
    elif "port" in found and "redirect_uri" not in amended:
        host = "127.0.0.1" if entry.dialect is Dialect.OPENCODE else "localhost"
        settings["redirect_uri"] = f"http://{host}:{expand(found['port'])}/callback"
    return settings
