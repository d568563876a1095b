import json
import sqlite3
import textwrap
from pathlib import Path
from typing import Literal

import attrs
import pytest
import wcwidth
from hypothesis import given
from hypothesis import strategies as st

from toolcrib import Executor, ToolcribError, tool
from toolcrib_finder import ToolIndex, findable


@attrs.frozen
class Address:
    postcode: str
    carrier: Literal["courier", "pigeon"]


def described(name, description=""):
    return tool(lambda _: name, name=name, description=description, schema={"type": "object"})


def ship(to: list[Address] | None) -> None:
    """Send a parcel."""


TOOLS = [
    described("getHTTPStatus"),
    described("list_GitHub_issues", "List the issues of a repository."),
    described("issues", "Problems."),
    described("forecast", "Get the weather in a city."),
    described("menu", "Le menu du café."),
    described("tianqi", "查询城市的天气预报"),
    described("mausam", "किसी शहर का मौसम"),
    ship,
]


def names(index, query, limit=5):
    return [found.name for found in index.search(query, limit)]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("http statuses", ["getHTTPStatus"]),
        ("github", ["list_GitHub_issues"]),
        ("listing an issue of repositories", ["list_GitHub_issues", "issues"]),
        ("What is the WEATHER like?", ["forecast"]),
        ("cafe", ["menu"]),
        ("明天天气", ["tianqi"]),
        ("城", ["tianqi"]),
        ("मौसम", ["mausam"]),
        ("किसान", []),
        ("postcodes", ["ship"]),
        ("pigeons", ["ship"]),
        ("string object", []),
        ("what is the", []),
        (" ", []),
    ],
)
def test_words_are_found_in_names_descriptions_and_parameters(query, expected):
    assert names(ToolIndex(TOOLS), query) == expected


def test_an_exact_name_leads_and_limits_hold():
    index = ToolIndex([described("gets", "Get, get, get."), described("get", "A b c d e f g.")])
    assert (names(index, "getting"), names(index, "get", 1)) == (["gets", "get"], ["get"])
    assert names(index, "get", 0) == names(ToolIndex([]), "get") == []
    with pytest.raises(ToolcribError, match="limit"):
        index.search("get", -1)


@given(st.text(st.characters()), st.text(st.characters(), min_size=1))
def test_any_text_can_be_searched(description, query):
    assert names(ToolIndex([described("only", description)]), query) in ([], ["only"])


def recall(corpus, **options):
    index = ToolIndex([described(**row) for row in corpus("toole-tools")], **options)
    rows = corpus("toole-queries")
    share = sum(row["tool"] in names(index, row["query"]) for row in rows) / len(rows)
    print(f"recall at 5 of {len(rows)} queries, with {options}: {share:.3f}")
    return share


def test_recall_by_words(corpus):
    assert recall(corpus) >= 0.59


def test_the_command(cli):
    process = cli("find", "replace", "text", "in", "a", "file", "--limit", "2")
    assert [line.split()[0] for line in process.stdout.splitlines()][:1] == ["edit_file"]
    assert len(process.stdout.splitlines()) == 2
    options = "--json", "--allow", "finder,files:read_*"
    found = json.loads(cli("find", "search files", *options, TOOLCRIB_FINDER_ENABLED="1").stdout)
    assert [(entry["name"], entry["plugin"]) for entry in found] == [("read_file", "files")]
    process = cli("find", "zebra")
    assert (process.stdout, process.stderr) == ("", "No tool matches.\n")


def test_a_model_that_cannot_be_loaded(tmp_path, caplog):
    with pytest.raises(ToolcribError, match=r"cannot be loaded.*model\.onnx"):
        ToolIndex(TOOLS, semantic=True, model=tmp_path)
    executor = Executor(findable(TOOLS, semantic=True, model=tmp_path))
    assert executor.call_sync("find_tools", {"query": "weather"}).value[0]["name"] == "forecast"
    assert "by words alone" in caplog.text


@pytest.mark.services
class TestWithTheRealModel:
    @pytest.fixture(autouse=True)
    def cache(self, tmp_path, monkeypatch):
        import huggingface_hub.constants  # noqa: F401  # so that the hub keeps its usual cache

        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
        return Path(tmp_path, "toolcrib", "vectors-v1.db")

    def test_recall(self, corpus):
        assert recall(corpus, semantic=True) >= 0.78

    def test_vectors_are_kept(self, cache):
        query = "do I need an umbrella \ud800"
        assert names(ToolIndex(TOOLS), query) == []
        assert names(ToolIndex(TOOLS, semantic=True), query, 1) == ["forecast"]
        database = sqlite3.connect(cache)
        with database:  # with equal vectors, the first tool would lead
            database.execute("UPDATE vectors SET vector = (SELECT min(vector) FROM vectors)")
        database.close()
        assert names(ToolIndex(TOOLS, semantic=True), query, 1) != ["forecast"]
        changed = [*TOOLS, described("rain", "Says if you need an umbrella.")]
        assert names(ToolIndex(changed, semantic=True), query, 1) == ["rain"]

    def test_a_broken_cache_only_costs_time(self, cache, caplog):
        cache.parent.mkdir()
        cache.write_text("rubbish " * 100)
        assert names(ToolIndex(TOOLS, semantic=True), "will it rain", 1) == ["forecast"]
        assert "safe to delete" in caplog.text


def test_the_command_measures_wide_characters(cli, tmp_path):
    source = f"""
        import toolcrib

        @toolcrib.tool(description="Weather {"天気 " * 40}")
        def forecast() -> None: ...
    """
    (tmp_path / "tools.py").write_text(textwrap.dedent(source), encoding="utf-8")
    process = cli("find", "forecast", "--load", "tools.py", "--limit", "1")
    line = process.stdout.rstrip()
    assert line.startswith("forecast  Weather 天気")
    assert line.endswith("...")
    assert wcwidth.width(line) <= 100
