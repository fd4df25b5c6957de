"""Each exchange is stored as one short row, and read back from it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from pydantic_core import to_json
from sqlmodel import Session, col, or_, select

from fcd.caches import cached_by_width
from fcd_120.exchanges import cursors, names
from fcd_120.exchanges.names import FullName
from fcd_120.exchanges.tables import Exchange, ExchangeDay, ExchangeSource, StoredSetup
from fcd_runtime.callers import Caller
from fcd_runtime.exchanges import EndedExchange, ExchangeSetup
from fcd_runtime.storage.bulk import among, insert_all
from fcd_runtime.storage.database import insert_if_absent

_parsed = cached_by_width(lambda setup: len(setup.form.fields))(ExchangeSetup.from_json)


class StoredExchange(NamedTuple):
    """A stored exchange is one that is read back, with the data sets that it was made of."""

    message: EndedExchange
    sources: Sequence[FullName]
    number: int


def store(session: Session, batch: Sequence[EndedExchange]) -> None:
    """Store those exchanges from the manager's queue that are not stored yet."""
    cursor = cursors.locked(session, cursors.STORED)
    ids = [message.id for message in batch]
    known = set(session.exec(select(Exchange.id).where(among(session, Exchange.id, ids))))
    new = dict(enumerate((each for each in batch if each.id not in known), cursor.position + 1))
    if not new:
        return
    cursor.position += len(new)
    for setup in {message.passage for message in new.values()}:
        insert_if_absent(session, _stored(setup))
    insert_all(session, Exchange, [_row(number, each) for number, each in new.items()], {})
    _add_to_days(session, new.values())
    _store_sources(session, [each for each in new.values() if each.locations or each.origins])


def setups_of(session: Session, caller: Caller) -> dict[str, ExchangeSetup]:
    """Return the setups that have an end in the caller's organization, by their digests."""
    ends = StoredSetup.sender_organization, StoredSetup.receiver_organization
    is_own = or_(*(col(end) == caller.organization for end in ends))
    return setups_where(session, is_own) if caller.organization else setups_where(session)


def setups_where(session: Session, *conditions: Any) -> dict[str, ExchangeSetup]:
    query = select(StoredSetup.digest, StoredSetup.document).where(*conditions)
    return {digest: _parsed(document) for digest, document in session.exec(query)}


def after(session: Session, number: int, limit: int) -> list[StoredExchange]:
    """Return the next exchanges. None can appear later with a number before the last of them."""
    following = select(Exchange).where(Exchange.number > number).order_by(col(Exchange.number))
    return read_back(session, session.exec(following.limit(limit)).all())


def read_back(session: Session, rows: Sequence[Exchange]) -> list[StoredExchange]:
    setups = setups_where(session, among(session, StoredSetup.digest, {r.passage for r in rows}))
    named = among(session, ExchangeSource.message_id, [row.id for row in rows])
    sources = defaultdict(list)
    for source in session.exec(select(ExchangeSource).where(named)):
        sources[source.message_id].append(FullName(source.namespace, source.name))
    return [
        StoredExchange(_message(row, setups[row.passage]), sorted(sources[row.id]), row.number)
        for row in rows
    ]


def _stored(setup: ExchangeSetup) -> StoredSetup:
    return StoredSetup(
        digest=setup.digest,
        feed=setup.feed,
        sender_organization=setup.sender.organization,
        receiver_organization=setup.receiver.organization,
        document=setup.to_json(),
    )


def _row(number: int, message: EndedExchange) -> dict[str, Any]:
    levels = message.completeness, message.accuracy, message.with_accuracy
    return {
        "id": message.id,
        "number": number,
        "passage": message.passage.digest,
        "accepted_at": message.accepted_at,
        "finished_at": message.finished_at,
        "is_failed": message.is_failed,
        "records": message.counts[0],
        "passed": message.counts[1],
        "facts": to_json([message.sha256, message.counts, *levels, message.broken]).decode(),
    }


def _message(row: Exchange, setup: ExchangeSetup) -> EndedExchange:
    sha256, counts, completeness, accuracy, with_accuracy, broken = json.loads(row.facts)
    head = row.id, setup, row.accepted_at, row.finished_at, row.is_failed, sha256
    return EndedExchange(*head, tuple(counts), completeness, accuracy, with_accuracy, tuple(broken))


def _add_to_days(session: Session, messages: Iterable[EndedExchange]) -> None:
    days = defaultdict(list)
    for message in messages:
        if not message.is_failed:
            days[message.passage.digest, message.finished_at.date()].append(message)
    for (digest, date), own in days.items():
        times, key = [each.finished_at for each in own], (digest, date.isoformat())
        day = session.get(ExchangeDay, key) or ExchangeDay(
            passage=digest, day=key[1], first_at=times[0], last_at=times[0]
        )
        addends = [json.loads(day.counts), *(each.counts for each in own)]
        counts = [sum(figures) for figures in zip_longest(*addends, fillvalue=0)]
        day.counts, day.records, day.passed = json.dumps(counts), counts[0], counts[1]
        day.first_at, day.last_at = min(day.first_at, *times), max(day.last_at, *times)
        day.messages += len(own)
        day.completeness_sum += sum((each.completeness or 0) * each.counts[0] for each in own)
        day.accuracy_sum += sum((each.accuracy or 0) * each.with_accuracy for each in own)
        day.with_accuracy += sum(each.with_accuracy for each in own)
        session.add(day)


def _store_sources(session: Session, messages: Sequence[EndedExchange]) -> None:
    earlier = _setups_by_message(session, {id for each in messages for id in each.origins})
    rows = []
    for message in messages:
        found: dict[FullName, str | None] = dict.fromkeys(
            filter(None, map(names.dataset_at, message.locations))
        )
        for origin in earlier.keys() & message.origins:
            if dataset := _origin_dataset(earlier[origin], message.passage):
                found[dataset] = origin
        rows += [
            {"message_id": message.id, "dataset": each.digest, **each._asdict(), "origin": origin}
            for each, origin in found.items()
        ]
    if rows:
        insert_all(session, ExchangeSource, rows, {})


def _setups_by_message(session: Session, ids: set[str]) -> dict[str, ExchangeSetup]:
    if not (ids := {each for each in ids if each.isalnum()}):
        return {}
    joined = select(Exchange.id, StoredSetup.document).where(StoredSetup.digest == Exchange.passage)
    rows = session.exec(joined.where(among(session, Exchange.id, ids)))
    return {message_id: _parsed(document) for message_id, document in rows}


def _origin_dataset(earlier: ExchangeSetup, later: ExchangeSetup) -> FullName | None:
    """Find the origin that the sender claims in its provenance, if it did get that message."""
    if later.is_release:
        return names.quarantined(earlier) if earlier.feed == later.feed else None
    has_got_it = later.is_golden or earlier.receiver == later.sender
    return names.delivered(earlier) if has_got_it else None
