"""`fcd publish`, `request` and `receive` are the client, for people who write no Python."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, cast

import typer

from fcd.errors import FcdError, count_of
from fcd.files import is_database
from fcd.report.model import Report
from fcd.writers import writer_for
from fcd.writers.folder import REPORT, OutputFolder
from fcd.writers.target import VERDICTS
from fcd_app.cli.input_options import InputOptions, columns_of
from fcd_app.cli.options import with_option_groups
from fcd_app.cli.summary import print_summary
from fcd_app.cli.terminal import AsJson, Exit, complain, exit_for, print_json, say, show, stoppable
from fcd_app.settings import Settings, load_settings
from icsapi import Client, Error, Refused, Request, Result, Sql, Stored

_SECONDS_TO_FETCH = 600
_LEVELS = ("min_completeness", "min_accuracy")
_REQUEST_FIELDS = ("id", "sender", "terms", "where", "rules", *_LEVELS, "expires_at")

As = Annotated[
    str | None,
    typer.Option(
        "--as", metavar="APP", help="On the server's machine. Else FCD_URL and FCD_TOKEN."
    ),
]
Rules = Annotated[
    str | None, typer.Option(metavar="R.yaml", help="A rule file, or a registered rule set's name.")
]
Feed = Annotated[str | None, typer.Option(help="Where there are several feeds.")]
OwnId = Annotated[str | None, typer.Option("--id", help="Sending under it again is harmless.")]
Out = Annotated[Path | None, typer.Option(metavar="DIR", help="Write the result's files here.")]
Format = Annotated[
    str, typer.Option("--format", help="csv, xlsx, jsonl, parquet, xml or iso29002.")
]


@with_option_groups
def publish(
    file: Annotated[
        str, typer.Argument(help="Any file that `fcd check` reads, or a database's URL.")
    ],
    to: Annotated[str | None, typer.Option(metavar="APP", help="The receiver.")] = None,
    answer: Annotated[str | None, typer.Option(metavar="REQUEST", help="The request's id.")] = None,
    stored: Annotated[
        bool, typer.Option("--stored", help="FILE lies in your own folder of the server's store.")
    ] = False,
    as_app: As = None,
    rules: Rules = None,
    feed: Feed = None,
    own_id: OwnId = None,
    snapshot: Annotated[
        bool | None,
        typer.Option("--snapshot/--delta", help="On a snapshot feed: all your records, or some."),
    ] = None,
    wait: Annotated[
        float | None,
        typer.Option(
            metavar="SECONDS", min=0, help="Wait for your result, and exit as `check` does."
        ),
    ] = None,
    out: Out = None,
    output_format: Format = "csv",
    as_json: AsJson = False,
    *,
    input_options: InputOptions,
) -> None:
    """Send a file through the firewall. Prints the message's id once it is stored."""
    writer_for(output_format)
    with _client(as_app) as client:
        receipt = client.publish_for_receipt(
            _records(file, input_options, is_stored=stored),
            to,
            rules,
            own_id,
            feed=feed,
            request_id=answer,
            snapshot=snapshot,
            **input_options.given,
        )
        if wait is None and out is None:
            for warning in receipt["warnings"]:
                complain("warning", warning)
            show(receipt, receipt["id"], as_json=as_json)
            return
        result = client.result(
            receipt["id"], _SECONDS_TO_FETCH if wait is None else wait, fetch=False
        )
        if result is None:
            complain(
                "warning",
                f"{receipt['id']} is stored, but has no result yet; is the server running?",
            )
            raise typer.Exit(Exit.NOTHING_YET)
        report = _show_result(result, out, output_format, as_json=as_json)
    raise typer.Exit(exit_for(report))


def _records(location: str, options: InputOptions, *, is_stored: bool) -> Stored | Sql | str:
    if is_database(location) and not is_stored:
        return Sql(location, options.table, options.query)
    if options.table or options.query:
        raise FcdError(f"--table and --query need a database URL, such as sqlite:///{location}")
    return Stored(location) if is_stored else location


def request(
    provider: Annotated[str, typer.Argument(help="The application to ask.")],
    terms: Annotated[str | None, typer.Option(metavar="A,B,C", help="In your own terms.")] = None,
    where: Annotated[str | None, typer.Option(help="A SQL condition.")] = None,
    rules: Rules = None,
    min_completeness: Annotated[float | None, typer.Option(min=0, max=100)] = None,
    min_accuracy: Annotated[float | None, typer.Option(min=0, max=100)] = None,
    as_app: As = None,
    feed: Feed = None,
    own_id: OwnId = None,
    as_json: AsJson = False,
) -> None:
    """Ask a provider for records. Prints the request's id; `fcd receive` takes the answer."""
    asked = columns_of(terms)
    with _client(as_app) as client:
        request_id = client.request(
            provider, asked, where, rules, min_completeness, min_accuracy, id=own_id, feed=feed
        )
    show({"id": request_id}, request_id, as_json=as_json)


def decline(request_id: str, reason: str, as_app: As = None) -> None:
    """Tell a requester that you will not answer, and why."""
    with _client(as_app) as client:
        client.decline(request_id, reason)


def receive(
    as_app: As = None,
    out: Out = None,
    output_format: Format = "csv",
    timeout: Annotated[float, typer.Option(metavar="SECONDS", min=0)] = 5,
    as_json: AsJson = False,
) -> None:
    """Take the oldest item of your inbox. A result is acknowledged once its files are written.

    Without --out a result is only shown, and stays. Exits as `fcd check` does, and 4 if nothing \
came.
    """
    writer_for(output_format)
    if out is not None and (out / REPORT).exists():
        raise FcdError(f"{out} holds an earlier result, which would be replaced; name a new folder")
    with _client(as_app) as client:
        item = client.receive(timeout, fetch=False)
        if item is None:
            complain("warning", "the inbox is empty")
            raise typer.Exit(Exit.NOTHING_YET)
        if isinstance(item, Request):
            _show_request(item, as_json=as_json)  # it comes again until it is answered or declined
            return
        if item.error is not None and not _has_report(item):
            item.ack()
            raise FcdError(item.error)
        item.extend(_SECONDS_TO_FETCH)
        try:
            report = _show_result(item, out, output_format, as_json=as_json)
            if out is not None:
                item.ack()
        finally:
            item.extend(0)
    raise typer.Exit(Exit.DATASET_HELD if item.error else exit_for(report))


def _has_report(result: Result) -> bool:
    """Tell whether the result has a report. A held data set has one beside its error."""
    try:
        return bool(result.report)
    except Refused:
        return False


@contextmanager
def _client(application: str | None) -> Iterator[Client]:
    settings = load_settings()
    with ExitStack() as opened:
        opened.enter_context(stoppable())
        try:
            if settings.url and settings.url.startswith("kafka://"):
                if application is None:
                    raise FcdError("over Kafka, say who you are with --as APP")
                client = Client(settings.url, app=application, kafka_options=settings.kafka_options)
                yield opened.enter_context(client)
            elif application is not None:
                yield _local_client(settings, application, opened)
            elif settings.url and settings.token:
                yield opened.enter_context(Client(settings.url, settings.token.get_secret_value()))
            else:
                raise FcdError(
                    "say who you are: --as APP on the server, else FCD_URL and FCD_TOKEN"
                )
        except Error as error:
            is_unknown = type(error) is Error and error.id is not None
            raise FcdError(
                f"{error}; to try again safely, add --id {error.id}" if is_unknown else str(error)
            ) from error


def _local_client(settings: Settings, name: str, opened: ExitStack) -> Client:
    from fcd_app.installation import manager_of, open_database
    from fcd_app.local_transport import LocalTransport
    from fcd_manager.access.applications import find_application
    from fcd_runtime.callers import OPERATOR, Caller

    database = opened.enter_context(open_database(settings))
    with database.read() as session:
        caller = Caller(name, find_application(session, OPERATOR, name).organization)
    return Client(LocalTransport(manager_of(settings, database), caller))


def _show_request(item: Request, *, as_json: bool) -> None:
    wanted = ", ".join(item.terms) or "records"
    words = f"{item.sender} asks for {wanted}" + (f" where {item.where}" if item.where else "")
    facts = {name: getattr(item, name) for name in _REQUEST_FIELDS}
    show(facts, words, f"Answer with: fcd publish FILE --answer {item.id}", as_json=as_json)


def _show_result(result: Result, out: Path | None, output_format: str, *, as_json: bool) -> Report:
    report = cast(Report, result.report)
    if out is not None:
        _write_files(result, report, out, output_format)
    for warning in report["warnings"]:
        complain("warning", warning)
    if as_json:
        about = {name: getattr(result, name) for name in ("id", "sender", "request_id", "error")}
        print_json({**about, **report})
    else:
        kind = (
            "a snapshot" if result.is_snapshot else "an answer" if result.request_id else "changes"
        )
        place = f"number {result.sequence} of {result.feed}"
        say([f"Message {result.id} from {result.sender}: {kind}, {place}"])
        print_summary(report, out)
        if removed := report["removed"]:
            say([f"Drop {count_of(removed, 'record')} that you were given; see removed.csv."])
        if stale := report["stale"]:
            say([f"Keep {count_of(stale, 'record')} whose update is held back; see stale.csv."])
        if result.withheld and report["quarantined"]:
            say(["The feed withholds quarantined records, so you get only their counts."])
    return report


def _write_files(result: Result, report: Report, out: Path, output_format: str) -> None:
    with OutputFolder(out) as folder:
        names = []
        if output_format == "iso29002":
            from fcd.writers.catalogue_file import fetch

            report["warnings"] = [*report["warnings"], *fetch(result.download, folder)]
        elif output_format == "xml":
            names = ["result.xml"]
        else:
            stems = (*VERDICTS, "findings") if output_format == "xlsx" else VERDICTS
            names = [f"{stem}.{output_format}" for stem in stems]
        names += ["removed.csv", "stale.csv"] if result.key else []
        names += ["changes.csv"] if "cleaning" in report else []
        for name in (*names, "findings.csv", "report.html"):
            result.download(name, folder.open(name))
        folder.publish_with(report)
