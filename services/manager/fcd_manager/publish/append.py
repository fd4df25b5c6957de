"""Prepared messages enter their feeds' logs in one transaction, and are sent to the services."""

import logging
from collections.abc import Callable, Sequence

from sqlmodel import Session

from fcd.errors import FcdError
from fcd_dictionary.terms.unknown_terms import note_gaps
from fcd_manager.feeds import log, metrics
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import RequestState
from fcd_manager.history.checking import claims
from fcd_manager.publish.prepare import PreparedMessage
from fcd_manager.requests import requests
from fcd_manager.submissions.client_ids import refuse_erased_ids, sent_before
from fcd_manager.submissions.submission import (
    Outcome,
    ReceiptView,
    or_refusal,
    repeated_receipt,
    warnings_in,
)
from fcd_runtime.bus.envelope import Envelope, folder_of
from fcd_runtime.callers import Caller
from fcd_runtime.outages import OUTAGES
from fcd_runtime.runner import OutdatedError

Also = Callable[[Session], None] | None

_log = logging.getLogger("fcd.manager")


def append_all(
    logs: FeedLogs, caller: Caller, messages: Sequence[PreparedMessage], also: Also = None
) -> list[Outcome]:
    """Append all the messages, or none. `also` makes a further change in the same transaction.

    `OutdatedError` tells the caller to prepare each of them anew. It is raised if one is outdated,
    or if one of several is refused.
    """
    rows = [each.row for each in messages]
    try:
        stored = or_refusal(_commit, logs, messages, also)
    except OutdatedError:
        _remove_blobs(logs.store, messages)
        raise
    if isinstance(stored, FcdError):
        # After any other error the commit may have happened all the same, so the blobs stay.
        _remove_blobs(logs.store, messages)
        if len(messages) > 1:
            raise OutdatedError
        client_id, content_hash = rows[0]["client_id"], rows[0]["content_hash"]
        with logs.database.read() as session:  # a retry may have overtaken this call
            earlier = sent_before(session, caller, [client_id]).get(client_id)
        return [or_refusal(repeated_receipt, earlier, content_hash) if earlier else stored]
    metrics.messages.labels("accepted").inc(len(rows))
    facts = {"sender": caller.name, "records": sum(row["records"] for row in rows)}
    _log.info("accepted", extra={"message_ids": [row["id"] for row in rows], **facts})
    logs.send(stored)
    return [ReceiptView(**row, warnings=warnings_in(row["intake"])) for row in rows]


def _commit(logs: FeedLogs, messages: Sequence[PreparedMessage], also: Also) -> list[Envelope]:
    envelopes: list[Envelope] = []
    try:
        with logs.database.write() as session:
            appended = _append(logs, session, messages)
            if also:
                also(session)
            envelopes = appended
    except OUTAGES:
        # The commit may have happened, and its feed would then wait for these until their deadline.
        logs.send(envelopes)
        raise
    return envelopes


def _append(
    logs: FeedLogs, session: Session, messages: Sequence[PreparedMessage]
) -> list[Envelope]:
    routes = {each.route.feed.name: each.route for each in messages}
    for route in routes.values():
        route.store(session)
    messages = _with_claims_made(logs.store, session, messages)
    for request_id in filter(None, (each.row["request_id"] for each in messages)):
        requests.close(session, request_id, RequestState.ANSWERED)
    note_gaps(session, (gap for each in messages for gap in each.rulings_and_claims.bound.gaps))
    common = {"deadline": logs.next_deadline()}
    for feed in sorted(routes):
        own = [each for each in messages if each.route.feed.name == feed]
        entries = [each.row | {"envelope": each.envelope.to_json().decode()} for each in own]
        tip = log.append(session, feed, entries, common)
        if any(each.is_outdated(logs.store, session, tip) for each in own):
            raise OutdatedError
    chosen = [each.row["client_id"] for each in messages if each.row["client_id"] != each.row["id"]]
    refuse_erased_ids(session, messages[0].row["sender"], chosen)
    return [each.envelope for each in messages]


def _with_claims_made(
    store: RecordStore, session: Session, messages: Sequence[PreparedMessage]
) -> Sequence[PreparedMessage]:
    """Claim the values of checks that have a `scope`, and add the clashes to the rulings.

    A check that looked only at history would miss two messages that are under way at once.
    """
    claiming = [each for each in messages if each.rulings_and_claims.claims is not None]
    for organization in sorted({each.route.feed.organization for each in claiming}):
        claims.lock(session, organization)
        claims.bring_up_to_date(store, session, organization)
    return [
        each.with_rulings(store, each.rulings_and_claims.make_claims(session, each.route.feed.name))
        for each in messages
    ]


def _remove_blobs(store: RecordStore, messages: Sequence[PreparedMessage]) -> None:
    for each in messages:
        store.blobs.remove(folder_of(each.envelope.id))
