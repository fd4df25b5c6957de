"""`fcd erase`, `fcd expire`, `fcd backup` and `fcd restore`."""

from pathlib import Path
from typing import Annotated

import typer

from fcd.errors import FcdError, count_of
from fcd_app import backups
from fcd_app.cli.state import ActingAs, FeedName, Why, managing, show, show_table
from fcd_app.cli.terminal import AsJson, stoppable
from fcd_app.settings import load_settings
from fcd_manager.upkeep import erasure, retention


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
        done = erasure.erase(manager, caller, feed, key)
    places = f"{count_of(done.messages, 'message')} and {count_of(done.revisions, 'revision')}"
    remains = (f"  {each}" for each in done.remains)
    show(done, f"erased from {places}", "Its values may remain in:", *remains, as_json=as_json)


def expire(as_json: AsJson = False) -> None:
    """Apply every feed's retention now. A running server does so by itself."""
    with managing() as (manager, _caller):
        with manager.database.read() as session:
            feeds = retention.feeds_with_retention(session)
        done = [retention.expire(manager, feed) for feed in feeds]
    show_table(done, list(retention.Expiry.model_fields), as_json=as_json)


def backup(file: Path, as_json: AsJson = False) -> None:
    """Write the database and its blobs, as of one moment, to one file. The server may run."""
    with stoppable():
        made = backups.back_up(load_settings(), file)
    show(made, f"{file}: {_contents(made)}", as_json=as_json)


def restore(file: Path, as_json: AsJson = False) -> None:
    """Fill an empty installation from a backup. Its database may be of another kind."""
    with stoppable():
        read = backups.restore(load_settings(), file)
    show(read, f"restored {_contents(read)}", as_json=as_json)


def _contents(manifest: backups.Manifest) -> str:
    messages = count_of(manifest.tables["messages"], "message")
    blobs = count_of(manifest.blobs, "blob")
    return f"{messages} and {blobs}, as of {manifest.taken_at:%Y-%m-%d %H:%M:%S} UTC"
