"""An AG-UI back end for a support chat, with logins, images, approvals and saved conversations.

docs/web.md explains how to start it, and describes its two routes.
"""

import asyncio
import base64
import hashlib
import json
import os
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from ag_ui.core import BaseEvent, DataSource, ImagePart, RunAgentInput, TextPart, UserMessage
from ag_ui.encoder import EventEncoder
from fastapi import Depends, FastAPI, HTTPException
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from filelock import FileLock, Timeout

from toolcrib import Answer, Attachment, Executor, Permissions, ToolContext, ToolError, tool
from toolcrib_agent import Agent, Limits, Run, RunEnded
from toolcrib_bridges import to_ag_ui

TOKENS: dict[str, str] = json.loads(os.environ["SUPPORT_TOKENS"])  # stands in for your login
ORDERS = {"ann": {"A-1": 80}, "bob": {"B-1": 25}}  # these two stand in for your database
REFUNDS: list[str] = []
IMAGE_TYPES = ("image/jpeg", "image/png", "image/webp")
FOLDER = Path("conversations").absolute()
FOLDER.mkdir(mode=0o700, exist_ok=True)


@dataclass
class Customer:
    name: str
    orders: dict[str, int]  # the price of each order, by its id


@tool(approval=True)
async def refund(order: str, context: ToolContext[Customer]) -> str:
    """Refund one of the customer's orders in full."""
    if order not in context.deps.orders or order in REFUNDS:
        raise ToolError(f"The customer has no order {order} that can be refunded.")
    REFUNDS.append(order)
    return f"Refunded {context.deps.orders[order]} EUR for {order}."


agent: Agent[str] = Agent(
    os.environ["SUPPORT_MODEL"],
    Executor([refund], permissions=Permissions(ask=lambda _: Answer.DEFER), mask_errors=True),
    system_prompt=lambda context: f"You help {context.caller}. Orders: {context.deps.orders}",
    limits=Limits(total_tokens=100_000, tool_calls=10, seconds=120),
)
app = FastAPI(max_body_size=5_000_000)  # This also limits the size of images.


def log_in(bearer: Annotated[HTTPAuthorizationCredentials, Depends(HTTPBearer())]) -> Customer:
    for name, token in TOKENS.items():
        if secrets.compare_digest(bearer.credentials.encode(), token.encode()):
            return Customer(name, ORDERS.get(name, {}))
    raise HTTPException(401, "The token is not valid.", {"WWW-Authenticate": "Bearer"})


LoggedIn = Annotated[Customer, Depends(log_in)]


def file_of(customer: Customer, thread_id: str) -> Path:
    """Return a conversation's file. No thread id can lead to another customer's file."""
    key = json.dumps([customer.name, thread_id]).encode()
    return FOLDER / f"{hashlib.sha256(key).hexdigest()}.json"


def prompt_from(body: RunAgentInput) -> str | list[str | Attachment]:
    """Take only the newest message from the client. It could have forged the earlier ones."""
    if not body.messages or not isinstance(message := body.messages[-1], UserMessage):
        raise HTTPException(422, "The last message must be the user's.")
    content = message.content
    parts = [TextPart(text=content)] if isinstance(content, str) else content
    text = "\n\n".join(part.text for part in parts if isinstance(part, TextPart))
    images = [image_from(part) for part in parts if not isinstance(part, TextPart)]
    if not text.strip() and not images:
        raise HTTPException(422, "The message is empty.")
    return [text, *images] if images else text


def image_from(part: object) -> Attachment:
    match part:  # Never fetch a URL that a client sends.
        case ImagePart(source=DataSource() as source) if source.mime_type in IMAGE_TYPES:
            try:
                return Attachment(base64.b64decode(source.value, validate=True), source.mime_type)
            except ValueError:
                raise HTTPException(422, "The image is not valid base64.") from None
    raise HTTPException(415, "Send only text, and JPEG, PNG or WebP images as data.")


async def start_run(
    body: RunAgentInput, customer: LoggedIn
) -> AsyncIterator[AsyncIterator[BaseEvent]]:
    """FastAPI runs the code after `yield` when the response is over, even after a disconnect."""
    file = file_of(customer, body.thread_id)

    async def save(event: object) -> None:
        if isinstance(event, RunEnded) and event.depth == 0:
            await asyncio.to_thread(event.run.save, file)

    context = ToolContext(customer, caller=customer.name, on_event=save)
    decisions = {
        entry.interrupt_id: entry.status == "resolved" and entry.payload == {"approved": True}
        for entry in body.resume or []
    }
    try:  # One request at a time for each conversation, in all of the server's processes.
        lock = FileLock(file.with_suffix(".busy")).acquire(blocking=False)
    except Timeout:
        raise HTTPException(409, "The conversation is busy with another request.") from None
    with lock:
        saved = await asyncio.to_thread(Run.load, file) if file.exists() else None
        if decisions.keys() != {call.id for call in (saved.pending if saved else [])}:
            raise HTTPException(409, "Answer exactly the calls that wait for approval.")
        if decisions:
            stream = agent.stream(saved, decisions=decisions, context=context)
        else:
            history = saved.messages if saved else []
            stream = agent.stream(prompt_from(body), history=history, context=context)
        async with stream:  # Leaving this block stops the run, and waits for `save`.
            yield to_ag_ui(stream, thread_id=body.thread_id, run_id=body.run_id)


@app.post("/chat")
async def chat(
    events: Annotated[AsyncIterator[BaseEvent], Depends(start_run)],
) -> StreamingResponse:
    encoder = EventEncoder()
    encoded = (encoder.encode(event) async for event in events)
    return StreamingResponse(encoded, media_type=encoder.get_content_type())


@app.get("/chat/{thread_id:path}")
def conversation(thread_id: str, customer: LoggedIn) -> dict[str, Any]:
    file = file_of(customer, thread_id)
    if not file.exists():
        raise HTTPException(404, "There is no such conversation.")
    run = Run.load(file)
    return {
        "stop": run.stop,
        "messages": [{"role": each.role, "content": each.content} for each in run.messages],
        "pending": [{"id": c.id, "name": c.name, "arguments": c.arguments} for c in run.pending],
    }
