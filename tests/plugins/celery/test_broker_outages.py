"""A worker gets all of its slots back after its broker has been away."""

import asyncio
import signal

import pytest

from toolcrib import Executor

pytestmark = pytest.mark.services


async def occupy(cluster, until, marks):
    """Start one endless call for each mark, and return their tasks once all are running."""
    executor = Executor(cluster.tools())
    tasks = [asyncio.create_task(executor.call("hang", {"mark": mark})) for mark in marks]
    await wait_for_notes(cluster, until, marks, "started")
    return tasks


async def wait_for_notes(cluster, until, marks, word):
    notes = {f"{mark} {word}" for mark in marks}
    await asyncio.to_thread(until, lambda: notes <= set(cluster.ran()), 30)


@pytest.mark.parametrize(("slots", "busy_slots"), [(1, [1]), (3, [3, 1, 0])])
async def test_a_worker_recovers_from_each_restart(cluster, until, slots, busy_slots):
    [worker] = cluster.start_workers(1, "--concurrency", slots)
    for restart, busy in enumerate(busy_slots):
        marks = [f"{restart}.{slot}" for slot in range(slots)]
        tasks = await occupy(cluster, until, marks)
        for task in tasks[busy:]:
            task.cancel()
        await wait_for_notes(cluster, until, marks[busy:], "cancelled")

        log_length = len(worker.log())
        cluster.broker.kill()
        cluster.broker.wait()
        await wait_for_notes(cluster, until, marks, "cancelled")
        # Stay away until Celery has noticed, as well as our own connection.
        await asyncio.to_thread(until, lambda: worker.log()[log_length:].count("\n") > 1)  # noqa: B023
        cluster.start_broker()
        assert all(result.error == "failed" for result in await asyncio.gather(*tasks[:busy]))
    await occupy(cluster, until, [f"last.{slot}" for slot in range(slots)])


async def test_a_worker_recovers_from_a_broker_that_was_silent(cluster, until):
    [worker] = cluster.start_workers(1, "--concurrency", 1)
    [task] = await occupy(cluster, until, ["before"])
    cluster.broker.send_signal(signal.SIGSTOP)
    await asyncio.to_thread(until, lambda: "Couldn't ack" in worker.log(), 60)
    cluster.broker.send_signal(signal.SIGCONT)
    assert (await task).error == "failed"
    await occupy(cluster, until, ["after"])


async def test_a_busy_worker_leaves_further_calls_in_the_queue(cluster, until):
    cluster.start_workers(1, "--concurrency", 2)
    tasks = await occupy(cluster, until, ["a", "b"])
    waiting = asyncio.create_task(Executor(cluster.tools()).call("square", {"n": 3}))
    await asyncio.to_thread(until, lambda: cluster.redis.llen("toolcrib") == 1)
    [idle_worker] = await asyncio.to_thread(cluster.start_workers)
    assert (await waiting).value["process"] == idle_worker.pid
    assert not any(task.done() for task in tasks)
