"""A sender's own id that names an erased record is kept as a keyed hash, so a retry is known."""

import hashlib
import re
from functools import lru_cache

from sqlalchemy import Connection, Engine
from sqlmodel import Session, select

from fcd_manager.tables import Installation, StoredMessage, StoredRequest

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
