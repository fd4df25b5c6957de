"""`fcd erase` and `expire` remove stored data, and `fcd backup` and `restore` copy it."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from fcd.errors import FcdError, count_of
from fcd_app import backups, lineage
from fcd_app.cli.installation import managing
from fcd_app.cli.options import ActingAs, FeedName, Why
from fcd_app.cli.terminal import AsJson, show, show_table, stoppable
from fcd_app.settings import load_settings
from fcd_manager.entities.golden.sending import prune_changes
from fcd_manager.retention import erasure, expiry, revocations


def erase(
    key: str,
    feed: FeedName,
    yes: Annotated[bool, typer.Option("--yes", help="It cannot be undone.")] = False,
    reason: Why = None,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Take a record's values out of every file and table of a feed. A tombstone stays."""
    if not yes:
        raise FcdError("erasure cannot be undone; give --yes to go on")
    with managing(acting_as, reason) as (manager, caller):
        done = erasure.erase(manager.logs, manager.lineage, manager.cluster, caller, feed, key)
    places = f"{count_of(done.messages, 'message')} and {count_of(done.revisions, 'revision')}"
    remains = (f"  {each}" for each in done.remains)
    gaps = [f"removed {key}, which was damaged" for key in done.damaged]
    if done.golden_records:
        gaps.append(f"erased {count_of(done.golden_records, 'golden record')} that held it")
    if done.dropped_files:
        gaps.append(f"removed {count_of(done.dropped_files, 'file')} from the drop folder")
    show(
        done, f"erased from {places}", *gaps, "Its values may remain in:", *remains, as_json=as_json
    )


def expire(as_json: AsJson = False) -> None:
    """Apply all retention now. A running server does so by itself."""
    with managing() as (manager, _caller):
        with manager.database.read() as session:
            feeds = expiry.feeds_with_retention(session)
        done = [expiry.expire(manager.logs, manager.lineage, feed) for feed in feeds]
        prune_changes(manager.database)
        exchanges, runs = lineage.expire(load_settings(), manager)
    for each in done:
        each.exchanges = exchanges.get(each.feed, 0)
    show_table(done, list(expiry.Expiry.model_fields), as_json=as_json)
    if runs and not as_json:
        print(f"{count_of(runs, 'run')} of other systems left lineage")


def backup(
    file: Path,
    only_revocations: Annotated[
        bool,
        typer.Option(
            "--revocations", help="Only what has been erased or revoked, as a small list."
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write the database and its blobs, as of one moment, to one file. The server may run.

    It exits with 1 if the backup lacks a blob that is damaged or gone.
    """
    if only_revocations:
        found = backups.save_revocations(load_settings(), file)
        show(
            found, f"{file}: erasures and revocations as of {_utc(found.taken_at)}", as_json=as_json
        )
        return
    with stoppable():
        made = backups.back_up(load_settings(), file)
    show(made, f"{file}: {_contents(made)}", *_gaps(made), as_json=as_json)
    if made.gaps:
        raise typer.Exit(1)


def restore(
    file: Path,
    only_revocations: Annotated[
        bool,
        typer.Option(
            "--revocations",
            help="Apply only the erasures and revocations of this later list or backup.",
        ),
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Fill an empty installation from a backup. Its database may be of another kind."""
    if only_revocations:
        _apply_revocations(file, as_json=as_json)
        return
    with stoppable():
        read = backups.restore(load_settings(), file)
    undone = (
        "What was erased or revoked after that moment is back. Apply it again from a later list "
        "or backup: fcd restore --revocations FILE"
    )
    show(read, f"restored {_contents(read)}", *_gaps(read), undone, as_json=as_json)


def _apply_revocations(file: Path, *, as_json: bool) -> None:
    later = backups.read_revocations(file)
    with managing(None, "it was done after the restored backup") as (manager, caller):
        done = revocations.apply(manager.logs, manager.lineage, caller, later)
    counts = done.model_dump(exclude={"as_of", "need_passwords"})
    told = ", ".join(f"{name}: {count}" for name, count in counts.items())
    locked = (f"{name} needs a new password" for name in done.need_passwords)
    title = f"applied the erasures and revocations until {_utc(done.as_of)}"
    show(done, title, told, *locked, as_json=as_json)


def _gaps(manifest: backups.Manifest) -> list[str]:
    return [f"it lacks {key}, which was damaged or gone" for key in manifest.gaps]


def _utc(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def _contents(manifest: backups.Manifest) -> str:
    messages = count_of(manifest.tables["messages"], "message")
    blobs = count_of(manifest.blobs, "blob")
    return f"{messages} and {blobs}, as of {_utc(manifest.taken_at)}"
