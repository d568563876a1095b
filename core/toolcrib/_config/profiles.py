"""Applying a profile to the file's own values.

Tables are merged key by key. Deny lists and `require` add up, so that a profile cannot drop a
restriction by accident. Any other value is replaced whole.
"""

from typing import Any

from toolcrib._config.values import ITEMS_OF

Key = tuple[str, ...]


def apply_profile(base: dict[str, Any], profile: dict[str, Any], table: Key = ()) -> dict[str, Any]:
    """Return the file's values with the profile's applied. `table` is the key of both."""
    merged = base | profile
    for name in base.keys() & profile.keys():
        key, in_file, in_profile = (*table, name), base[name], profile[name]
        if isinstance(in_file, dict) and isinstance(in_profile, dict):
            merged[name] = apply_profile(in_file, in_profile, key)
        elif adds_up(key, in_file, in_profile):
            first, second = _items(in_file), _items(in_profile)
            merged[name] = first + [item for item in second if item not in first]
    return merged


def adds_up(key: Key, in_file: Any, in_profile: Any) -> bool:
    """Return whether the profile's value is added to the file's, instead of replacing it."""
    if not (_may_be_list(in_file) and _may_be_list(in_profile)):
        return False
    if key == ("require",):
        return True
    is_deny_list = key[-1] == "deny" and key[0] in ("deny", "permissions", "plugins")
    return is_deny_list and in_profile != []


def _may_be_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, str) and "${" in value)


def _items(value: list[Any] | str) -> list[Any]:
    """Return a list's items. A whole list that is written as `${VAR}` is expanded later."""
    return value if isinstance(value, list) else [{ITEMS_OF: value}]
