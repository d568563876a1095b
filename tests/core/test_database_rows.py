"""Database rows reach the model as JSON objects, and objects that only resemble rows do not."""

import contextlib
import email
import json
import sqlite3
from collections.abc import Sequence
from unittest import mock
from xml.etree import ElementTree

import pytest

from toolcrib import Executor, to_jsonable, tool


def content_of(value):
    result = Executor([tool(lambda: value, name="query")]).call_sync("query")
    assert result.ok
    return result.content


def select(columns):
    with contextlib.closing(sqlite3.connect(":memory:")) as connection:
        connection.row_factory = sqlite3.Row
        return connection.execute(f"SELECT {columns}").fetchone()


class Keyed:
    def keys(self):
        return iter(["id", "item"])

    def __getitem__(self, key):
        return {"id": 7, "item": "rope"}[key]


class Masked(Keyed):
    def __repr__(self):
        return "Masked(***)"


class Record(Keyed):
    """Like asyncpg's Record."""

    def __getitem__(self, key):
        return (7, "rope")[key] if isinstance(key, int) else super().__getitem__(key)

    def __len__(self):
        return 2

    def __repr__(self):
        return "<Record>"


class NamedRow(Sequence):
    """Like SQLAlchemy's Row, which is not a tuple."""

    _fields = ("id", "item")

    def _asdict(self):
        return dict(zip(self._fields, self, strict=True))

    def __getitem__(self, index):
        return (7, "rope")[index]

    def __len__(self):
        return 2


@pytest.mark.parametrize("row", [select("7 id, 'rope' item"), Keyed(), Record(), NamedRow()])
def test_a_row_becomes_an_object(row):
    expected = {"id": 7, "item": "rope"}
    assert json.loads(content_of(row)) == expected
    assert json.loads(content_of([row, row])) == [expected, expected]
    assert to_jsonable({"rows": [row]}) == {"rows": [expected]}


def test_no_column_is_lost_when_names_repeat():
    row = select("1 id, 2 id, 3 id_2, 4 ID")
    assert json.loads(content_of(row)) == {"id": 1, "id_3": 2, "id_2": 3, "ID": 4}


@pytest.mark.parametrize(
    "value",
    [
        Masked(),
        email.message_from_string("Subject: Tides\n\nHigh at noon."),
        ElementTree.fromstring("<a/>"),
        ElementTree.fromstring("<a id='1'><b/></a>"),
    ],
    ids=["masked", "email", "empty element", "element"],
)
def test_other_objects_with_keys_keep_their_text(value):
    assert content_of(value) == str(value)
    with pytest.raises(ValueError, match="cannot be written as JSON"):
        to_jsonable(value)


@pytest.mark.parametrize("make", [mock.Mock, mock.MagicMock, mock.AsyncMock])
def test_a_mock_is_not_read_as_a_row(make):
    value = make()
    assert json.loads(content_of([value])) == [str(value)]
    assert not value.method_calls
