"""`fcd check` scores one file or table, and writes its records and its report."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fcd.errors import FcdError
from fcd.files import is_hdfs, path_of
from fcd.option_values import SPARK, checked_engine
from fcd_app.cli.input_options import InputOptions
from fcd_app.cli.options import with_option_groups
from fcd_app.cli.terminal import AsJson, complain, exit_for, print_json, progress_bar, stoppable
from fcd_app.cli.tuning import EarlyHash, load_reporting_meanwhile, tune_for_input

if TYPE_CHECKING:
    from fcd_app.checking.lineage import Emitter


@with_option_groups
def check(
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE",
            help="CSV, a workbook (xlsx, xls, ods), JSON, JSON Lines, XML or Parquet, gzipped or "
            "not; a folder or a glob of them, also on hdfs://; - for standard input; or a database "
            "URL.",
        ),
    ],
    rules: Annotated[
        list[str] | None,
        typer.Option(metavar="R.yaml", help="A rule file. With several, a record must pass each."),
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Write the records and the report here; or to hdfs://."),
    ] = None,
    output_format: Annotated[
        str | None,
        typer.Option("--format", help="csv (the default), xlsx, jsonl, parquet, xml or iso29002."),
    ] = None,
    split_by: Annotated[
        str | None,
        typer.Option(metavar="TERM", help="With --format xlsx: also a workbook for each value."),
    ] = None,
    findings: Annotated[
        bool, typer.Option("--findings", help="Also write findings.csv, a row per failed check.")
    ] = False,
    clean: Annotated[
        bool, typer.Option("--clean", help="Repair the records first, and write changes.csv.")
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Refuse rules that name no column or meet no value.")
    ] = False,
    sender: Annotated[
        str | None, typer.Option("--from", metavar="VOCAB", help="The file's vocabulary.")
    ] = None,
    receiver: Annotated[
        str | None, typer.Option("--to", metavar="VOCAB", help="Write the records in these terms.")
    ] = None,
    language: Annotated[str | None, typer.Option(help="With --to: the terms' language.")] = None,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="Judge ages as of this ISO date or time.")
    ] = None,
    engine: Annotated[str, typer.Option(help="What runs the checks: local or spark.")] = "local",
    lineage: Annotated[
        bool, typer.Option("--lineage", help="Tell the configured OpenLineage backends of the run.")
    ] = False,
    job: Annotated[
        str | None, typer.Option(metavar="NAME", help="With --lineage: the job's name.")
    ] = None,
    as_json: AsJson = False,
    *,
    how_to_read: InputOptions,
) -> None:
    """Score every record of a file, split passed from quarantined, and say why.

    Exits 0 if all passed, 1 if some were quarantined, 2 on unusable input or rules, \
and 3 if a dataset limit is broken.
    """
    early_hash = None
    if engine != SPARK:
        early_hash = EarlyHash(file)
        tune_for_input(file)

    from fcd.readers.options import ReadOptions
    from fcd.rule_files import load_rules
    from fcd.rules.model import Party, Role
    from fcd.scoring.plan import Plan
    from fcd.scoring.program import verify
    from fcd.writers import writer_for
    from fcd_app.checking import Outputs, TableCheck, clock_of
    from fcd_app.cli.inputs import open_input, refuse_if_replaced

    checked_engine(engine)
    _refuse_odd_outputs(out, output_format, split_by, findings=findings)
    if receiver and not sender:
        raise FcdError("--to needs --from, the vocabulary that the file is in")
    writer_for(output_format or "csv")
    clock = clock_of(now)
    emitter = _emitter(file, job, is_wanted=lineage)
    find_list = None
    if sender:  # only vocabularies need the database, which is slow to load
        from fcd_app.cli import translating

        find_list = translating.registered_list
    paths = map(Path, rules or ())
    parties = [Party(path.stem, Role.FEED, load_rules(path, find_list)) for path in paths]
    verify(Plan.of(parties))
    terms = frozenset(term for party in parties for term in party.rules.expected_terms)
    options = ReadOptions(**how_to_read.given, expected_terms=terms)
    outputs = Outputs(path_of(out), output_format or "csv", findings, split_by) if out else None
    if outputs:
        refuse_if_replaced(file, outputs.folder)
    with stoppable(), progress_bar() as progress, ExitStack() as held:
        if engine == SPARK:
            opened = held.enter_context(how_to_read.open_on_spark(file, terms))
        else:
            opened = open_input(
                file,
                options,
                table=how_to_read.table,
                query=how_to_read.query,
                progress=progress,
                early_hash=early_hash,
            )
        plan = Plan.of(
            [*parties, *(opened.message.parties if opened.message else ())], cleans=clean
        )
        if sender:
            plan = translating.translated(plan, opened.table.shape, sender, receiver, language)
        load_reporting_meanwhile(opened.table.part_count)
        run = TableCheck(opened, plan, strict, clock, progress, counts_repairable=True)
        report = run.run_into(outputs) if outputs else run.run()
        if run.gaps:
            translating.queue_for_stewards(run.gaps)

    unsent = emitter.emit(run, report, outputs) if emitter else []
    for warning in (*report["warnings"], *unsent):
        complain("warning", warning)
    if as_json:
        print_json(report)
    else:
        from fcd_app.cli.summary import print_summary

        print_summary(report, path_of(out) if out else None)
    raise typer.Exit(exit_for(report))


def _refuse_odd_outputs(
    out: str | None, output_format: str | None, split_by: str | None, *, findings: bool
) -> None:
    if is_hdfs(out) and output_format not in (None, "parquet"):
        raise FcdError("results on HDFS are Parquet; leave --format out")
    if split_by is not None and output_format != "xlsx":
        raise FcdError("--split-by writes workbooks; add --format xlsx")
    if out is None and (findings or output_format):
        raise FcdError("--findings and --format write files; name their folder with --out")


def _emitter(file: str, job: str | None, *, is_wanted: bool) -> "Emitter | None":
    if not is_wanted:
        if job is not None:
            raise FcdError("--job names the run's job in OpenLineage; add --lineage")
        return None
    from fcd_app.checking.lineage import Emitter

    return Emitter(file, job)
