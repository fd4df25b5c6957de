"""Writes records in each input format, with libraries that share no code with FCD's readers."""

import csv
import io
import json
import sqlite3
from contextlib import closing
from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import xlsxwriter
import xlwt
from lxml import etree

from fcd.messages.model import Message, MessageType
from icsapi.records import write_as_message
from tests.fcd.readers.workbook.making import ods, parts_of, zipped

_ODF = {name: f"urn:oasis:names:tc:opendocument:xmlns:{name}:1.0" for name in ("table", "office")}


def as_text(value):
    """Spell a typed value as a file of text would."""
    match value:
        case dict():
            return {name: as_text(each) for name, each in value.items()}
        case list():
            return list(map(as_text, value))
        case bool():
            return str(value).lower()
    return None if value is None else str(value)


def _rows(records):
    return [list(records[0]), *(list(record.values()) for record in records)]


def _cells(records):
    for row, values in enumerate(_rows(records)):
        yield from ((row, at, value) for at, value in enumerate(values) if value is not None)


def _delimited(**dialect):
    def write(path, records):
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, **dialect).writerows(_rows(as_text(records)))

    return write


def _json(path, records):
    path.write_text(json.dumps(records, default=str), "utf-8")


def _json_in_an_envelope(path, records):
    document = {"count": len(records), "data": {"items": records}}
    path.write_text(json.dumps(document, default=str, indent=1, ensure_ascii=False), "utf-8")


def _json_lines(path, records):
    lines = (json.dumps(record, default=str, ensure_ascii=False) + "\n" for record in records)
    path.write_text("".join(lines), "utf-8")


def _add(parent, name, value):
    for item in value if isinstance(value, list) else [value]:
        element = etree.SubElement(parent, name)
        if isinstance(item, dict):
            for inner, each in item.items():
                _add(element, inner, each)
        else:
            element.text = item


def _xml(root_name, record_name):
    def write(path, records):
        root = etree.Element(root_name)
        _add(root, record_name, as_text(records))
        path.write_bytes(etree.tostring(root, encoding="utf-8", pretty_print=True))

    return write


def _pairs(path, records):
    root = etree.Element("md")
    for record in as_text(records):
        data = etree.SubElement(root, "data")
        for name, value in record.items():
            pair = etree.SubElement(data, "property-value", {"property-ref": name})
            etree.SubElement(pair, "controlled-value", {"value-ref": value or ""})
    path.write_bytes(etree.tostring(root, encoding="utf-8"))


def _openpyxl(path, records):
    book = openpyxl.Workbook()
    for row, column, value in _cells(records):
        cell = book.active.cell(row + 1, column + 1, value)
        if isinstance(value, str):
            cell.data_type = "s"
    book.save(path)


def _xlsxwriter(path, records):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd.mm.yyyy"}) as book:
        sheet = book.add_worksheet()
        for row, column, value in _cells(records):
            (sheet.write_string if isinstance(value, str) else sheet.write)(row, column, value)


def _xls(path, records):
    book, file = xlwt.Workbook(), io.BytesIO()
    sheet, as_date = book.add_sheet("records"), xlwt.easyxf(num_format_str="M/D/YY")
    for row, column, value in _cells(records):
        sheet.write(row, column, value, *[as_date] * isinstance(value, date))
    book.save(file)
    path.write_bytes(file.getvalue())


def _ods_cell(row, value):
    cell = etree.SubElement(row, f"{{{_ODF['table']}}}table-cell")
    if value is None:
        return
    kinds = {bool: "boolean", date: "date", str: "string"}
    kind = kinds.get(type(value), "float")
    cell.set(f"{{{_ODF['office']}}}value-type", kind)
    attribute = "value" if kind == "float" else f"{kind}-value"
    cell.set(f"{{{_ODF['office']}}}{attribute}", as_text(value))


def _ods(path, records):
    parts = parts_of(ods(""))
    content = etree.fromstring(parts["content.xml"])
    table = content.find(".//{*}table")
    del table[:]
    for values in _rows(records):
        row = etree.SubElement(table, f"{{{_ODF['table']}}}table-row")
        for value in values:
            _ods_cell(row, value)
    path.write_bytes(zipped({**parts, "content.xml": etree.tostring(content)}))


def _parquet(path, records):
    pq.write_table(pa.Table.from_pylist(records), path)


def _sqlite(path, records):
    """SQLite has neither dates nor booleans."""
    names, *rows = _rows(records)
    rows = [[as_text(v) if isinstance(v, bool | date) else v for v in row] for row in rows]
    with closing(sqlite3.connect(path)) as database, database:
        database.execute(f"CREATE TABLE records ({', '.join(names)})")
        database.executemany(f"INSERT INTO records VALUES ({', '.join('?' * len(names))})", rows)


def _sent_by_the_client(path, records):
    with path.open("wb") as file:
        write_as_message(file, Message(MessageType.MEASURE140), records)


NESTING = {
    "array.json": _json,
    "envelope.json": _json_in_an_envelope,
    "lines.jsonl": _json_lines,
    "vendors.xml": _xml("vendors", "vendor"),
    "elements.xml": _xml("md", "data"),
    "pyarrow.parquet": _parquet,
    "sent.xml": _sent_by_the_client,
}
FLAT = {
    **NESTING,
    "commas.csv": _delimited(),
    "quoted.csv": _delimited(delimiter=";", quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "tabs.tsv": _delimited(delimiter="\t"),
    "pairs.xml": _pairs,
    "openpyxl.xlsx": _openpyxl,
    "xlsxwriter.xlsx": _xlsxwriter,
    "xlwt.xls": _xls,
    "cells.ods": _ods,
    "sqlite.db": _sqlite,
}
