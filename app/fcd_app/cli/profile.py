"""`fcd profile`."""

from typing import Annotated

import typer

from fcd_app.cli import reading
from fcd_app.cli.terminal import AsJson, complain, print_json, print_text, progress_bar, stoppable


def profile(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Anything that `fcd check` reads.")],
    sample: Annotated[
        int | None,
        typer.Option(min=100, metavar="N", help="Sample this many records, not 100,000."),
    ] = None,
    max_columns: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Profile this many of the fullest columns, not 200."),
    ] = None,
    as_json: AsJson = False,
    encoding: reading.Encoding = None,
    delimiter: reading.Delimiter = None,
    header_row: reading.HeaderRow = None,
    columns: reading.Columns = None,
    record: reading.RecordPath = None,
    sheet: reading.Sheet = None,
    input_format: reading.InputFormat = None,
    table: reading.SqlTable = None,
    query: reading.SqlQuery = None,
) -> None:
    """Print a rule file to start from: what most values obey, so that the outliers show."""
    from fcd.profiling import profile_table, rule_file
    from fcd.readers.options import ReadOptions
    from fcd_app.inputs import open_input

    given = reading.given(
        encoding, delimiter, header_row, columns, record, input_format, sheet=sheet
    )
    with stoppable(), progress_bar() as progress:
        opened = open_input(file, ReadOptions(**given), table=table, query=query, progress=progress)
        found = profile_table(
            opened.table,
            opened.name,
            sample_size=sample,
            max_columns=max_columns,
            progress=progress,
        )
    for warning in found["warnings"]:
        complain("warning", warning)
    if as_json:
        print_json(found)
    else:
        print_text(rule_file(found))
