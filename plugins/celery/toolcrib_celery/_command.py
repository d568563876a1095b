"""The command `toolcrib worker`."""

import contextlib
import functools
import logging
import os
import signal
import warnings
from collections.abc import Callable
from typing import Any

import click

from toolcrib import Executor, Permissions, ToolcribError
from toolcrib.cli import echo, pass_executor, read_settings
from toolcrib_celery._settings import Settings, describe_error
from toolcrib_celery._tools import queues_served_here


def _with_local_tools(command: Callable[..., None]) -> Callable[..., None]:
    """Decorate the command so that it reads the settings, and does not load this plugin.

    A worker shares its configuration with the callers. With the plugin loaded, it would send each
    call back to the queue instead of running it.
    """

    @functools.wraps(command)
    def wrapper(deny: tuple[str, ...], instance: str, **flags: Any) -> None:
        settings = read_settings(instance, Settings)
        queues_served_here.add(settings.queue)
        command(settings=settings, deny=(*deny, "celery", instance), **flags)

    return wrapper


def _handle_ctrl_c(cancel_calls: Callable[[], None]) -> None:
    """Make the first Ctrl-C wait for the running calls, and the second cancel them.

    Celery's own handling of a second Ctrl-C does not work with its thread pool.
    """
    warm_shutdown: Any = signal.getsignal(signal.SIGTERM)

    def on_first_ctrl_c(*arguments: Any) -> None:
        echo("\nWaiting for the running calls. Ctrl-C again cancels them.", err=True)
        signal.signal(signal.SIGINT, lambda *_: cancel_calls())
        warm_shutdown(*arguments)

    signal.signal(signal.SIGINT, on_first_ctrl_c)


def _use_toolcrib_logging(**_: Any) -> None:
    """Send Celery's logs to toolcrib's handlers, and keep Celery from changing the root logger.

    Each warning is then one line, and tracebacks appear only with --debug.
    """
    for name in ("celery", "kombu"):
        logging.getLogger(name).handlers = [*logging.getLogger("toolcrib").handlers]


@click.command()
@click.option(
    "--concurrency",
    type=click.IntRange(1, 5_000),
    default=os.cpu_count() or 1,
    metavar="N",
    help="How many calls run at once, in threads.  [default: the number of CPUs]",
)
@click.option(
    "--instance",
    default="celery",
    metavar="NAME",
    help='Use the broker and the queue of [plugins.NAME], a table with use = "celery".',
)
@_with_local_tools
@pass_executor(needs_allow_list=True)
def worker(executor: Executor, settings: Settings, concurrency: int) -> None:
    """Run the tool calls that are sent to the broker. Only tools in the allow-list can run."""
    from celery import signals
    from celery.exceptions import SecurityWarning

    from toolcrib_celery._app import TASK_NAME, App
    from toolcrib_celery._worker import Worker

    if isinstance(executor.permissions, Permissions):
        executor.permissions.ask = None  # Nobody is at a worker's terminal to answer.
    app = App(settings)
    try:
        runner = Worker(executor, settings)
        with app.publisher():  # Check the connection, because Celery would retry forever.
            pass
    except Exception as error:
        cause = describe_error(error, settings)
        raise ToolcribError(f"The broker cannot be reached: {cause}") from None

    def on_ready(**_: Any) -> None:
        _handle_ctrl_c(runner.close)
        count = len(executor.registry)
        tools = "1 tool" if count == 1 else f"{count} tools"
        echo(f'Ready to run {tools} for the queue "{settings.queue}".', err=True)

    signals.worker_ready.connect(on_ready, weak=False)
    signals.setup_logging.connect(_use_toolcrib_logging, weak=False)
    # When it runs as root, Celery recommends an option that this command does not have.
    warnings.simplefilter("ignore", SecurityWarning)

    def handle(text: str) -> None:  # Celery does not accept a bound method as a task.
        runner.handle(text)

    app.task(handle, name=TASK_NAME, shared=False, lazy=False)
    with contextlib.closing(runner):
        process = app.Worker(
            pool="threads",
            concurrency=concurrency,
            quiet=True,
            redirect_stdouts=False,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
        )
        process.start()
    click.get_current_context().exit(process.exitcode or 0)
