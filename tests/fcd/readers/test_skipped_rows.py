"""Totals, footers, units and repeated headers are no records. In doubt, a row is one."""

import random
from itertools import pairwise

import polars as pl
import pytest

from fcd.errors import FcdError, InputError
from fcd.readers import read_table
from fcd.readers.delimited import blocks, regular
from fcd.readers.delimited.segments import SegmentReader, of_whole_file
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.table import ROW, SURPLUS
from tests.support.scoring import read

PARTS = "id,name,weight\nA1,Bolt,2\nA2,Nut,3\n"
FIRMS = "name,country,balance\nHeron,DE,2\nIbis,FR,3\n"
SKIPPED = [
    (PARTS + "Total,,5", {4: "total"}),
    (PARTS + "TOTAL,,99", {4: "total"}),
    (PARTS + ",Summe,5\nA3,Pin,1", {4: "total"}),
    (PARTS + ",,5", {4: "total"}),
    (PARTS + '"Итого","","5,00"', {4: "total"}),
    (PARTS + "Grand Total,2,7", {4: "total"}),
    (PARTS + "*,,5\nA3,Pin,1\n*,,1\n**,,6", {4: "total", 6: "total", 7: "total"}),
    (FIRMS + "Total,,5", {4: "total"}),
    (FIRMS + "FR Total,,5\nOak,PL,4\nTotal East,,4", {4: "total", 6: "total"}),
    (FIRMS + "Zwischensumme,,8\nOak,PL,4", {4: "total"}),
    ("name;sum;unit\nHeron;1.200,50;EUR\nIbis;0,25-;EUR\nGesamt;1.200,25;", {4: "total"}),
    ("name,land,sum,in\nHeron,DE,2,EUR\nIbis,FR,3,EUR\nTotal,,5,EUR", {4: "total"}),
    ("name,balance\nHeron,2\nIbis,3\nTotal,5", {4: "total"}),
    ("id,name,weight\nA1,Bolt,2\nTotal,,2", {3: "total"}),
    (PARTS + "Total,-,5", {4: "total"}),
    (PARTS + "Total,2 items,5", {4: "total"}),
    (PARTS + "Total: 2", {4: "footer"}),
    (PARTS + "Source: Eurostat,,", {4: "footer"}),
    ("id,since,flow,size\n,YYYY-MM-DD,[Nm³/h],millimetres\nA1,2020-01-01,3,4", {2: "units"}),
    (
        "1.1.2026\t\tList\t1\n\n\tNo\tName\tLand\tSum\n\t7\tOak\tDE\t2\n\t8\tElm\tFR\t3\n"
        "*\t\t\t\t9\n1.1.2026\t\tList\t2\n\n\tNo\tName\tLand\tSum\n\t9\tAsh\tPL\t1",
        {1: "title", 6: "total", 7: "page line", 9: "repeated header"},
    ),
    (PARTS + "(2 rows)", {4: "footer"}),
    (PARTS + "\n2 rows selected.", {5: "footer"}),
    (PARTS + "(1,200 rows affected)", {4: "footer"}),
    (PARTS + "Total records: 2,,", {4: "footer"}),
    (PARTS + "TRAILER,2,", {4: "footer"}),
    (PARTS + "*** End of report ***,,", {4: "footer"}),
    (PARTS + "Generated on 2026-03-01 by ERP,,", {4: "footer"}),
    ("id\nA1\nA2\n(2 rows)", {4: "footer"}),
    (PARTS + ",,Page 1 of 2\nA3,Pin,1", {4: "page line"}),
    (PARTS + "--,----,------\nA3,Pin,1", {4: "dashes"}),
    ("id\n-----\nA1\nA2", {2: "dashes"}),
    (PARTS + "id,name,weight\nA3,Pin,1", {4: "repeated header"}),
    (PARTS + '\ufeff"ID","Name","Weight"\nA3,Pin,1', {4: "repeated header"}),
    ("id,name,weight\n,,[kg]\nA1,Bolt,2", {2: "units"}),
    ("id,size,weight\n-,mm,in kg\nA1,4,2", {2: "units"}),
    (PARTS + "id,name,weight\n,,kg\nA3,Pin,1", {4: "repeated header", 5: "units"}),
    (
        f"Parts list 1,,\n\n{PARTS}Parts list 2,,\n\n{PARTS}",
        {1: "title", 6: "page line", 8: "repeated header"},
    ),
]
RECORDS = [
    FIRMS + "Total,FR,5",
    FIRMS + "Total,,7",
    FIRMS + "Total,,",
    FIRMS + "Total,,50",
    FIRMS + "Total Energies,,9",
    FIRMS + "Total Energies,,5",
    "name,land,days\nHeron,DE,30\nTotal,,30",
    "name,land,a,b,c\nHeron,DE,1,7,4\nIbis,FR,1,9,4\nTotal,,2,8,4",
    FIRMS + "Sum,TO,5",
    FIRMS + "*,,9",
    FIRMS + "5 Records,,",
    FIRMS + "Page 3,GB,1",
    FIRMS + "name,DE,1",
    FIRMS + ",,7",
    FIRMS + ",---,",
    FIRMS + "-,-,-",
    FIRMS + "Source: Water Co,,\nOak,PL,4",
    PARTS + "A3,Total,5",
    PARTS + "A3,(30 rows),",
    "name,balance\nHeron,2\nIbis,3\nTotal,5\nShell,9",
    "name,balance\nHeron,2\nIbis,3\nTotal,6",
    "name,city,land,sum\nHeron,Pau,FR,2\nIbis,Lyon,FR,3\nTotal,,FR,5",
    "name,land,sum\nHeron,DE,0\nIbis,FR,0\nTotal,,0",
    "id,name,weight\n,,n/a\nA1,Bolt,2",
    "id,name,weight\n,,[withheld]\nA1,Bolt,2",
    "id,name,weight\n,,heavy\nA1,Bolt,2",
    "id,unit,weight\n,kg,\nA1,g,2",
    "line,position\nHeading,1\nItem,5\nSubtotal,3\nTax,4",
    FIRMS + "Printed on 100% paper,,",
    "word\nword\n---\nTotal",
]


@pytest.fixture(params=["by its text", "by its outline"])
def _either_way(request, monkeypatch):
    if request.param == "by its outline":
        monkeypatch.setattr(regular, "_WORTH_A_TIDY_TEST", 0)


def skipped_in(table):
    return {each["row"]: each["kind"] for each in table.reading.get("skipped", [])}


@pytest.mark.usefixtures("_either_way")
@pytest.mark.parametrize("piece", [16, 2**20])
@pytest.mark.parametrize(("content", "skipped"), [*SKIPPED, *((each, {}) for each in RECORDS)])
def test_each_filled_row_is_a_record_or_is_listed(monkeypatch, content, skipped, piece):
    monkeypatch.setattr(blocks, "PIECE_BYTES", piece)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", piece)
    table = read(f"{content}\n")
    filled = {number for number, line in enumerate(content.split("\n"), 1) if line}
    records = filled - {table.reading["header_row"], *skipped}
    assert skipped_in(table) == skipped
    assert set(pl.concat(table.batches())[ROW]) == records
    assert (table.warnings, table.shape.has_surplus) == ([], False)


def test_a_star_is_a_key_of_a_printed_list_unless_it_has_figures():
    table = read("|id|text|sum|\n-------------\n|* |    |   |\n|A1|Bolt|  2|\n|* |    |  2|\n")
    assert skipped_in(table) == {2: "dashes", 5: "total"}


def test_a_joined_file_with_other_columns_is_refused():
    with pytest.raises(InputError, match="row 4: another header starts here"):
        read(f"{PARTS}name,id,weight\nPin,A3,1\n")


def test_the_report_lists_them_without_their_text(fcd):
    fcd.write("set/a.csv", f"{PARTS}Total,,5\n")
    fcd.write("set/b.csv", PARTS + "id,name,weight\nA3,Pin,1\n" * 150)
    done = fcd("check", "set", "--out", "out")
    assert "Skipped 151 rows that are no records: set/a.csv, row 4 (total);" in done.stdout
    page = (fcd.folder / "out/report.html").read_text()
    assert "set/b.csv, row 200 (repeated header); and 51 more." in page
    assert "Total" not in (fcd.folder / "out/report.json").read_text()


def _records(table, shift=0):
    rows = (row for batch in table.batches() for row in batch.to_dicts())
    return [(row[ROW] + shift, row["c0"], row["c2"], row.get(SURPLUS)) for row in rows]


@pytest.mark.parametrize("seed", range(6))
def test_segments_give_what_the_whole_file_gives(seed):
    chance = random.Random(seed)
    odd = [
        "id,name,note",
        "",
        "V1,Oak\nWorks,x",
        "V2,Elm,call\nback",
        "V3",
        '"V4,Ash,y"',
        "(9 rows)",
    ]
    lines = [chance.choice(odd) if chance.random() < 0.2 else f"W{n},Fir,z" for n in range(60)]
    source = Source("in.csv", "\n".join(["Parts of 2024", "id,name,note", *lines, ""]).encode())
    whole, segmenting = read_table(source), SegmentReader.of(source, ReadOptions())
    bounds = pairwise([*range(0, source.size, 90), source.size])
    segments = [segmenting.read(source, start, end) for start, end in bounds]
    shifts = segmenting.row_shifts(segments, [len(_records(each)) for each in segments])
    assert [row for each in map(_records, segments, shifts) for row in each] == _records(whole)
    assert of_whole_file(segments, shifts).reading == whole.reading


def test_a_segment_does_not_judge_a_total():
    source = Source("in.csv", (PARTS + "A3,Pin,1\n" * 20 + "Total,,25\n").encode())
    with pytest.raises(FcdError, match="may be a total"):
        SegmentReader.of(source, ReadOptions()).read(source, 100, source.size)
