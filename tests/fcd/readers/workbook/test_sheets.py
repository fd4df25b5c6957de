"""Which sheet and which header are read, and what is refused."""

import gzip
import io
import json
import random
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from fcd.errors import InputError, LimitError
from fcd.limits import Limits
from tests.fcd.readers.workbook.making import (
    MAIN,
    held,
    ods,
    ods_of,
    parts_of,
    read,
    xls,
    xlsx,
    xlsx_of,
    zipped,
)

ROWS = [["id", "name"], ["S1", "Ada"], ["S2", "Bo"]]
RECORDS = [("S1", "Ada"), ("S2", "Bo")]
both_kinds = pytest.mark.parametrize("make", [xlsx, xls])


@both_kinds
@pytest.mark.parametrize(
    "rows",
    [
        [["Suppliers"], [], *ROWS, [], ["S3"], ["S4", "Cy", None, "more"]],
        [["id", None, "name"], ["S1", None, "Ada"], [" "], ["S2", None, "Bo"]],
        [["id", None, "name"], ["S1", "x", "Ada"]],
    ],
)
def test_a_sheet_reads_like_its_csv(make, rows):
    text = "".join(",".join(cell or "" for cell in row) + "\n" for row in rows)
    sheet, csv = read(make(rows)), read(text.encode())
    csv.shape = replace(csv.shape, has_short_rows=False)  # no row of a sheet lacks a cell
    assert sheet.shape == csv.shape
    assert [b.drop("tidy").rows() for b in sheet.batches()] == [
        b.drop("tidy").rows() for b in csv.batches()
    ]
    for key in ("header_row", "empty_rows"):
        assert sheet.reading[key] == csv.reading[key]


@both_kinds
def test_a_table_away_from_the_corner(make):
    rows = [[], [None, None, "Suppliers"], *([None, None, *row] for row in ROWS)]
    assert read(make(rows)).collect().to_dicts()[0] == {"id": "S1", "name": "Ada"}
    assert read(make(rows), header_row=4).collect().columns == ["S1", "Ada"]
    assert read(make(rows[3:]), columns=("a", "b")).collect()["b"].to_list() == ["Ada", "Bo"]


@both_kinds
def test_the_first_visible_sheet_with_cells_is_read(make):
    table = read(make(ROWS, Empty=[], Lists=[["KG"]], hidden=["Lists"]))
    assert (table.reading["sheet"], table.collect().rows()) == ("Data", RECORDS)
    assert table.warnings == []


@both_kinds
def test_a_sheet_by_name_or_number(make):
    content = make(ROWS, Notes=[["read me"]])
    assert "read from 'Data', not from 'Notes'" in read(content).warnings[0]
    for sheet in ("Data", "data", "2"):
        table = read(content, sheet=sheet)
        assert (table.collect().rows(), table.warnings) == (RECORDS, [])
    with pytest.raises(InputError, match="no sheet '3', only 'Notes', 'Data'"):
        read(content, sheet="3")


def test_a_hidden_sheet_in_an_ods():
    row = (
        "<table:table-row><table:table-cell><text:p>x</text:p></table:table-cell></table:table-row>"
    )
    style = (
        '<style:style style:name="h"><style:table-properties table:display="false"/></style:style>'
    )
    hidden = f'<table:table table:name="Lists" table:style-name="h">{row}</table:table>'
    table = read(ods(row, style, hidden))
    assert (table.reading["sheet"], table.collect().to_dicts()) == ("Data", [{"value": "x"}])


@pytest.mark.parametrize("make", [xlsx, xls, ods_of])
def test_cells_that_are_merged_downward_count_for_each_row(make):
    rows = [
        ["Suppliers"],
        ["id", "name", "city"],
        ["S1", "Cy"],
        ["S2"],
        ["S3"],
        [],
        ["S4", None, "Ulm"],
    ]
    table = read(make(rows, merges=["A1:C1", "B3:C6"]))
    expected = [("S1", "Cy", None), ("S2", "Cy", None), ("S3", "Cy", None), ("S4", None, "Ulm")]
    assert (table.collect().rows(), table.warnings) == (expected, [])


def test_the_content_decides_and_not_the_name():
    assert read(gzip.compress(xlsx(ROWS)), "in.xls.gz").reading["format"] == "xlsx"
    assert read(xls(ROWS), "in.csv").reading["format"] == "xls"
    assert read(b"id\tname\nS1\tAda\n", "in.xls").collect().rows() == RECORDS[:1]


def _encrypted_xls():
    """The record that follows the first one becomes FILEPASS."""
    content = xls(ROWS)
    after_first = content.index(b"\x09\x08\x10\x00") + 20
    return content[:after_first] + b"\x2f\x00" + content[after_first + 2 :]


def _encrypted_xlsx():
    """A compound document whose one stream has the name that Office gives it."""
    content, name = bytearray(xls(ROWS)), "EncryptedPackage\0".encode("utf-16-le")
    entry = content.index("Workbook".encode("utf-16-le"))
    content[entry : entry + 66] = name.ljust(64, b"\0") + bytes([len(name), 0])
    return bytes(content)


REFUSED = {
    "a password on an xls": (_encrypted_xls, "protected by a password"),
    "a password on an xlsx": (_encrypted_xlsx, "protected by a password"),
    "a password on an ods": (
        lambda: zipped({"content.xml": "?", "META-INF/manifest.xml": "<m><encryption-data/></m>"}),
        "protected by a password",
    ),
    "a cut xlsx": (lambda: xlsx(ROWS)[:-200], "damaged or cut off"),
    "a cut xls": (lambda: xls(ROWS)[:1500], "damaged or cut off"),
    "no cells": (lambda: xlsx([]), "the sheet is empty"),
    "one name twice": (lambda: xlsx([["id", "ID"], [1, 2]]), "row 1: columns 1 and 2"),
    "no number": (lambda: xlsx_of('<row r="3"><c r="B3"><v>x</v></c></row>'), "cell B3"),
    "no such string": (lambda: xlsx_of('<row><c t="s"><v>-1</v></c></row>'), "cell A1"),
    "rows out of order": (lambda: xlsx_of('<row r="3"/><row r="2"/>'), "row 2 follows row 3"),
    "depth": (lambda: xlsx_of("<a>" * 20_000 + "</a>" * 20_000), "nested too deep"),
    "entities": (
        lambda: zipped(
            parts_of(xlsx(ROWS)) | {"xl/styles.xml": '<!DOCTYPE a [<!ENTITY b "">]><a/>'}
        ),
        "DOCTYPE",
    ),
    "an archive": (lambda: zipped({"in.csv": "a\n1\n"}), "no workbook; unpack it"),
    "xlsb": (lambda: zipped({"xl/workbook.bin": ""}), "xlsb; save it as xlsx"),
    "a page": (lambda: b"<html><table><tr><td>a", "a web page"),
    "XML 2003": (
        lambda: b'<Workbook xmlns="urn:schemas-microsoft-com:office:spreadsheet"/>',
        "a workbook saved as XML",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals_name_the_cause(case):
    make, cause = REFUSED[case]
    with pytest.raises(InputError, match=cause):
        read(make())


def test_a_senders_limits_hold_for_what_is_unpacked():
    content = xlsx([["name"], ["ä" * 3000]])
    with pytest.raises(LimitError, match=r"row 2: .*max_value_bytes"):
        read(content, limits=Limits(value_bytes=5999))
    with pytest.raises(LimitError, match="max_message_bytes"):
        read(content, limits=Limits(message_bytes=len(content) + 1))


@pytest.mark.parametrize("kind", ["xlsx", "xls"])
@pytest.mark.slow
def test_damage_is_never_a_crash(kind):
    chance, outcomes = random.Random(1), set()
    parts = parts_of(xlsx(ROWS)) if kind == "xlsx" else {"": xls(ROWS)}
    for _ in range(150):
        name = chance.choice(sorted(parts))
        content = bytearray(parts[name])
        for _ in range(chance.choice([1, 1, 20])):
            content[chance.randrange(8, len(content))] = chance.choice(b'019aZ"\0\xff')
        try:
            read(zipped(parts | {name: bytes(content)}) if name else bytes(content)).collect()
            outcomes.add("read")
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def _bombs():
    text = random.Random(1).randbytes(16_000).hex()
    cell = '<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="16384"/>'  # noqa: E501
    spaces = '<table:table-cell><text:p><text:s text:c="2000000000"/></text:p></table:table-cell>'
    padded = f'<worksheet xmlns="{MAIN}">{" " * 2**26}</worksheet>'
    return {
        "packed.xlsx": zipped(parts_of(xlsx(ROWS)) | {"xl/worksheets/sheet1.xml": padded}),
        "shared.xlsx": xlsx_of(
            '<row><c t="s"><v>0</v></c></row>' * 99_999, f"<si><t>{text}</t></si>"
        ),
        "far.xlsx": xlsx_of('<row><c r="XFD1"><v>1</v></c></row>' * 99_999),
        "repeated.ods": ods(
            f'<table:table-row table:number-rows-repeated="1048575">{cell}</table:table-row>'
        ),
        "spaces.ods": ods(f"<table:table-row>{spaces}</table:table-row>"),
        "rows.csv.gz": gzip.compress(b"a,b\n" * 2**24),
    }


_UNDER_A_CAP = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
from fcd_app.cli.tuning import tune_process
tune_process()
from fcd_app.cli import run
print(json.dumps([run(["check", name, "--out", "out"]) for name in sys.argv[1:]]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.slow
def test_bombs_are_refused_and_a_far_cell_is_read_under_a_memory_cap(fcd):
    bombs = [fcd.write(name, content) for name, content in _bombs().items()]
    sparse = fcd.write("sparse.xlsx", xlsx(ROWS, then=lambda sheet: sheet.write("XFD1048576", "x")))
    command = [sys.executable, "-c", _UNDER_A_CAP, *bombs, sparse]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout.splitlines()[-1]) == [2] * len(bombs) + [1]
    assert done.stderr.count("compression ratio") == len(bombs)
    report = json.loads((fcd.folder / "out/report.json").read_text())
    assert (report["passed"], report["reading"]["empty_rows"]) == (2, 1_048_572)


def test_a_folder_of_workbooks_of_which_one_is_open(fcd):
    fcd.write("in/a.xlsx", xlsx(ROWS))
    fcd.write("in/~$a.xlsx", b"\x03Ada\0\0")
    fcd.write("in/b.xls", xls([["name", "id"], ["Cy", (3, "00")]]))
    assert fcd("check", "in", "--out", "out").column("id") == ["S1", "S2", "03"]


@both_kinds
def test_a_csv_file_that_stands_in_one_column_is_refused(make):
    sheet = make([["id;name;country"], ["S1;Ada;DE"], ["S2;Bo;FR"]])
    with pytest.raises(InputError, match="one column, but its rows hold ';'"):
        read(sheet)
    assert read(sheet, header_row=1, columns=("text",)).collect().height == 2


def in_row(cells):
    return f"<table:table-row>{cells}</table:table-row>"


def xlsx_with(old, new, part="xl/worksheets/sheet1.xml"):
    parts = parts_of(xlsx(ROWS, merges=["A5:B5"], Other=ROWS, hidden=["Other"]))
    return zipped({**parts, part: parts[part].replace(old, new)})


def repacked(method=zipfile.ZIP_STORED, without=""):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in parts_of(xlsx(ROWS)).items():
            if name != without:
                archive.writestr(name, content)
    return file.getvalue()


DATA_SHEET = "xl/worksheets/sheet2.xml"
ODS_CELL = "<table:table-cell {}><text:p>x</text:p></table:table-cell>"
BROKEN = {
    "two cells in one column": lambda: xlsx_with(b'r="B2"', b'r="A2"', DATA_SHEET),
    "'ABCD' is no column": lambda: xlsx_with(b'r="B2"', b'r="ABCD2"', DATA_SHEET),
    "more than 16,?384": lambda: xlsx_with(b'r="B2"', b'r="XFE2"', DATA_SHEET),
    "no range of cells": lambda: xlsx_with(b"A5:B5", b"A5:B", DATA_SHEET),
    "two sheets have one name": lambda: xlsx_with(b'"Other"', b'"Data"', "xl/workbook.xml"),
    "lacks its part": lambda: repacked(without="xl/worksheets/sheet1.xml"),
    "no spreadsheet uses": lambda: repacked(zipfile.ZIP_BZIP2),
    "holds a table": lambda: ods(in_row("<table:table-cell><table:table/></table:table-cell>")),
    "repeated -1 times": lambda: ods(in_row(ODS_CELL.format('table:number-columns-repeated="-1"'))),
    "16,?384 columns": lambda: ods(
        in_row(ODS_CELL.format('table:number-columns-repeated="16385"'))
    ),
    "A2": lambda: ods(in_row(ODS_CELL.format('office:value-type="time" office:time-value="x"'))),
}


@pytest.mark.parametrize("says", BROKEN)
def test_a_workbook_that_no_spreadsheet_writes_is_refused(says):
    with pytest.raises(InputError, match=says):
        read(BROKEN[says](), sheet="Data")


def test_an_ods_cell_takes_its_columns_style_from_the_shared_styles():
    cell = '<table:table-cell office:value-type="float" office:value="{}"/>'
    columns = (
        '<table:table-column table:number-columns-repeated="2"/>'
        '<table:table-column table:default-cell-style-name="code"/>'
    )
    styles = (
        '<number:number-style style:name="N"><number:number number:min-integer-digits="5"'
        ' number:decimal-places="2"/></number:number-style>'
        '<style:style style:name="code" style:family="table-cell" style:data-style-name="N"/>'
    )
    parts = parts_of(ods_of([["a", "b", "c"]]))
    content = parts["content.xml"].decode()
    content = content.replace("<table:table-row>", columns + "<table:table-row>")
    parts["content.xml"] = content.replace(
        "</table:table>", in_row(cell.format(7.5) * 3) + "</table:table>"
    )
    opening = content.partition(">")[0].replace("document-content", "document-styles")
    parts["styles.xml"] = (
        f"{opening}><office:styles>{styles}</office:styles></office:document-styles>"
    )
    assert read(zipped(parts)).collect().rows() == [("7.5", "7.5", "00007.50")]


def test_an_error_in_an_ods_cell_holds_its_record_back():
    calc = "urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0"
    error = ODS_CELL.format(f'xmlns:c="{calc}" c:value-type="error"').replace(">x<", ">Err:502<")
    table = read(ods(in_row(ODS_CELL.format("")) + in_row(error)))
    assert [bool(each) for each in held(table)] == [False, True]


def test_an_ods_formula_without_a_result_is_refused():
    with pytest.raises(InputError, match="formula"):
        read(ods(in_row('<table:table-cell table:formula="of:=1+1"/>')))
