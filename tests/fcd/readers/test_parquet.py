"""Parquet as other programs write it. pyarrow and pandas write the files."""

import io
import json
import random
import uuid
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fcd.errors import InputError
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.table import SURPLUS
from tests.support.scoring import read

ID = uuid.UUID("3f2b8c1e-5a47-4d09-9b6e-0c7d21e4a8f5")
FIRST, LAST = datetime(1, 1, 1), datetime(9999, 12, 31, 23, 59, 59)
BERLIN = pa.timestamp("s", "Europe/Berlin")


def parquet(columns, **options):
    file = io.BytesIO()
    pq.write_table(pa.table(columns), file, **options)
    return file.getvalue()


def texts(content, name="in.parquet", **options):
    return read(content, name, **options).collect().to_dict(as_series=False)


@pytest.mark.parametrize(
    ("values", "kind", "expected"),
    [
        ([4006381333931.0, 1.5, 100.0, None], pa.float64(), ["4006381333931", "1.5", "100", None]),
        ([1e20, float("nan"), 10.05], pa.float64(), ["1e+20", "NaN", "10.05"]),
        ([1.1, 80331.0], pa.float32(), ["1.1", "80331"]),
        ([Decimal("0.00000010"), Decimal(5)], pa.decimal128(20, 8), ["0.00000010", "5.00000000"]),
        ([2**64 - 1], pa.uint64(), ["18446744073709551615"]),
        ([ID.bytes, None], pa.uuid(), [str(ID), None]),
        ([b"sixteen letters!"], pa.uuid(), [str(uuid.UUID(bytes=b"sixteen letters!"))]),
        ([ID.bytes], pa.binary(16), [ID.hex]),
        (["Łódź".encode(), b"", b"a\tb\n", None], pa.binary(), ["Łódź", "", "a\tb\n", None]),
        ([b"DE"], pa.binary(2), ["DE"]),
        ([b"DE", b"\0\1"], pa.binary(), ["4445", "0001"]),
        ([b"\xde\xad\xbe\xef"], pa.binary(), ["deadbeef"]),
        (['{"a": 1.10}'], pa.json_(), ['{"a": 1.10}']),
        ([29_100], pa.time32("s"), ["08:05:00"]),
        ([90_000], pa.duration("s"), ["P1DT1H"]),
        ([datetime(2024, 7, 1)], BERLIN, ["2024-07-01T02:00:00+02:00"]),
        ([FIRST, LAST], BERLIN, ["0001-01-01T00:00:00+00:00", "9999-12-31T23:59:59+00:00"]),
        ([2**63 - 1], pa.timestamp("ns"), ["2262-04-11T23:47:16.854775807"]),
    ],
    ids=str,
)
def test_a_value_has_one_text_by_itself_and_in_a_list(values, kind, expected):
    flat = pa.array(values, kind)
    assert texts(parquet({"a": flat})) == {"a": expected}
    items = pa.StructArray.from_arrays([flat], ["b"])
    nested = {"n": [1], "a": pa.ListArray.from_arrays([0, len(flat)], items)}
    assert texts(parquet(nested))["a/b"] == [expected]


@pytest.mark.parametrize("store_schema", [True, False])
def test_int96_timestamps_reach_from_the_year_1_to_9999(store_schema):
    columns = {
        "near": pa.array([1], pa.timestamp("ns")),
        "far": [LAST],
        "terms": [[{"until": LAST, "steps": [FIRST]}]],
        "ends": pa.array([[("DE", LAST)]], pa.map_(pa.string(), pa.timestamp("us"))),
    }
    content = parquet(columns, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert texts(content) == {
        "near": ["1970-01-01T00:00:00.000000001"],
        "far": [LAST.isoformat()],
        "terms/until": [[LAST.isoformat()]],
        "terms/steps": [[FIRST.isoformat()]],
        "ends/key": [["DE"]],
        "ends/value": [[LAST.isoformat()]],
    }


@pytest.mark.parametrize(
    ("metadata", "days"),
    [
        ({"version": "2.4.8"}, ["0001-01-01", "1500-01-01"]),
        (
            {"version": "4.0.0", "legacyDateTime": "", "legacyINT96": ""},
            ["0001-01-01", "1500-01-01"],
        ),
        ({"version": "4.0.0"}, ["0000-12-30", "1500-01-10"]),
    ],
)
def test_old_sparks_early_days_are_those_that_it_was_given(metadata, days):
    """Spark stores these numbers for 0001-01-01 and 1500-01-01 in its legacy mode."""
    stored = pa.array([-719_164, -171_655, -141_427, None], pa.date32())
    table = pa.table({"day": stored, "at": stored.cast(pa.timestamp("us"))})
    marked = table.replace_schema_metadata(
        {f"org.apache.spark.{k}": v for k, v in metadata.items()}
    )
    assert texts(parquet(marked, use_deprecated_int96_timestamps=True)) == {
        "day": [*days, "1582-10-15", None],
        "at": [*(f"{day}T00:00:00" for day in (*days, "1582-10-15")), None],
    }


@pytest.mark.slow
def test_many_lists_and_deep_ones_are_read_at_once():
    deep = 1
    for _ in range(30):
        deep = [{"a": 1, "b": deep}]
    found = texts(parquet({"deep": [deep], "wide": [[{f"k{n}": [n, 2] for n in range(150)}]]}))
    assert (found["deep" + "/b" * 30], found["wide/k149"]) == ([["1"]], [["149", "2"]])


def test_binary_text_that_is_not_utf8_needs_its_encoding():
    content = parquet(
        {"name": [b"Heron AG", "Müller".encode("cp1252")], "city": ["Łódź".encode()] * 2}
    )
    with pytest.raises(InputError, match=r"line 2: the text in 'name' is not UTF-8.*--encoding"):
        texts(content)
    expected = {"name": ["Heron AG", "Müller"], "city": ["Łódź", "Łódź"]}
    assert texts(content, encoding="windows-1252") == expected


def test_nested_lists_have_the_gaps_of_their_json_twin():
    chance = random.Random(7)

    def maybe(value):
        return None if chance.random() < 0.15 else value

    def some(make):
        return maybe([maybe(make()) for _ in range(chance.randrange(4))])

    def digit():
        return chance.randrange(10)

    def item():
        deeper = some(lambda: {"x": digit(), "y": some(digit)})
        return {"c": maybe("DE"), "k": some(lambda: some(digit)), "s": maybe({"d": deeper})}

    def filled(columns):
        """A list without a value is missing, however many gaps it has."""
        return {
            name: [each if any(each or ()) else None for each in lists]
            for name, lists in columns.items()
        }

    records = [{"p": some(item)} for _ in range(300)]
    twin = texts(json.dumps(records), "in.json")
    assert filled(texts(parquet(pa.Table.from_pylist(records)))) == filled(twin)


def test_no_name_is_taken_for_a_pattern():
    assert texts(parquet({"^a$": [{"*": 1, "^b$": [2]}]})) == {"^a$/*": ["1"], "^a$/^b$": [["2"]]}


def test_a_map_of_lists_keeps_each_key_beside_its_values():
    prices = pa.array(
        [[("a", [1, 2]), ("b", []), ("c", [3])]], pa.map_(pa.string(), pa.list_(pa.int8()))
    )
    assert texts(parquet({"m": prices})) == {
        "m/key": [["a", None, "b", "c"]],
        "m/value": [["1", "2", None, "3"]],
    }


@pytest.mark.parametrize(
    ("change", "more"),
    [
        (lambda frame: frame, {}),
        (lambda frame: frame.set_axis([7, 3, 4]), {}),
        (lambda frame: frame.set_axis(pd.MultiIndex.from_arrays([[0, 0, 1], [0, 1, 0]])), {}),
        (lambda frame: frame.set_index("id"), {}),
        (lambda frame: frame.set_index("id", drop=False), {}),
        (lambda frame: frame.set_axis(pd.Index([7, 3, 4], name="no")), {"no": ["7", "3", "4"]}),
        (lambda frame: frame.set_axis(pd.RangeIndex(5, 0, -2, name="no")), {"no": ["5", "3", "1"]}),
        (lambda frame: frame.set_axis(["x", "y", "z"]), {"__index_level_0__": ["x", "y", "z"]}),
    ],
)
def test_of_pandas_index_only_row_numbers_and_copies_are_dropped(change, more):
    columns = {"id": ["a", "b", "c"], "index": ["1", "2", "3"]}
    assert texts(change(pd.DataFrame(columns)).to_parquet()) == columns | more


def test_what_would_be_read_as_something_else_is_refused():
    months = pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")})
    with pytest.raises(InputError, match="'month' holds pandas' periods"):
        texts(months.to_parquet())
    with pytest.raises(InputError, match="store it in UTC"):
        texts(parquet({"at": pa.array([0], pa.timestamp("s", "+05:30"))}))


def test_a_time_outside_the_day_is_refused_and_a_null_is_not():
    def times(last):
        lists = pa.array([[0, None], [], None, [last]], pa.list_(pa.time32("s")))
        return parquet({"id": [1, 2, 3, 4], "at": lists}, row_group_size=2)

    assert texts(times(86_399))["at"] == [["00:00:00", None], [], None, ["23:59:59"]]
    with pytest.raises(InputError, match="'at' holds a time outside the day"):
        texts(times(86_400))


def test_rules_that_reach_into_a_map_or_a_json_text_are_not_skipped():
    pairs = pa.array([[("c", "ZZ")], []], pa.map_(pa.string(), pa.string()))
    content = parquet({"m": pairs, "doc": ['{"c": "ZZ"}', None]})
    with pytest.raises(InputError, match="the rules name one of its keys"):
        texts(content, expected_terms=frozenset(["m/c"]))
    (batch,) = read(content, "in.parquet", expected_terms=frozenset(["m/key", "doc/c"])).batches()
    assert batch[SURPLUS].is_not_null().to_list() == [True, False]


def test_an_array_of_fixed_size_is_a_repeated_term(fcd):
    moment = datetime(2024, 3, 1, 10, 30)
    schema = {"size": pl.Array(pl.Int64, 2), "at": pl.Array(pl.Datetime("ns"), 1)}
    pl.DataFrame({"size": [[1, 2], [3, 40]], "at": [[moment]] * 2}, schema).write_parquet(
        "a.parquet"
    )
    rules = fcd.write("r.yaml", "rules: [{term: size, type: integer, max: 9}]")
    done = fcd("check", "a.parquet", "--rules", rules, "--out", "out", "--format", "csv")
    assert done.quarantined == [2]
    assert "2024-03-01T10:30:00" in done.column("at")[0]


def test_a_file_that_is_cut_off_while_it_is_read_is_refused(tmp_path):
    path = tmp_path / "a.parquet"
    pl.DataFrame({"id": ["a", "b"]}).write_parquet(path)
    table = read_table(Source.at(path), ReadOptions())
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(InputError, match="cannot be read"):
        table.collect()


def test_damage_at_which_polars_panics_loses_no_record_unnoticed(fcd):
    done = fcd("check", Path(__file__).with_name("panics.parquet"))
    assert (done.status, "the data cannot be read" in done.stderr) == (2, True), done.stderr
