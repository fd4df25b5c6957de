"""Every command that reads a file shares these options."""

import csv
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fcd.option_values import CHARACTER_OPTIONS, characters_of
from fcd.progress import Progress, silent

if TYPE_CHECKING:
    from fcd_app.checking import Input

_PANEL = "Reading (detected unless given)"

Encoding = Annotated[
    str | None, typer.Option(help="Such as utf-8 or windows-1250.", rich_help_panel=_PANEL)
]
Delimiter = Annotated[
    str | None,
    typer.Option(help="One or more characters, or 'tab' or 'none'.", rich_help_panel=_PANEL),
]
Quote = Annotated[
    str | None,
    typer.Option(
        metavar="CHAR", help="What encloses a cell, or 'none'. Usually \".", rich_help_panel=_PANEL
    ),
]
Escape = Annotated[
    str | None,
    typer.Option(
        metavar="CHAR",
        help="What makes the next character plain text, such as \\.",
        rich_help_panel=_PANEL,
    ),
]
ShortRows = Annotated[
    bool | None,
    typer.Option(
        "--short-rows/--no-short-rows",
        help="The file leaves out empty last cells, so each short row is a record.",
        rich_help_panel=_PANEL,
    ),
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
    typer.Option(
        metavar="PATH",
        help="Where the records are in XML or JSON. Commas part several.",
        rich_help_panel=_PANEL,
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option(
        metavar="NAME",
        help="A workbook's sheet, its number from 1, or '*' for all with records.",
        rich_help_panel=_PANEL,
    ),
]
InputFormat = Annotated[
    str | None,
    typer.Option(
        help="csv, json, parquet, xml, xlsx, xls, ods, or one that a plug-in adds.",
        rich_help_panel=_PANEL,
    ),
]
SqlTable = Annotated[
    str | None, typer.Option(help="With a database URL: the table or view.", rich_help_panel=_PANEL)
]
SqlQuery = Annotated[
    str | None, typer.Option(help="With a database URL: a SELECT.", rich_help_panel=_PANEL)
]


@dataclass(frozen=True)
class FileOptions:
    encoding: Encoding = None
    delimiter: Delimiter = None
    quote: Quote = None
    escape: Escape = None
    header_row: HeaderRow = None
    columns: Columns = None
    sheet: Sheet = None
    record: RecordPath = None
    input_format: InputFormat = None
    short_rows: ShortRows = None

    @property
    def given(self) -> dict[str, Any]:
        """Give the options that were set, under the names that readers take."""
        options = {
            "format": self.input_format,
            "encoding": self.encoding,
            "delimiter": self.delimiter,
            "quote": self.quote,
            "escape": self.escape,
            "short_rows": self.short_rows,
            "header_row": self.header_row,
            "columns": columns_of(self.columns) or None,
            "record": self.record,
            "sheet": self.sheet,
        }
        return {
            name: characters_of(str(value)) if name in CHARACTER_OPTIONS else value
            for name, value in options.items()
            if value is not None
        }


@dataclass(frozen=True)
class InputOptions(FileOptions):
    """These are the options of an input that may also be a database."""

    table: SqlTable = None
    query: SqlQuery = None

    def open(
        self,
        location: str,
        expected_terms: frozenset[str] = frozenset(),
        progress: Progress = silent,
    ) -> "Input":
        from fcd.readers.options import ReadOptions
        from fcd_app.cli.inputs import open_input

        options = ReadOptions(**self.given, expected_terms=expected_terms)
        return open_input(location, options, table=self.table, query=self.query, progress=progress)

    def open_on_spark(
        self, location: str, expected_terms: frozenset[str]
    ) -> AbstractContextManager["Input"]:
        from fcd.readers.options import ReadOptions
        from fcd_app.cli.inputs import open_on_spark
        from fcd_app.settings import load_settings

        options = ReadOptions(**self.given, expected_terms=expected_terms)
        return open_on_spark(location, options, load_settings().spark_master)


def columns_of(option: str | None) -> tuple[str, ...]:
    return tuple(next(csv.reader([option], skipinitialspace=True))) if option else ()
