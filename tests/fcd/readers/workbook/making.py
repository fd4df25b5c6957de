"""Small workbooks of each kind, also such as no library would write; and a look inside them."""

import csv
import io
import re
import zipfile
from typing import NamedTuple
from xml.sax.saxutils import escape

import polars as pl
import xlsxwriter
import xlwt
from lxml import etree
from openpyxl.utils import range_boundaries
from python_calamine import CalamineWorkbook

from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source

MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
_ODF = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for prefix, name in {
        "office": "office",
        "table": "table",
        "text": "text",
        "style": "style",
        "number": "datastyle",
    }.items()
)


class Formula(NamedTuple):
    text: str
    result: int
    """An xls file gets none, because xlwt cannot write it."""


def _cells(rows):
    """A cell is a value, or a value and its number format."""
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell is not None:
                yield row, column, *(cell if type(cell) is tuple else (cell, "General"))


def xlsx(rows, *, hidden=(), is_1904=False, then=None, merges=(), **sheets):
    """`sheets` come before the one that has `rows`, and `merges` such as `A1:B1`."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"date_1904": is_1904, "in_memory": True}) as book:
        for name, its_rows in {**sheets, "Data": rows}.items():
            sheet = book.add_worksheet(name)
            for area in merges if name == "Data" else ():
                sheet.merge_range(area, "")
            for row, column, value, code in _cells(its_rows):
                if isinstance(value, Formula):
                    sheet.write_formula(row, column, value.text, None, value.result)
                else:
                    sheet.write(row, column, value, book.add_format({"num_format": code}))
            if name in hidden:
                sheet.hide()
            else:
                sheet.activate()
        if then:
            then(sheet)
    return file.getvalue()


def xls(rows, *, hidden=(), is_1904=False, then=None, merges=(), **sheets):
    book, file = xlwt.Workbook(), io.BytesIO()
    book.dates_1904 = is_1904
    for name, its_rows in {**sheets, "Data": rows}.items():
        sheet = book.add_sheet(name)
        sheet.visibility = int(name in hidden)
        for row, column, value, code in _cells(its_rows):
            stored = xlwt.Formula(value.text) if isinstance(value, Formula) else value
            sheet.write(row, column, stored, xlwt.easyxf(num_format_str=code))
    for left, top, right, bottom in map(range_boundaries, merges):
        sheet.merged_ranges.append((top - 1, bottom - 1, left - 1, right - 1))
    if then:
        then(sheet)
    book.save(file)
    return file.getvalue()


def ods_of(rows, *, hidden=(), merges=(), **sheets):
    """As `xlsx`, but without number formats."""
    spans = {
        (top - 1, left - 1): f' table:number-columns-spanned="{right - left + 1}"'
        f' table:number-rows-spanned="{bottom - top + 1}"'
        for left, top, right, bottom in map(range_boundaries, merges)
    }
    tables = ""
    for name, its_rows in {**sheets, "Data": rows}.items():
        tables += f'<table:table table:name="{name}" table:style-name="{name in hidden}">'
        for row, cells in enumerate(its_rows):
            own = spans if name == "Data" else {}
            written = (_ods_cell(cell, own.get((row, at), "")) for at, cell in enumerate(cells))
            tables += f"<table:table-row>{''.join(written)}</table:table-row>"
        tables += "</table:table>"
    hiding = '<style:table-properties table:display="false"/>'
    return _ods(tables, f'<style:style style:name="True">{hiding}</style:style>')


def _ods_cell(value, attributes):
    if isinstance(value, Formula):
        formula = re.sub(r"([$A-Z]+[0-9]+):([$A-Z]+[0-9]+)", r"[.\1:.\2]", value.text)
        attributes += f' table:formula="of:={formula.replace(",", ";")}"'
        value = value.result
    if isinstance(value, int | float):
        attributes += f' office:value-type="float" office:value="{value}"'
    text = "" if value is None else f"<text:p>{escape(str(value))}</text:p>"
    return f"<table:table-cell{attributes}>{text}</table:table-cell>"


def rows_of(text):
    """The cells of simple CSV, with a slash between spaces for a line end."""
    return [[cell or None for cell in line.split(",")] for line in text.split(" / ")]


def csv_of(rows, merges=()):
    """What a spreadsheet saves of them."""
    width, text = max(map(len, rows)), io.StringIO()
    csv.writer(text).writerows([*row, *[None] * (width - len(row))] for row in rows)
    return text.getvalue().encode()


def zipped(parts):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return file.getvalue()


def parts_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def xlsx_of(rows_xml, strings=None):
    parts = parts_of(xlsx([["x"]]))
    sheet = f'<worksheet xmlns="{MAIN}"><sheetData>{rows_xml}</sheetData></worksheet>'
    parts["xl/worksheets/sheet1.xml"] = sheet
    if strings:
        parts["xl/sharedStrings.xml"] = f'<sst xmlns="{MAIN}">{strings}</sst>'
    return zipped(parts)


def ods(rows_xml, styles="", before=""):
    """One column, named `value`."""
    header = "<table:table-row><table:table-cell><text:p>value</text:p></table:table-cell></table:table-row>"  # noqa: E501
    return _ods(f'{before}<table:table table:name="Data">{header}{rows_xml}</table:table>', styles)


def _ods(tables, styles):
    content = (
        f"<office:document-content {_ODF}><office:automatic-styles>{styles}"
        f"</office:automatic-styles><office:body><office:spreadsheet>{tables}"
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "content.xml": content})


def held(table):
    """Why each record fails `record.shape`, or None."""
    nothing = pl.lit(None).alias("surplus")
    wanted = "surplus" if table.shape.has_surplus else nothing
    return [each for batch in table.batches() for each in batch.with_columns(wanted)["surplus"]]


def read(content, name="in", **options):
    return read_table(Source(name, content), ReadOptions(**options))


def sheets_of(content):
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    return {name: book.get_sheet_by_name(name).to_python() for name in book.sheet_names}


def marks_of(content):
    """The colours and the notes of the first sheet, by cell."""
    parts, names = parts_of(content), {"m": MAIN}

    def found(part, path):
        return etree.fromstring(parts[part]).xpath(path, namespaces=names) if part in parts else []

    fills = [fill.findall(".//{*}fgColor") for fill in found("xl/styles.xml", "//m:fill")]
    styles = [fills[int(id)] for id in found("xl/styles.xml", "//m:cellXfs/m:xf/@fillId")]
    cells = found("xl/worksheets/sheet1.xml", "//m:c")
    colours = {c.get("r"): fill.get("rgb") for c in cells for fill in styles[int(c.get("s"))]}
    notes = found("xl/comments1.xml", "//m:comment")
    return colours, {note.get("ref"): "".join(note.itertext()) for note in notes}
