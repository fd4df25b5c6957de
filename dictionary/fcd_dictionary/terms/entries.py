"""Adds and changes terms and value maps. An import and a single edit take this same way."""

from collections.abc import Iterable

from sqlmodel import Session

from fcd.access import Caller
from fcd.errors import InputError, Place
from fcd_dictionary.terms.editor import Editor
from fcd_dictionary.terms.entry import Changes, Entry, Preview

Entries = Iterable[tuple[Place, Entry | str]]
"""A text says why an entry was unreadable."""


def apply_entries(session: Session, caller: Caller, entries: Entries, prefix: str) -> Changes:
    """Apply all entries, or raise with every bad one."""
    editor = Editor(session, caller, prefix, locks=True)
    outcome = editor.run(list(entries))
    if outcome.faults:
        faults = [place.describe(cause) for place, cause in outcome.faults]
        raise InputError("\n".join([*faults, "nothing was imported"]))
    editor.store()
    return outcome.changes


def preview_entries(session: Session, caller: Caller, entries: Entries, prefix: str) -> Preview:
    """What applying them would do. The session is rolled back."""
    try:
        return Editor(session, caller, prefix, locks=False).run(list(entries))
    finally:
        session.rollback()
