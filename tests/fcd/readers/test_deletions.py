"""The column `dq_delete`, through every reader, and what BMEcat says in its place."""

import io
import json
from datetime import date

import polars as pl
import pytest

from fcd.errors import InputError
from fcd.files.listing import files_of
from fcd.readers.data_sets import read_data_set
from fcd.readers.options import ReadOptions
from fcd.tables.table import ROW, with_records_as_rows
from icsapi.records import as_file
from tests.fcd.readers.workbook.making import xls, xlsx
from tests.support.scoring import read

ROWS = [("A", "a", None), ("B", None, True), ("C", "c", False), ("D", None, True)]
NAMES = ("id", "name", "dq_delete")
DICTS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
FRAME = pl.DataFrame(DICTS)


def elements(tag, rows):
    def cells(row):
        return "".join(f"<{n}>{v}</{n}>" for n, v in row.items() if v is not None)

    return "".join(f"<{tag}>{cells(row)}</{tag}>\n" for row in rows)


def pairs(rows):
    pair = '<property-value property-ref="{}"><controlled-value value-ref="{}"/></property-value>'
    filled = ([pair.format(n, v) for n, v in row.items() if v is not None] for row in rows)
    return "".join(f"<data>{''.join(each)}</data>\n" for each in filled)


def message(records):
    return f'<md><head id="1"><type-message type="FCD.MEASURE140"/></head>\n{records}</md>'


def parquet(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def as_the_client_sends(records):
    with as_file(records) as (_name, file, _format):
        file.seek(0)
        return file.read()


def ids(table):
    return table.collect()["id"].to_list()


def rows_of(table):
    return [row for batch in table.batches() for row in batch[ROW]]


FILES = {
    "csv": FRAME.write_csv,
    "json on one line": lambda: json.dumps(DICTS),
    "jsonl": FRAME.write_ndjson,
    "parquet": lambda: parquet(FRAME),
    "xlsx": lambda: xlsx([NAMES, *ROWS]),
    "xls": lambda: xls([NAMES, *ROWS]),
    "xml": lambda: f"<items>{elements('item', DICTS)}</items>",
    "message of elements": lambda: message(elements("data", DICTS)),
    "message of pairs": lambda: message(pairs(DICTS)),
    "the client's frame": lambda: as_the_client_sends(FRAME),
    "the client's dicts": lambda: as_the_client_sends(DICTS),
    "the client's dates": lambda: as_the_client_sends(
        [{**DICTS[0], "name": date(2025, 1, 1)}, *DICTS[1:]]
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_every_reader_sets_deletions_apart(kind):
    table = read(FILES[kind](), "in")
    assert (ids(table), ids(table.deletions)) == (["A", "C"], ["B", "D"])
    assert [column.name for column in table.shape.columns] == ["id", "name"]
    assert (table.deletions.shape, table.deletions.preceding.to_list()) == (table.shape, [1, 2])
    assert (table.reading["deletions"], table.cells, table.warnings) == (2, None, [])
    assert not any([table.shape.was_scored, table.is_update, table.is_partial])


@pytest.mark.parametrize("form", [pairs, lambda rows: elements("data", rows)])
@pytest.mark.parametrize("count", [1, 30_000])
def test_a_message_of_any_size(form, count):
    rows = [{"id": n, "dq_delete": str(n % 7 == 0).lower()} for n in range(count)]
    table = read(message(form(rows)), "in.xml")
    assert ids(table) == [str(n) for n in range(count) if n % 7]
    assert ids(table.deletions) == [str(n) for n in range(0, count, 7)]
    assert rows_of(table.deletions) == list(range(2, count + 2, 7))


@pytest.mark.parametrize("name", [" DQ_Delete", "Dq Delete", "dq-delete"])
def test_the_spellings_of_the_column_and_of_a_boolean(name):
    marks = ["TRUE", " yes ", "1", "t", "Y", "", "False", "no", "0", "f", "N", " "]
    table = read(f"id,{name}\n" + "".join(f"{n},{mark}\n" for n, mark in enumerate(marks)))
    assert (rows_of(table.deletions), rows_of(table)) == ([2, 3, 4, 5, 6], list(range(7, 14)))


def test_a_column_that_marks_nothing_is_only_left_out():
    table = read("id,dq_delete\nA,\nB,false\n")
    assert (table.collect().to_dicts(), table.deletions) == ([{"id": "A"}, {"id": "B"}], None)
    assert "deletions" not in table.reading


def test_in_xml_it_may_be_an_attribute():
    table = read('<a><b dq_delete="1"><id>A</id></b><b><id>B</id></b></a>', "in.xml")
    assert (ids(table), ids(table.deletions)) == (["B"], ["A"])


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (
            "id,dq_delete\nA,\nB,x\n",
            "in, line 3: 'dq_delete' takes true, false or nothing, not 'x'",
        ),
        ('{"id": 1}\n{"id": 2, "dq_delete": [true, false]}', "line 2: .* not 'true, false'"),
        ('{"id": 1}\n{"id": 2, "dq_delete": {"now": true}}', "line 2: .* 'dq_delete/now'"),
        ("id,n,dq_delete\nA,1,\nB,2,\nC,3,1,no\n", "line 4: this row's 'dq_delete' may be"),
    ],
)
def test_anything_else_is_refused(content, says):
    with pytest.raises(InputError, match=says):
        read(content, "in")


def test_a_databases_rows_are_numbered_with_their_deletions():
    table = with_records_as_rows(read(json.dumps([DICTS[1], *DICTS, DICTS[0]]), "in.json"))
    assert (rows_of(table), rows_of(table.deletions)) == ([2, 4, 6], [1, 3, 5])


def test_a_folder_has_the_deletions_of_all_its_files(tmp_path):
    files = {
        "a=1/1.csv": "id,dq_delete\nA,\nB,1\n",
        "a=2/2.csv": "name,id,dq_delete\nc,C,\n,D,1\n",
        "dq_delete=true/3.csv": "id\nE\n",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(content)
    table, _hash = read_data_set(files_of(tmp_path, "set"), ReadOptions())
    assert table.collect().rows() == [("A", "1", None), ("C", "2", "c")]
    assert table.deletions.collect().rows() == [
        ("B", "1", None),
        ("D", "2", None),
        ("E", None, None),
    ]
    assert (table.deletions.preceding.to_list(), table.reading["deletions"]) == ([1, 2, 2], 3)


def bmecat(transaction, products, header=""):
    return read(f"<BMECAT>{header}<{transaction}>{products}</{transaction}></BMECAT>", "in.xml")


@pytest.mark.parametrize("tag", ["ARTICLE", "PRODUCT"])
def test_bmecat_deletes_by_mode_which_is_no_term(tag):
    product = f"<{tag}{{}}><id>{{}}</id></{tag}>".format
    modes = product(' mode="delete"', "A") + product(' mode="update"', "B")
    update = bmecat("T_UPDATE_PRODUCTS", modes + product(' mode="new"', "C"))
    whole = bmecat("T_NEW_CATALOG", product("", "B") + product(' mode="new"', "C"))
    assert update.collect().to_dicts() == whole.collect().to_dicts() == [{"id": "B"}, {"id": "C"}]
    assert ids(update.deletions) == ["A"]
    with pytest.raises(InputError, match=f"line 2: the mode of <{tag}> is .* not 'remove'"):
        bmecat("T_UPDATE_PRODUCTS", "\n" + product(' mode="remove"', "A"))


@pytest.mark.parametrize("products", ["", "<PRODUCT><id>A</id></PRODUCT>"])
@pytest.mark.parametrize(
    ("transaction", "kind"),
    [
        ("T_NEW_CATALOG", (False, False)),
        ("T_UPDATE_PRODUCTS", (True, False)),
        ("T_UPDATE_PRICES", (True, True)),
    ],
)
def test_bmecat_tells_an_update_even_behind_a_long_header(transaction, kind, products):
    table = bmecat(transaction, products, f"<HEADER>{'<PARTY>p</PARTY>' * 30_000}</HEADER>")
    assert (table.is_update, table.is_partial) == kind
