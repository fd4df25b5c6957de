"""Each kind of cell, in each kind of workbook."""

from datetime import date, datetime, time

import pytest

from tests.workbooks.making import ods, read, xls, xlsx, xlsx_of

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


@pytest.mark.parametrize(
    ("cell", "text", "warning"),
    [
        ('<c t="e"><f>1/0</f><v>#DIV/0!</v></c>', "#DIV/0!", "a formula failed"),
        ("<c><f>1+1</f><v/></c>", None, "no stored result"),
        ("<c><f>1+1</f></c>", None, "no stored result"),
        ("<c><f>1+1</f><v>0</v></c>", "0", "never calculated"),
        ("<c><v>1.23456789012345E+18</v></c>", "1234567890123450000", "15 digits"),
        ("<c><v>12345678901234567891</v></c>", "12345678901234567891", "15 digits"),
        ("<c><f>1+1</f><v>2</v></c>", "2", None),
        ('<c t="str"><f>""</f><v></v></c>', None, None),
        ('<c t="d"><v>2024-02-29T00:00:00Z</v></c>', "2024-02-29", None),
        ('<c t="inlineStr"><is><r><t>a</t></r><r><t>_x000D_</t></r></is></c>', "a\r", None),
        ('<c t="inlineStr"><is><t>東</t><rPh><t>ヒガシ</t></rPh></is></c>', "東", None),
    ],
)
def test_xlsx_cells_that_programs_write(cell, text, warning):
    names = '<row><c t="str"><v>id</v></c><c t="str"><v>value</v></c></row>'
    table = read(xlsx_of(f"{names}<row><c><v>1</v></c>{cell}</row>"))
    assert table.collect()["value"].item() == text
    assert len(table.warnings) == bool(warning)
    assert all("sheet 'Data', cell B2: " in each and warning in each for each in table.warnings)


def test_a_number_that_is_no_date_stays_a_number():
    table = read(xlsx([["value"], [(20240229, "yyyy-mm-dd")], [(0, "yyyy-mm-dd")]]))
    assert table.collect()["value"].to_list() == ["20240229", "0"]
    assert "cell A2 and 1 more: a number is formatted as a date" in table.warnings[0]


def test_an_error_in_an_xls():
    table = read(xls([["value"]], then=lambda sheet: sheet.row(1).set_cell_error(0, "#REF!")))
    assert table.collect().item() == "#REF!"
    assert "cell A2: a formula failed" in table.warnings[0]


ODS_STYLES = """
<number:number-style style:name="N1"><number:number number:min-integer-digits="5"/></number:number-style>
<number:number-style style:name="N2"><number:number number:min-integer-digits="6">
  <number:embedded-text number:position="4">-</number:embedded-text></number:number></number:number-style>
<style:style style:name="zip" style:family="table-cell" style:data-style-name="N1"/>
<style:style style:name="heir" style:family="table-cell" style:parent-style-name="zip"/>
<style:style style:name="code" style:family="table-cell" style:data-style-name="N2"/>
"""  # noqa: E501


@pytest.mark.parametrize(
    ("kind", "attributes", "content", "text"),
    [
        ("float", 'office:value="1067" table:style-name="zip"', "", "01067"),
        ("float", 'office:value="1067" table:style-name="heir"', "", "01067"),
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
