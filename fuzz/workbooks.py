"""Makes workbooks for the fuzzer. A zip's checksums would stop nearly every mutation, so
its members are mutated side by side, and packed for each run.
"""

import io
import zipfile
from datetime import date, datetime, time, timedelta

import xlsxwriter
import xlwt

PACKED = ("xlsx", "ods")

_BETWEEN = b"\n@@"
_CELLS = [
    ("Köln", "@"),
    (1067, "00000"),
    (0.19, "0%"),
    (True, "General"),
    (1.5, '0.0 "kg";[Red]-0'),
    (date(2024, 2, 29), "dd.mm.yy"),
    (time(13, 30), "hh:mm"),
    (datetime.fromisoformat("2024-03-01T10:00"), "d h"),
]
_PREFIXES = {name: name for name in ("office", "table", "text", "style")} | {"number": "datastyle"}
_NAMESPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in _PREFIXES.items()
)
_ODS = f"""<office:document-content {_NAMESPACES}><office:automatic-styles>
<number:number-style style:name="N"><number:number number:min-integer-digits="5"/>
</number:number-style><style:style style:name="c" style:family="table-cell"
style:data-style-name="N"/></office:automatic-styles><office:body><office:spreadsheet>
<table:table table:name="S"><table:table-column table:number-columns-repeated="3"/>
<table:table-row><table:table-cell office:value-type="string"><text:p>id<text:s text:c="2"/>x
</text:p></table:table-cell><table:table-cell table:number-columns-spanned="2"
office:value-type="string"><text:p>t</text:p></table:table-cell><table:covered-table-cell/>
</table:table-row><table:table-row table:number-rows-repeated="2"><table:table-cell
table:style-name="c" office:value-type="float" office:value="1067"/><table:table-cell
office:value-type="date" office:date-value="2024-02-29T13:30:00"/><table:table-cell
table:number-columns-repeated="2" office:value-type="time" office:time-value="PT36H00M00S"/>
<table:table-cell table:formula="of:=1" office:value-type="boolean" office:boolean-value="true"/>
</table:table-row><table:table-row><table:table-cell/>
<table:table-cell table:number-rows-spanned="2"
table:formula="of:=SUM([.B2:.B3])" office:value-type="float" office:value="5"><text:p>05</text:p>
</table:table-cell></table:table-row></table:table><table:table table:name="T"><table:table-row>
<table:table-cell><text:p>Read me first</text:p></table:table-cell>
</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"""


def unpacked(archive: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(archive)) as files:
        needed = [name for name in files.namelist() if "theme" not in name and "Props" not in name]
        return _BETWEEN.join(name.encode() + b"\n" + files.read(name) for name in needed)


def packed(members: bytes) -> bytes:
    contents = {}
    for member in members.split(_BETWEEN):
        name, _, content = member.partition(b"\n")
        contents[name.decode("ascii", "ignore").replace("\0", "") or "x"] = content
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as files:
        for name, content in contents.items():
            files.writestr(name[:200], content)
    return archive.getvalue()


def samples() -> list[bytes]:
    kind = "mimetype\napplication/vnd.oasis.opendocument.spreadsheet"
    return [_xlsx(), _xls(), packed(f"{kind}\n@@content.xml\n{_ODS}".encode())]


def _xlsx() -> bytes:
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        for column, (value, style) in enumerate([*_CELLS, (timedelta(hours=36), "[h]:mm")]):
            sheet.write(0, column, f"t{column}")
            sheet.write(1, column, value, book.add_format({"num_format": style}))
        sheet.write_formula(2, 0, "=1/0", None, "#DIV/0!")
        sheet.merge_range(3, 0, 4, 1, "merged")
        sheet.write_formula(5, 1, "=SUBTOTAL(109,B2:B5)", None, 1067)
        other = book.add_worksheet()
        other.merge_range("A1:A2", "id")
        other.merge_range("B1:C1", "group")
        other.write_row("B2", ["a", "b"])
        other.add_table("A3:C5", {"header_row": False, "total_row": True})
        other.write_row("A3", [1, 2, 3])
        other.hide()
    return file.getvalue()


def _xls() -> bytes:
    sheet = (book := xlwt.Workbook()).add_sheet("S")
    for column, (value, style) in enumerate(_CELLS):
        sheet.write(0, column, f"t{column}")
        sheet.write(1, column, value, xlwt.easyxf(num_format_str=style))
    sheet.write_merge(2, 3, 0, 1, "merged")
    sheet.write(4, 1, xlwt.Formula("SUM(B2:B4)"))
    book.add_sheet("Notes").write(0, 0, "Read me first")
    book.save(file := io.BytesIO())
    return file.getvalue()
