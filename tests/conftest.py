import asyncio
import contextlib
import gc
import gzip
import http.server
import inspect
import json
import os
import signal
import subprocess
import sys
import textwrap
import threading
import time
from pathlib import Path

import hypothesis
import pytest

CORPORA = os.environ.get("TOOLCRIB_CORPORA")  # read before each test's environment is cleaned

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    """Run each async test as a program would, in asyncio.run."""
    if not inspect.iscoroutinefunction(pyfuncitem.obj):
        return None
    names = inspect.signature(pyfuncitem.obj).parameters
    asyncio.run(pyfuncitem.obj(**{name: pyfuncitem.funcargs[name] for name in names}))
    return True


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_works():
    """Let SIGINT interrupt this process and its children, however pytest was started.

    A non-interactive shell starts background jobs with SIGINT ignored. Child processes inherit an
    ignored signal, but a signal that has a handler is reset to its default for them.
    """
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True, scope="module")
def _short_collections():
    """Keep the garbage collector away from what earlier modules imported.

    With every SDK loaded, a full collection stops all threads for half a second, which is longer
    than the deadlines that many tests set.
    """
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def _own_surroundings(tmp_path, monkeypatch):
    """An empty repository to work in, and none of the developer's configuration or keys."""
    for name in list(os.environ):
        if name.startswith(
            ("TOOLCRIB_", "OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_")
        ) or name in (
            "COLUMNS",
            "NO_COLOR",
            "UV_PROJECT_ENVIRONMENT",  # or a test's `uv run` would change the one we run in
        ):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "user"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("HF_HUB_DISABLE_UPDATE_CHECK", "1")
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("PYDANTIC_AI_NO_VERSION_CHECK", "1")
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def corpus():
    """The rows of a public data set."""
    if not CORPORA:
        pytest.skip("TOOLCRIB_CORPORA does not name the folder of the public data sets")
    folder = Path(__file__).parents[1] / CORPORA

    def rows(name):
        path = next(folder.glob(f"{name}.jsonl*"))
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        return [*map(json.loads, data.splitlines())]

    return rows


@pytest.fixture
def python():
    """Run Python in a process of its own: a program's text, or the arguments."""

    def run(*arguments, stdin=None, timeout=60, **env):
        if "\n" in arguments[0]:
            arguments = "-c", textwrap.dedent(arguments[0]), *arguments[1:]
        return subprocess.run(
            [sys.executable, *map(str, arguments)],
            capture_output=True,
            encoding="utf-8",
            input=stdin,
            timeout=timeout,
            env=os.environ | {"PYTHONIOENCODING": "utf-8"} | env,
        )

    return run


@pytest.fixture
def until():
    def until(condition, seconds=15):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return value

    return until


@pytest.fixture
def cli(python):
    return lambda *arguments, **options: python("-m", "toolcrib", *arguments, **options)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a distribution with one entry point on the path, for this process and its children."""
    site, modules = tmp_path / "site", []
    site.mkdir()
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))

    def install(name, source, group="toolcrib.plugins", attribute=""):
        module = f"test_plugin_{len(modules)}"
        modules.append(module)
        if source is not None:
            header = "import attrs\nfrom toolcrib import *\n"
            (site / f"{module}.py").write_text(header + textwrap.dedent(source), encoding="utf-8")
        info = site / f"{module}-1.2.3.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {module}\nVersion: 1.2.3\nSummary: Does {name}.\n")
        (info / "entry_points.txt").write_text(f"[{group}]\n{name} = {module}{attribute}\n")
        monkeypatch.syspath_prepend(site)  # also drops the import system's caches
        return module

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def serve():
    """Start a server on loopback: `answer(request)` gives (status, headers, body).

    The body is bytes, or an iterator of bytes that is sent as it comes.
    """
    servers = []

    def serve(answer, tls=None):
        class Handler(http.server.BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def handle(self):
                with contextlib.suppress(OSError):  # the client may hang up
                    super().handle()

            def respond(self):
                self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                status, headers, body = answer(self)
                is_whole = isinstance(body, bytes)
                framing = {"Content-Length": len(body)} if is_whole else {"Connection": "close"}
                self.send_response(status)
                for name, value in (framing | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.close_connection |= "Content-Length" in headers  # it may promise too much
                for chunk in () if self.command == "HEAD" else [body] if is_whole else body:
                    self.wfile.write(chunk)

            do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = respond

            def log_message(self, *_):
                pass

        server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"

    yield serve
    for server in servers:
        server.shutdown()
        server.server_close()
