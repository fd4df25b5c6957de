"""A date that is formatted as a time, as LibreOffice saves it."""

import pytest

from tests.fcd.readers.workbook.making import ods, read

ELAPSED = 'number:truncate-on-overflow="false"'
FROM_1904 = (
    '<table:calculation-settings><table:null-date table:date-value="1904-01-01"/>'
    "</table:calculation-settings>"
)


@pytest.mark.parametrize(
    ("stored", "overflow", "settings", "text"),
    [
        ("PT1051971H03M59.999999944S", "", "", "2020-01-02T03:04:00"),
        ("PT1016883H04M00S", "", FROM_1904, "2020-01-02T03:04:00"),
        ("PT1051971H04M00S", ELAPSED, "", "1051971:04:00"),
        ("PT36H00M00S", "", "", "36:00:00"),
    ],
)
def test_a_time_keeps_its_date(stored, overflow, settings, text):
    styles = (
        f'<number:time-style style:name="N" {overflow}><number:hours/></number:time-style>'
        '<style:style style:name="c" style:family="table-cell" style:data-style-name="N"/>'
    )
    cell = f'table:style-name="c" office:value-type="time" office:time-value="{stored}"'
    row = f"<table:table-row><table:table-cell {cell}/></table:table-row>"
    assert read(ods(row, styles, settings)).collect()["value"].item() == text
