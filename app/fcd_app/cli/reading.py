"""The options that every command which reads a file shares."""

import csv
from typing import Annotated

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
    typer.Option(metavar="PATH", help="Where the records are in JSON.", rich_help_panel=_PANEL),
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


def delimiter_of(option: str | None) -> str | None:
    spelt_out = {"tab": "\t", "\\t": "\t", "none": ""}
    return None if option is None else spelt_out.get(option.lower(), option)


def columns_of(option: str | None) -> tuple[str, ...]:
    return tuple(next(csv.reader([option], skipinitialspace=True))) if option else ()
