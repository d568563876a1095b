"""Who is in the team, what each member calls, and how each call should end."""

from typing import Any, NamedTuple

_COMMON_TOOLS = ["look_up", "fetch", "search", "fail", "hang"]
TOOLS_BY_PROFILE = {
    "readers": _COMMON_TOOLS,
    "writers": [*_COMMON_TOOLS, "save"],
    "admins": [*_COMMON_TOOLS, "save", "purge"],
}
_NOTES_BY_PROFILE = {"readers": [], "writers": ["draft"], "admins": ["draft", "final", "locked"]}
PROFILE_BY_CLIENT = {f"client{n:02}": list(TOOLS_BY_PROFILE)[n % 3] for n in range(20)}
LIMITED_TOOL = "search"

# Each client goes through these again and again: a tool, its other arguments, and its error.
_ROUND: list[tuple[str, dict[str, Any], str | None]] = [
    ("look_up", {}, None),
    ("fetch", {}, None),
    (LIMITED_TOOL, {}, None),
    ("fail", {"is_bug": False}, "failed"),
    ("fail", {"is_bug": True}, "failed"),
    ("fail", {"is_bug": ["not", "boolean"]}, "invalid_arguments"),
    ("save", {"note": "draft"}, None),
    ("save", {"note": "final"}, None),
    ("save", {"note": "locked"}, "denied"),  # by the file's deny rule, whatever a profile allows
    ("purge", {}, None),
]


class Call(NamedTuple):
    """A planned call. Its `number` is unique, and is among its arguments.

    Attributes:
        replica: The index of the replica to which it goes, if that one is up.
        error: How it should end, unless the rate limit refuses it.
    """

    number: int
    client: str
    replica: int
    tool: str
    arguments: dict[str, Any]
    error: str | None


def plan(count: int) -> list[Call]:
    """Return the calls. Each client sends each kind of call to the two replicas in turn."""
    clients = list(PROFILE_BY_CLIENT)
    calls = []
    for number in range(count):
        turn, seat = divmod(number, len(clients))
        round_number, step = divmod(turn + seat, len(_ROUND))
        tool, arguments, error = _ROUND[step]
        profile = PROFILE_BY_CLIENT[clients[seat]]
        if tool not in TOOLS_BY_PROFILE[profile]:
            error = "unknown_tool"
        elif tool == "save" and arguments["note"] not in _NOTES_BY_PROFILE[profile]:
            error = "denied"
        replica = (round_number + step) % 2
        arguments = {"number": number, **arguments}
        calls.append(Call(number, clients[seat], replica, tool, arguments, error))
    return calls


def rate_limit(count: int) -> int:
    """Return a limit that admits two in five of a client's calls to the limited tool."""
    rounds = count // (len(PROFILE_BY_CLIENT) * len(_ROUND))
    return max(1, rounds * 2 // 5)


def token_of(client: str) -> str:
    return f"the-token-of-{client}"


def configuration(limit: int, redis_url: str) -> str:
    """Return the replicas' toolcrib.toml."""
    lines = [
        'require = ["policy"]',
        'permissions.deny = ["write:note:locked"]',
        "[plugins.policy]",
        'audit = "audit.db"',
        f'rate_limits = {{ {LIMITED_TOOL} = "{limit}/day" }}',
        f'rate_limit_store = "{redis_url}"',
    ]
    for profile, tools in TOOLS_BY_PROFILE.items():
        lines += [
            f"[profiles.{profile}]",
            f"allow = {[f'team_tools:{tool}' for tool in tools]}",
            'permissions.deny = ["write:note:archived"]',  # This must add to the file's list.
            f"permissions.allow = {[f'write:note:{note}' for note in _NOTES_BY_PROFILE[profile]]}",
        ]
    for client, profile in PROFILE_BY_CLIENT.items():
        lines += [
            f"[plugins.mcp.clients.{client}]",
            f'token = "{token_of(client)}"',
            f'profile = "{profile}"',
        ]
    return "\n".join(lines)
