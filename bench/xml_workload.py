"""Workload W as a master data message."""

from xml.sax.saxutils import quoteattr

import polars as pl


def data_element(row):
    pairs = (
        f'<property-value property-ref="{term}"><controlled-value value-ref={quoteattr(value)}/>'
        "</property-value>"
        for term, value in row.items()
    )
    return f"<data>{''.join(pairs)}</data>"


def write_message(folder):
    """Beside the CSV that `make_workload` has written."""
    records = pl.read_csv(folder / "suppliers.csv", infer_schema=False).fill_null("")
    with (folder / "suppliers.xml").open("w", encoding="utf-8") as file:
        file.write('<md xmlns="urn:fcd:md:1">\n')
        file.write('<head><type-message type="FCD.MEASURE130"/></head>\n')
        file.writelines(f"{data_element(row)}\n" for row in records.iter_rows(named=True))
        file.write("</md>\n")
    return folder / "suppliers.xml"
