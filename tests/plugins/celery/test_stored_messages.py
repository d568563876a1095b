"""Each side works with what the other side of each release puts in Redis.

A sample is one call of `draw`, recorded with Redis's MONITOR: the caller's message in the queue,
the worker's notices on the caller's channel, and the worker's result.
"""

import asyncio
import base64
import json
from pathlib import Path

import pytest

from toolcrib import Attachment, Executor, ToolCallProgress

STORED = Path(__file__).parents[2] / "stored"
SAMPLES = [
    json.loads((STORED / name).read_text("utf-8"))
    for name in ("celery-v1.json", "celery-v1-0.2.json")
]

pytestmark = pytest.mark.services


def test_a_worker_answers_each_stored_request(cluster, until):
    cluster.start_workers()
    for sample in SAMPLES:
        with cluster.redis.pubsub() as channel:
            channel.subscribe(sample["channel"])
            until(channel.get_message)
            cluster.redis.set(f"toolcrib:ticket:{sample['ticket']}", "", ex=60)
            cluster.redis.lpush("toolcrib", sample["message"])
            notices = {}
            while "ended" not in notices:
                notices |= json.loads(until(channel.get_message)["data"])
        assert {"ticket", "taken", "progress", "ended"} <= notices.keys()
        result = json.loads(cluster.redis.get(f"toolcrib:result:{sample['ticket']}"))
        assert json.loads(sample["result"]).items() <= result.items()


def answer_as_in(sample, redis):
    """Take the next request from the queue, and send the sample's notices and result for it."""
    _, message = redis.brpop("toolcrib", timeout=30)
    [[text], *_] = json.loads(base64.b64decode(json.loads(message)["body"]))
    request = json.loads(text)
    redis.set(f"toolcrib:result:{request['ticket']}", sample["result"])
    with redis.pipeline() as notices:  # At once, or the caller may find that the worker is gone.
        for notice in sample["notices"]:
            channel = f"toolcrib:party:{request['caller']}"
            notices.publish(channel, notice.replace(sample["ticket"], request["ticket"]))
        notices.execute()


@pytest.mark.parametrize("sample", SAMPLES, ids=["0.1", "0.2"])
async def test_a_caller_reads_each_stored_answer(cluster, sample):
    events = []
    executor = Executor(cluster.tools(), on_event=events.append)
    result, _ = await asyncio.gather(
        executor.call("draw", {"day": "2026-03-01", "size": 3}),
        asyncio.to_thread(answer_as_in, sample, cluster.redis),
    )
    assert (result.error, result.content, result.value) == (None, "x" * 1000, "x" * 1000)
    assert result.metadata["next"] == "2026-03-02"
    assert result.attachments == (Attachment(b"\xff" * 3, "image/png", "a.png"),)
    assert [event.done for event in events if isinstance(event, ToolCallProgress)] == [0, 1, 2]
