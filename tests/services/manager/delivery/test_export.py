"""The receiver's table is written a batch at a time."""

import json

import openpyxl
import polars as pl
import pytest

from fcd.tables import batching
from tests.support.commands import read_csv

NIGHTS = ["id,a,b\n1,x,\n2,,\n3,y,\n", "id,b,c\n4,,z\n5,w,\n6,,\n"]
TABLE = [
    {"id": "1", "a": "x"},
    {"id": "2"},
    {"id": "3", "a": "y"},
    {"id": "4", "c": "z"},
    {"id": "5", "b": "w"},
    {"id": "6"},
]


def read_workbook(path):
    names, *rows = openpyxl.load_workbook(path).active.values
    return [dict(zip(names, row, strict=True)) for row in rows]


READERS = {
    "csv": read_csv,
    "json": lambda path: json.loads(path.read_text())["records"],
    "jsonl": lambda path: list(map(json.loads, path.read_text().splitlines())),
    "parquet": lambda path: pl.read_parquet(path).to_dicts(),
    "xlsx": read_workbook,
}


@pytest.mark.parametrize("key", [{"key": ["id"]}, {}])
@pytest.mark.slow
def test_batches_with_other_terms_make_one_table_in_every_format(wall, fcd, monkeypatch, key):
    wall.add_feed({"rules": [{"term": "id", "required": True}], **key})
    for night in NIGHTS:
        wall.publish(night)
    monkeypatch.setattr(batching, "BATCH_CELLS", 8)
    for suffix, read in READERS.items():
        assert fcd("feed", "export", "f", "--out", f"t.{suffix}", "--json").json["records"] == 6
        rows = read(fcd.folder / f"t.{suffix}")
        assert {frozenset(row) for row in rows} == {frozenset(["id", "a", "b", "c"])}
        assert [{term: text for term, text in row.items() if text} for row in rows] == TABLE


def test_a_feed_without_a_message_gives_an_empty_table(wall, fcd):
    wall.add_feed({"key": ["id"]})
    for suffix in ("csv", "json", "jsonl", "parquet"):
        assert fcd("feed", "export", "f", "--out", f"t.{suffix}", "--json").json["records"] == 0
        assert READERS[suffix](fcd.folder / f"t.{suffix}") == []
