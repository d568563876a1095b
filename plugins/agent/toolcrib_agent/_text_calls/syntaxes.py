"""The ways in which the open model families write calls and thinking.

A message of calls is a sequence of `CALL_MARKER`s, `FRAMING` and `SYNTAXES`, and nothing else.
The families mix these freely, so any marker may come before any syntax.
"""

import re
from collections.abc import Callable
from typing import Any, NamedTuple

from toolcrib_agent._text_calls.bodies import (
    TaggedParameters,
    read_keywords,
    read_minimax_elements,
    read_object,
)
from toolcrib_agent._text_calls.cursor import Cursor

# These placeholders keep the patterns below short. BAR and GAP are the characters that DeepSeek's
# tokens have in place of "|" and of a space.
_PLACEHOLDERS = {
    "NAME": r"(?P<name>\w[\w./-]{0,200}+)",
    "KEY": r'(?P<key>[^<>"\n]{1,200}+)',
    "ATTRIBUTES": r'(?: \w{1,20}="[^"<>]{0,50}"){0,5}',
    "PREFIX": r"(?:\w{1,20}:|\uff5cDSML\uff5c ?)?",  # of a tag, as in <minimax:tool_call>
    "BAR": r"\uff5c",
    "GAP": r"[\u2581_]",
    "MINIMAX": r"\]<\]minimax\[>\[",
}


def _expand(pattern: str) -> str:
    return re.sub(r"@([A-Z]+)@", lambda match: _PLACEHOLDERS[match[1]], pattern)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile(_expand("|".join(patterns)))


# Each of these announces one call or several.
CALL_MARKER = _any_of(
    r"<@PREFIX@(?:tool_calls?|function_calls?|calls)>",  # Hermes, Qwen, GLM, Olmo and many more
    r"<longcat_tool_call>|<TOOLCALL>",  # LongCat, Nemotron
    r"\[TOOL_CALLS\]",  # Mistral
    r"<\|python_(?:tag|start)\|>",  # Llama
    r"<\|tool_call(?:_start)?\|>|functools(?=\[)",  # Granite, LFM, Phi
    r"<\|tool_call(?:s_section)?_begin\|>|<\|open\|>tools<\|sep\|>",  # Kimi
    r"<@BAR@tool@GAP@calls?@GAP@begin@BAR@>",  # DeepSeek, Step
    r"function<@BAR@tool@GAP@sep@BAR@>",  # DeepSeek V3 and R1, Step
    r"<\|tool_call>|<start_function_call>",  # Gemma
    r"<\|START_ACTION\|>",  # Command
    r"<\|action_start\|>\s?<\|plugin\|>",  # InternLM
    r"(?:<\|message_sep\|>\s{0,2})?function call<\|role_sep\|>|<\|function_call\|>",  # GigaChat
    r"(?<![\w./-])[\w./-]{0,200}+<\|content_invoke_tool_json\|>",  # Inkling
    r"@MINIMAX@<tool_call>",
)

# These may stand around calls, but do not announce one.
FRAMING = _any_of(
    r"(?:@MINIMAX@)?</@PREFIX@(?:tool_calls?|function_calls?|calls)>",
    r"</longcat_tool_call>|</TOOLCALL>|<tool_call\|>|<end_function_call>|</?answer>",
    r"<\|(?:/tool_call|tool_call_end|tool_calls_section_end|python_end|END_ACTION|action_end)\|>",
    r"<@BAR@tool@GAP@calls?@GAP@end@BAR@>|<@BAR@end@GAP@of@GAP@sentence@BAR@>",
    r"<\|(?:open|close)\|>(?:response|tools|message)<\|sep\|>",
    r"<\|start\|>assistant|<\|(?:call|end|message_model|end_message)\|>",
    r"<\|(?:im_end|eom_id|eot_id|eom|eot|end_of_msg)\|>|</s>|;",
)

# Streamed text may be a call if it starts with a bracket, or with one of these.
OPENING_WORDS = ("functools[", "function call<", "to=functions.")


class Syntax(NamedTuple):
    """One way to write a call.

    Attributes:
        opening: Matches the call up to its arguments, with the tool's name as the group `name`.
        read_arguments: Reads the arguments that follow.
        closing: Matches what must come after the arguments.
        needs_marker: Whether it is a call only after a `CALL_MARKER`, as it could also be prose.
    """

    opening: re.Pattern[str]
    read_arguments: Callable[[Cursor], Any]
    closing: re.Pattern[str] = re.compile("")
    needs_marker: bool = False


def _tags(start: str, end: str, call_end: str, **options: bool) -> TaggedParameters:
    return TaggedParameters(_expand(start), _expand(end), _expand(call_end), **options)


SYNTAXES = (
    # Llama 3.1, Functionary: <function=tide>{"port": "Oban"}</function>
    Syntax(_any_of(r"<function=@NAME@>(?=\s*+\{)"), read_object, _any_of("</function>")),
    # Qwen3-Coder, Qwen3.5, Nemotron 3, Seed-OSS, Step 3.5, MiMo:
    # <function=tide><parameter=port>Oban</parameter></function>
    Syntax(
        _any_of("<function=@NAME@>"),
        _tags("<parameter=@KEY@>", "</parameter>", "</function>", on_own_lines=True),
    ),
    # DeepSeek V3.2 and V4, MiniMax M2, Step 3, Muse:
    # <invoke name="tide"><parameter name="port">Oban</parameter></invoke>
    Syntax(
        _any_of('<@PREFIX@invoke name="@NAME@">'),
        _tags(
            '<@PREFIX@parameter name="@KEY@"@ATTRIBUTES@>',
            "</@PREFIX@parameter>",
            "</@PREFIX@invoke>",
        ),
    ),
    # MiniMax M3, with a token before each tag: <invoke name="tide"><port>Oban</port></invoke>
    Syntax(_any_of('@MINIMAX@<invoke name="@NAME@">'), read_minimax_elements),
    # MiniCPM5: <function name="tide"><param name="port">Oban</param></function>
    Syntax(
        _any_of('<function name="@NAME@">'),
        _tags('<param name="@KEY@">', "</param>", "</function>", has_cdata=True),
    ),
    # Kimi K3: <|open|>call tool="tide"<|sep|><|open|>argument key="port"<|sep|>Oban<|close|>...
    Syntax(
        _any_of(r'<\|open\|>call tool="@NAME@"@ATTRIBUTES@<\|sep\|>'),
        _tags(
            r'<\|open\|>argument key="@KEY@"@ATTRIBUTES@<\|sep\|>',
            r"<\|close\|>argument<\|sep\|>",
            r"<\|close\|>call<\|sep\|>",
        ),
    ),
    # gpt-oss: <|channel|>commentary to=functions.tide <|constrain|>json<|message|>{"port": "Oban"}
    Syntax(
        _any_of(
            r"(?:<\|channel\|>\w{1,20} ?)?to=functions\.@NAME@ ?(?:<\|channel\|>\w{1,20} ?)?"
            r"(?:<\|constrain\|> ?)?(?:json|code)?<\|message\|>"
        ),
        read_object,
    ),
    # Apertus: <|tools_prefix|>[{"tide": {"port": "Oban"}}]<|tools_suffix|>
    Syntax(
        _any_of(r'(?:<\|tools_prefix\|>\[|(?<=\}),\s?)\{"@NAME@":'),
        read_object,
        _any_of(r"\}(?:\](?:<\|tools_suffix\|>)?|(?=,))"),
    ),
    # GLM, Hunyuan 3, LongCat, Laguna: tide<arg_key>port</arg_key><arg_value>Oban</arg_value>
    Syntax(
        _any_of(
            r"@NAME@\s*+(?:<tool_sep>\s*+)?(?=<(?:longcat_)?arg_key>|</(?:longcat_)?tool_call>)"
        ),
        _tags(
            r"<(?:longcat_)?arg_key>@KEY@</(?:longcat_)?arg_key>\s*+<(?:longcat_)?arg_value>",
            "</(?:longcat_)?arg_value>",
            "</(?:longcat_)?tool_call>",
        ),
        needs_marker=True,
    ),
    # DeepSeek V3 and R1: the name, and then JSON in a code fence
    Syntax(_any_of(r"@NAME@\n```json"), read_object, _any_of("```"), needs_marker=True),
    # Kimi K2: functions.tide:0<|tool_call_argument_begin|>{"port": "Oban"}
    Syntax(
        _any_of(r"@NAME@(?::\d+)?\s*+<\|tool_call_argument_begin\|>"),
        read_object,
        needs_marker=True,
    ),
    # Gemma 4, FunctionGemma: call:tide{port:<|"|>Oban<|"|>}
    Syntax(_any_of(r"call:@NAME@"), read_object, needs_marker=True),
    # Mistral, DeepSeek V3.1: tide[ARGS]{"port": "Oban"}, with another separator or with none
    Syntax(
        _any_of(
            r"@NAME@(?:\[CALL_ID\]\w{1,60})?"
            r"(?:\[ARGS\]|<@BAR@tool@GAP@sep@BAR@>|<tool_sep>|(?=\s*+\{))"
        ),
        read_object,
        needs_marker=True,
    ),
    # Olmo 3: tide(port="Oban")
    Syntax(_any_of(r"@NAME@\("), read_keywords, needs_marker=True),
)

# Llama 3.2 and 4, LFM: [tide(port="Oban"), tide(port="Wick")]
PYTHON_LIST = _any_of(r"(?=\[\s*+@NAME@\()\[")
PYTHON_CALL = _any_of(r"@NAME@\(")

# Most families: {"name": "tide", "arguments": {"port": "Oban"}}, alone or in a list
NAME_KEYS = ("name", "tool_name")
ARGUMENTS_KEYS = ("arguments", "parameters", "args")
IGNORED_KEYS = ("type", "id", "tool_call_id")
_JSON_KEYS = "|".join((*NAME_KEYS, *ARGUMENTS_KEYS, *IGNORED_KEYS, "function"))
JSON_CALLS = re.compile(rf"""(?=(?:\[\s*+)?\{{\s*+["'](?:{_JSON_KEYS})["']\s*+:)""")

# The token that ends the thinking, for each token that starts it.
THINKING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<seed:think>": "</seed:think>",
    "<mm:think>": "</mm:think>",
    "[THINK]": "[/THINK]",  # Mistral
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|end|>",  # gpt-oss
    "<|START_THINKING|>": "<|END_THINKING|>",  # Command
    "<|open|>think<|sep|>": "<|close|>think<|sep|>",  # Kimi K3
    "<|inner_prefix|>": "<|inner_suffix|>",  # Apertus
    "<|content_thinking|>": "<|end_message|>",  # Inkling
}
# Some templates put the opening token in the prompt, so a reply may start with one of these.
LONE_THINKING_ENDS = (
    "</think>", "</seed:think>", "</mm:think>", "<|END_THINKING|>", "<|close|>think<|sep|>",
)  # fmt: skip
