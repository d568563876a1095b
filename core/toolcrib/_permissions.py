"""Deciding whether a call may do what its tool says it will."""

import enum
import functools
import glob
import json
import logging
import os
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import attrs

from toolcrib._call_record import Credit, record_of
from toolcrib._calls import ToolCall
from toolcrib._errors import ToolcribError
from toolcrib._grants import GrantKey, GrantStore
from toolcrib._rules import OPERATIONS, Glob, deny_write_rule, globs_of
from toolcrib._runtime.jobs import Job, mode_of
from toolcrib._text import shorten, visible

if TYPE_CHECKING:
    from toolcrib._context import ToolContext

_MAX_ARGUMENTS_SHOWN = 20
_log = logging.getLogger("toolcrib")


def _canonical(target: str) -> str:
    """Resolve `..` and links in a file's path, so that they cannot be used to avoid a rule."""
    kind, colon, place = target.partition(":")
    if not kind or not colon:
        raise ToolcribError(
            f"A permission's target is KIND:PLACE, such as file:/a; got {target!r}."
        )
    return f"file:{os.path.realpath(place)}" if kind == "file" else target


@attrs.frozen
class Permission:
    """Something that a call must be allowed to do. A tool's `permissions` function yields these.

    Attributes:
        operation: "read", "write" or "execute".
        target: `KIND:PLACE`, such as `file:notes.txt` or `database:shop`. A file's path is made
            absolute, with its links resolved.
    """

    operation: str = attrs.field()
    target: str = attrs.field(converter=_canonical)

    @operation.validator
    def _is_known(self, _: object, operation: str) -> None:
        if operation not in OPERATIONS:
            raise ToolcribError(f"An operation is read, write or execute; got {operation!r}.")

    def __str__(self) -> str:
        return f"{self.operation}:{self.target}"


@attrs.frozen
class PermissionRequest:
    """A request for one permission for one call. `str(request)` is a question to show a person.

    Attributes:
        permission: What the call needs.
        call: The call, with its final arguments.
        context: The call's `ToolContext`.
        conditional: It comes from an `approval` function, so an answer is never remembered.
        approved: The call was pending before, and has now been approved through `decisions`.
    """

    permission: Permission
    call: ToolCall
    context: "ToolContext" = attrs.field(repr=False, eq=False)
    conditional: bool = attrs.field(default=False, kw_only=True)
    approved: bool = attrs.field(default=False, kw_only=True)

    def decided_by(self, name: str) -> None:
        """Name who answers this request, for an audit. Call it in `ask`, or in your own decider."""
        record_of(self.context).credits[self.permission] = Credit(str(name))

    def __str__(self) -> str:
        """Return the question and a line for each argument, with invisible characters escaped."""
        arguments = self.call.arguments if isinstance(self.call.arguments, Mapping) else {}
        lines = [f"{self.call.name} asks to {self.permission.operation} {self.permission.target}"]
        for key, value in list(arguments.items())[:_MAX_ARGUMENTS_SHOWN]:
            shown = shorten(json.dumps(value, ensure_ascii=False, default=str), 300)
            lines.append(f"  {shorten(key)} = {shown}")
        if len(arguments) > _MAX_ARGUMENTS_SHOWN:
            lines.append(f"  and {len(arguments) - _MAX_ARGUMENTS_SHOWN} more arguments")
        return "\n".join(map(visible, lines))


class Answer(enum.StrEnum):
    """An answer to a `PermissionRequest`.

    Attributes:
        ALLOW: Allow the request, for this call only.
        DENY: Deny the request, for this call only.
        ALLOW_SESSION: Allow it. The `Permissions` object remembers that, for this caller alone.
        DENY_SESSION: Deny it. The `Permissions` object remembers that, for this caller alone.
        ALLOW_ALWAYS: Allow it, and save the answer in the store, where it holds for all callers.
            Without a store, this is the same as `ALLOW_SESSION`.
        DENY_ALWAYS: Deny it, and save the answer in the store, where it holds for all callers.
            Without a store, this is the same as `DENY_SESSION`.
        DEFER: End the call as pending, so that the application can decide later.
    """

    ALLOW = "allow"
    DENY = "deny"
    ALLOW_SESSION = "allow_session"
    DENY_SESSION = "deny_session"
    ALLOW_ALWAYS = "allow_always"
    DENY_ALWAYS = "deny_always"
    DEFER = "defer"


@attrs.frozen
class PermissionDecision:
    """How one request was decided. A call's are in `context.permission_decisions`.

    Attributes:
        permission: What the call needed.
        answer: The answer.
        by: Who or what gave it: the name passed to `request.decided_by`, or a description such as
            "an allow rule".
    """

    permission: Permission
    answer: Answer
    by: str


BY_APPLICATION = "the application"
GRANTING = (Answer.ALLOW, Answer.ALLOW_SESSION, Answer.ALLOW_ALWAYS)
_FOR_ONE_CALL = (Answer.ALLOW, Answer.DENY, Answer.DEFER)
_STORED = {"allow": Answer.ALLOW_ALWAYS, "deny": Answer.DENY_ALWAYS}


class Decider(Protocol):
    """The interface of `Permissions`. Implement it to decide requests in your own way."""

    async def decide(self, request: PermissionRequest, /) -> Answer:
        """Answer a request. If this raises, the call is denied."""


Ask = Callable[[PermissionRequest], Answer | Awaitable[Answer]]


class Permissions:
    """Allow and deny rules, with a callback for requests that no rule matches.

    ```python
    Permissions(allow=["write:file:out/*"], deny=["*:file:*.env"], ask=ask_the_user)
    ```

    Args:
        allow: Globs on `OPERATION:TARGET`.
        deny: Globs of the same form. They take priority over everything else.
        ask: A sync or async function from a `PermissionRequest` to an `Answer`.
        store: The JSON file that keeps the `ALWAYS` answers. No tool may write to it.

    Raises:
        ToolcribError: A rule can never match.
    """

    def __init__(
        self,
        allow: Iterable[str] = (),
        deny: Iterable[str] = (),
        ask: Ask | None = None,
        store: str | os.PathLike[str] | None = None,
    ) -> None:
        self._allow = globs_of(allow, denies=False)
        self._deny = globs_of(deny, denies=True)
        self.ask = ask
        self._session: dict[tuple[Hashable, GrantKey], Answer] = {}
        self._store = None if store is None else GrantStore(store)
        if self._store:
            files = [f"{self._store.path}{suffix}" for suffix in ("", ".lock", ".tmp")]
            self._deny += globs_of(map(deny_write_rule, files), denies=True)

    @classmethod
    def allow_all(cls) -> Self:
        """Return permissions that grant everything."""
        return cls(allow=["*"])

    def forbids(self, permission: Permission) -> bool:
        """Return whether a deny rule matches the permission."""
        return _matches(self._deny, permission)

    async def decide(self, request: PermissionRequest) -> Answer:
        """Answer a request by the first of these that applies.

        A deny rule denies it. An allow rule allows it. A remembered answer is repeated. Reading is
        allowed, and so is a request that the application has approved. `ask` is called. Without
        `ask`, the request is denied. Rules and answers for the tool's aliases count as its own.
        """
        credits = record_of(request.context).credits
        if settled := self._settle(request):
            answer, source = settled
            credits[request.permission] = Credit(source, answer)
            return answer
        answer = await self._ask(request)
        named = credits.get(request.permission, Credit("the ask function"))
        credits[request.permission] = Credit(named.name, answer)
        if answer not in _FOR_ONE_CALL and not request.conditional:
            await self._remember(request, answer)
        return answer

    def _settle(self, request: PermissionRequest) -> tuple[Answer, str] | None:
        """Return the answer and where it comes from, or None if someone must be asked."""
        if _is_forbidden(self, request):
            return Answer.DENY, "a deny rule"
        if any(
            _matches(self._allow, under_name(request, name)) for name in granting_names(request)
        ):
            return Answer.ALLOW, "an allow rule"
        if not request.conditional and (remembered := self._recall(request)):
            return remembered, "an earlier answer"
        if request.permission.operation == "read":
            return Answer.ALLOW, "the default"
        if request.approved:
            return Answer.ALLOW, BY_APPLICATION
        return (Answer.DENY, "the default") if self.ask is None else None

    def _recall(self, request: PermissionRequest) -> Answer | None:
        """Return the remembered answer. A refusal under any of the tool's names takes priority."""
        stored = self._store.read() if self._store else {}
        answers = {}
        for name in _all_names(request):
            question = _question(request, name)
            if question in stored:
                answers[name] = _STORED[stored[question]]
            elif answer := self._session.get(_session_key(request, question)):
                answers[name] = answer
        refusals = [answer for answer in answers.values() if answer not in GRANTING]
        grants = [answers[name] for name in granting_names(request) if name in answers]
        return next(iter(refusals + grants), None)

    async def _remember(self, request: PermissionRequest, answer: Answer) -> None:
        import asyncio

        question = _question(request, request.call.name)
        if self._store and answer in _STORED.values():
            added = {question: answer.removesuffix("_always")}
            try:
                await asyncio.to_thread(self._store.change, lambda grants: grants | added)
                return
            except ToolcribError as error:
                _log.warning("%s The answer holds for this session only.", error)
        self._session[_session_key(request, question)] = answer

    async def _ask(self, request: PermissionRequest) -> Answer:
        from toolcrib._runtime.background import waiting_thread  # these import asyncio
        from toolcrib._runtime.invoke import invoke

        assert self.ask is not None
        # A thread that waits in `call_sync` is free to ask, and is the one that Ctrl-C reaches.
        mode = mode_of(self.ask, inline=waiting_thread() is not None)
        try:
            job = Job("ask", functools.partial(self.ask, request), mode)
            return await invoke(job, None, Answer)
        except Exception:
            _log.exception("ask gave no Answer, so %s is denied", request.permission)
            return Answer.DENY


class ProfilePermissions(Permissions):
    """The rules of one profile of the configuration. A denial's advice names that profile."""

    def __init__(self, profile: str, *args: Any) -> None:
        super().__init__(*args)
        self.profile = profile


class Denial(NamedTuple):
    """Why a permission was not granted, and what the user or the operator can do about it."""

    reason: str
    advice: str = ""


def explain_denial(decider: Decider, request: PermissionRequest, answer: Answer) -> Denial:
    permission = request.permission
    while hasattr(decider, "__wrapped__"):
        decider = decider.__wrapped__
    if isinstance(decider, Permissions):
        if _is_forbidden(decider, request):
            return Denial(f"{permission} is forbidden by a deny rule. Do not try it again.")
        if decider._store and answer is Answer.DENY_ALWAYS:
            return Denial(
                f"{permission} was refused for always.", "The user can revoke that stored answer."
            )
        if decider.ask is None:
            return Denial(
                f"{permission} has not been granted.",
                f'To grant it, the user can add the rule "{glob.escape(str(permission))}" to '
                f"{_place_for_rules(decider)}.",
            )
    return Denial(f"{permission} was refused.")


def _place_for_rules(permissions: Permissions) -> str:
    if isinstance(permissions, ProfilePermissions):
        # On a server, [permissions] and --yes would apply to the other profiles too.
        return f"permissions.allow under [profiles.{permissions.profile}] in toolcrib.toml"
    return (
        "Permissions(allow=[...]) or to allow under [permissions] in toolcrib.toml, "
        "or pass --yes on the command line"
    )


def granting_names(request: PermissionRequest) -> list[str]:
    """Return the tool's name, and those of its aliases that do not lead to another tool.

    What was granted to another tool does not pass to one that merely claims its name.
    """
    name, *aliases = _all_names(request)

    def leads_elsewhere(alias: str) -> bool:
        executor = request.context.executor
        owner = None if executor is None else executor.registry.get(alias)
        return owner is not None and owner.name != request.call.tool.name

    return [name, *(alias for alias in aliases if not leads_elsewhere(alias))]


def under_name(request: PermissionRequest, name: str) -> Permission:
    """Return the permission that the request would be for, if its tool had this name."""
    if request.permission.target == f"tool:{request.call.name}":
        return Permission(request.permission.operation, f"tool:{name}")
    return request.permission


def _all_names(request: PermissionRequest) -> list[str]:
    tool = request.call.tool
    others = () if tool is None else (tool.name, *tool.descriptor.aliases)
    return [request.call.name, *(name for name in others if name != request.call.name)]


def _is_forbidden(permissions: Permissions, request: PermissionRequest) -> bool:
    return any(permissions.forbids(under_name(request, name)) for name in _all_names(request))


def _question(request: PermissionRequest, name: str) -> GrantKey:
    permission = under_name(request, name)
    return GrantKey(name, permission.operation, permission.target)


def _session_key(request: PermissionRequest, question: GrantKey) -> tuple[Hashable, GrantKey]:
    caller = getattr(request.context, "caller", None)  # in a subclass, it may be any object
    return caller if isinstance(caller, Hashable) else repr(caller), question


def _matches(rules: list[Glob], permission: Permission) -> bool:
    return any(rule.matches(permission.operation, permission.target) for rule in rules)
