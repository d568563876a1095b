"""Callers and workers on different versions of a plugin, and instances of this plugin."""

import socket
import sys
from pathlib import Path

import pytest

from toolcrib import Executor, Permissions, discover, load
from toolcrib_celery import on_workers

FIRST = """
    @tool(approval=True)
    def list_issues(proj: str) -> str:
        return f"1: {proj}"

    @tool
    def close(id: int) -> str:
        return f"1: {id}"

    @hookimpl
    def toolcrib_tools():
        return [list_issues, close]
"""
SECOND = """
    from typing import Annotated

    @tool(approval=True, aliases=["list_issues"], title="Search", examples=[{"project": "WEB"}])
    def search(project: Annotated[str, Alias("proj")]) -> str:
        return f"2: {project}"

    @tool
    def close(number: Annotated[int, Alias("id")]) -> str:
        return f"2: {number}"

    @hookimpl
    def toolcrib_tools():
        return [search, close]
"""
APPROVING = Permissions(allow=["execute:tool:*"])


@pytest.fixture
def dead():
    """The URL of a port that is ours, and on which nobody listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"redis://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def versions(install):
    install("first", FIRST)
    install("second", SECOND)


def start_worker(cluster, *options, **env):
    command = [sys.executable, "-m", "toolcrib", "worker", *options]
    return cluster._start([command], "Ready to run", **env)[0]


@pytest.mark.services
def test_an_old_caller_and_a_new_worker(versions, cluster):
    start_worker(cluster, "--allow", "second", TOOLCRIB_CELERY_BROKER=cluster.url)
    with Executor(on_workers(discover(["first"]), cluster.url), permissions=APPROVING) as executor:
        assert executor.call_sync("list_issues", {"proj": "WEB"}).content == "2: WEB"
        assert executor.call_sync("close", {"id": 3}).content == "2: 3"


@pytest.mark.services
def test_a_workers_deny_rule_follows_the_rename(versions, cluster):
    Path("toolcrib.toml").write_text('permissions.deny = ["execute:tool:list_issues"]')
    start_worker(cluster, "--allow", "second", TOOLCRIB_CELERY_BROKER=cluster.url)
    with Executor(on_workers(discover(["second"]), cluster.url), permissions=APPROVING) as executor:
        assert "deny rule" in executor.call_sync("search", {"project": "WEB"}).content


@pytest.mark.services
def test_a_new_caller_and_an_old_worker(versions, cluster):
    start_worker(cluster, "--allow", "first", TOOLCRIB_CELERY_BROKER=cluster.url)
    with Executor(on_workers(discover(["second"]), cluster.url), permissions=APPROVING) as executor:
        assert executor.call_sync("search", {"project": "WEB"}).error == "denied"
        assert executor.call_sync("close", {"number": 3}).error == "invalid_arguments"


def test_a_remote_tool_keeps_its_descriptor(versions, dead):
    local = discover(["second"])
    assert on_workers(local, dead)["list_issues"].descriptor == local["search"].descriptor


def test_a_remote_tools_alias_does_not_replace_a_local_tool(versions, dead):
    settings = {"celery": {"broker": dead, "remote": ["second:search"]}}
    registry = discover(["first:list_issues", "second:search", "celery"], settings=settings)
    with Executor(registry, permissions=APPROVING) as executor:
        assert executor.call_sync("list_issues", {"proj": "WEB"}).content == "1: WEB"
        assert "broker" in executor.call_sync("search", {"project": "WEB"}).content


@pytest.mark.services
def test_each_instance_has_its_own_queue_and_workers(install, cluster):
    source = """
        import os

        @hookimpl
        def toolcrib_tools():
            return [tool(lambda: os.getpid(), name=name) for name in ("a", "b", "both")]
    """
    install("pids", source)
    Path("toolcrib.toml").write_text(f"""
        allow = ["pids", "one", "two"]
        [plugins.one]
        use = "celery"
        broker = "{cluster.url}"
        queue = "one"
        remote = ["pids:a", "pids:both"]
        [plugins.two]
        use = "celery"
        note = "Unused."
        broker = "{cluster.url}"
        queue = "two"
        remote = ["pids:b", "pids:both"]
    """)
    one, two = (start_worker(cluster, "--instance", name) for name in ("one", "two"))
    with load() as executor:
        assert executor.registry.names == ["a", "b", "both"]
        assert [executor.call_sync(name).value for name in "ab"] == [one.pid, two.pid]
        assert executor.call_sync("both").value in (one.pid, two.pid)


def test_a_worker_names_the_table_of_its_instance(cli):
    Path("toolcrib.toml").write_text('allow = ["counter"]\n[plugins.gpu]\nuse = "celery"')
    process = cli("worker", "--instance", "gpu")
    assert (process.returncode, "TOOLCRIB_GPU_BROKER" in process.stderr) == (2, True)
