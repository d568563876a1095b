"""Converting prompts and history items to messages, and keeping their attachments as files."""

from collections.abc import Mapping
from typing import Any

import attrs

from toolcrib import Attachment, ToolcribError
from toolcrib_agent._messages import Message, as_message, user_message
from toolcrib_agent._structures import MAX_DEPTH, parts_of


def prompt_message(prompt: Any) -> Message | None:
    """Return a prompt as a user message, or None if it is empty.

    An attachment within a typed value is attached too, and the value's JSON refers to it.
    """
    if prompt is None or isinstance(prompt, str | Message | Attachment):
        return user_message(prompt)
    found: list[Attachment] = []
    remainder = _without_attachments(prompt, found)
    if found and isinstance(prompt, list | tuple) and isinstance(remainder, list):
        # An attachment that is itself an item of the list needs no reference.
        pairs = zip(prompt, remainder, strict=True)
        remainder = [old if isinstance(old, Attachment) else new for old, new in pairs]
    message = user_message(remainder)
    return attrs.evolve(message, attachments=tuple(found)) if message and found else message


def history_message(item: Message | Mapping[str, Any]) -> Message:
    """Return an item of a history as a message. A user's dict may have attachments as content."""
    if isinstance(item, Mapping) and item.keys() == {"role", "content"}:
        found: list[Attachment] = []
        _without_attachments(item["content"], found)
        if found and item["role"] in ("user", "assistant"):
            message = prompt_message(item["content"])
            assert message is not None
            item = attrs.evolve(message, role=item["role"])
    message = as_message(item)
    if message.attachments and message.role != "user":
        raise ToolcribError(
            f'Only a user message can have attachments; got some with the role "{message.role}".'
        )
    return message


def _without_attachments(
    value: Any, found: list[Attachment], ancestors: tuple[int, ...] = ()
) -> Any:
    """Move the attachments in a value to `found`, and leave a reference in the place of each.

    A value that has none is returned as it is.
    """
    if isinstance(value, Attachment):
        found.append(value)
        return f"[attachment {len(found)}: {value.name or value.media_type}]"
    parts = None if isinstance(value, str | int | float) else parts_of(value)
    if parts is None or id(value) in ancestors or len(ancestors) >= MAX_DEPTH:
        return value
    ancestors = (*ancestors, id(value))
    count_before = len(found)
    if isinstance(parts, list):
        parts = [_without_attachments(item, found, ancestors) for item in parts]
    else:
        parts = {key: _without_attachments(item, found, ancestors) for key, item in parts.items()}
    return value if len(found) == count_before else parts
