"""What the formats share."""

import base64
import json
import os
import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from toolcrib._calls import Attachment, ToolResult
from toolcrib._errors import ToolcribError
from toolcrib._schema import Schema
from toolcrib._tools.base import Tool

IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")

_OUR_IDS = "toolcrib_"


class Offer(NamedTuple):
    """A tool, with all that the provider would refuse already put right."""

    name: str
    description: str
    schema: Schema
    strict: bool | None  # None if it was not asked for
    tool: Tool


class Answered(NamedTuple):
    result: ToolResult
    name: str  # as the model called it
    tool: Tool | None

    @property
    def id(self) -> str | None:
        return self.result.call.id

    @property
    def given_id(self) -> str | None:
        """The id, unless it is one that we made up."""
        return None if (self.id or _OUR_IDS).startswith(_OUR_IDS) else self.id

    def shown(self, media_types: Collection[str] = IMAGES) -> list[Attachment]:
        return [a for a in self.result.attachments if a.media_type in media_types]

    def text(self, media_types: Collection[str] = IMAGES, *, has_error_flag: bool = False) -> str:
        """The content, and a line for each attachment that the provider cannot take."""
        result = self.result
        lines = [result.content if result.ok or has_error_flag else f"Error: {result.content}"]
        lines += [
            f"[{label(attachment)}, {len(attachment.data):,} bytes, cannot be shown]"
            for attachment in result.attachments
            if attachment.media_type not in media_types
        ]
        return "\n".join(filter(str.strip, lines)) or (result.content if result.ok else "Error.")


def new_id() -> str:
    return _OUR_IDS + os.urandom(8).hex()


def label(attachment: Attachment) -> str:
    name = (attachment.name or "attachment").encode(errors="replace").decode()
    return f"{name} ({attachment.media_type})"


def encoded(attachment: Attachment) -> str:
    return base64.b64encode(attachment.data).decode()


def data_url(attachment: Attachment) -> str:
    return f"data:{attachment.media_type};base64,{encoded(attachment)}"


def field(record: Any, name: str) -> Any:
    """A field of a dict or of an SDK's own object, in which camelCase is snake_case."""
    value = record.get(name) if isinstance(record, Mapping) else getattr(record, name, None)
    if value is None and not name.islower():
        return field(record, re.sub("[A-Z]", r"_\g<0>", name).lower())
    return value


def items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else []


def check_reply(reply: Any, fields: Collection[str], wanted: str) -> None:
    """A wrong object would look like a reply with no calls, and the loop would just end."""
    has = reply.__contains__ if isinstance(reply, Mapping) else lambda name: hasattr(reply, name)
    if isinstance(reply, str | list) or not any(map(has, fields)):
        raise ToolcribError(
            f"The reply must be {wanted}; got a {type(reply).__name__} that is not."
        )


def is_blank(arguments: Any) -> bool:
    """Any longer text shows by itself whether it is whole."""
    return not arguments or (isinstance(arguments, str) and arguments.isspace())


def cut_off(arguments: Any) -> str:
    """Arguments that the provider says are unfinished, as text that is plainly so."""
    text = arguments if isinstance(arguments, str) else json.dumps(arguments or {}, default=str)
    return text.rstrip().removesuffix("}") or "{"
