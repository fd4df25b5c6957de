"""Small workbooks of each kind, also such as no library would write; and a look inside them."""

import io
import zipfile

import xlsxwriter
import xlwt
from lxml import etree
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


def _cells(rows):
    """A cell is a value, or a value and its number format."""
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell is not None:
                yield row, column, *(cell if isinstance(cell, tuple) else (cell, "General"))


def xlsx(rows, *, hidden=(), is_1904=False, then=None, **sheets):
    """`sheets` come before the one that has `rows`."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"date_1904": is_1904, "in_memory": True}) as book:
        for name, its_rows in {**sheets, "Data": rows}.items():
            sheet = book.add_worksheet(name)
            for row, column, value, code in _cells(its_rows):
                sheet.write(row, column, value, book.add_format({"num_format": code}))
            if name in hidden:
                sheet.hide()
        sheet.activate()
        if then:
            then(sheet)
    return file.getvalue()


def xls(rows, *, hidden=(), is_1904=False, then=None, **sheets):
    book, file = xlwt.Workbook(), io.BytesIO()
    book.dates_1904 = is_1904
    for name, its_rows in {**sheets, "Data": rows}.items():
        sheet = book.add_sheet(name)
        sheet.visibility = int(name in hidden)
        for row, column, value, code in _cells(its_rows):
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code))
    if then:
        then(sheet)
    book.save(file)
    return file.getvalue()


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
    content = (
        f"<office:document-content {_ODF}><office:automatic-styles>{styles}"
        f"</office:automatic-styles><office:body><office:spreadsheet>{before}"
        f'<table:table table:name="Data">{header}{rows_xml}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": kind, "content.xml": content})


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
