"""`fcd match` finds the records that are one thing, and writes a golden record for each thing."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fcd.errors import EncodingError, FcdError, count_of, some_of
from fcd.files import AnyPath, path_of
from fcd.option_values import SPARK, checked_engine
from fcd_app.cli.input_options import InputOptions
from fcd_app.cli.options import with_option_groups
from fcd_app.cli.terminal import AsJson, Exit, complain, progress_bar, show, stoppable

if TYPE_CHECKING:
    from fcd.rules.model import RuleSet
    from fcd.scoring.plan import Plan
    from fcd_app.checking import Input

_NAMED = 20


@with_option_groups
def match(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE...", help="Anything that `fcd check` reads. Each is a source."
        ),
    ],
    rules: Annotated[
        str | None, typer.Option(metavar="R.yaml", help="Checks, and settings under `match`.")
    ] = None,
    out: Annotated[
        str | None,
        typer.Option(
            metavar="DIR", help="Write entities, golden records and settings here; or to hdfs://."
        ),
    ] = None,
    senders: Annotated[
        list[str] | None,
        typer.Option("--from", metavar="VOCAB", help="The vocabulary: once, or for each file."),
    ] = None,
    receiver: Annotated[
        str | None, typer.Option("--to", metavar="VOCAB", help="Write the records in these terms.")
    ] = None,
    language: Annotated[str | None, typer.Option(help="With --from: the terms' language.")] = None,
    now: Annotated[
        str | None, typer.Option(metavar="TIME", help="Judge ages as of this ISO date or time.")
    ] = None,
    engine: Annotated[str, typer.Option(help="What matches: local or spark.")] = "local",
    as_json: AsJson = False,
    *,
    how_to_read: InputOptions,
) -> None:
    """Find the records that are one real thing, say why, and make a golden record of each thing.

    Exits 0 if it found nothing, 1 on duplicates or unsure pairs, and 2 on unusable input or rules.
    """
    from fcd.rule_files import load_rules, split_choice
    from fcd.rules.model import RuleSet
    from fcd_app.checking import clock_of
    from fcd_app.cli.inputs import refuse_if_replaced
    from fcd_app.matching.destinations import match_into, names_in
    from fcd_app.matching.sources import Source, plan_of, source_names, without_own_columns

    checked_engine(engine)
    _refuse_odd_vocabularies(files, senders, receiver or language)
    find_list = None
    if senders:  # only vocabularies need the database, which is slow to load
        from fcd_app.cli import translating

        find_list = translating.registered_list
    given, clock = load_rules(rules, find_list) if rules else RuleSet(), clock_of(now)
    plan, folder = plan_of(given), path_of(out) if out else None
    written = names_in(folder) if folder else []
    for file in files if folder else ():
        refuse_if_replaced(file, path_of(out or ""), written)
    with stoppable(), progress_bar() as progress, ExitStack() as held:
        terms = plan.expected_terms
        if engine == SPARK:
            inputs = _opened(
                files,
                how_to_read,
                lambda how, name: held.enter_context(how.open_on_spark(name, terms)),
            )
            from fcd_app.matching.spark import match_on_spark as match_with
            from fcd_app.matching.spark import spark_job as job_of
        else:
            inputs = _opened(files, how_to_read, lambda how, file: how.open(file, terms, progress))
            from fcd_app.matching.local import local_job as job_of
            from fcd_app.matching.local import match_locally as match_with
        inputs = [replace(each, table=without_own_columns(each.table)) for each in inputs]
        plans = [plan] * len(inputs)
        if senders:
            plans = _translated(given, inputs, senders, receiver, language)
        names = source_names([each.name for each in inputs])
        job = job_of(list(map(Source, names, inputs, plans)), given, clock)
        if folder is None:
            _, report = match_with(job, lambda _name, _rows: None, progress)
        else:
            own = Path(split_choice(rules)[0]) if rules else None
            report = match_into(folder, job, lambda take: match_with(job, take, progress), own)
        if gaps := [gap for run in job.checks for gap in run.gaps]:
            translating.queue_for_stewards(gaps)

    report["files"] = written
    for warning in report["warnings"]:
        complain("warning", warning)
    show(report, *_summary(report, folder), as_json=as_json)
    raise typer.Exit(Exit.QUARANTINED if report["duplicates"] or report["unsure"] else Exit.PASSED)


def _opened(
    files: list[str], how: InputOptions, open_: "Callable[[InputOptions, str], Input]"
) -> "list[Input]":
    """Open the files. Among several, `--encoding` is for those that are not UTF-8."""

    def one(file: str) -> "Input":
        try:
            return open_(how, file)
        except EncodingError:
            if how.encoding and files[1:] and file != "-":
                with suppress(EncodingError):
                    return open_(replace(how, encoding=None), file)
            raise

    return list(map(one, files))


def _refuse_odd_vocabularies(files: list[str], senders: list[str] | None, wish: str | None) -> None:
    if wish and not senders:
        raise FcdError("--to and --language need --from, the vocabulary that the files are in")
    if senders and len(senders) not in (1, len(files)):
        raise FcdError(f"give --from once, or once for each of {count_of(len(files), 'file')}")


def _translated(
    rules: "RuleSet",
    inputs: "list[Input]",
    senders: list[str],
    receiver: str | None,
    language: str | None,
) -> "list[Plan]":
    """Give each input its plan. Rules that name no vocabulary are in the first file's."""
    from fcd_app.cli.translating import translated
    from fcd_app.matching.sources import plan_of

    own = rules.vocabulary or senders[0]
    plan = plan_of(replace(rules, vocabulary=own))
    return [
        translated(plan, each.table.shape, sender, receiver or own, language)
        for each, sender in zip(inputs, senders * len(inputs), strict=False)
    ]


def _summary(report: dict[str, Any], folder: AnyPath | None) -> Iterator[str]:
    for source in report["sources"]:
        yield f"{source['name']}: {count_of(source['records'], 'record')}"
        if lined := [
            f"{' + '.join(parts)} as {term}" for term, parts in source["lined_up"].items()
        ]:
            yield f"  lined up: {some_of(lined, _NAMED)}"
    if compared := [f"{' + '.join(each['terms'])} ({each['kind']})" for each in report["compared"]]:
        yield f"Compared: {some_of(compared, _NAMED)}"
    if report["ignored"]:
        yield f"Not compared: {some_of(report['ignored'], _NAMED)}"
    entities = f"{report['entities']:,} {'entity' if report['entities'] == 1 else 'entities'}"
    duplicates = count_of(report["duplicates"], "duplicate")
    yield f"{entities}, {duplicates}, {count_of(report['unsure'], 'unsure pair')}"
    if report["quarantined"] or report["failed_values"]:
        values = count_of(report["failed_values"], "failed value")
        yield f"Quarantined: {count_of(report['quarantined'], 'record')}. Never golden: {values}."
    if folder is None:
        yield "Nothing was written; --out DIR keeps the entities and the golden records."
    else:
        yield f"Written to {folder}: {', '.join(report['files'])}"
