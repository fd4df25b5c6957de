"""`fcd feed` and `fcd message` keep the feeds, and help one that is held up."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import ValidationError
from sqlmodel import Session

from fcd.errors import FcdError, Place, count_of
from fcd.option_values import checked_engine
from fcd.writers.folder import OutputFolder
from fcd_app.cli.input_options import FileOptions
from fcd_app.cli.installation import managing, reading, writing
from fcd_app.cli.options import ActingAs, given, with_option_groups
from fcd_app.cli.rules import CompatibilityOption, register_file
from fcd_app.cli.terminal import AsJson, show, show_table
from fcd_app.settings import load_settings
from fcd_dictionary.rule_sets.compatibility import Compatibility
from fcd_manager.connectors.drop_folders.service import set_drop_folder
from fcd_manager.corrections import confirmation, redelivery
from fcd_manager.delivery import deadlines, inbox
from fcd_manager.delivery.export import FORMATS, export
from fcd_manager.feeds import feeds
from fcd_manager.feeds.feeds import FeedSettings, NewFeed
from fcd_manager.feeds.tables import Feed
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True)

_FIELDS = (
    "name",
    "source",
    "destination",
    "rule_set",
    "is_snapshot",
    "withhold",
    "clean",
    "engine",
    "is_agreed",
    "is_retired",
)

RuleFile = Annotated[
    Path | None, typer.Option(metavar="R.yaml", help="Registered under the feed's name.")
]
RuleSetName = Annotated[str | None, typer.Option(help="A registered rule set; '' for none.")]
Engine = Annotated[str | None, typer.Option(help="What measures its messages: local or spark.")]
Withhold = Annotated[
    bool | None,
    typer.Option("--withhold/--deliver-all", help="Keep quarantined records from the receiver."),
]
Clean = Annotated[
    bool | None, typer.Option("--clean/--no-clean", help="Repair records before they are checked.")
]
Vocabulary = Annotated[str | None, typer.Option(help="In place of the application's own.")]
Snapshot = Annotated[
    bool | None,
    typer.Option("--snapshot/--delta", help="Whether each message holds all the records."),
]
Schedule = Annotated[str | None, typer.Option(help="How often it is due, such as 1d; '' for none.")]
KeepPayloads = Annotated[str | None, typer.Option(help="Such as 30d; '' for good, as at first.")]
DropFolder = Annotated[
    str | None, typer.Option(metavar="DIR", help="Files copied there are published; '' for none.")
]
KeepHistory = Annotated[str | None, typer.Option(help="Such as 10y; '' for good, as at first.")]


@dataclass(frozen=True)
class FeedOptions:
    """These options give a feed's settings. One that is left out stays as it is."""

    rules: RuleFile = None
    rule_set: RuleSetName = None
    withhold: Withhold = None
    clean: Clean = None
    engine: Engine = None
    from_vocabulary: Vocabulary = None
    to_vocabulary: Vocabulary = None
    snapshot: Snapshot = None
    schedule: Schedule = None
    keep_payloads: KeepPayloads = None
    keep_history: KeepHistory = None
    drop_folder: DropFolder = None


@app.command()
@with_option_groups
def add(
    name: str,
    source: Annotated[str, typer.Option("--from", metavar="APP")],
    destination: Annotated[str, typer.Option("--to", metavar="APP")],
    options: FeedOptions,
    file_options: FileOptions,
    as_json: AsJson = False,
) -> None:
    """Add a standing route, with rules that its sender cannot escape.

    On the server's machine you act for both organizations, so the feed is agreed.
    """
    with writing() as session:
        new = NewFeed(name=name, source=source, destination=destination)
        feed = feeds.add_feed(session, OPERATOR, new)
        apply_options(session, feed, options, file_options.given, None)
    show_table([feed], _FIELDS, as_json=as_json)


@app.command("set")
@with_option_groups
def change(
    name: str,
    options: FeedOptions,
    file_options: FileOptions,
    compatibility: CompatibilityOption = None,
    detect: Annotated[
        bool, typer.Option("--detect", help="Forget the feed's earlier reading options.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Change a feed, or reopen a retired one."""
    with writing() as session:
        feed = feeds.find_feed(session, OPERATOR, name)
        reader = ({} if detect else feed.reader) | file_options.given
        apply_options(session, feed, options, reader, compatibility)
    show_table([feed], _FIELDS, as_json=as_json)


@app.command()
def retire(name: str) -> None:
    """Close a feed. What it has carried stays."""
    with writing() as session:
        feeds.retire_feed(session, OPERATOR, name)


@app.command("list")
def list_feeds(as_json: AsJson = False) -> None:
    """List the feeds."""
    with reading() as session:
        show_table(every(partial(feeds.list_feeds, session, OPERATOR)), _FIELDS, as_json=as_json)


@app.command()
def rejected(as_json: AsJson = False) -> None:
    """List the items that receivers have set aside."""
    with reading() as session:
        items = every(partial(inbox.list_rejected, session, OPERATOR))
        fields = ["id", "rejected_at", "feed", "sender", "recipient", "kind", "rejection"]
        show_table(items, fields, as_json=as_json)


@app.command()
def requeue(item: str) -> None:
    """Deliver a rejected item again. Newer values are never undone by it."""
    with managing() as (manager, caller):
        redelivery.requeue(manager.logs, caller, item)


@app.command()
def confirm(name: str, acting_as: ActingAs = None, as_json: AsJson = False) -> None:
    """Let the records vanish that `max_vanished` has kept."""
    with managing(acting_as) as (manager, caller):
        done = confirmation.confirm(manager.logs, caller, name)
    show(done, f"{name}: {count_of(done.vanished, 'record')} vanished", as_json=as_json)


@app.command("export")
def export_records(
    name: str,
    out: Annotated[Path, typer.Option(metavar="FILE", help="csv, xlsx, json, jsonl or parquet.")],
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Write the receiver's whole table, and print the sequence to go on from."""
    if (suffix := out.suffix[1:].lower()) not in FORMATS:
        raise FcdError(f"its name must end in one of .{', .'.join(FORMATS)}", Place(str(out)))
    with managing(acting_as) as (manager, caller):
        table = export(manager.logs, caller, name)
    with OutputFolder(out.parent) as folder:
        table.write(suffix, folder.open(out.name))
        folder.publish()
    words = (
        f"{count_of(table.count, 'record')}; go on with the results after sequence {table.sequence}"
    )
    show(table.facts | {"records": table.count}, f"{out}: {words}", as_json=as_json)


def apply_options(
    session: Session,
    feed: Feed,
    options: FeedOptions,
    reader: dict[str, Any],
    compatibility: Compatibility | None,
) -> None:
    rule_set = options.rule_set
    if options.rules:
        if rule_set:
            raise FcdError("give either --rules or --rule-set")
        rule_set = feed.name.replace("~", "-")[:64]  # a plain feed's name is no rule set's
        register_file(session, rule_set, options.rules, feed.organization, compatibility)
    settings = _settings(
        rule_set=rule_set,
        withhold=options.withhold,
        clean=options.clean,
        engine=None if options.engine is None else checked_engine(options.engine),
        source_vocabulary=options.from_vocabulary,
        destination_vocabulary=options.to_vocabulary,
        reader=None if reader == feed.reader else reader,
        is_snapshot=options.snapshot,
        schedule=options.schedule,
        keep_payloads=options.keep_payloads,
        keep_history=options.keep_history,
    )
    feeds.change_feed(session, OPERATOR, feed.name, settings)
    _set_drop_folder(session, feed, options.drop_folder)


def _set_drop_folder(session: Session, feed: Feed, path: str | None) -> None:
    if path is None:
        return
    settings, folder = load_settings(), Path(path).resolve() if path else None
    own = [Path(each).resolve() for each in (settings.home, settings.blobs) if each]
    if folder and any(folder.is_relative_to(each) for each in own):
        raise FcdError(f"{folder} holds FCD's own state; name another folder")
    set_drop_folder(session, feed, folder)


def _settings(**options: Any) -> FeedSettings:
    try:
        return FeedSettings.model_validate(
            {name: None if value == "" else value for name, value in given(**options).items()}
        )
    except ValidationError as invalid:
        fault = invalid.errors()[0]
        raise FcdError(f"'{fault['loc'][-1]}': {fault['msg'].lower()}") from invalid


message_app = typer.Typer(no_args_is_help=True)


@message_app.command()
def cancel(
    message_id: Annotated[str, typer.Argument(metavar="ID")], acting_as: ActingAs = None
) -> None:
    """End a message that is under way as failed, so that its feed goes on without it."""
    with managing(acting_as) as (manager, caller):
        deadlines.cancel(manager.logs, caller, message_id)
