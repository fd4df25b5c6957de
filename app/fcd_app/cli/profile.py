"""`fcd profile` prints a rule file that fits a file or a table."""

from typing import Annotated

import typer

from fcd_app.cli.input_options import InputOptions
from fcd_app.cli.options import with_option_groups
from fcd_app.cli.terminal import AsJson, complain, print_json, print_text, progress_bar, stoppable


@with_option_groups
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
    *,
    input_options: InputOptions,
) -> None:
    """Print a rule file to start from: what most values obey, so that the outliers show."""
    from fcd.profiling import profile_table, rule_file

    with stoppable(), progress_bar() as progress:
        opened = input_options.open(file, progress=progress)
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
