"""`fcd lineage import`, `export` and `rebuild` work on the log of events."""

import sys
from collections.abc import Iterator
from itertools import chain, islice
from typing import Annotated, Any

import typer
from pydantic import BaseModel

from fcd.errors import InputError, Place, count_of
from fcd.readers.source import Source
from fcd_120.lineage import rebuilding
from fcd_120.lineage.accepting import EVENTS_AT_ONCE, record_events
from fcd_120.lineage.files import events_in
from fcd_120.lineage.log import organizations_in_log, whole_log
from fcd_app.cli.installation import caller_within, reading
from fcd_app.cli.options import Organization
from fcd_app.cli.terminal import AsJson, Exit, complain, printing, progress_bar, show
from fcd_app.installation import open_database, open_for_adding
from fcd_app.settings import load_settings
from fcd_manager.access.applications import ensure_organization
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.database import Database

app = typer.Typer()

_REFUSALS_SHOWN = 20


class Refusal(BaseModel):
    file: str
    line: int | None
    reason: str


class ImportedEvents(BaseModel):
    stored: int = 0
    duplicates: int = 0
    refused: list[Refusal] = []
    unreadable: list[Refusal] = []
    """These files could not be read, each from that line on."""


class Rebuilt(BaseModel):
    events: int


@app.command("import")
def import_events(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="- is standard input.")],
    organization: Organization = None,
    as_json: AsJson = False,
) -> None:
    """Load OpenLineage events: one object, an array, or lines.

    Exits 1 if some events were refused, and 2 if a file could not be read to its end.
    """
    owner, result = OPERATOR.owner(organization), ImportedEvents()
    with progress_bar() as progress:
        sources = [Source.at(file, progress) for file in files]
        events = _events(sources, result)
        if (first := list(islice(events, 1))) or not result.unreadable:
            with open_for_adding(load_settings()) as database:
                with database.write() as session:
                    ensure_organization(session, owner)
                _record(database, owner, chain(first, events), result)
    for each in [*result.refused[:_REFUSALS_SHOWN], *result.unreadable]:
        complain("error", Place(each.file, each.line).describe(each.reason))
    if len(result.refused) > _REFUSALS_SHOWN and not as_json:
        complain("error", f"{len(result.refused) - _REFUSALS_SHOWN:,} more; --json lists all")
    counts = f"{result.duplicates:,} known already, {len(result.refused):,} refused"
    show(result, f"{count_of(result.stored, 'event')} stored, {counts}", as_json=as_json)
    if result.unreadable or (result.refused and not result.stored + result.duplicates):
        raise typer.Exit(Exit.UNUSABLE)
    if result.refused:
        raise typer.Exit(1)


@app.command()
def export(
    organization: Annotated[str | None, typer.Option(help="The default is 'default'.")] = None,
) -> None:
    """Print one organization's events as lines that `import` reads, oldest first."""
    with reading() as session, printing():
        owner = caller_within(session, organization).owner()
        if organization is None and (others := set(organizations_in_log(session)) - {owner}):
            listed = ", ".join(f"'{each}'" for each in sorted(others))
            complain("warning", f"these are the events of '{owner}'; --organization gives {listed}")
        for entry in whole_log(session, owner):
            sys.stdout.buffer.write(entry.text + b"\n")


@app.command()
def rebuild(as_json: AsJson = False) -> None:
    """Make the graph again from the log of events. Stitches are kept."""
    with open_database(load_settings()) as database, progress_bar() as progress:
        events = rebuilding.rebuild(database, progress)
    show(Rebuilt(events=events), f"rebuilt from {count_of(events, 'event')}", as_json=as_json)


def _events(sources: list[Source], result: ImportedEvents) -> Iterator[tuple[Place, Any]]:
    for source in sources:
        try:
            yield from events_in(source)
        except InputError as error:
            fault = Refusal(file=source.name, line=error.place.line, reason=error.cause)
            result.unreadable.append(fault)


def _record(
    database: Database,
    organization: str,
    events: Iterator[tuple[Place, Any]],
    result: ImportedEvents,
) -> None:
    while some := list(islice(events, EVENTS_AT_ONCE)):
        outcomes = record_events(database, organization, [event for _, event in some])
        for (place, _), outcome in zip(some, outcomes, strict=True):
            result.stored += outcome.status == "stored"
            result.duplicates += outcome.status == "duplicate"
            if reason := outcome.reason:
                result.refused.append(Refusal(file=place.file, line=place.line, reason=reason))
