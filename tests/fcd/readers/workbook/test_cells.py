"""Each kind of cell, in each kind of workbook."""

import re
import struct
from datetime import date, datetime, time

import pytest

from fcd.errors import InputError
from fcd.tables.table import SURPLUS
from tests.fcd.readers.workbook.making import (
    Formula,
    held,
    ods,
    parts_of,
    read,
    xls,
    xlsx,
    xlsx_of,
    zipped,
)

CELLS = [
    (1067, "00000", "01067"),
    (0, "00000", "00000"),
    (1067.5, "00000", "01067.5"),
    (-5, "000;-000", "-005"),
    (12345678, "000-00-0000", "012-34-5678"),
    (1234567890, r"000\.000\.000\-00", "012.345.678-90"),
    (1067, r"[<=99999]00000;00000\-0000", "01067"),
    (10671234, r"[<=99999]00000;00000\-0000", "01067-1234"),
    (301234, r"\0#########", "0301234"),
    (42, '"K-"00000', "K-00042"),
    (1067, "0####", "01067"),
    (1067, "0????", "01067"),
    (1067, "#0000", "1067"),
    (5, "0#", "05"),
    (199001234, '0#" "##" "##" "##" "##', "01 99 00 12 34"),
    (199001234, r"0#\.##\.##\.##\.##", "01.99.00.12.34"),
    (12345678, "0##-##-####", "012-34-5678"),
    (1234567000195, r"00\.000\.000\/0000\-00", "01.234.567/0001-95"),
    (301234, '"0"General', "0301234"),
    (1067, "[$-407]0####;@", "01067"),
    (1067, "[Blue]0####_);[Red]-0;0", "01067"),
    (0, '00000;-00000;"none"', "0"),
    (123456, "[>99999]0;0####", "123456"),
    (1067, "[>99999]0;0####", "01067"),
    (date(2024, 2, 29), '[=0]"";dd.mm.yyyy', "2024-02-29"),
    (0, '[=0]"";dd.mm.yyyy', "0"),
    (5, "##0", "5"),
    (5, "??0.0?", "5"),
    (1234, "# ##0", "1234"),
    (5, "0/100", "5"),
    (1.5, "0 ?/?", "1.5"),
    (1.5, "# 00/00", "1.5"),
    (5551234, "(###) ###-####", "5551234"),
    (1.1, "00.00", "01.10"),
    (1234.567, '#,##0.00 "€"', "1234.567"),
    (5, '0 "days"', "5"),
    (5, "[Red]0.00", "5"),
    (0.19, "0%", "0.19"),
    (0.1 + 0.2, "General", "0.3"),
    (1e-7, "General", "0.0000001"),
    (4006381333931, "General", "4006381333931"),
    (400638133393100, "0.00E+00", "400638133393100"),
    (date(2024, 2, 29), "dd.mm.yyyy", "2024-02-29"),
    (date(2024, 3, 1), "[$-407]mmmm;@", "2024-03-01"),
    (date(9999, 12, 31), "m/d/yy", "9999-12-31"),
    (datetime(2024, 2, 29, 13, 30, 5), "yyyy-mm-dd hh:mm", "2024-02-29T13:30:05"),
    (time(13, 30), "h:mm AM/PM", "13:30:00"),
    (time(0, 0), "hh:mm", "00:00:00"),
    (1.5, "[h]:mm", "36:00:00"),
    (True, "General", "true"),
    ("0042", "@", "0042"),
    (" a\tb\nc ", "General", " a\tb\nc "),
]


@pytest.mark.parametrize("make", [xlsx, xls])
@pytest.mark.parametrize("is_1904", [False, True])
def test_cells_read_as_they_are_meant(make, is_1904):
    table = read(make([["value"], *([cell[:2]] for cell in CELLS)], is_1904=is_1904))
    assert table.collect()["value"].to_list() == [cell[2] for cell in CELLS]
    assert table.warnings == []


@pytest.mark.parametrize(
    ("serial", "text"),
    [(1, "1900-01-01"), (59, "1900-02-28"), (61, "1900-03-01"), (0.5, "12:00:00")],
)
def test_the_first_days_of_1900(serial, text):
    assert read(xlsx([["value"], [(serial, "yyyy-mm-dd")]])).collect().item() == text


def _with_cell(cell):
    names = '<row><c t="str"><v>id</v></c><c t="str"><v>value</v></c></row>'
    return xlsx_of(f"{names}<row><c><v>1</v></c>{cell}</row>")


@pytest.mark.parametrize(
    ("cell", "text", "fault"),
    [
        ('<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', "#DIV/0!", '["(error)"]'),
        ("<c><v>1.23456789012345E+18</v></c>", "1234567890123450000", '["(long number)"]'),
        ("<c><v>4111111111111110</v></c>", "4111111111111110", '["(long number)"]'),
        ("<c><v>12345678901234568</v></c>", "12345678901234568", '["(long number)"]'),
        ("<c><v>4111111111111111</v></c>", "4111111111111111", None),
        ("<c><v>411111111111110</v></c>", "411111111111110", None),
        ("<c><f>1+1</f><v>2</v></c>", "2", None),
        ('<c t="str"><f>""</f><v></v></c>', None, None),
        ('<c t="d"><v>2024-02-29T00:00:00Z</v></c>', "2024-02-29", None),
        ('<c t="inlineStr"><is><r><t>a</t></r><r><t>_x000D_</t></r></is></c>', "a\r", None),
        ('<c t="inlineStr"><is><t>東</t><rPh><t>ヒガシ</t></rPh></is></c>', "東", None),
    ],
)
def test_xlsx_cells_that_programs_write(cell, text, fault):
    table = read(_with_cell(cell))
    assert (table.collect()["value"].item(), held(table), table.warnings) == (text, [fault], [])


UNCALCULATED = {
    "an empty result": lambda: _with_cell("<c><f>1+1</f><v/></c>"),
    "no result": lambda: _with_cell("<c><f>1+1</f></c>"),
    "a zero in its place": lambda: _with_cell("<c><f>1+1</f><v>0</v></c>"),
    "in a row of its own": lambda: xlsx([["id", "value"], [None, Formula("1+1", "")]]),
    "of text in an xls": lambda: xls([["id", "value"], [1, Formula("UPPER(A2)", 0)]]),
    "in an xls": lambda: xls([["id", "value"], [1, Formula("A2*1.19", 0)]]),
}


@pytest.mark.parametrize("case", UNCALCULATED)
def test_a_formula_that_was_never_calculated_is_refused(case):
    with pytest.raises(InputError, match="sheet 'Data', cell B2: its formula was never calculated"):
        read(UNCALCULATED[case]())


def test_a_row_in_one_cell_is_held_as_in_delimited_text():
    rows = [["id", "name", "land"], ["S1", "Ada", "DE"], ["S2;Bo;ZZ"], ["Oak, Elm, Ash"]]
    (batch,) = read(xlsx(rows)).batches()
    assert batch[SURPLUS].to_list() == [None, '["(one cell)"]', None]


def test_a_formula_in_a_title_needs_no_result():
    rows = [["Printed:", Formula("TODAY()", 0)], [], ["id", "name"], ["S1", "Ada"]]
    assert read(xlsx(rows)).collect().rows() == [("S1", "Ada")]


def test_a_number_that_is_no_date_stays_a_number():
    table = read(xlsx([["value"], [(20240229, "yyyy-mm-dd")], [(0, "yyyy-mm-dd")]]))
    assert (table.collect()["value"].to_list(), table.warnings) == (["20240229", "0"], [])


def test_a_record_with_an_error_stays_held_when_it_is_checked_again(fcd):
    rows = [["id", "name"], ["S1"], ["S2", "Bo"]]
    content = xls(rows, then=lambda sheet: sheet.row(1).set_cell_error(1, "#REF!"))
    done = fcd.check(content, file="in.xls")
    assert (done.column("name"), done.column("dq_findings")) == (
        ["#REF!", "Bo"],
        ["record.shape", ""],
    )
    assert "the error of a formula" in done.stdout
    assert fcd.check((done.out / "quarantined.csv").read_bytes()).quarantined == [1]


@pytest.mark.parametrize("number", [14, 22, 46, 50])
def test_a_workbooks_own_format_wins_over_the_built_in_one_of_its_number(number):
    rows = [["zip"], [(1067, "00000")]]
    parts = parts_of(xlsx(rows))
    parts["xl/styles.xml"] = parts["xl/styles.xml"].replace(b'"164"', b'"%d"' % number)
    assert read(zipped(parts)).collect().item() == "01067"

    content = xls(rows)
    key = content[content.index(b"\x05\x00\x0000000") - 2 :][:2]
    content, changed = re.subn(
        rb"(\x1e\x04\x0a\x00|\xe0\x00\x14\x00..)" + re.escape(key),
        lambda match: match[1] + bytes([number, 0]),
        content,
    )
    assert (changed, read(content).collect().item()) == (2, "01067")


@pytest.mark.parametrize("count", [0, 2, 9999, 2**32 - 1])
def test_an_xls_file_that_miscounts_its_strings(count):
    names = [f"Supplier {'x' * (number % 50)}{number}" for number in range(400)]
    content = xls([["name"], *([name] for name in names)], Notes=[["Read me"]])
    true = struct.pack("<II", 402, 402)
    assert content.count(true) == 1
    wrong = content.replace(true, struct.pack("<II", count, count))
    assert read(wrong).collect()["name"].to_list() == names


ODS_STYLES = """
<number:number-style style:name="N1"><number:number number:min-integer-digits="5"/></number:number-style>
<number:number-style style:name="N2"><number:number number:min-integer-digits="6">
  <number:embedded-text number:position="4">-</number:embedded-text></number:number></number:number-style>
<number:text-style style:name="N3"><number:text-content/>
  <style:map style:condition="value()&gt;=0" style:apply-style-name="N1"/></number:text-style>
<style:style style:name="either" style:family="table-cell" style:data-style-name="N3"/>
<style:style style:name="zip" style:family="table-cell" style:data-style-name="N1"/>
<style:style style:name="heir" style:family="table-cell" style:parent-style-name="zip"/>
<style:style style:name="code" style:family="table-cell" style:data-style-name="N2"/>
"""  # noqa: E501


@pytest.mark.parametrize(
    ("kind", "attributes", "content", "text"),
    [
        ("float", 'office:value="1067" table:style-name="zip"', "", "01067"),
        ("float", 'office:value="1067" table:style-name="heir"', "", "01067"),
        ("float", 'office:value="1067" table:style-name="either"', "", "01067"),
        ("float", 'office:value="199001234"', "<text:p>01 99 00 12 34</text:p>", "01 99 00 12 34"),
        ("float", 'office:value="5"', "<text:p>0.005</text:p>", "5"),
        ("float", 'office:value="12345" table:style-name="code"', "", "01-2345"),
        ("float", 'office:value="4006381333931"', "<text:p>4.01E+12</text:p>", "4006381333931"),
        ("float", 'office:value="1" table:formula="of:=TRUE()"', "", "true"),
        ("percentage", 'office:value="0.19"', "<text:p>19%</text:p>", "0.19"),
        ("date", 'office:date-value="2024-02-29"', "<text:p>29.02.24</text:p>", "2024-02-29"),
        ("date", 'office:date-value="32767-12-31"', "", "32767-12-31"),
        ("time", 'office:time-value="PT13H30M00S"', "", "13:30:00"),
        ("boolean", 'office:boolean-value="false"', "<text:p>FALSCH</text:p>", "false"),
        (
            "string",
            "",
            "<office:annotation><text:p>a comment</text:p></office:annotation>"
            '<text:p>a<text:s text:c="2"/><text:span>b</text:span><text:tab/></text:p>'
            "<text:p>c</text:p>",
            "a  b\t\nc",
        ),
    ],
)
def test_ods_cells(kind, attributes, content, text):
    cell = f'<table:table-cell office:value-type="{kind}" {attributes}>{content}</table:table-cell>'
    rows = f'<table:table-row table:number-rows-repeated="2">{cell}</table:table-row>'
    assert read(ods(rows, ODS_STYLES)).collect()["value"].to_list() == [text, text]


def test_typed_cells_have_one_reading_and_text_has_the_rules(fcd):
    rows = [["n", "day"], [1.234, (date(2024, 2, 1), "d/m/yy")], ["1.234", "01.02.2024"]]
    rules = """
    decimal: ","
    date_format: "%d.%m.%Y"
    rules:
      - {term: n, type: number, max: 2}
      - {term: day, type: date, min: 2024-02-01, max: 2024-02-01}
    """
    done = fcd.check(xlsx(rows), rules, file="in.xlsx")
    assert done.column("dq_findings") == ["", "n.max"]
