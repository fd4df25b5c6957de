"""A sender's own id that names an erased record is kept as a keyed hash, so a retry is known."""

import hashlib
import re
from functools import lru_cache

from sqlalchemy import Connection, Engine
from sqlmodel import Session, col, select

from fcd.errors import NotFoundError
from fcd_manager.access.tables import Application, Installation
from fcd_manager.feeds.feeds import visible_feeds
from fcd_manager.feeds.tables import (
    Feed,
    StoredMessage,
    StoredRequest,
)
from fcd_runtime.callers import Caller

_MADE_BY_FCD = re.compile(r"(erased|retry-of|drop)-[0-9a-f]{32}")


def erased_form(session: Session, client_id: str) -> str:
    secret = _secrets(session.get_bind())
    if not secret:
        secret.append(bytes.fromhex(session.exec(select(Installation.secret)).one()))
    content = client_id.encode(errors="surrogatepass")
    hashed = hashlib.blake2b(content, key=secret[0], person=b"client id", digest_size=16)
    return f"erased-{hashed.hexdigest()}"


def stored_forms(session: Session, client_id: str) -> list[str]:
    return [client_id, erased_form(session, client_id)]


def is_senders_own(sent: StoredMessage | StoredRequest) -> bool:
    return sent.client_id != sent.id and not _MADE_BY_FCD.fullmatch(sent.client_id)


@lru_cache(8)
def _secrets(_database: Engine | Connection) -> list[bytes]:
    """Every message needs the secret, so it is read once."""
    return []


def find_message(session: Session, caller: Caller, message_id: str) -> tuple[StoredMessage, Feed]:
    message = session.get(StoredMessage, message_id)
    feeds = visible_feeds(caller).filter_by(name=message.feed) if message else None
    if message is None or feeds is None or (feed := session.exec(feeds).first()) is None:
        raise NotFoundError(f"there is no message '{message_id}'")
    return message, feed


def id_meant(session: Session, caller: Caller, typed: str) -> str:
    """FCD's id, given as such, or as the one that an application of the caller's chose."""
    own = select(Application.name)
    own = own.filter_by(organization=caller.organization) if caller.organization else own
    sent = select(StoredMessage.id).where(col(StoredMessage.sender).in_(own))
    has_id = col(StoredMessage.client_id).in_(stored_forms(session, typed))
    named = sent.where(has_id).order_by(col(StoredMessage.id).desc())
    return session.exec(named).first() or find_message(session, caller, typed)[0].id
