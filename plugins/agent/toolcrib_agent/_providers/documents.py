"""Carrying on without the PDFs that a server refuses.

Many compatible servers have no document parts, and any server may refuse a damaged or long PDF.
The PDF stays in the history, so every later turn would fail as well.
"""

import itertools
from collections.abc import Collection, Sequence

import attrs

from toolcrib import Attachment
from toolcrib_agent._messages import Message

# Servers word their refusals in too many ways to recognise, and use any of these statuses.
REFUSAL_STATUSES = (400, 404, 413, 415, 422, 500, 501)

_PDF = "application/pdf"


def suspect_pdfs(messages: Sequence[Message]) -> set[Attachment]:
    """Return the PDFs to leave out next: those that the model has not seen yet, or else all."""
    unseen = itertools.takewhile(lambda message: message.role != "assistant", reversed(messages))
    return _pdfs_in(list(unseen)) or _pdfs_in(messages)


def without_pdfs(messages: Sequence[Message], refused: Collection[Attachment]) -> Sequence[Message]:
    """Return the messages with a note for the model in place of each refused PDF."""
    return [_without_pdfs(message, refused) for message in messages] if refused else messages


def _pdfs_in(messages: Sequence[Message]) -> set[Attachment]:
    results = (message.result for message in messages if message.result)
    return {each for result in results for each in result.attachments if _is_pdf(each)}


def _is_pdf(attachment: Attachment) -> bool:
    return attachment.media_type == _PDF


def _without_pdfs(message: Message, refused: Collection[Attachment]) -> Message:
    if message.result is None:
        return message
    kept = []
    notes = []
    for attachment in message.result.attachments:
        if _is_pdf(attachment) and attachment in refused:
            notes.append(
                f"[{attachment.name or 'attachment'} ({_PDF}), {len(attachment.data):,} bytes, "
                "cannot be shown, because the model's server refused it]"
            )
        else:
            kept.append(attachment)
    if not notes:
        return message
    content = "\n".join(filter(None, [message.content, *notes]))
    result = message.result.replace(attachments=tuple(kept))
    return attrs.evolve(message, content=content, result=result)
