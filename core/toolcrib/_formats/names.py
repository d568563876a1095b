"""Safe, stable and unique replacements for the names that a provider refuses."""

import collections
import functools
import itertools
import re
import unicodedata
import zlib
from collections.abc import Collection, Mapping
from typing import NamedTuple

from toolcrib._text import match_ignoring_style

# The namespaces in which providers show tools to their models.
_NAMESPACE = re.compile(r"^\s*(?:functions?|tools?|default_api)[.:]")
# The parts of chat templates that a server's parser may leave in a name.
_TEMPLATE_TOKEN = re.compile(
    r"""
    <\|(?:channel|constrain|start)\|> \s* (?:commentary|analysis|final|json|assistant)?
      (?:\s*(?:json|code)\b)?                                  # gpt-oss
    | (?:\bassistant\s+)? \bto=
    | \bfunction<\uff5ctool.sep\uff5c>                         # DeepSeek
    | <[|\uff5c][\w\u2581]+[|\uff5c]?> | <\w+\|>               # special tokens
    | \[CALL_ID\]\w+ | \[(?:TOOL_CALLS|ARGS)\]                 # Mistral
    | </?(?:\w+:)?\w*(?:tool_?calls?|function_calls?|tool_sep|arg_key|arg_value|think)>?
    | </(?:function|parameter|invoke)>? | <?\bfunction= | >    # Qwen
    | \bcall:                                                  # Gemma
    | :\d+\b                                                   # Kimi numbers its calls
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LONGEST_NAME_WITH_TOKENS = 300
_HASH_SUFFIX_LENGTH = len("_0123abcd")


class Alphabet:
    """The names that a provider accepts.

    Args:
        first: The characters that may start a name, as the inside of a regex character class.
        rest: The characters that may follow, in the same form.
        max_length: The length of the longest name.
    """

    def __init__(self, first: str, rest: str, max_length: int) -> None:
        self.max_length = max_length
        self._valid_name = re.compile(f"[{first}][{rest}]{{0,{max_length - 1}}}")
        self._invalid_characters = re.compile(f"[^{rest}]+")

    def allows(self, name: str) -> bool:
        """Return whether the provider accepts the name."""
        return self._valid_name.fullmatch(name) is not None

    def refused(self, names: Collection[str]) -> list[str]:
        """Return the names that the provider does not accept."""
        return list(itertools.filterfalse(self._valid_name.fullmatch, names))

    def respell(self, name: str) -> str:
        """Return the name in the allowed characters. The result may still be too long."""
        if not name.isascii():
            name = _remove_accents(name)
        name = self._invalid_characters.sub("_", name)
        return name if self._valid_name.match(name) else f"_{name}"


# Every model provider accepts these names, so a chat can move from one provider to another.
PORTABLE = Alphabet("a-zA-Z_", "a-zA-Z0-9_-", 64)


class ToolNames(NamedTuple):
    """The tools whose names a provider refuses, looked up in either direction."""

    safe: Mapping[str, str]  # from a tool's own name to its replacement
    own: Mapping[str, str]  # from the replacement to the own name


def safe_names(names: Collection[str], alphabet: Alphabet) -> dict[str, str]:
    """Return a replacement for each name that the alphabet refuses.

    The replacements differ from each other and from all of the names. They do not depend on the
    order of the names.
    """
    spellings = {name: alphabet.respell(name) for name in sorted(alphabet.refused(names))}
    if not spellings:
        return {}
    uses = collections.Counter([*names, *spellings.values()])
    replacements = {}
    for name, spelling in spellings.items():
        if len(spelling) > alphabet.max_length or uses[spelling] > 1 or not spelling.strip("_"):
            stem = spelling[: alphabet.max_length - _HASH_SUFFIX_LENGTH]
            spelling = _with_unique_hash(stem, name, uses)
            uses[spelling] = 1
        replacements[name] = spelling
    return replacements


@functools.lru_cache(maxsize=16)
def tool_names(names: tuple[str, ...], alphabet: Alphabet) -> ToolNames:
    """Return the replacements for a registry's names.

    The result is cached, because every reply needs it and a registry may have thousands of names.
    """
    safe = safe_names(names, alphabet)
    return ToolNames(safe, {replacement: name for name, replacement in safe.items()})


def alias_names(
    names: Collection[str], aliases: Mapping[str, str], alphabet: Alphabet
) -> ToolNames:
    """Return the replacements that tools' former names had while they were offered.

    Args:
        names: The tools' real names. No alias displaces one of these, or its replacement.
        aliases: The real name for each alias.
        alphabet: The names that the provider accepts.
    """
    if not alphabet.refused(aliases):
        return ToolNames({}, {})
    # Compute the spelling that each alias had before the rename, so leave out the new names.
    former = safe_names((set(names) - set(aliases.values())) | set(aliases), alphabet)
    safe = {alias: former[alias] for alias in aliases if alias in former}
    taken = {*names, *tool_names(tuple(names), alphabet).own}
    own = {replacement: alias for alias, replacement in safe.items() if replacement not in taken}
    return ToolNames(safe, own)


def meant_name(
    name: str, names: Collection[str], aliases: Mapping[str, str] | None = None
) -> str | None:
    """Return the one of `names` that a model meant by `name`, or None if that is not certain.

    The model may have used a tool's replacement name, added a namespace or tokens of its chat
    template, or changed the style (`getWeather` for `get_weather`). It may have done the same to
    one of the `aliases`, which map former names to real ones.
    """
    aliases = aliases or {}
    replacements = tool_names(tuple(names), PORTABLE)
    former_spellings = dict(aliases)
    for replacement, alias in alias_names(names, aliases, PORTABLE).own.items():
        former_spellings[replacement] = aliases[alias]

    bare = without_template_tokens(name)
    for candidate in dict.fromkeys(
        [name, _NAMESPACE.sub("", name), bare, _NAMESPACE.sub("", bare)]
    ):
        if candidate in names:
            return candidate
        meant = (
            replacements.own.get(candidate)
            or former_spellings.get(candidate)
            or _match_style(candidate, names, replacements)
            or _match_former_style(candidate, names, former_spellings)
        )
        if meant is not None:
            return meant
    return None


def without_template_tokens(name: str) -> str:
    """Return `get_tide` for a name such as `get_tide<|channel|>commentary`.

    A name with any other text is unchanged. That text may be arguments, which must not get lost.
    """
    if len(name) > _LONGEST_NAME_WITH_TOKENS:
        return name
    words = _TEMPLATE_TOKEN.sub(" ", name).split()
    return words[0] if len(words) == 1 else name


def _match_former_style(
    name: str, names: Collection[str], former_spellings: Mapping[str, str]
) -> str | None:
    """Return the tool with a former name that differs just in style, if no other tool matches."""
    tools = {
        real_name
        for spelling, real_name in former_spellings.items()
        if match_ignoring_style(name, [spelling])
    }
    if tools:
        tools.update(real_name for real_name in names if match_ignoring_style(name, [real_name]))
    return tools.pop() if len(tools) == 1 else None


def _match_style(name: str, names: Collection[str], replacements: ToolNames) -> str | None:
    """Return the only tool whose own or replacement name differs from `name` just in style."""
    match = match_ignoring_style(name, names)
    if not replacements.own:
        return match
    match = match or match_ignoring_style(name, replacements.own)
    if match is None:
        return None
    # Both spellings of this tool may match, but no spelling of any other tool.
    meant = replacements.own.get(match, match)
    spellings = {*names, *replacements.own} - {meant, replacements.safe.get(meant)}
    return meant if match_ignoring_style(name, [match, *spellings]) else None


def _remove_accents(name: str) -> str:
    decomposed = unicodedata.normalize("NFKD", name)
    letters = [letter for letter in decomposed if not unicodedata.combining(letter)]
    return "".join(letters).replace("ß", "ss")


def _with_unique_hash(stem: str, name: str, taken: Collection[str]) -> str:
    """Return the stem followed by a hash of the name. Hash again while the result is taken."""
    digest = 0
    while True:
        digest = zlib.crc32(name.encode(errors="backslashreplace"), digest)
        candidate = f"{stem}_{digest:08x}"
        if candidate not in taken:
            return candidate
