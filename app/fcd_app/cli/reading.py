"""The options that every command which reads a file shares."""

import csv
from typing import Annotated, Any

import typer

_PANEL = "Reading (detected unless given)"

Encoding = Annotated[
    str | None, typer.Option(help="Such as utf-8 or windows-1250.", rich_help_panel=_PANEL)
]
Delimiter = Annotated[
    str | None, typer.Option(help="One character, or 'tab' or 'none'.", rich_help_panel=_PANEL)
]
HeaderRow = Annotated[
    int | None,
    typer.Option(
        min=1, metavar="N", help="The row that names the columns.", rich_help_panel=_PANEL
    ),
]
Columns = Annotated[
    str | None,
    typer.Option(
        metavar="A,B,C", help="The columns of a file with no header.", rich_help_panel=_PANEL
    ),
]
RecordPath = Annotated[
    str | None,
    typer.Option(metavar="PATH", help="Where the records are in XML or JSON.", rich_help_panel=_PANEL),
]
InputFormat = Annotated[
    str | None, typer.Option(help="csv, json, parquet or xml.", rich_help_panel=_PANEL)
]
SqlTable = Annotated[
    str | None, typer.Option(help="With a database URL: the table or view.", rich_help_panel=_PANEL)
]
SqlQuery = Annotated[
    str | None, typer.Option(help="With a database URL: a SELECT.", rich_help_panel=_PANEL)
]


def _delimiter_of(option: str | None) -> str | None:
    spelt_out = {"tab": "\t", "\\t": "\t", "none": ""}
    return None if option is None else spelt_out.get(option.lower(), option)


def columns_of(option: str | None) -> tuple[str, ...]:
    return tuple(next(csv.reader([option], skipinitialspace=True))) if option else ()


def given(
    encoding: str | None,
    delimiter: str | None,
    header_row: int | None,
    columns: str | None,
    record: str | None,
    input_format: str | None = None,
) -> dict[str, Any]:
    """The options that were given, under the names that readers take."""
    options = {
        "format": input_format,
        "encoding": encoding,
        "delimiter": _delimiter_of(delimiter),
        "header_row": header_row,
        "columns": columns_of(columns) or None,
        "record": record,
    }
    return {name: value for name, value in options.items() if value is not None}
