"""`fcd clean` repairs one file or table, and writes it with a list of the changes."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fcd.errors import FcdError
from fcd.files import is_hdfs
from fcd_app.cli.input_options import InputOptions
from fcd_app.cli.options import with_option_groups
from fcd_app.cli.terminal import AsJson, complain, print_json, progress_bar, stoppable
from fcd_app.cli.tuning import EarlyHash, tune_for_input


@with_option_groups
def clean(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Anything that `fcd check` reads.")],
    rules: Annotated[
        list[str], typer.Option(metavar="R.yaml", help="A rule file. Several repair in turn.")
    ],
    out: Annotated[
        str | None, typer.Option(metavar="DIR", help="Write cleaned.csv and changes.csv here.")
    ] = None,
    suggestions: Annotated[
        bool, typer.Option("--suggestions", help="Also make the repairs that are only likely.")
    ] = False,
    same_format: Annotated[
        bool, typer.Option("--same-format", help="Also write cleaned-FILE in the input's format.")
    ] = False,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="Take this ISO date or time for now.")
    ] = None,
    as_json: AsJson = False,
    *,
    how_to_read: InputOptions,
) -> None:
    """Repair a file's values by the rules, and list every change. All its records stay.

    Exits 0 if it ran, whatever is still wrong, and 2 on unusable input or rules.
    """
    early_hash = EarlyHash(file)
    tune_for_input(file)

    from fcd.readers.options import ReadOptions
    from fcd.rule_files import load_rules
    from fcd.rules.model import Party, Role
    from fcd.scoring.plan import Plan
    from fcd.scoring.program import verify
    from fcd.writers.cleaned_file import CleanedWriter
    from fcd.writers.same_format import Original
    from fcd_app.checking import Outputs, TableCheck, clock_of
    from fcd_app.checking.engines import LocalEngine
    from fcd_app.cli.inputs import open_input, refuse_if_replaced

    if is_hdfs(out):
        raise FcdError("fcd clean writes to a local folder; fcd check --clean writes to HDFS")
    if same_format and not out:
        raise FcdError("--same-format writes a file, so it needs --out")
    parties = [Party(path.stem, Role.FEED, load_rules(path)) for path in map(Path, rules)]
    plan, clock = Plan.of(parties, cleans=True), clock_of(now)
    verify(plan)
    options = ReadOptions(
        **how_to_read.given, expected_terms=plan.expected_terms, keeps_deletions=True
    )
    folder = Path(out) if out else None
    if folder:
        refuse_if_replaced(file, folder)
    with stoppable(), progress_bar() as progress:
        opened = open_input(
            file,
            options,
            table=how_to_read.table,
            query=how_to_read.query,
            progress=progress,
            early_hash=early_hash,
        )
        engine = LocalEngine(opened.table, progress, suggests=suggestions)
        run = TableCheck(replace(opened, engine=engine), plan, now=clock)
        like = Original(opened.source, options, opened.table) if same_format else None
        writer = partial(CleanedWriter, program=run.program, like=like)
        outputs = folder and Outputs(folder, writer=writer)
        report = run.run_into(outputs) if outputs else run.run()

    for warning in report["warnings"]:
        complain("warning", warning)
    if as_json:
        print_json(report)
    else:
        from fcd_app.cli.summary import print_summary

        print_summary(report, folder)
