"""What the five providers share: their options, one exchange, and what to do when it fails."""

import abc
import asyncio
import contextlib
import logging
import os
import re
from collections.abc import AsyncIterable, AsyncIterator, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import attrs

from toolcrib import ToolCall, ToolcribError
from toolcrib_agent._errors import ModelError
from toolcrib_agent._messages import Message
from toolcrib_agent._model import ModelRequest
from toolcrib_agent._providers import attachments, framing, options, refused_files, unparsable_calls
from toolcrib_agent._providers.attachments import Part
from toolcrib_agent._providers.failures import Failure
from toolcrib_agent._providers.reading import (
    Stream,
    checked_text,
    decode_reply,
    read_stream,
    reporting_bad_shape,
)
from toolcrib_agent._providers.replay import Json, Reply, replay, with_digest
from toolcrib_agent._providers.retries import RetryPolicy

if TYPE_CHECKING:
    import httpx

_log = logging.getLogger("toolcrib")

_ABOUT_TOOL_CHOICE = re.compile("tool.?choice|tool.?config|forc", re.IGNORECASE)


class HttpModel(abc.ABC):
    """A model behind an HTTP API. Each subclass writes and reads one provider's format."""

    provider: ClassVar[str]
    """The provider's name, as in `PROVIDER:NAME`."""

    _FORMAT: ClassVar[str]  # the core's name for the provider's format of tools and results
    _URL: ClassVar[str]
    _URL_VARIABLE: ClassVar[str]
    _KEY_VARIABLES: ClassVar[Sequence[str]]
    _NEEDS_KEY: ClassVar[bool] = True
    _RETRIES: ClassVar[RetryPolicy] = RetryPolicy()
    _STREAM: ClassVar[type[Stream]]
    # The media types that a user message may have besides text, each with its limit in bytes.
    _FILE_LIMITS: ClassVar[Mapping[str, float]]
    # The media types that the core's format sends as files in a tool's result.
    _TOOL_FILE_TYPES: ClassVar[Sequence[str]] = (*attachments.COMMON_IMAGES, attachments.PDF)

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        timeout: float | None = 600,
        max_retries: int | None = None,
        strict: bool = False,
        headers: Mapping[str, str] | None = None,
        parameters: Mapping[str, Any] | None = None,
        http_client: "httpx.AsyncClient | None" = None,
    ) -> None:
        # Imported here because it imports httpx, which is slow.
        from toolcrib_agent._providers.endpoint import Endpoint

        if timeout is False:  # TOML has no None.
            timeout = None
        if not name:
            raise ToolcribError(f"Name the model: {self.provider}:NAME.")
        options.check_type("base_url", base_url, str)
        options.check_type("api_key", api_key, str)
        options.check_type("strict", strict, bool)
        options.check_type("parameters", parameters, Mapping)
        options.check_headers(headers)
        options.check_limits(timeout, max_retries)

        base_url = (base_url or os.environ.get(self._URL_VARIABLE) or self._URL).strip()
        if api_key is None:
            api_key = next(filter(None, map(os.environ.get, self._KEY_VARIABLES)), "")
        api_key = api_key.strip()
        headers = headers or {}
        if self._NEEDS_KEY and base_url.rstrip("/") == self._URL and not (api_key or headers):
            variables = " or ".join(self._KEY_VARIABLES)
            raise ToolcribError(f"Set {variables}, or give the base URL of a compatible server.")

        self.name = name
        self._strict = strict
        self._parameters = dict(parameters or {})
        self._endpoint = Endpoint(
            self._api_url(base_url),
            {**self._headers(api_key), **headers},
            [api_key, *options.secrets_in(headers)],
            timeout,
            http_client,
        )
        self._retries = self._RETRIES
        if max_retries is not None:
            self._retries = self._RETRIES._replace(
                max_retries=max_retries, max_connection_retries=max_retries
            )
        # Reasoning state is sent back only to the same host, in the same format.
        self._origin = f"{self._FORMAT} at {self._endpoint.host}"

    def __repr__(self) -> str:
        return f"<model {self.provider}:{self.name}>"

    async def reply(self, request: ModelRequest) -> Message:
        """Return the assistant's next message.

        If the server refuses a request that has files from tools or from earlier user messages, it
        is asked again with notes in their place. If that helps, the notes stay for the whole run.
        A file that the server has accepted once in this run is never left out.

        Raises:
            ContextOverflowError: The server says that the request is too large.
            ModelError: Any other failure, or a new file that the provider cannot take.
        """
        key = f"files sent to {self.name} in {self._origin}"
        known = request._replayed.get(key) or refused_files.Replacements()
        reply, replacements = await self._reply_without_refused_files(request, known)
        request._replayed[key] = attrs.evolve(replacements, accepted=len(request.messages))
        return reply

    async def _reply_without_refused_files(
        self, request: ModelRequest, known: refused_files.Replacements
    ) -> tuple[Message, refused_files.Replacements]:
        """Return the reply, and the replacements with which the request was accepted."""
        messages = known.apply(request.messages)
        try:
            return await self._reply_with_retries(attrs.evolve(request, messages=messages)), known
        except Failure as first_failure:
            failure = first_failure

        files = refused_files.suspects_in(messages, self._FILE_LIMITS, self._TOOL_FILE_TYPES)
        suspects = [file for file in files if file.message_index >= known.accepted]
        for group in refused_files.groups_to_leave_out(suspects):
            if not refused_files.may_be_about_a_file(failure):
                break
            error = self._endpoint.error(failure)
            _log.warning("%s; asking again without %s.", error, refused_files.describe(group))
            replacements = known.extended(request.messages, group)
            reduced = attrs.evolve(request, messages=replacements.apply(request.messages))
            try:
                return await self._reply_with_retries(reduced), replacements
            except Failure as next_failure:
                failure = next_failure
        raise self._endpoint.error(failure)

    async def _reply_with_retries(self, request: ModelRequest) -> Message:
        """Raise `Failure` if another request may still be made, and `ModelError` if not."""
        retries = 0
        unparsable_count = 0
        has_adapted = False
        while True:
            shown: list[str] = []
            try:
                return await self._attempt(request, shown)
            except Failure as failure:
                error = self._endpoint.error(failure)
                if failure.is_unparsable_call:
                    if repaired := await unparsable_calls.repair(failure, request):
                        return repaired
                    unparsable_count += 1
                    if unparsable_count > unparsable_calls.MAX_RETRIES:
                        raise
                    if unparsable_count == 1:
                        request = unparsable_calls.with_feedback(request, failure)
                elif shown:  # A retry would not match the text that was already streamed.
                    raise ModelError(str(error), error.status) from None
                elif _refuses_tool_choice(failure, request):
                    _log.warning("%s; asking again without a forced tool choice.", error)
                    request = attrs.evolve(request, tool_choice="auto")
                elif not has_adapted and self._adapt_to(failure):
                    has_adapted = True
                elif (pause := self._retries.pause(failure, retries)) is not None:
                    level = logging.INFO if pause < 2 else logging.WARNING
                    _log.log(level, "%s; trying again in %.0f seconds.", error, pause)
                    retries += 1
                    await asyncio.sleep(pause)
                else:
                    raise

    async def _attempt(self, request: ModelRequest, shown: list[str]) -> Message:
        """Send one request. Each piece of text that goes to the reader is added to `shown`."""
        tools = request.executor.schemas(self._FORMAT, strict=self._strict)
        body = self._body(request, tools)
        path = self._path(is_streamed=bool(request.on_text))

        async def show(text: str) -> None:
            assert request.on_text
            shown.append(text)
            await request.on_text(text)

        async with contextlib.aclosing(self._endpoint.post(path, self._payload(body))) as chunks:
            if request.on_text:
                response = await read_stream(chunks, self._frames, self._STREAM(), show)
            else:
                response = decode_reply(b"".join([chunk async for chunk in chunks]))
        with reporting_bad_shape(response):
            message = self._message(response, body)
            calls = self._parse_calls(request, response)
            list(self._native_calls(message.native[self._origin]))  # Fail now, not on a replay.
            content = checked_text(message.content)
            message = attrs.evolve(message, content=content, calls=calls or ())
            return with_digest(message, self._origin)

    def _replay(self, request: ModelRequest) -> Iterator[str | Reply | Json]:
        """Yield the history as user text, earlier replies, and messages in the wire format."""

        def with_files(message: Message) -> str | Json:
            is_latest = message is attachments.latest_user_message(request.messages)
            parts = self._parts_of(message, is_latest=is_latest)
            texts = [part for part in parts if isinstance(part, str)]
            # Plain text needs no list of parts, which some text-only servers refuse.
            return "\n\n".join(texts) if texts == parts else self._user_message(parts)

        return replay(request, self._FORMAT, self._origin, self._native_calls, with_files)

    @classmethod
    def _parts_of(cls, message: Message, *, is_latest: bool) -> list[Part]:
        return attachments.parts_of(message, cls.provider, cls._FILE_LIMITS, is_latest=is_latest)

    # A provider may override these.

    def _api_url(self, base_url: str) -> str:
        return base_url

    def _headers(self, api_key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {api_key}"} if api_key else {}

    def _payload(self, body: Json) -> Json:
        """Return what is posted. The body itself must stay unchanged."""
        return options.with_parameters(body, self._parameters)

    def _frames(self, chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
        return framing.server_sent(chunks)

    def _parse_calls(self, request: ModelRequest, response: Json) -> Sequence[ToolCall]:
        return request.executor.parse_calls(response, self._FORMAT)

    def _native_calls(self, native: Any) -> Iterator[tuple[Any, Any, Json]]:
        """Yield the name, the arguments and the record of each call in a message's native form."""
        for call in native.get("tool_calls") or ():
            function = call.get("function") or {}
            yield function.get("name"), function.get("arguments"), call

    def _adapt_to(self, failure: Failure) -> bool:
        """Stop sending an optional field if the failure is about it, and return whether it is."""
        return False

    @abc.abstractmethod
    def _path(self, *, is_streamed: bool) -> str: ...

    @abc.abstractmethod
    def _body(self, request: ModelRequest, tools: list[Json]) -> Json: ...

    @abc.abstractmethod
    def _user_message(self, parts: list[Part]) -> Json:
        """Return a user message that has files."""

    @abc.abstractmethod
    def _message(self, response: Json, body: Json) -> Message:
        """Return the assistant's message without its calls, which the core reads."""


def _refuses_tool_choice(failure: Failure, request: ModelRequest) -> bool:
    return (
        request.tool_choice not in ("auto", "none")
        and failure.effective_status in (400, 404, 422)
        and not failure.is_overflow
        and bool(_ABOUT_TOOL_CHOICE.search(failure.problem))
    )
