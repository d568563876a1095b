import contextlib
import glob
import itertools
import os
import shutil
import socket
import sqlite3
import subprocess
import tempfile
import time

import psycopg
import pytest

from toolcrib import Executor, Permissions
from toolcrib.testing import assemble

SHOP = """
CREATE TABLE items (id integer PRIMARY KEY, name text NOT NULL);
CREATE TABLE sales (item integer REFERENCES items (id));
CREATE VIEW names AS SELECT name FROM items;
INSERT INTO items VALUES (1, 'tea'), (2, 'Grüße 100%'), (3, 'a;b');
"""
_numbers = itertools.count()


@pytest.fixture(scope="session")
def postgres():
    """The URL of a server of our own, with no database named."""
    found = [shutil.which("initdb"), *glob.glob("/usr/lib/postgresql/*/bin/initdb")]
    assert any(found), "PostgreSQL is not installed"
    programs = os.path.dirname(os.path.realpath(next(filter(None, found))))
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *options):
            command = [f"{programs}/{program}", "-D", f"{folder}/data", *options]
            subprocess.run(command, user=user, cwd=folder, check=True)

        if user:
            shutil.chown(folder, user)
        run("initdb", "-A", "trust", "-U", "admin", "-E", "UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F", "-l", "log", "-w", "start")
        yield f"postgresql://admin@127.0.0.1:{port}"
        run("pg_ctl", "-m", "immediate", "-w", "stop")


@pytest.fixture(scope="session")
def pgbouncer(postgres):
    """The URL of a PgBouncer in transaction mode, with two server connections for a database."""
    program = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")
    assert program, "PgBouncer is not installed"
    user = "nobody" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        with open(f"{folder}/pgbouncer.ini", "w") as file:
            file.write(
                f"[databases]\n* = host=127.0.0.1 port={postgres.rpartition(':')[2]} user=admin\n"
                f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
                "auth_type = any\npool_mode = transaction\ndefault_pool_size = 2\n"
            )
        if user:
            shutil.chown(folder, user)
        with subprocess.Popen([program, "-q", "pgbouncer.ini"], user=user, cwd=folder) as process:
            try:
                while True:
                    assert process.poll() is None, "PgBouncer did not start"
                    with (
                        contextlib.suppress(OSError),
                        socket.create_connection(("127.0.0.1", port)),
                    ):
                        break
                    time.sleep(0.02)
                yield f"postgresql://admin@127.0.0.1:{port}"
            finally:
                process.kill()


@pytest.fixture
def pooled_shop(pgbouncer, postgres_shop):
    return f"{pgbouncer}/{postgres_shop.rpartition('/')[2]}"


@pytest.fixture
def sqlite_shop(tmp_path):
    path = tmp_path / "odd ?#% name.db"
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(SHOP)
    return str(path)


@pytest.fixture
def postgres_shop(postgres):
    name = f"shop{next(_numbers)}"
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
    with psycopg.connect(f"{postgres}/{name}") as connection:
        connection.execute(SHOP)
    yield f"{postgres}/{name}"
    # Its files are much quicker to delete now than after the system has written them to disk.
    with psycopg.connect(f"{postgres}/postgres", autocommit=True) as connection:
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.services)])
def shop(request):
    return request.getfixturevalue(f"{request.param}_shop")


@pytest.fixture
def connect():
    """`connect(source, **settings)` gives a function that runs SQL, with its `executor`."""

    def connect(source, *, writable=False, limits=(), **settings):
        settings |= {"databases": {"shop": source}, "writable": ["shop"] * writable}
        options = {"permissions": Permissions.allow_all()} | dict(limits)
        executor = Executor(assemble("toolcrib_database", settings), **options)

        def query(sql, **more):
            return executor.call_sync("database_query", {"query": sql, "database": "shop"} | more)

        query.executor = executor
        return query

    return connect
