"""Erasure masks values in names. Lineage holds no value, but a file or column may be named so."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from pydantic_core import from_json, to_json
from sqlmodel import Session, SQLModel, col, select

from fcd.rules.model import Role
from fcd_120.exchanges import cursors, to_graph
from fcd_120.exchanges.names import FullName, is_file
from fcd_120.exchanges.store import setups_where
from fcd_120.exchanges.tables import Exchange, ExchangeSource, SetAside, StoredSetup
from fcd_120.lineage import log, rebuilding
from fcd_120.lineage.tables import PROJECTED, LogEntry
from fcd_runtime.exchanges import ExchangeSetup
from fcd_runtime.storage.database import Database

Renaming = Mapping[str, str]

_HOLDING_NAMES = (StoredSetup, ExchangeSource, SetAside, LogEntry, *PROJECTED)
_BY_COLUMN = ("fields", "columnMetrics")


def mask_names(
    database: Database, feed: str, masked: Callable[[str, str], str], headers: Sequence[Renaming]
) -> Sequence[type[SQLModel]]:
    """Rename a feed's source files and columns, in its exchanges, the log and the graph.

    `masked` gives the new path from a message's id and the old one; without an id, a text of rules.
    Each header has the new names of columns that came together. Returns the tables to be purged.
    """
    with database.read() as session:
        is_due = (
            headers
            or _masked_rules(session, feed, masked)
            or _renamed_sources(session, feed, masked)
        )
        was_cut_short = rebuilding.is_rebuilding(session)
    if is_due:
        # An event that is on its way with the old names is then known as a duplicate.
        to_graph.enter(database, math.inf)
        with database.write() as session:
            _rename(session, feed, masked, headers)
    if not (is_due or was_cut_short):
        return ()
    rebuilding.rebuild_if_due(database)
    return _HOLDING_NAMES


def _rename(
    session: Session, feed: str, masked: Callable[[str, str], str], headers: Sequence[Renaming]
) -> None:
    cursors.locked(session, cursors.STORED)
    log.hold_log(session)
    texts, organizations = _masked_rules(session, feed, masked), set()
    for source, renamed in _renamed_sources(session, feed, masked):
        texts[source.name] = renamed.name
        session.delete(source)
        own = {"message_id": source.message_id, "dataset": renamed.digest}
        session.merge(ExchangeSource(**own, **renamed._asdict()))
    masker = _NameMasker(texts, headers)
    for stored in session.exec(select(StoredSetup).filter_by(feed=feed)).all():
        organizations |= {stored.sender_organization, stored.receiver_organization}
        # Its digest stays, since the exchanges refer to it.
        setup = ExchangeSetup.from_json(masker.in_texts(stored.document.encode()).decode())
        stored.document = _with_names(setup, headers).to_json()
    for aside in session.exec(select(SetAside)).all():
        aside.event = from_json(masker.in_event(to_json(aside.event)))
    for organization in organizations:
        if log.rewrite(session, organization, masker.in_event):
            rebuilding.note_due(session)


def _masked_rules(session: Session, feed: str, masked: Callable[[str, str], str]) -> dict[str, str]:
    """Give the new texts for the formulas, ids and names of rules that came with messages."""
    texts: set[str | None] = set()
    for setup in setups_where(session, StoredSetup.feed == feed).values():
        form = setup.form
        if any(each.role != Role.FEED for each in form.rules):
            texts.update(form.counters, (field.formula for field in form.fields))
            texts.update((each.id for each in form.checks), (each.name for each in form.rules))
    return {old: new for old in filter(None, texts) if (new := masked("", old)) != old}


def _renamed_sources(
    session: Session, feed: str, masked: Callable[[str, str], str]
) -> list[tuple[ExchangeSource, FullName]]:
    theirs = (
        select(ExchangeSource)
        .join(Exchange, col(Exchange.id) == ExchangeSource.message_id)
        .join(StoredSetup, col(StoredSetup.digest) == Exchange.passage)
        .where(StoredSetup.feed == feed)
    )
    sources = session.exec(theirs.execution_options(yield_per=1000))
    renamed = (
        (each, FullName(each.namespace, masked(each.message_id, each.name))) for each in sources
    )
    return [(old, new) for old, new in renamed if is_file(new) and new.name != old.name]


def _with_names(setup: ExchangeSetup, headers: Sequence[Renaming]) -> ExchangeSetup:
    fields = setup.form.fields
    own = _fitting(headers, {field.sent_as for field in fields}.__contains__)
    renamed = tuple(
        replace(f, sent_as=own[f.sent_as], delivered_as=own[f.sent_as]) if f.sent_as in own else f
        for f in fields
    )
    return replace(setup, form=replace(setup.form, fields=renamed))


def _fitting(headers: Sequence[Renaming], has: Callable[[str], bool]) -> Renaming:
    return next((header for header in headers if all(map(has, header))), {})


class _NameMasker:
    """The masker replaces names in stored JSON, also where other systems' events use them."""

    def __init__(self, texts: Renaming, headers: Sequence[Renaming]) -> None:
        self._texts = {to_json(old): to_json(new) for old, new in texts.items()}
        self._headers = headers

    def in_texts(self, text: bytes) -> bytes:
        for old, new in self._texts.items():
            text = text.replace(old, new)
        return text

    def in_event(self, text: bytes) -> bytes:
        text = self.in_texts(text)
        own = _fitting(self._headers, lambda name: to_json(name) in text)
        return to_json(_with_columns(from_json(text), own)) if own else text


def _with_columns(part: Any, renaming: Renaming, within: str = "") -> Any:
    """Rename only what names a column, since a value may be any word of an event's."""
    if isinstance(part, list):
        return [_with_columns(each, renaming, "a field" * (within == "fields")) for each in part]
    if not isinstance(part, dict):
        return renaming.get(part, part) if within in ("field", "column") else part
    if within in _BY_COLUMN:
        return {renaming.get(key, key): _with_columns(own, renaming) for key, own in part.items()}
    keys: dict[str, str] = {"name": "field"} if within == "a field" else {}
    return {key: _with_columns(own, renaming, keys.get(key) or key) for key, own in part.items()}
