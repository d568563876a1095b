"""What holds on both engines, and then what is SQLite's own."""

import json
import os
import time
from pathlib import Path

import pytest

from toolcrib import Permissions, ToolCall, ToolcribError, discover, run_sync

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT {} FROM n"


def names(query):
    return [name for (name,) in query("SELECT name FROM items ORDER BY id").value["rows"]]


def test_a_query(connect, shop):
    result = connect(shop)("SELECT id, name, NULL AS id FROM items WHERE name LIKE '%0%'; -- ok")
    assert result.content == '["id", "name", "id"]\n[2, "Grüße 100%", null]\n(1 row)'
    assert result.value["rows"] == [[2, "Grüße 100%", None]]
    assert connect(shop)("SELECT id FROM items WHERE id < 0").content == '["id"]\n(0 rows)'
    assert connect(shop)("-- how?\nEXPLAIN SELECT 1").ok
    assert "description" in connect(shop)("SELECT nope FROM items").content


def test_describing(connect, shop):
    text = connect(shop).executor.call_sync("describe_database", {"database": "shop"}).content
    for words in ("TABLE items", "name text NOT NULL", "PRIMARY KEY", "REFERENCES items", "VIEW"):
        assert words in text


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM items",
        "/* SELECT */ DROP VIEW names",
        "SELECT 1; DELETE FROM items",
        "COMMIT; DELETE FROM items",
        "EXPLAIN SELECT 1; COMMIT; BEGIN READ WRITE; DELETE FROM items; COMMIT",
        "WITH a AS (SELECT 1) DELETE FROM items",
        "WITH a AS (DELETE FROM items RETURNING id) SELECT * FROM a",
        "EXPLAIN ANALYZE DELETE FROM items",
        "CREATE TEMP TABLE t (a integer)",
        "SELECT 1\0; DELETE FROM items",
    ],
)
def test_read_only(connect, shop, sql, caplog):
    query = connect(shop)
    assert query(sql).error == "failed"
    assert (len(names(query)), caplog.records) == (3, [])


def test_writing(connect, shop):
    unpermitted = connect(shop, writable=True, limits={"permissions": Permissions()})
    assert "write:database:shop" in unpermitted("DELETE FROM items").content
    query = connect(shop, writable=True, max_rows=1)
    assert query("DELETE FROM items WHERE id = 3").content == "Done: 1 row changed."
    returned = query("UPDATE items SET name = 'x' || id RETURNING id").content
    assert returned.endswith("(Done: 2 rows changed. Truncated: only the first 1 row.)")
    assert query("WITH a AS (SELECT 1) INSERT INTO sales SELECT * FROM a").value["changed"] == 1
    assert query("CREATE TABLE t (a integer)").content == "Done."
    for sql in ("INSERT INTO items VALUES (7, 'a'), (1, 'b')", "INSERT INTO sales VALUES (9)"):
        assert "Nothing was changed" in query(sql).content
    assert "transaction of its own" in query("BEGIN").content
    assert not query("DELETE FROM items; SELECT 1").ok
    assert names(connect(shop)) == ["x1", "x2"]


@pytest.mark.parametrize("writable", [False, True])
def test_rows_are_capped_and_the_result_says_so(connect, shop, writable):
    query = connect(shop, writable=writable, max_rows=3)
    result = query(ENDLESS.format("i"))
    assert (result.value["rows"], result.value["truncated"]) == ([[1], [2], [3]], True)
    assert "only the first 3 rows" in result.content
    assert query("SELECT id FROM items").content.endswith("(3 rows)")
    *rows, notice = connect(shop, limits={"max_output": 500})(ENDLESS.format("i")).content.split(
        "\n"
    )
    assert f"first {json.loads(rows[-1])[0]} rows" in notice


def test_the_time_limit_stops_the_query(connect, shop):
    query, endless = (
        connect(shop, writable=True),
        "INSERT INTO items " + ENDLESS.format("9 + max(i), ''"),
    )
    assert query(endless, timeout=1).error == "timeout"
    assert connect(shop, writable=True, limits={"timeout": 0.3})(endless).error == "timeout"
    assert query("DROP VIEW names", timeout=5).ok
    assert query("ALTER TABLE items ADD COLUMN more text", timeout=5).ok  # needs the lock
    assert len(names(query)) == 3


def test_any_worker_can_run_a_query(connect, shop):
    calls = [
        ToolCall("database_query", {"query": f"SELECT {n}", "database": "shop"}) for n in range(40)
    ]
    results = run_sync(connect(shop).executor.call_many(calls))
    assert [result.value["rows"] for result in results] == [[[n]] for n in range(40)]


@pytest.mark.parametrize("writable", [False, True])
@pytest.mark.parametrize(
    "sql",
    [
        "ATTACH 'b.db' AS b",
        "ATTACH 'b' || '.db' AS b",
        "VACUUM INTO 'b.db'",
        "PRAGMA hard_heap_limit=1",
    ],
)
def test_sqlite_reaches_nothing_else(connect, sqlite_shop, sql, writable):
    assert not connect(sqlite_shop, writable=writable)(sql).ok
    assert not os.path.exists("b.db")


def test_sqlite_odds_and_ends(connect, sqlite_shop):
    query, writer = connect(sqlite_shop), connect(sqlite_shop, writable=True)
    assert "This database is read-only" in query("DELETE FROM items").content
    assert (
        query("SELECT x'00ff', CAST(x'e9' AS text)").content.split("\n")[1]
        == '["x\'00ff\'", "\ufffd"]'
    )
    assert len(query("PRAGMA table_info(items)").value["rows"]) == 2
    assert "too big" in query("SELECT randomblob(900000000)").content
    assert writer("VACUUM").ok
    assert writer("CREATE VIRTUAL TABLE notes USING fts5(body)").ok
    assert writer("INSERT INTO notes VALUES ('high tide')").ok
    assert query("SELECT * FROM notes('tide')").value["rows"] == [["high tide"]]
    assert "no database file" in connect("missing.db")("SELECT 1").content
    assert not os.path.exists("missing.db")


def test_sqlite_loses_and_half_keeps_nothing(connect, sqlite_shop):
    query = connect(sqlite_shop, writable=True)
    assert not query("INSERT OR FAIL INTO items VALUES (7, 'a'), (1, 'b')").ok
    for sql in (
        "CREATE TABLE tags (item integer REFERENCES items (id) ON DELETE CASCADE)",
        "INSERT INTO tags SELECT id FROM items",
        "/* to rebuild it */ DROP TABLE items",
    ):
        assert query(sql).ok
    assert query("SELECT * FROM tags").value["rows"] == [[1], [2], [3]]


def test_a_stopped_sqlite_query_uses_no_more_processor(connect, sqlite_shop):
    assert connect(sqlite_shop)(ENDLESS.format("max(i)"), timeout=1).error == "timeout"
    before = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - before < 0.2


def test_configuration(cli, sqlite_shop):
    os.mkdir("sub")
    os.rename(sqlite_shop, "sub/shop.db")
    Path("sub/c.toml").write_text(
        'allow = ["database"]\n[plugins.database.databases]\nshop = "shop.db"\npg = "${PG}"'
    )
    env = {"TOOLCRIB_CONFIG": "sub/c.toml", "PG": "postgresql://a:hunter2@127.0.0.1/b"}
    listed = cli("list", "--json", **env).stdout
    schema = json.loads(listed)[0]["schema"]
    assert schema["properties"]["database"]["enum"] == ["shop", "pg"]
    assert (schema["required"], schema["properties"]["timeout"]["default"]) == (
        ["query", "database"],
        30,
    )
    assert ("pg (PostgreSQL, read-only)" in listed, "hunter2" in listed) == (True, False)
    assert (
        "tea"
        in cli("call", "database_query", "query=SELECT * FROM names", "database=shop", **env).stdout
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"databases": {"a": "mysql://a:hunter2@b/c"}}, "postgresql://"),
        ({"databases": {"a": "host=b password=hunter2"}}, "postgresql://"),
        ({"databases": {"a": "jdbc:postgresql://a:hunter2@b/c"}}, "postgresql://"),
        ({"databases": {"a": "a.db"}, "writable": ["b"]}, "writable must list"),
    ],
)
def test_bad_settings(settings, words):
    with pytest.raises(ToolcribError, match=words) as caught:
        discover(["database"], settings={"database": settings})
    assert "hunter2" not in str(caught.value)
