"""Each provider's side of the wire, written from its documented rules and not from the core."""

import collections
import functools
import json
import re

import jsonschema_rs
import pydantic

FORMATS = ["openai-chat", "openai-responses", "anthropic", "gemini", "ollama", "mcp"]

_NAMES = {
    "gemini": r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,127}",
    "mcp": r"[A-Za-z0-9_.-]{1,128}",
    "other": r"[a-zA-Z0-9_-]{1,64}",
}
_KEYS = {"anthropic": r"[a-zA-Z0-9_.-]{1,64}", "gemini": r"[a-zA-Z_][a-zA-Z0-9_]{0,63}"}
_BASIC = {"type", "description", "enum", "items", "properties", "required"}
_STRICT = _BASIC | {"anyOf", "additionalProperties", "pattern", "format", "minItems"}
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
_KEYWORDS = {
    ("ollama", False): _BASIC,
    ("gemini", False): (_STRICT - {"pattern"}) | {"prefixItems", "maxItems", "minimum", "maximum"},
    ("anthropic", True): _STRICT | {"const", "default"},
    ("openai", True): _STRICT | _BOUNDS | {"maxItems"},
}
_STRICT_FORMATS = {
    "date-time",
    "time",
    "date",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "uuid",
}

Offered = collections.namedtuple("Offered", "name description schema strict")


def offered(tools, format):
    entries = [d for group in tools for d in group.get("functionDeclarations", [group])]
    key = {"anthropic": "input_schema", "gemini": "parametersJsonSchema", "mcp": "inputSchema"}
    return [
        Offered(
            e["name"], e["description"], e[key.get(format, "parameters")], e.get("strict", False)
        )
        for e in (entry.get("function", entry) for entry in entries)
    ]


def nodes(schema, level=1):
    yield schema, level
    if isinstance(schema, dict):
        inner = [*schema.get("properties", {}).values(), *schema.get("prefixItems", ())]
        inner += [*schema.get("$defs", {}).values(), *[schema.get("items")] * ("items" in schema)]
        inner += filter(lambda s: isinstance(s, dict), [schema.get("additionalProperties")])
        for part in inner:
            yield from nodes(part, level + 1)
        for keyword in ("anyOf", "oneOf", "allOf"):
            for part in schema.get(keyword, ()):
                yield from nodes(part, level)


def check(tools, format):
    """Fail as the provider would, or where it would drop something. Gives what is offered."""
    json.dumps(tools, ensure_ascii=False, allow_nan=False).encode()
    found, total, provider = offered(tools, format), collections.Counter(), format.split("-")[0]
    assert len({tool.name for tool in found}) == len(found)
    for tool in found:
        assert re.fullmatch(_NAMES.get(format, _NAMES["other"]), tool.name)
        assert (tool.schema["type"], type(tool.schema["properties"])) == ("object", dict)
        assert all(isinstance(part, dict) for part in tool.schema["properties"].values())
        jsonschema_rs.validator_for(tool.schema, offline=True)
        if format != "mcp":
            assert not tool.schema.keys() & {
                "anyOf",
                "oneOf",
                "allOf",
                "not",
                "enum",
                "const",
                "$ref",
            }
            own = collections.Counter()
            for node, level in nodes(tool.schema):
                _check_node(node, level, provider, tool.strict, own)
            total += own + collections.Counter(tools=tool.strict)
            assert own["properties"] <= 5000
            assert own["choices"] <= 1000 or provider != "openai"
    if format == "anthropic":
        assert (total["tools"] <= 20, total["optional"] <= 24, total["unions"] <= 16) == (1, 1, 1)
    for tool in tools:
        assert format != "openai-responses" or isinstance(tool["strict"], bool)
        _check_by_sdk(format, "tool", tool)
    return found


def _check_node(node, level, provider, strict, sizes):
    assert isinstance(node, dict)
    properties, kinds = node.get("properties", {}), node.get("type", "")
    assert node.keys() <= _KEYWORDS.get((provider, strict), node.keys())
    assert all(re.fullmatch(_KEYS.get(provider, "(?s).*"), key) for key in properties)
    assert "array" not in kinds or "items" in node
    if provider == "gemini":
        assert isinstance(kinds, str)
        assert {*node.get("required", ())} <= properties.keys()
        assert all(type(choice) in (str, int, float) for choice in node.get("enum", ()))
    if provider == "ollama":
        assert all("type" in part for part in properties.values())
    if strict:
        assert ("type" in node) != ("anyOf" in node)
        assert "object" not in kinds or node["additionalProperties"] is False
        assert node.get("format", "date") in _STRICT_FORMATS | {"uri" * (provider == "anthropic")}
        optional = properties.keys() - {*node.get("required", ())}
        assert (
            (not optional and level <= 10) if provider == "openai" else node.get("minItems", 0) < 2
        )
        sizes.update(optional=len(optional), unions="anyOf" in node or isinstance(kinds, list))
        sizes.update(properties=len(properties), choices=len(node.get("enum", ())))


def reply(format, calls, *, as_sdk=False):
    """An assistant's message with calls of (name, arguments) or (name, arguments, id)."""
    calls = [(*call, f"c{number}")[:3] for number, call in enumerate(calls)]
    if format.startswith("openai"):
        calls = [(n, a if isinstance(a, str) else json.dumps(a), i) for n, a, i in calls]
    functions = [
        {"id": i, "type": "function", "function": {"name": n, "arguments": a}} for n, a, i in calls
    ]
    message = {
        "openai-chat": {"role": "assistant", "content": None, "tool_calls": functions},
        "ollama": {"role": "assistant", "content": "", "tool_calls": functions},
        "openai-responses": [
            {"type": "reasoning", "id": "r", "summary": []},
            *(
                {"type": "function_call", "id": "f", "call_id": i, "name": n, "arguments": a}
                for n, a, i in calls
            ),
        ],
        "anthropic": {
            "id": "m",
            "type": "message",
            "model": "m",
            "role": "assistant",
            "usage": {"input_tokens": 1, "output_tokens": 1},
            "content": [
                {"type": "thinking", "thinking": "", "signature": "c2ln"},
                *({"type": "tool_use", "id": i, "name": n, "input": a} for n, a, i in calls),
            ],
        },
        "gemini": {
            "role": "model",
            "parts": [
                {"text": "hm"},
                *({"functionCall": {"id": i, "name": n, "args": a}} for n, a, i in calls),
            ],
        },
        "mcp": [
            {
                "jsonrpc": "2.0",
                "id": i,
                "method": "tools/call",
                "params": {"name": n, "arguments": a},
            }
            for n, a, i in calls
        ],
    }[format]
    if as_sdk and format == "anthropic":  # as its client builds one, with no validation
        return _sdk(format, "reply").construct(**message)
    return _adapter(format, "reply").validate_python(message) if as_sdk else message


def results(format, messages):
    """The id, the text and the error flag of each result, once the SDK's types accept it."""
    for message in messages:
        _check_by_sdk(format, "result", message)
    if format == "anthropic":
        [message] = messages
        return [(b["tool_use_id"], _text(b["content"]), b["is_error"]) for b in message["content"]]
    if format == "gemini":
        [message] = messages
        found = [part["functionResponse"] for part in message["parts"]]
        return [(r.get("id"), *r["response"].values(), "error" in r["response"]) for r in found]
    if format == "mcp":
        return [(None, _text(message["content"]), message["isError"]) for message in messages]
    found = [
        (m.get("call_id") or m.get("tool_call_id"), _text(m.get("output", m.get("content"))))
        for m in messages
        if m.get("role") != "user"
    ]
    return [(call_id, text, text.startswith("Error")) for call_id, text in found]


def _text(content):
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


def _check_by_sdk(format, what, value):
    """It must pass, and come back whole: a key that the SDK does not know would be lost."""
    if format == "ollama" and "images" in value:  # as its client does before it sends one
        value = value | {"images": [{"value": image} for image in value["images"]]}
    parsed = _adapter(format, what).validate_python(value)
    if isinstance(parsed, pydantic.BaseModel):
        parsed = parsed.model_dump(mode="json", by_alias=True, exclude_unset=True)
    known = {**parsed, "tool_call_id": None} if format == "ollama" else parsed  # the server's own
    assert value.keys() <= known.keys()
    for part in known.values():
        if hasattr(part, "__next__"):  # pydantic checks an Iterable only as it is read
            list(part)


adapter = functools.cache(pydantic.TypeAdapter)


def _adapter(format, what):
    return adapter(_sdk(format, what))


def _sdk(format, what):
    if format == "openai-chat":
        from openai.types import chat as t

        found = (
            t.ChatCompletionFunctionToolParam,
            t.ChatCompletionMessage,
            t.ChatCompletionMessageParam,
        )
    elif format == "openai-responses":
        from openai.types import responses as t

        output = t.response_input_item_param.FunctionCallOutput
        found = (
            t.FunctionToolParam,
            list[t.ResponseReasoningItem | t.ResponseFunctionToolCall],
            output,
        )
    elif format == "anthropic":
        from anthropic import types as t

        found = t.ToolParam, t.Message, t.MessageParam
    elif format == "gemini":
        from google.genai import types as t

        found = t.Tool, t.Content, t.Content
    elif format == "ollama":
        import ollama as t

        found = t.Tool, t.Message, t.Message
    else:
        import mcp_types as t

        found = t.Tool, list[t.CallToolRequest], t.CallToolResult
    return dict(zip(("tool", "reply", "result"), found, strict=True))[what]
