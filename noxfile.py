"""The project's checks. `nox` runs the first five; `nox -l` lists them all."""

from pathlib import Path

import nox

nox.options.default_venv_backend = "uv"
nox.options.reuse_venv = "yes"
nox.options.sessions = ["lint", "types", "docs", "tests", "install"]

# With worksteal, a file mostly stays on one worker with its fixtures, and no worker ends early.
PARALLEL = "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"
BENCHMARKS = (
    *("audit", "compare", "connections", "delay", "exits", "growth", "load"),
    *("openapi", "pages", "programs", "search", "team", "turns", "workers"),
)


def run_in_project(session: nox.Session, *command: str | Path) -> None:
    """Run a command in the project's environment, at the versions in uv.lock.

    Sessions share that environment, so packages are installed and compiled to bytecode only once.
    """
    session.run("uv", "run", "--locked", "--all-groups", *command)


def sync(session: nox.Session) -> None:
    """Install the workspace in the session's own environment, at the versions in uv.lock."""
    location = session.virtualenv.location
    command = "uv", "sync", "--quiet", "--locked", "--group=test", f"--python={location}"
    session.run_install(*command, env={"UV_PROJECT_ENVIRONMENT": location})


@nox.session(venv_backend="none")
def lint(session: nox.Session) -> None:
    """Style, and the layers of imports."""
    run_in_project(session, "ruff", "check")
    run_in_project(session, "ruff", "format", "--check")
    run_in_project(session, "lint-imports")


@nox.session(venv_backend="none")
def types(session: nox.Session) -> None:
    """mypy --strict on the source, the examples, the benchmarks and the site's scripts."""
    run_in_project(
        session,
        "mypy",
        "core",
        *Path("plugins").glob("*/toolcrib_*"),
        "docs",
        "benchmarks",
        "website/build.py",
        "website/docstrings.py",
        "noxfile.py",
    )


@nox.session(venv_backend="none")
def docs(session: nox.Session) -> None:
    """Build the site in website/build/html. A broken link or anchor fails the build."""
    run_in_project(session, "python", "website/build.py")


@nox.session(venv_backend="none")
def serve(session: nox.Session) -> None:
    """Build the site, and serve it on this machine, at port 8000 or the one after `--`."""
    run_in_project(session, "python", "website/build.py")
    server = "http.server", "--bind=127.0.0.1", "--directory=website/build/html"
    run_in_project(session, "python", "-m", *server, *session.posargs)


@nox.session(venv_backend="none")
def tests(session: nox.Session) -> None:
    """The tests that need no model and no package index."""
    run_in_project(session, "pytest", *PARALLEL, *session.posargs)


@nox.session(python=["3.11", "3.12", "3.13", "3.14"])
def pythons(session: nox.Session) -> None:
    """The same tests on each supported Python."""
    sync(session)
    session.run("pytest", *PARALLEL, *session.posargs)


@nox.session(python="3.11", reuse_venv=False)
def lowest(session: nox.Session) -> None:
    """The same tests on the lowest versions that the distributions declare."""
    projects = [f"--editable={path.parent}" for path in Path().glob("plugins/*/pyproject.toml")]
    session.install("--resolution=lowest-direct", "--editable=.", *projects, "--group=test")
    # Packages that only the tests need would keep these above our own bounds. FastAPI must
    # then be a release that works with that Starlette.
    session.install("--no-deps", "click==8.2.0", "starlette==0.48", "fastapi==0.118")
    session.run("pytest", *PARALLEL, *session.posargs)


@nox.session(venv_backend="none")
def install(session: nox.Session) -> None:
    """Build every distribution, and use it outside the checkout."""
    run_in_project(session, "pytest", "-m", "install", *PARALLEL, *session.posargs)


@nox.session(venv_backend="none")
def services(session: nox.Session) -> None:
    """The tests that need installed servers and Node.js, or the embedding model."""
    run_in_project(session, "pytest", "-m", "services", *PARALLEL, *session.posargs)


@nox.session
def live(session: nox.Session) -> None:
    """The tests with a real model, which is downloaded at first use. Ollama must be installed."""
    sync(session)
    session.run("pytest", "-m", "live", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """The benchmarks, or the one that is named after `--`. Each fails if it misses its target."""
    sync(session)
    failed = []
    for name in session.posargs[:1] or BENCHMARKS:
        try:
            session.run("python", f"benchmarks/{name}.py", *session.posargs[1:])
        except nox.command.CommandFailed:
            failed.append(name)
    if failed:
        session.error(f"Failed: {', '.join(failed)}")


@nox.session
def fuzz(session: nox.Session) -> None:
    """Ten minutes for each parser, or for the one that is named after `--`."""
    sync(session)
    session.install("atheris")
    for target in session.posargs[:1] or ["arguments", "directives", "arithmetic"]:
        session.run("python", "tests/fuzz.py", target, *session.posargs[1:])


@nox.session(venv_backend="none")
def build(session: nox.Session) -> None:
    """Write the wheel and the sdist of every distribution to dist/."""
    session.run("uv", "build", "--all-packages")
