"""Continuing without the images and documents that a server refuses.

Many models read only text, and any server may refuse a damaged file. The file stays in the
history, so every later turn would fail as well. The files of the latest user message are never
left out, because the user is asking about them.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import attrs

from toolcrib import Attachment
from toolcrib_agent._messages import Message
from toolcrib_agent._providers import attachments
from toolcrib_agent._providers.failures import Failure

# Servers word their refusals in too many ways to recognise, and use any of these statuses.
_REFUSAL_STATUSES = (400, 404, 415, 422, 500, 501)


class Suspect(NamedTuple):
    """A file that may be why a request was refused."""

    message_index: int
    file: Attachment
    is_new: bool  # The model has not replied since this file was added.

    @property
    def is_image(self) -> bool:
        return attachments.media_type_of(self.file).startswith("image/")


@attrs.frozen
class Replacements:
    """The messages that are sent in place of those with refused files.

    The same objects are used on every turn, so that the files that remain are encoded only once.

    Attributes:
        accepted: How many messages were in the last request that the server accepted.
    """

    # By the id of the original. Holding the original too keeps its id from being reused.
    _by_id: dict[int, tuple[Message, Message]] = attrs.Factory(dict)
    accepted: int = 0

    def apply(self, messages: Sequence[Message]) -> Sequence[Message]:
        """Return the messages as they are sent."""
        if not self._by_id:
            return messages
        return [self._by_id[id(m)][1] if id(m) in self._by_id else m for m in messages]

    def extended(self, messages: Sequence[Message], suspects: Sequence[Suspect]) -> "Replacements":
        """Return replacements that leave out these files too."""
        by_id = dict(self._by_id)
        for suspect in suspects:
            original = messages[suspect.message_index]
            _, current = by_id.get(id(original), (original, original))
            by_id[id(original)] = (original, _without(current, suspect.file))
        return Replacements(by_id, self.accepted)


def may_be_about_a_file(failure: Failure) -> bool:
    if failure.is_overflow or failure.is_unparsable_call:
        return False
    if failure.status is None:  # Within a reply, a server's own error is no refusal.
        return failure.inner_status in _REFUSAL_STATUSES and failure.inner_status < 500
    return failure.status in _REFUSAL_STATUSES


def groups_to_leave_out(suspects: list[Suspect]) -> list[list[Suspect]]:
    """Return the sets of files to try without, so that as few as possible are lost."""
    documents = [suspect for suspect in suspects if not suspect.is_image]
    images = [suspect for suspect in suspects if suspect.is_image]
    candidates = (
        [suspect for suspect in documents if suspect.is_new],
        [suspect for suspect in images if suspect.is_new],
        documents,
        images,
        suspects,
    )
    groups: list[list[Suspect]] = []
    for group in candidates:
        if group and group not in groups:
            groups.append(group)
    return groups


def describe(group: Sequence[Suspect]) -> str:
    """Return words for a log, such as "2 images: a.png (image/png), b.png (image/png)"."""
    if all(suspect.is_image for suspect in group):
        kind = "image"
    elif all(attachments.media_type_of(suspect.file) == attachments.PDF for suspect in group):
        kind = "PDF"
    else:
        kind = "file"
    labels = ", ".join(attachments.label(suspect.file) for suspect in group)
    return f"{len(group)} {kind}{'s' if len(group) > 1 else ''}: {labels}"


def suspects_in(
    messages: Sequence[Message], user_types: Collection[str], tool_types: Collection[str]
) -> Iterator[Suspect]:
    """Yield the files that may be left out, given the media types that are sent as files."""
    latest = attachments.latest_user_message(messages)
    replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
    last_reply = max(replies, default=-1)
    for index, message in enumerate(messages):
        if message.result:
            files = [file for file in message.result.attachments if file.media_type in tool_types]
        elif message is not latest:
            files = [f for f in message.attachments if attachments.media_type_of(f) in user_types]
        else:
            files = []
        for file in files:
            yield Suspect(index, file, is_new=index > last_reply)


def _without(message: Message, file: Attachment) -> Message:
    note = attachments.note_for(file, "the model's server refused it")
    content = f"{message.content}\n{note}" if message.content else note
    if message.result is None:
        kept = tuple(other for other in message.attachments if other is not file)
        return attrs.evolve(message, content=content, attachments=kept)
    kept = tuple(other for other in message.result.attachments if other is not file)
    return attrs.evolve(message, content=content, result=message.result.replace(attachments=kept))
