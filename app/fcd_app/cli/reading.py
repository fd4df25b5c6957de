"""The options that every command which reads a file shares."""

import csv
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fcd.progress import Progress, silent

if TYPE_CHECKING:
    from fcd_app.checking import Input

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
    typer.Option(
        metavar="PATH", help="Where the records are in XML or JSON.", rich_help_panel=_PANEL
    ),
]
Sheet = Annotated[
    str | None,
    typer.Option(
        metavar="NAME", help="A workbook's sheet, or its number from 1.", rich_help_panel=_PANEL
    ),
]
InputFormat = Annotated[
    str | None,
    typer.Option(help="csv, json, parquet, xml, xlsx, xls or ods.", rich_help_panel=_PANEL),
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
    header_row: HeaderRow = None
    columns: Columns = None
    sheet: Sheet = None
    record: RecordPath = None
    input_format: InputFormat = None

    @property
    def given(self) -> dict[str, Any]:
        """The options that were given, under the names that readers take."""
        options = {
            "format": self.input_format,
            "encoding": self.encoding,
            "delimiter": _delimiter_of(self.delimiter),
            "header_row": self.header_row,
            "columns": columns_of(self.columns) or None,
            "record": self.record,
            "sheet": self.sheet,
        }
        return {name: value for name, value in options.items() if value is not None}


@dataclass(frozen=True)
class InputOptions(FileOptions):
    """For an input that may also be a database."""

    table: SqlTable = None
    query: SqlQuery = None

    def open(
        self,
        location: str,
        expected_terms: frozenset[str] = frozenset(),
        progress: Progress = silent,
    ) -> "Input":
        from fcd.readers.options import ReadOptions
        from fcd_app.inputs import open_input

        options = ReadOptions(**self.given, expected_terms=expected_terms)
        return open_input(location, options, table=self.table, query=self.query, progress=progress)


def _delimiter_of(option: str | None) -> str | None:
    spelt_out = {"tab": "\t", "\\t": "\t", "none": ""}
    return None if option is None else spelt_out.get(option.lower(), option)


def columns_of(option: str | None) -> tuple[str, ...]:
    return tuple(next(csv.reader([option], skipinitialspace=True))) if option else ()
