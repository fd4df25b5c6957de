import csv
import gzip
import io
import os
import threading

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fcd.errors import InputError, Place
from fcd.readers import read_table, source
from fcd.readers.delimited import blocks, regular
from fcd.readers.delimited.layout import find_layout
from fcd.readers.options import ReadOptions
from fcd.values.text import SPACES, clean_text
from tests.support.scoring import read


def rows(content, **options):
    frame = read(content, **options).collect().fill_null("")
    return [frame.columns, *map(list, frame.rows())]


@given(
    body=st.lists(
        st.lists(st.text('x(a ,;"\n\r\t\ufeffé\u0308\xa0', max_size=4), min_size=3, max_size=3)
        | st.lists(st.sampled_from(["a", "b c", "é", ""]), min_size=3, max_size=3),
        max_size=12,
    ),
    delimiter=st.sampled_from(",;\t"),
    line_end=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    chunk=st.sampled_from([5, 23, 2**20]),
)
@pytest.mark.slow
def test_what_pythons_csv_writes_is_read_back(body, delimiter, line_end, quoting, encoding, chunk):
    body = [[first.lstrip("\ufeff"), *others] for first, *others in body]  # it marks a joined file
    lines = []
    for row in [["a", "b", "c"], *body]:
        line = io.StringIO()
        csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
        lines.append(line.getvalue().removesuffix("\r\n") + line_end)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(blocks, "PIECE_BYTES", chunk)
        patch.setattr(blocks, "BLOCK_BYTES", 30)
        patch.setattr(regular, "_WORTH_A_TIDY_TEST", 0)
        table = read("".join(lines).encode(encoding), delimiter=delimiter, header_row=1, quote='"')
        batches = list(table.batches())
    filled = {n: row for n, row in enumerate(body, start=2) if "".join(row).strip(SPACES)}
    records = [record for batch in batches for record in batch.fill_null("").to_dicts()]
    assert {r["row"]: [r["c0"], r["c1"], r["c2"]] for r in records} == filled
    assert table.reading["empty_rows"] == len(body) - len(filled)
    for record in filter(lambda record: record["tidy"], records):
        assert all(clean_text(record[key]) == record[key] for key in ("c0", "c1", "c2"))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('a,b\n5" nail,x\n3" nail,y\n', [["a", "b"], ['5" nail', "x"], ['3" nail', "y"]]),
        ('a,b\n"Big" Joe,"x"\n', [["a", "b"], ['"Big" Joe', "x"]]),
        ('a,b\n"The "Big" Joe",x\n', [["a", "b"], ['The "Big" Joe', "x"]]),
        ('a,b\n1, "x, y"\n', [["a", "b"], ["1", "x, y"]]),
        ("a,b\n1\n2,3,,\n", [["a", "b"], ["1", ""], ["2", "3"]]),
        ("a,b\r\n1,2\n3,4\r5,6", [["a", "b"], ["1", "2"], ["3", "4"], ["5", "6"]]),
        ("sep=;\na;b,c\n1;2,3\n", [["a", "b,c"], ["1", "2,3"]]),
        ("a|b\n1,5|2,5\n", [["a", "b"], ["1,5", "2,5"]]),
        ("name\nHeron, Crane\nIbis\nEgret\n", [["name"], ["Heron, Crane"], ["Ibis"], ["Egret"]]),
        (",a,,\n0,x,,\n", [["column_1", "a"], ["0", "x"]]),
        ("List of 2024\n\na;b;c\n1;2;3\n", [["a", "b", "c"], ["1", "2", "3"]]),
        ("a,b\nx^1,2\n", [["a", "b"], ["x^1", "2"]]),
        ("a,b", [["a", "b"]]),
        (gzip.compress(b"a\tb\n1\t2\n", mtime=0), [["a", "b"], ["1", "2"]]),
    ],
)
def test_ordinary_files(content, expected):
    assert rows(content) == expected


def test_the_header_is_the_row_with_the_rules_terms_unless_one_is_named():
    content = "export,2024\nid,name\n1,x\n"
    table = read(content, expected_terms=frozenset(["name"]))
    assert table.collect().rows() == [("1", "x")]
    assert table.reading["skipped"] == [{"row": 1, "kind": "title"}]
    assert rows(content, header_row=3) == [["1", "x"]]
    assert rows("1;x\n", columns=("a", "b")) == [["a", "b"], ["1", "x"]]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("", "the file is empty"),
        ("\ufeff \n\n", "the file is empty"),
        ('a,"b\n1,2\n', "line 1: a quote opens"),
        ('a,b\n1,"x\ny"\n2,"open\n3,"closed"\n', "line 4: a quote opens"),
        ("a,b\n" + "1,2\n" * 300_000 + '3,"open\n', "line 300002: a quote opens"),
        ("\nid,Name, name\n1,2,3\n", "line 2: columns 2 and 3 are both named 'name'"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)), "not text"),
        (gzip.compress(b"a,b\n" * 1000)[:-9], "damaged or cut off"),
    ],
    ids=range(8),
)
def test_refused_with_the_place(content, says):
    with pytest.raises(InputError, match=f"in.csv.*{says}"):
        read(content)


def test_a_file_that_changes_between_passes_is_refused(tmp_path):
    path = tmp_path / "in.csv"
    path.write_text("a,b\n1,2\n")
    table = read_table(source.Source.at(path))
    path.write_text("a,b\n3,4\n5,6\n")
    with pytest.raises(InputError, match="changed while it was read"):
        table.collect()


@given(
    pieces=st.lists(
        st.sampled_from(
            [b"abc", b"a", b",", b";", b'"', b'""', b"\n", b"\r\n", b" ", b"!"]
            + [each.encode() for each in ("é", "\u0308", "\xa0", "abc,de\n", '"a, b",c\n')]
        ),
        max_size=8,
    ),
    delimiter=st.sampled_from([",", ";", "\t", ""]),
)
def test_a_block_is_graded_by_its_outline_as_by_all_its_bytes(pieces, delimiter):
    layout = find_layout("", ReadOptions(delimiter=delimiter, columns=("a", "b")), Place())
    content, grader = b"".join(pieces) + b"\n", regular.RegularBlocks(layout, "ab")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(regular, "_WORTH_A_TIDY_TEST", 0)
        by_outline = grader.grade(content)[0]
        patch.setattr(regular, "_outline", lambda whole, _separator: pl.Series([whole]))
        assert grader.grade(content)[0] == by_outline


@pytest.mark.parametrize(
    ("most_bytes", "most_cells", "small_batches", "height"),
    [(4000, 10**6, False, 1000), (4000, 10**6, True, 500), (10**6, 400, False, 200)],
)
def test_a_batch_is_bounded_by_its_bytes_and_its_cells(
    monkeypatch, most_bytes, most_cells, small_batches, height
):
    monkeypatch.setattr(blocks, "PIECE_BYTES", 400)  # a hundred rows
    monkeypatch.setattr(blocks, "BLOCK_BYTES", most_bytes)
    monkeypatch.setattr(blocks, "_BLOCK_CELLS", most_cells)
    table = read("a,b\n" + "1,2\n" * 5000, small_batches=small_batches)
    heights = [batch.height for batch in table.batches()]
    assert (heights[1], sum(heights)) == (height, 5000)


def test_an_unnamed_column_avoids_a_name_that_is_taken():
    table = read("id,,column_2\n1,a,b\n2,c,d\n")
    assert table.collect().to_dicts()[0] == {"id": "1", "column_2_": "a", "column_2": "b"}


@pytest.mark.parametrize(
    ("content", "options", "says"),
    [
        ("a,b\n1,2\n", {"delimiter": ";\n"}, "must not hold a line end"),
        ("a," * 2**20, {}, "first line is longer than 1 MiB"),
        (gzip.compress(gzip.compress(b"a,b\n1,2\n")), {"format": "parquet"}, "gzipped twice"),
        (gzip.compress(gzip.compress(b"a,b\n1,2\n")), {}, "gzipped twice"),
    ],
    ids=["delimiter", "endless", "gzip as parquet", "gzip"],
)
def test_what_cannot_be_read_as_rows_is_refused(content, options, says):
    with pytest.raises(InputError, match=says):
        read(content, **options)


def test_a_named_pipe_is_read(fcd):
    os.mkfifo("pipe")
    threading.Thread(target=fcd.write, args=("pipe", "id\n1\n2\n"), daemon=True).start()
    assert fcd("check", "pipe", "--out", "out").column("id") == ["1", "2"]
