"""PostgreSQL behind a real PgBouncer in transaction mode."""

import psycopg
import pytest

from toolcrib import ToolCall, run_sync

pytestmark = pytest.mark.services

SESSION_STATE = """
SELECT current_user, current_setting('statement_timeout'), current_setting('search_path'),
    current_setting('transaction_read_only'), to_regclass('scratch'),
    (SELECT count(*) FROM pg_prepared_statements), (SELECT count(*) FROM pg_cursors),
    (SELECT count(*) FROM pg_listening_channels())
"""


def fetch(url, sql):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(sql)
        return cursor.description and cursor.fetchall()


@pytest.mark.parametrize("writable", [False, True])
def test_one_query_after_another_and_many_at_once(connect, pooled_shop, writable):
    executor = connect(pooled_shop, writable=writable).executor
    sql = "SELECT generate_series({0}, 400)"
    calls = [
        ToolCall("database_query", {"query": sql.format(n), "database": "shop"}) for n in range(6)
    ]
    results = run_sync(executor.call_many(calls))
    assert [len(result.value["rows"]) for result in results] == [401 - n for n in range(6)]
    assert "TABLE items" in executor.call_sync("describe_database", {"database": "shop"}).content


def test_changes_are_committed_only_where_allowed(connect, pooled_shop):
    writer, reader = connect(pooled_shop, writable=True), connect(pooled_shop)
    for _ in range(3):
        assert writer("INSERT INTO sales VALUES (1)").content == "Done: 1 row changed."
    for sql in ("DELETE FROM sales", "EXPLAIN SELECT 1; COMMIT; DELETE FROM sales"):
        assert reader(sql).error == "failed"
    assert not writer("DELETE FROM sales; SELECT 1").ok
    assert fetch(pooled_shop, "SELECT count(*) FROM sales") == [(3,)]


@pytest.mark.parametrize(
    ("sql", "writable"),
    [
        ("SELECT set_config('search_path', 'other', false)", False),
        ("SET search_path = other", True),
        ("SET default_transaction_read_only = on", True),
        ("CREATE TEMP TABLE scratch (a integer)", True),
        ("PREPARE mine AS SELECT 1", True),
        ("LISTEN news", True),
    ],
)
def test_the_next_client_gets_a_clean_session(connect, pooled_shop, sql, writable):
    before = fetch(pooled_shop, SESSION_STATE)
    assert connect(pooled_shop, writable=writable)(sql).ok
    assert fetch(pooled_shop, SESSION_STATE) == before


@pytest.mark.parametrize("writable", [False, True])
def test_an_advisory_lock_is_released(connect, postgres_shop, pooled_shop, writable):
    assert connect(pooled_shop, writable=writable)("SELECT pg_advisory_lock(7)").ok
    fetch(postgres_shop, "SET lock_timeout = '30s'; SELECT pg_advisory_lock(7)")


def test_a_query_cannot_outlive_its_limit(connect, postgres_shop, pooled_shop):
    """This one ignores cancellation, so its session must be ended, by its true process id."""
    nap = "BEGIN PERFORM pg_sleep(9); EXCEPTION WHEN query_canceled THEN END"
    body = f"BEGIN PERFORM pg_advisory_lock(8); LOOP {nap}; END LOOP; END"
    fetch(postgres_shop, f"CREATE FUNCTION stubborn() RETURNS void AS '{body}' LANGUAGE plpgsql")
    assert connect(pooled_shop)("SELECT stubborn()", timeout=1).error == "timeout"
    fetch(postgres_shop, "SET lock_timeout = '30s'; SELECT pg_advisory_lock(8)")
