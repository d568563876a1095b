"""What is PostgreSQL's own. The tests connect as a superuser, the hardest case."""

import os
import socket

import psycopg
import pytest

pytestmark = pytest.mark.services


def admin(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.description and cursor.fetchall()


@pytest.mark.parametrize(
    "sql",
    [
        "COPY items TO '{file}'",
        "COPY (SELECT 1) TO PROGRAM 'touch {file}'",
        "DO $$ BEGIN RESET ROLE; COPY items TO '{file}'; END $$",
        "SELECT lo_export(lo_from_bytea(0, 'x'), '{file}')",
        "SELECT pg_read_file('PG_VERSION')",
        "SELECT set_config('transaction_read_only', 'off', true), wipe()",
        "SELECT wipe()",
        "SELECT nextval('counter')",
        "SELECT * INTO copied FROM items",
        "SET default_transaction_read_only = off",
    ],
)
def test_the_server_refuses_side_effects(connect, postgres_shop, sql):
    file = admin(postgres_shop, "SHOW data_directory")[0][0] + "/escaped"
    admin(postgres_shop, "CREATE SEQUENCE counter")
    wipe = (
        "CREATE FUNCTION wipe() RETURNS void SECURITY DEFINER AS 'DELETE FROM items' LANGUAGE sql"
    )
    admin(postgres_shop, wipe)
    assert connect(postgres_shop)(sql.format(file=file)).error == "failed"
    assert (admin(postgres_shop, "SELECT count(*) FROM items"), os.path.exists(file)) == ([(3,)], 0)


@pytest.mark.parametrize(
    "sql",
    ["SELECT set_config('statement_timeout', '0', false), pg_sleep(60)", "SELECT stubborn()"],
)
def test_a_query_cannot_outlive_its_limit(connect, postgres_shop, sql):
    nap = "BEGIN PERFORM pg_sleep(9); EXCEPTION WHEN query_canceled THEN END"
    body = f"BEGIN LOOP {nap}; END LOOP; END"
    admin(postgres_shop, f"CREATE FUNCTION stubborn() RETURNS void AS '{body}' LANGUAGE plpgsql")
    assert connect(postgres_shop)(sql, timeout=1).error == "timeout"
    sleeping = "SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    assert admin(postgres_shop, sleeping) == []


def test_a_capped_query_still_makes_all_of_its_changes(connect, postgres_shop):
    sell = "INSERT INTO sales VALUES ($1) RETURNING item"
    admin(postgres_shop, f"CREATE FUNCTION sell(integer) RETURNS integer AS '{sell}' LANGUAGE sql")
    assert connect(postgres_shop, writable=True, max_rows=1)("SELECT sell(id) FROM items").ok
    assert admin(postgres_shop, "SELECT count(*) FROM sales") == [(3,)]


def test_values(connect, postgres_shop):
    query = connect(postgres_shop)
    values = (
        "1.10, 'infinity'::date, '1 month'::interval, '{\"a\": [1]}'::jsonb, ARRAY[1], 'a'::bytea"
    )
    row = query(f"SELECT {values}").content.split("\n")[1]
    assert row == """["1.10", "infinity", "1 mon", {"a": [1]}, [1], "x'61'"]"""
    wide = query("SELECT repeat('a', 3000000) FROM generate_series(1, 400)")
    assert (len(wide.value["rows"]), wide.value["truncated"]) == (4, True)
    assert query("SHOW server_version").ok


@pytest.mark.parametrize(
    "password", ["hunter2", "hunter2%zz", "x@hunter2", "hunter2/x", "hunter%32"]
)
def test_a_failed_connection_shows_no_password(connect, password):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        # hostaddr keeps a part of the password that libpq takes for a host from being looked up.
        place = f"127.0.0.1:{closed.getsockname()[1]}/a?hostaddr=127.0.0.1"
        result = connect(f"postgresql://me:{password}@{place}")("SELECT 1")
    assert ("cannot be reached" in result.content, "hunter" in result.content) == (True, False)


def test_json_numbers_keep_their_digits(connect, postgres_shop):
    sql = """SELECT '[1.5, 0.12345678901234567890]'::jsonb, ARRAY['a'::bytea]"""
    row = connect(postgres_shop)(sql).content.split("\n")[1]
    assert row == """[[1.5, "0.12345678901234567890"], ["x'61'"]]"""


@pytest.mark.parametrize("password", ["pw", "hunter2", "hunter%20%202"])
def test_a_password_that_the_server_quotes_is_hidden(connect, postgres, password):
    url = postgres.replace("admin@", f"admin:{password}@")
    result = connect(f"{url}/{password}")("SELECT 1")
    assert 'database "***" does not exist' in result.content
