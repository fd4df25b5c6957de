"""`fcd check`."""

from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from fcd.errors import FcdError
from fcd_app.cli import reading
from fcd_app.cli.terminal import AsJson, Exit, complain, print_json, progress_bar, stoppable


def check(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="CSV, JSON, JSON Lines, Parquet or a master data message, gzipped or not; "
            "- for standard input; or a database URL.",
        ),
    ],
    rules: Annotated[
        list[Path] | None,
        typer.Option(metavar="R.yaml", help="A rule file. With several, a record must pass each."),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the records and the report here.")
    ] = None,
    output_format: Annotated[
        str | None, typer.Option("--format", help="csv (the default), jsonl, parquet or xml.")
    ] = None,
    findings: Annotated[
        bool, typer.Option("--findings", help="Also write findings.csv, a row per failed check.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse rules that name no column or meet no value.")
    ] = False,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="Judge ages as of this ISO date or time.")
    ] = None,
    engine: Annotated[str, typer.Option(help="What runs the checks: local.")] = "local",
    as_json: AsJson = False,
    encoding: reading.Encoding = None,
    delimiter: reading.Delimiter = None,
    header_row: reading.HeaderRow = None,
    columns: reading.Columns = None,
    record: reading.RecordPath = None,
    input_format: reading.InputFormat = None,
    table: reading.SqlTable = None,
    query: reading.SqlQuery = None,
) -> None:
    """Score every record of a file, split passed from quarantined, and say why.

    Exits 0 if all passed, 1 if some were quarantined, 2 on unusable input or rules, \
and 3 if a dataset limit is broken.
    """
    from fcd.readers.options import ReadOptions
    from fcd.rule_files import load_rules
    from fcd.rules.model import Party, Role
    from fcd.scoring.plan import Plan
    from fcd.scoring.program import verify
    from fcd.writers import writer_for
    from fcd_app.checking import Check, Outputs
    from fcd_app.inputs import open_input

    if engine != "local":
        raise FcdError(f"unknown engine '{engine}'; there is 'local'")
    if out is None and (findings or output_format):
        raise FcdError("--findings and --format write files; name their folder with --out")
    writer_for(output_format or "csv")
    clock = _clock(now)
    parties = [Party(path.stem, Role.FEED, load_rules(path)) for path in rules or ()]
    verify(Plan.of(parties))
    options = ReadOptions(
        input_format,
        encoding,
        reading.delimiter_of(delimiter),
        header_row,
        reading.columns_of(columns),
        record,
        frozenset(term for party in parties for term in party.rules.expected_terms),
    )
    with stoppable(), progress_bar() as progress:
        opened = open_input(file, options, table=table, query=query, progress=progress)
        plan = Plan.of([*parties, *(opened.message.parties if opened.message else ())])
        run = Check(opened, plan, strict, clock, progress)
        report = run.run_into(Outputs(out, output_format or "csv", findings)) if out else run.run()

    for warning in report["warnings"]:
        complain("warning", warning)
    if as_json:
        print_json(report)
    else:
        from fcd_app.cli.summary import print_summary

        print_summary(report, out)
    if report["dataset"]:
        raise typer.Exit(Exit.DATASET_HELD)
    raise typer.Exit(Exit.QUARANTINED if report["quarantined"] else Exit.PASSED)


def _clock(option: str | None) -> datetime:
    try:
        moment = datetime.fromisoformat(option) if option else datetime.now(UTC)
    except ValueError as error:
        raise FcdError(f"--now is written like 2025-12-31T23:00:00Z, not '{option}'") from error
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
