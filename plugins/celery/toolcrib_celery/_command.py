"""`toolcrib worker`."""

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
from toolcrib_celery._tools import served_here


def _with_local_tools(command: Callable[..., None]) -> Callable[..., None]:
    """With the callers' configuration, a worker would send each call on to the workers."""

    @functools.wraps(command)
    def wrapper(deny: tuple[str, ...], instance: str, **flags: Any) -> None:
        settings = read_settings(instance, Settings)
        served_here.add(settings.queue)
        command(settings=settings, deny=(*deny, "celery", instance), **flags)

    return wrapper


def _stop_on_interrupts(cancel_calls: Callable[[], None]) -> None:
    """Celery's answer to a second Ctrl-C does not work with threads."""
    stop_gently: Any = signal.getsignal(signal.SIGTERM)

    def first(*arguments: Any) -> None:
        echo("\nWaiting for the running calls. Ctrl-C again cancels them.", err=True)
        signal.signal(signal.SIGINT, lambda *_: cancel_calls())
        stop_gently(*arguments)

    signal.signal(signal.SIGINT, first)


def _log_as_toolcrib(**_: Any) -> None:
    """One line for each warning, with tracebacks under --debug. The root logger is left alone."""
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
    help='Take the broker and the queue from [plugins.NAME], which has use = "celery".',
)
@_with_local_tools
@pass_executor(needs_allow_list=True)
def worker(executor: Executor, settings: Settings, concurrency: int) -> None:
    """Run the calls that are sent to the broker, as far as the allow-list admits their tools."""
    from celery import signals
    from celery.exceptions import SecurityWarning

    from toolcrib_celery._app import TASK, App
    from toolcrib_celery._worker import Worker

    if isinstance(executor.permissions, Permissions):
        executor.permissions.ask = None  # nobody watches a worker's terminal
    app = App(settings)
    try:
        runner = Worker(executor, settings)
        with app.sending():
            pass
    except Exception as error:
        cause = describe_error(error, settings)
        raise ToolcribError(f"The broker cannot be reached: {cause}") from None

    def begin(**_: Any) -> None:
        _stop_on_interrupts(runner.close)
        tools = f"{len(executor.registry)} tool{'' if len(executor.registry) == 1 else 's'}"
        echo(f'Ready to run {tools} for the queue "{settings.queue}".', err=True)

    signals.worker_ready.connect(begin, weak=False)
    signals.setup_logging.connect(_log_as_toolcrib, weak=False)
    warnings.simplefilter("ignore", SecurityWarning)  # as root, it advises an option that we lack

    def take(text: str) -> None:  # Celery takes no bound method
        runner.take(text)

    app.task(take, name=TASK, shared=False, lazy=False)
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
