"""`fcd profile` prints a rule file that fits a file or a table, or learns one from examples."""

import codecs
from pathlib import Path
from typing import Annotated

import typer

from fcd.errors import FcdError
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
    pick: Annotated[
        int | None,
        typer.Option(
            min=1, max=1000, metavar="N", help="Print the N rows that teach most, to correct them."
        ),
    ] = None,
    examples: Annotated[
        str | None,
        typer.Option(metavar="ROWS", help="Learn repairs from picked rows as they should be."),
    ] = None,
    as_json: AsJson = False,
    *,
    input_options: InputOptions,
) -> None:
    """Print a rule file to start from: what most values obey, so that the outliers show.

    To learn repairs, correct the rows that --pick prints, and give them back with --examples.
    """
    if (pick is not None) + (examples is not None) + as_json > 1:
        raise FcdError("give only one of --pick, --examples and --json")
    if pick is not None or examples is not None:
        _learn(file, pick, examples, sample, max_columns, input_options)
        return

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


def _learn(
    file: str,
    pick: int | None,
    examples: str | None,
    sample: int | None,
    max_columns: int | None,
    input_options: InputOptions,
) -> None:
    from fcd.learning import learn_rules, pick_rows, read_examples

    limits = {"sample_size": sample, "max_columns": max_columns}
    with stoppable(), progress_bar() as progress:
        opened = input_options.open(file, progress=progress)
        table = opened.table
        if examples is None:
            text, warnings = pick_rows(table, pick or 1, **limits, progress=progress), []
        else:
            terms = frozenset({"dq_record", *(column.name for column in table.shape.columns)})
            given = InputOptions(escape="none").open(examples, terms)
            rows = read_examples(given.table, given.name, table, has_mark=_has_mark(examples))
            learnt = learn_rules(table, opened.name, rows, **limits, progress=progress)
            text, warnings = learnt.rule_file, learnt.warnings
    for warning in [*table.warnings, *warnings]:
        complain("warning", warning)
    print_text(text)


def _has_mark(location: str) -> bool:
    """Tell whether a file starts with the byte order mark that spreadsheets write."""
    if not Path(location).is_file():
        return False
    with Path(location).open("rb") as file:
        return file.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8
