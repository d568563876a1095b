"""Finding the call that a question belongs to, and turning the reply into the server's answer."""

import asyncio
import contextlib
import contextvars
import json
import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import attrs
import pydantic
from mcp import MCPError
from mcp_types import (
    URL_ELICITATION_REQUIRED,
    ElicitationRequiredErrorData,
    ElicitRequestParams,
    ElicitRequestURLParams,
    ElicitResult,
)

from toolcrib import pause_deadlines, redact
from toolcrib_mcp._client.endpoint import Ask, Caller, Endpoint
from toolcrib_mcp._client.questions.forms import fields_of
from toolcrib_mcp._client.questions.question import Question, Reply
from toolcrib_mcp._client.schemas import validator_for
from toolcrib_mcp._settings import secrets_of

_log = logging.getLogger("toolcrib.mcp")
_current_caller = contextvars.ContextVar[Caller]("toolcrib_mcp_caller")


class QuestionRouter:
    """Passes the questions of one connection to the callers that they concern.

    A stdio server that uses the handshake protocol does not say which call a question is about. The
    question then belongs to every call that is waiting for that server.

    Args:
        tokens: The access tokens that were sent to the server. They are hidden in its questions.
    """

    def __init__(self, endpoint: Endpoint, tokens: Collection[str]) -> None:
        self._endpoint = endpoint
        self._tokens = tokens
        self._calls: dict[Caller, asyncio.Event] = {}  # each event is set when its call ends
        self._has_abandoned_calls = False  # the server may still be working on one

    @contextlib.contextmanager
    def during_call(self, caller: Caller) -> Iterator[None]:
        """Accept questions for this call. At the end of the block, they are withdrawn."""
        self._calls[caller] = asyncio.Event()
        token = _current_caller.set(caller)
        try:
            yield
        except asyncio.CancelledError:
            self._has_abandoned_calls = True
            raise
        finally:
            _current_caller.reset(token)
            self._calls.pop(caller).set()

    async def ask_to_visit(self, pages: Sequence[ElicitRequestURLParams]) -> bool:
        """Return whether there are pages, and the user has agreed to visit each."""
        for page in pages:
            if (await self.answer(None, page)).action != "accept":
                return False
        return bool(pages)

    async def answer(self, context: object, params: ElicitRequestParams) -> ElicitResult:
        """Ask the user, and return the answer. This is the SDK's elicitation callback."""
        ask, subject = self._endpoint.ask, self._endpoint.subject
        if ask is None:
            return ElicitResult(action="decline")
        known = _current_caller.get(None)
        callers = [caller for caller in self._calls if known in (None, caller)]
        if not callers:
            _log.warning("%s asked a question outside any call, so it was declined.", subject)
            return ElicitResult(action="decline")
        question = self._to_question(params)
        if question.url and not question.url.lower().startswith(("https://", "http://")):
            _log.warning("%s asked to visit a non-web address, so it was declined.", subject)
            return ElicitResult(action="decline")
        asked = callers[-1]
        if known is None and (len(callers) > 1 or self._has_abandoned_calls):
            # The question may be another user's, so hide this caller's context variables.
            asked = attrs.evolve(asked, context=contextvars.Context())
        with contextlib.ExitStack() as pauses:
            for caller in callers:
                caller.context.run(pauses.enter_context, pause_deadlines())
            try:
                return await self._ask_until_calls_end(ask, question, asked, callers)
            except Exception as error:
                problem = "%s asked a question that could not be answered: %s"
                _log.error(problem, subject, error, exc_info=error)
                return ElicitResult(action="cancel")

    async def _ask_until_calls_end(
        self, ask: Ask, question: Question, asked: Caller, callers: Sequence[Caller]
    ) -> ElicitResult:
        asking = asyncio.ensure_future(ask(question, asked))
        ending = asyncio.ensure_future(_wait_for_all([self._calls[each] for each in callers]))
        try:
            await asyncio.wait([asking, ending], return_when=asyncio.FIRST_COMPLETED)
        finally:
            asking.cancel()
            ending.cancel()
        if not asking.done() or asking.cancelled():
            return ElicitResult(action="cancel")
        return _to_answer(asking.result(), question)

    def _to_question(self, params: ElicitRequestParams) -> Question:
        name = self._endpoint.name
        message = redact(params.message, [*secrets_of(self._endpoint.server), *self._tokens])
        if isinstance(params, ElicitRequestURLParams):
            return Question(server=name, message=message, url=params.url)
        schema = json.loads(redact(json.dumps(params.requested_schema), self._tokens))
        return Question(server=name, message=message, schema=schema)


def pages_required_by(error: MCPError) -> list[ElicitRequestURLParams]:
    """Return the pages that the user must visit first, if that is what the error says."""
    if error.code != URL_ELICITATION_REQUIRED:
        return []
    try:
        return ElicitationRequiredErrorData.model_validate(error.error.data).elicitations
    except pydantic.ValidationError:
        return []


async def _wait_for_all(events: Sequence[asyncio.Event]) -> None:
    for event in events:
        await event.wait()


def _to_answer(reply: Reply, question: Question) -> ElicitResult:
    """Convert a reply for the server. Raise TypeError or ValueError if it does not fit the form."""
    if reply is None or reply is False:
        return ElicitResult(action="decline")
    if reply is not True and not isinstance(reply, Mapping):
        raise TypeError(f"the reply must be a dict, True or False, not {type(reply).__name__}")
    if question.schema is None:
        return ElicitResult(action="accept")
    fields = fields_of(question.schema)
    values: dict[str, Any] = {each.name: each.default for each in fields}
    if reply is not True:
        if unknown := reply.keys() - values.keys():
            raise ValueError(f"the form has no field {min(map(str, unknown))}")
        values |= reply
    values = {name: value for name, value in values.items() if value is not None}
    if validator := validator_for(question.schema, checks_formats=True):
        for error in validator.iter_errors(values):
            # The error's own message would quote the user's value.
            place = "/".join(map(str, error.schema_path))
            raise ValueError(f"the reply breaks the form's schema at {place}")
    return ElicitResult(action="accept", content=values)
