"""Pieces of records, and rows in one cell, are held. A merely short row is a record."""

import polars as pl
import pytest

from fcd.readers.delimited import blocks
from fcd.tables.faults import RowFault
from fcd.tables.table import ROW, SURPLUS
from tests.support.scoring import read

CODES = "id;name;city;country\nV1;Heron AG;Bonn;DE\n{}\nV9;Ibis SA;Lyon;FR\n"
NUMBERS = "id;street;city;country\n1;Dock Rd;Bonn;DE\n{}\n9;Quay 7;Lyon;FR\n"
NAME_FIRST = "name;city;country\nHeron AG;Bonn;DE\n{}\nIbis SA;Lyon;FR\n"
TEXT_LAST = "id;country;note\nV1;DE;new\n{}\nV9;FR;old\n"
ONLY_TEXT = "name;city;region\nHeron;Bonn;West\n{}\nIbis;Lyon;East\n"
DROPPING = "name;city;country;fax\nAsh;Ulm;DE;12\nFir;Pau;FR\nBox;Metz;FR\n{}\nYew;Ulm;DE\n"
FRAME = "|id|note|\n---------\n|1 |new |\n{}\n|9 |old |\n---------\nPrinted by Jo\n"


def faults(content, **options):
    table = read(content, **options)
    if not table.shape.has_surplus:
        return {}
    held = pl.concat(table.batches()).drop_nulls(SURPLUS)
    return dict(zip(held[ROW], held[SURPLUS], strict=True))


@pytest.mark.parametrize(
    ("file", "lines", "held"),
    [
        (CODES, "V2;Oak\nWorks;Metz;ZZ", [3, 4]),
        (CODES, "V2;Oak\r\n\r\nWorks;Metz;ZZ", [3, 5]),
        (CODES, "V2;Oak\nand\nElm\nWorks;Metz;ZZ", [3, 4, 5, 6]),
        (CODES, "V2;Oak\nWorks;Bad\nEms;ZZ", [3, 4, 5]),
        (CODES, "V2;Oak\n;Metz;ZZ", [3, 4]),
        (CODES, "V2;Oak;Metz\nNord;ZZ", [3, 4]),
        (CODES, "V2;Oak\nWorks;Metz", [3, 4]),
        (CODES, "V2;Oak\nWorks;Metz;ZZ\nV3;Elm\nMill;Ulm;DE", [3, 4, 5, 6]),
        (CODES, "V2\n;Oak;Metz;ZZ", [3, 4]),
        (CODES, "V2;Oak;Metz;DE\nFR", [3, 4]),
        (CODES, "\nConfidential", [4]),
        (NUMBERS, "2;Main St\n12;Metz;FR", [3, 4]),
        (NAME_FIRST, "Oak\nWorks;Metz;ZZ", [3, 4]),
        (TEXT_LAST, "V2;DE;call\nback", [3, 4]),
        (TEXT_LAST, "V2;DE;call\nback\nsoon", [3, 4, 5]),
        (TEXT_LAST, "V2;DE;\nback", [3, 4]),
        (TEXT_LAST, "V2;DE;Main St\n12", [3, 4]),
        (ONLY_TEXT, "Oak;Bad\nEms;North", [3, 4]),
        (ONLY_TEXT, "Oak\nWorks;Metz;North", [2, 3, 4]),
        ("id;name;note;\nV1;Ash;new;\n{}\nV9;Elm;old;\n", "V2;Oak;call\nback;", [3, 4]),
        ("id;name;note;\nV1;Ash;new;\n{}\nV9;Elm;old;\n", "V2;Oak\nWorks;new;", [3, 4]),
        ("id;name;country\n{}\n", "V2;Oak\nWorks;ZZ", [2, 3]),
        (CODES, "V2;Oak\nWorks;Inc;Metz;FR", [3, 4]),
        (TEXT_LAST, "V2;DE;call\nback; soon", [3, 4]),
        ("id;city;street\n1001;Ulm;Weg\n{}\n", "1002;Pau;Main St\n12", [3, 4]),
        ("id;street;city\n1001;Weg;Ulm\n{}\n", "1002;Main St\n12;Pau", [3, 4]),
        ("id;name\nV1;Ash\n{}\nV9;Elm\n", "V2;Oak\nWorks,Inc.", [3, 4]),
        (TEXT_LAST, "V2;DE;new\nSource: phone", [3, 4]),
        (DROPPING, "Elm;Bad\nEms;DE", [4, 5, 6, 7]),
        ("id;name;city;fax\n" + "1;Ash;Ulm\n" * 20 + "{}\n", "2;Oak\nWorks;Metz", [22, 23]),
        (NAME_FIRST, "Oak;Metz\nElm;Ulm", [3, 4]),
        (NAME_FIRST, "Oak;Bad\nEms; Nord;DE", [3, 4]),
        (NUMBERS, "2;Main St\n5;Metz;FR", [3, 4]),
        (CODES, "V2;Engine\nX8;Metz;FR", [3, 4]),
        ("id,name\n1,Ash\n{}\n3,Elm\n", "2,Oak\nWorks, Inc", [3, 4]),
        pytest.param(
            "id,name\n" + "1,Ash\n" * 20_000 + "{}\n",
            "2,Oak\nWorks, Inc",
            [20_002, 20_003],
            id="large",
        ),
        (TEXT_LAST, "V2;DE;see\nPage 2", [3, 4]),
        (TEXT_LAST, "V2;DE;Regards\n-----", [3, 4]),
        (CODES, "V2;Oak\nPage 2;;", [3, 4]),
        (FRAME, "|2 |call\nback|", [4, 5]),
        (FRAME, "|2 |call\nme\nback|", [4, 5, 6]),
        (FRAME, "2;Oak", [4]),
        ("id;street;country\n10001;Weg;DE\n{}\n", "10002;Dock 4\n57000;FR", [3, 4]),
        ("id;street;country\n{}\n100003;Weg;DE\n", "100872;Dock 4\n560001;IN", [2, 3]),
        # These are records whose last cells are empty.
        ("id;name;note\n{}\n", "000045;Oak\n000047;Elm", []),
        ("id;name;note\n{}\n100003;Ash;new\n", "100872;Oak\n100455;Elm", []),
        ("lei;name;note\n{}\n", "529900T8BM49AURSDO55;Oak\n213800D1EI4B9WTWWD28;Elm", []),
        (CODES, "V2;Oak", []),
        (CODES, "V2", []),
        (CODES, "V2;Oak\nV3;Elm;Metz", []),
        (CODES, "V2\nV3\nV4;Elm;Metz", []),
        (NUMBERS, "2;Main St\n3;High St;Metz", []),
        (CODES, "K-17;Oak\nK-05;Elm;Metz", []),
        (CODES, "V2;Oak;Metz;DE\n-----", []),
        (TEXT_LAST, "V2;DE;new\n\nPage 2", []),
        (TEXT_LAST, "V2;DE\nV3", []),
        (ONLY_TEXT, "Oak;Metz", []),
        ("id;name\n1;Ash\n{}\n3;Elm\n", "2; Oak", []),
    ],
)
def test_a_cut_record_is_held_in_all_its_pieces(file, lines, held):
    assert faults(file.format(lines)) == dict.fromkeys(held, RowFault.CUT.surplus)


def test_short_rows_are_records_if_the_user_says_so(fcd):
    data = DROPPING.format("Elm;Pau\nIBM;Ulm\n3M")
    held = fcd.check(data, None)
    assert (held.status, "--short-rows" in held.stdout) == (1, True)
    assert fcd.check(data, None, "--short-rows").json["passed"] == 7


@pytest.mark.slow
def test_pieces_are_found_across_batches(monkeypatch):
    monkeypatch.setattr(blocks, "PIECE_BYTES", 16)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 16)
    lines = (f"V{n};Oak\nWorks;Metz;FR\nV{n + 1};Ash\nV{n + 2};Elm" for n in range(10, 40, 3))
    data = "id;name;city;country\n" + "\n".join(lines) + "\n"
    assert len(list(read(data).batches())) > 5
    assert list(faults(data)) == [n + piece for n in range(2, 42, 4) for piece in (0, 1)]


@pytest.mark.parametrize("above", [0, 9000])
@pytest.mark.parametrize(
    ("line", "is_held"),
    [
        ('"V2,""Oak, Elm"",ZZ"', True),
        ('"V2,Oak,ZZ",,', True),
        ('"V2,Oak"', True),
        ("V2;Oak;ZZ", True),
        ("V2\tOak\tZZ", True),
        ("V2;Oak;ZZ,,", True),
        ("2;Oak;ZZ,,", True),
        ("Oak; Elm; Ash,,", False),
        ('"Oak, Elm, Ash",,', False),
        ('"V2,1",Oak,DE', False),
    ],
)
def test_a_row_in_one_cell_is_held(above, line, is_held):
    others = "".join(f"W{n},Ash,DE\n" for n in range(above + 1))
    held = {above + 3: RowFault.ONE_CELL.surplus} if is_held else {}
    assert faults(f"id,name,country\n{others}{line}\n{others}") == held


@pytest.mark.slow
@pytest.mark.parametrize("output", ["csv", "jsonl", "parquet", "xlsx", "xml"])
def test_a_held_row_stays_held_when_it_is_checked_again(fcd, output):
    data = CODES.format('V2;Oak\nWorks;Metz;ZZ\n"V3;Elm;Ulm;DE"')
    first = fcd.check(data, None, "--format", output)
    (held,) = first.out.glob("quarantined.*" if output != "xml" else "*.xml")
    again = fcd.check(held.read_bytes(), None, file=f"again.{output}")
    assert again.json["quarantined"] == 3
    (check,) = again.json["checks"]
    reasons = [example["reason"] for example in check["examples"]]
    assert reasons == [RowFault.CUT.reason, RowFault.CUT.reason, RowFault.ONE_CELL.reason]
