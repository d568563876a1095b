"""A query means what it says, and every part of its answer can be reached."""

import contextlib
import json
import re
import sqlite3
from pathlib import PureWindowsPath

import pytest

from toolcrib_database._sqlite import file_uri

NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 90) "


def test_a_query_in_a_markdown_fence(connect, shop):
    query = connect(shop)
    for form in (
        "```sql\n{}\n```",
        " ```SQL\r\n{};\r\n```\n",
        "```postgresql\n{}```",
        "```\n{}\n```",
        "```sqlite {}```",
        "```{}```",
        "~~~sql\n{}\n~~~",
        "`{}`",
    ):
        assert query(form.format("SELECT\n'```sql' AS a")).value["rows"] == [["```sql"]]
    assert "empty" in query("```sql\n```").content
    # A fence that is not closed may have been cut off before its WHERE.
    assert not connect(shop, writable=True)("```sql\nDELETE FROM items").ok


@pytest.mark.parametrize(
    "sql",
    [
        """SELECT count(*) FROM items WHERE "nmae" = 'tea'""",
        """; /* " */ SELECT 'it''s', "nmae" FROM items""",
        'SELECT id FROM items ORDER BY"nmae"',
        'EXPLAIN QUERY PLAN SELECT "nmae" FROM items',
        """DELETE FROM items WHERE "nmae" != 'tea'""",
        'UPDATE items SET name = upper("nmae")',
        'CREATE INDEX i ON items ("nmae")',
        'CREATE TABLE t (a CHECK ("nmae" > 0))',
        'CREATE VIEW v AS SELECT "nmae" FROM items',
        'CREATE TRIGGER t AFTER UPDATE OF name ON items BEGIN SELECT "nmae" FROM items; END',
    ],
)
def test_sqlite_refuses_a_misspelled_name_in_double_quotes(connect, sqlite_shop, sql):
    query = connect(sqlite_shop, writable=True)
    state = "SELECT name FROM sqlite_master UNION ALL SELECT name FROM items"
    before = query(state).value
    result = query(sql)
    assert (result.error, "no such column: nmae" in result.content) == ("failed", True)
    assert query(state).value == before
    assert query(sql.replace("nmae", "a" if "CHECK" in sql else "name")).ok


def test_sqlite_keeps_every_other_use_of_double_quotes(connect, sqlite_shop):
    with contextlib.closing(sqlite3.connect(sqlite_shop)) as connection:
        connection.executescript("""
            CREATE TABLE log ("a ""b`" CHECK ("a ""b`" != "never"));
            CREATE VIEW teas AS SELECT id FROM items WHERE name = "tea";
            CREATE TRIGGER note AFTER INSERT ON sales BEGIN INSERT INTO log VALUES ("sold"); END;
        """)
    query = connect(sqlite_shop, writable=True)
    assert query('INSERT INTO "sales" SELECT "id" FROM "teas"').value["changed"] == 1
    result = query("""SELECT "a ""b`", '"x"' AS ["y"], length("a ""b`") FROM log -- "z" """)
    assert result.value["columns"] == ['a "b`', '"y"', 'length("a ""b`")']
    assert result.value["rows"] == [["sold", '"x"', 4]]
    view = 'CREATE VIEW "v" AS SELECT "id" FROM teas'
    assert query(view).ok
    assert query("SELECT sql FROM sqlite_master WHERE name = 'v'").value["rows"] == [[view]]
    assert "single quotes" in query('SELECT * FROM items WHERE name = "tea"').content


def test_sqlite_refuses_a_huge_row_without_holding_it(python, sqlite_shop):
    process = python(f"""
        import tracemalloc
        from toolcrib import Executor, Permissions
        from toolcrib_database import Databases, Settings

        settings = Settings(databases={{"shop": {sqlite_shop!r}}}, writable=["shop"])
        executor = Executor([Databases(settings)], permissions=Permissions.allow_all())
        columns = ", ".join(["zeroblob(49999999)"] * 20)
        tracemalloc.start()
        for sql in ("SELECT " + columns, "DELETE FROM items RETURNING " + columns):
            result = executor.call_sync("database_query", dict(query=sql, database="shop"))
            print(result.error, "too big" in result.content)
        print(tracemalloc.get_traced_memory()[1] < 40_000_000)
    """)
    assert process.stdout.splitlines() == ["failed True", "failed True", "True"]


def test_sqlite_reads_one_large_value_among_many_columns(connect, sqlite_shop):
    query = connect(sqlite_shop, writable=True)
    assert query("UPDATE items SET name = hex(zeroblob(4000000)) WHERE id = 1").ok
    [row] = query(f"SELECT name{', id' * 40} FROM items WHERE id = 1").value["rows"]
    assert len(row[0]) == 8_000_000
    long_text = f"SELECT length(printf('%.*c', 3000000, 'x')){', 1' * 40}"
    assert query(long_text).value["rows"][0][0] == 3_000_000
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
    assert query(endless + "SELECT printf('%d', max(i)) FROM n", timeout=1).error == "timeout"


def test_sqlite_returns_many_columns_from_a_change_of_a_large_row(connect, sqlite_shop):
    query = connect(sqlite_shop, writable=True)
    returning = "RETURNING " + ", ".join(["id"] * 17)
    insert = f"INSERT INTO items VALUES (4, hex(zeroblob(2000000))) {returning}"
    assert query(insert).value["rows"] == [[4] * 17]
    update = f"UPDATE items SET name = name || 'x' WHERE id = 4 {returning}"
    assert query(update).value["rows"] == [[4] * 17]
    [row] = query(f"DELETE FROM items WHERE id = 4 {returning}, name").value["rows"]
    assert len(row[-1]) == 4_000_001  # The update ran once.


def test_sqlite_undoes_a_change_whose_returned_row_is_too_big(connect, sqlite_shop):
    query = connect(sqlite_shop, writable=True)
    result = query("DELETE FROM items RETURNING zeroblob(26000000), zeroblob(26000000)")
    assert ("too big" in result.content, "Nothing was changed" in result.content) == (True, True)
    assert query("SELECT count(*) FROM items").value["rows"] == [[3]]


@pytest.mark.services
def test_postgres_refuses_a_huge_row_on_the_server(connect, postgres_shop):
    query = connect(postgres_shop)
    wide = f"SELECT {', '.join(['v'] * 7)} FROM repeat('x', 9000000) AS v"
    assert "A row is too big" in query(wide).content
    assert len(query("SELECT " + ", ".join(["1"] * 1600)).value["columns"]) == 1600


@pytest.mark.services
def test_postgres_runs_any_query_unchanged_under_that_limit(connect, postgres_shop):
    query = connect(postgres_shop, writable=True)
    for sql, rows in {
        "SELECT ';', E'\\';', $a$;$$;$a$ AS \";\"; -- ';": [[";", "';", ";$$;"]],
        "SELECT /* /* ; */ ; */ 1 AS a$b$, 2 AS c$b$ -- ;\n;;": [[1, 2]],
        "SELECT id FROM items ORDER BY name DESC FOR UPDATE": [[1], [3], [2]],
        "VALUES (NULL, NULL::bytea, ROW(1), pg_sleep(0))": [[None, None, ("1",), ""]],
        "TABLE sales": [],
        "SELECT": [[]],
    }.items():
        assert query(sql).value["rows"] == rows
    assert query("CREATE SEQUENCE counter").ok
    assert query("SELECT nextval('counter') FROM items").value["rows"] == [[1], [2], [3]]
    for sql in ("COPY items TO STDOUT", "COPY items FROM STDIN", "VACUUM"):
        assert query(sql, timeout=20).error == "failed"


@pytest.mark.parametrize("settings", [{"max_rows": 40}, {"limits": {"max_output": 500}}])
def test_following_the_notices_reaches_every_row(connect, shop, settings):
    query = connect(shop, **settings)
    numbers, offsets = [], ["0"]
    while offsets:
        content = query(NUMBERS + "SELECT i FROM n ORDER BY i", offset=int(offsets[0])).content
        _, *lines, notice = content.split("\n")
        numbers += [json.loads(line)[0] for line in lines]
        offsets = re.findall(r"offset=(\d+)", notice)
    assert numbers == list(range(1, 91))
    assert "after offset" in notice


def test_a_cut_value_can_be_read_whole(connect, shop):
    text = "x" * 9000 + "end"
    sql = f"SELECT id, CASE WHEN id > 1 THEN '{text}' END AS a FROM items ORDER BY id"
    assert connect(shop)(sql).content.count(text) == 2  # Nothing is cut if all of it fits.
    query = connect(shop, limits={"max_output": 10_000})
    content = query(sql).content
    assert (text in content, "limit=1" in content, "offset=1." in content) == (False, True, True)
    assert text in query(sql, offset=1, limit=1).content


def test_a_change_is_never_repeated_for_its_rows(connect, shop):
    query = connect(shop, writable=True, limits={"max_output": None})
    sql = f"INSERT INTO sales VALUES (1), (2) RETURNING '{'x' * 3000}' AS a"
    assert query(sql).content.count("x" * 3000) == 2
    refusal = query(sql, offset=1).content
    assert ("has an offset" in refusal, "do not repeat it" in refusal) == (True, True)
    assert query("SELECT count(*) FROM sales").value["rows"] == [[2]]


def test_binary_data_says_how_to_read_it(connect, sqlite_shop):
    assert "substr()" in connect(sqlite_shop)("SELECT zeroblob(99)").content


@pytest.mark.parametrize(
    ("path", "uri"),
    [
        (r"\\server\share\a #1.db", "file:////server/share/a%20%231.db"),
        (r"C:\data\a.db", "file:///C:/data/a.db"),
    ],
)
def test_a_windows_path_has_no_host_in_its_uri(path, uri):
    assert file_uri(PureWindowsPath(path)) == uri


def test_sqlite_opens_a_uri_of_the_unc_form(connect, sqlite_shop):
    """On POSIX, two leading slashes give the same URI as a UNC path does on Windows."""
    assert connect(f"/{sqlite_shop}")("SELECT count(*) FROM items").value["rows"] == [[3]]
