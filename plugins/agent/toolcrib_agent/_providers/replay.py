"""Preparing a history for a provider: its own replies go back unchanged, and others are adapted."""

import contextlib
import hashlib
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import attrs

from toolcrib import ToolCall, to_jsonable
from toolcrib_agent._history import GENERATED_ID_PREFIX
from toolcrib_agent._messages import Message
from toolcrib_agent._model import ModelRequest
from toolcrib_agent._providers.fragments import join_arguments

T = TypeVar("T")
Json = dict[str, Any]

_PORTABLE_ID = re.compile("[a-zA-Z0-9_-]{1,40}")
_PORTABLE_NAME = re.compile("[a-zA-Z_][a-zA-Z0-9_-]{0,63}")
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')
_CONTROL_ESCAPES = {code: json.dumps(chr(code)).strip('"') for code in range(ord(" "))}


class Call(NamedTuple):
    """An earlier call, ready to send. `text` is its arguments, always as a JSON object."""

    id: str
    name: str
    text: str
    native: Json  # the provider's own JSON for the call; empty if another source made the call

    @property
    def arguments(self) -> Any:
        return json.loads(self.text)

    @property
    def given_id(self) -> Json:
        """The `id` field for providers that need none. An id that we generated is left out."""
        return {} if self.id.startswith(GENERATED_ID_PREFIX) else {"id": self.id}


class Reply(NamedTuple):
    """An earlier assistant message."""

    text: str
    calls: list[Call]
    native: Any  # the provider's own JSON; None if the reply is from elsewhere, or was edited
    reasoning: Json  # the native form's reasoning, if the calls were recovered from its text


# Yields the name, the arguments and the record of each call in a message's native form.
NativeCalls = Callable[[Any], Iterator[tuple[Any, Any, Json]]]


def replay(
    request: ModelRequest,
    format: str,
    origin: str,
    native_calls: NativeCalls,
    with_files: Callable[[Message], str | Json],
) -> Iterator[str | Reply | Json]:
    """Yield each user message, each reply, and the rendered messages of each batch of results.

    A user message is its text, or what `with_files` returns if it has attachments. Items are
    reused on the next turn, so that a long history costs little. They must not be modified.
    """
    known = request._replayed.get(origin, {})
    kept = request._replayed[origin] = {}

    def once(make: Callable[..., T], *messages: Message) -> T:
        key = (*map(id, messages),)  # The entry holds the messages, so their ids are not reused.
        entry = kept[key] = known.get(key) or (make(*messages), messages)
        return cast(T, entry[0])

    def reply_of(message: Message) -> Reply:
        return _reply(request, format, message, message.native.get(origin) or {}, native_calls)

    def results_of(reply: Message, *answers: Message) -> list[Json]:
        return _results(request, format, once(reply_of, reply).calls, answers)

    reply = Message("assistant")
    for role, group in itertools.groupby(request.messages, lambda message: message.role):
        if role == "tool":
            yield from once(results_of, reply, *group)
        elif role == "user":
            for message in group:
                if message.attachments:
                    yield once(with_files, message)
                elif message.content.strip():
                    yield message.content
        else:
            for reply in group:
                yield once(reply_of, reply)


def with_digest(message: Message, origin: str) -> Message:
    """Add a digest of the message, so that its native form is not sent once it is edited."""
    native = {"reply": message.native[origin], "seal": _digest(message)}
    return attrs.evolve(message, native={origin: native})


def _digest(message: Message) -> str:
    said = [message.content, *((c.name, _object_text(c.arguments)) for c in message.calls)]
    return hashlib.sha256(json.dumps(said).encode()).hexdigest()[:16]


def _reply(
    request: ModelRequest, format: str, message: Message, kept: Json, native_calls: NativeCalls
) -> Reply:
    """Prepare an earlier reply. Use its native form only if that still matches the message."""
    native = kept.get("reply")
    reasoning: Json = {}
    sent = [] if native is None else [*native_calls(native)]
    if len(sent) != len(message.calls) or kept.get("seal") != _digest(message):
        if isinstance(native, dict) and not sent and not message.content:
            # The calls were recovered from the reply's text.
            reasoning = {key: native[key] for key in native.keys() - {"content", "tool_calls"}}
        native = None
        sent = [(call.name, call.arguments, {}) for call in message.calls]
    calls = [
        Call(
            _wire_id(str(call.id), format, is_native=bool(record)),
            _wire_name(str(name or call.name), request, format, is_native=bool(record)),
            _object_text(arguments),
            record,
        )
        for call, (name, arguments, record) in zip(message.calls, sent, strict=True)
    ]
    return Reply(message.content, calls, native, reasoning)


def _results(
    request: ModelRequest, format: str, calls: Sequence[Call], answers: Sequence[Message]
) -> list[Json]:
    results = [
        answer.result.replace(
            content=answer.content, call=ToolCall(call.name, id=call.id), metadata={}
        )
        for call, answer in zip(calls, answers, strict=True)
        if answer.result
    ]
    return request.executor.render_results(results, format)


def _wire_name(name: str, request: ModelRequest, format: str, *, is_native: bool) -> str:
    """Return the name under which a past call goes to the provider.

    A call that this provider made keeps its name even if that is an alias, since it may be signed.
    """
    if is_native and _PORTABLE_NAME.fullmatch(name):
        return name
    return request.executor.name_for(name, format)


def _wire_id(call_id: str, format: str, *, is_native: bool) -> str:
    """Return the id under which a past call goes to the provider."""
    is_generated = call_id.startswith(GENERATED_ID_PREFIX)
    if not is_generated and (is_native or _PORTABLE_ID.fullmatch(call_id)):
        return call_id
    digest = hashlib.sha256(call_id.encode(errors="replace")).hexdigest()
    if format == "openai-chat":
        return digest[:9]  # Mistral requires exactly nine characters.
    return GENERATED_ID_PREFIX + digest[:16]


def _object_text(arguments: Any) -> str:
    """Return arguments as the strict JSON text of an object, or as `{}` if they are not one.

    Text stays as it was sent, apart from a fence, a second encoding, a gateway's repetitions and
    raw line breaks in its strings.
    """
    with contextlib.suppress(ValueError, RecursionError):
        text = arguments
        if not isinstance(text, str):
            text = json.dumps(to_jsonable(arguments), ensure_ascii=False)
        text = join_arguments([text.strip().removeprefix("```json").strip("`\n")])
        while isinstance(value := json.loads(text, strict=False), str):
            text = value
        if isinstance(to_jsonable(value), dict):  # this refuses NaN, and what is too deep
            return _JSON_STRING.sub(lambda string: string[0].translate(_CONTROL_ESCAPES), text)
    return "{}"
