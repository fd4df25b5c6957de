"""A sender may give a message its own id, by which a repeat is known.

An id that names an erased record is kept as a keyed hash, so a repeat is still known.
"""

import hashlib
import re
import threading
from collections.abc import Iterable

from cachetools import LRUCache, cached
from sqlalchemy import bindparam
from sqlalchemy.orm.attributes import set_committed_value
from sqlmodel import Session, col, select

from fcd.errors import NotFoundError
from fcd_manager.access.tables import Application, Installation
from fcd_manager.feeds.feeds import visible_feeds
from fcd_manager.feeds.tables import Feed, StoredMessage, StoredRequest
from fcd_manager.submissions.submission import is_client_id
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import AmongNames
from fcd_runtime.storage.database import RaceError

_MADE_BY_FCD = re.compile(r"(erased|retry-of|drop)-[0-9a-f]{32}")
_OWN = select(StoredMessage.id, StoredMessage.client_id).filter_by(sender=bindparam("sender"))
_SENT = AmongNames(StoredMessage.client_id, _OWN.where)


def erased_form(session: Session, client_id: str) -> str:
    content = client_id.encode(errors="surrogatepass")
    hashed = hashlib.blake2b(content, key=_secret(session), person=b"client id", digest_size=16)
    return f"erased-{hashed.hexdigest()}"


def stored_forms(session: Session, client_id: str) -> list[str]:
    return [client_id, erased_form(session, client_id)]


def is_senders_own(sent: StoredMessage | StoredRequest) -> bool:
    return sent.client_id != sent.id and not _MADE_BY_FCD.fullmatch(sent.client_id)


@cached(LRUCache(8), lambda session: session.get_bind(), threading.Lock())
def _secret(session: Session) -> bytes:
    return bytes.fromhex(session.exec(select(Installation.secret)).one())


def sent_before(
    session: Session, caller: Caller, client_ids: Iterable[str | None]
) -> dict[str | None, StoredMessage]:
    """Find the caller's messages that have these ids, or had them until an erasure."""
    given = [each for each in client_ids if each and is_client_id(each)]
    meant = {form: each for each in given for form in stored_forms(session, each)}
    found: dict[str | None, StoredMessage] = {}
    for row in _SENT.rows(session, list(meant), {"sender": caller.name}):
        message = found[meant[row.client_id]] = session.get_one(StoredMessage, row.id)
        set_committed_value(message, "client_id", meant[row.client_id])
    return found


def refuse_erased_ids(session: Session, sender: str, client_ids: Iterable[str]) -> None:
    """Refuse an id that was used and erased, which the table's own constraint no longer knows."""
    forms = [erased_form(session, each) for each in client_ids]
    if forms and list(_SENT.rows(session, forms, {"sender": sender})):
        raise RaceError("a message with this id was sent before")


def find_message(session: Session, caller: Caller, message_id: str) -> tuple[StoredMessage, Feed]:
    message = session.get(StoredMessage, message_id)
    feeds = visible_feeds(caller).filter_by(name=message.feed) if message else None
    if message is None or feeds is None or (feed := session.exec(feeds).first()) is None:
        raise NotFoundError(f"there is no message '{message_id}'")
    return message, feed


def id_meant(session: Session, caller: Caller, typed: str) -> str:
    """Give FCD's id of a message, from that id or from the one that its sender chose."""
    own = select(Application.name)
    own = own.filter_by(organization=caller.organization) if caller.organization else own
    sent = select(StoredMessage.id).where(col(StoredMessage.sender).in_(own))
    has_id = col(StoredMessage.client_id).in_(stored_forms(session, typed))
    named = sent.where(has_id).order_by(col(StoredMessage.id).desc())
    return session.exec(named).first() or find_message(session, caller, typed)[0].id
