"""Posts alerts to the addresses that admins have set, signed as Standard Webhooks are."""

import base64
import hmac
import json
import logging
import secrets
from datetime import timedelta

import httpx
from pydantic import BaseModel
from sqlmodel import Session, delete, select, update

from fcd.access import Caller, Right, checked_name
from fcd.errors import FcdError, NotFoundError
from fcd.storage import audit
from fcd.storage.columns import now
from fcd.storage.database import Database, changed
from fcd.storage.pages import Page, Paging
from fcd_manager.watching.tables import Alert, Post, Webhook

_SECRET_PREFIX = "whsec_"
_SECONDS_TO_ANSWER = 10
_SECONDS_BETWEEN_ATTEMPTS = (1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 36_000)

_log = logging.getLogger("fcd.alerts")


class NewSecret(BaseModel):
    secret: str
    """It is shown this once."""


def set_webhook(session: Session, caller: Caller, owner: str, name: str, url: str) -> NewSecret:
    """Add it, or give it a new address and a new secret."""
    caller.require(Right.ADMIN)
    secret = _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    host = _host_of(url)
    hook = Webhook(organization=owner, name=checked_name(name, "a webhook"), url=url, secret=secret)
    session.merge(hook)
    audit.note(session, audit.Change(hook.audited_as(session), "aimed", after={"host": host}))
    return NewSecret(secret=secret)


def remove_webhook(session: Session, caller: Caller, owner: str, name: str) -> None:
    caller.require(Right.ADMIN)
    hook = session.get(Webhook, (owner, name))
    if hook is None:
        raise NotFoundError(f"there is no webhook '{name}'")
    changed(session, delete(Post).filter_by(organization=owner, webhook=name))
    session.delete(hook)


def list_webhooks(session: Session, caller: Caller, paging: Paging) -> Page[Webhook]:
    query = select(Webhook)
    if caller.organization:
        query = query.filter_by(organization=caller.organization)
    return paging.of(session, query, [Webhook.organization, Webhook.name], lambda row: row)


def post_due(database: Database) -> None:
    """At least once: a post is put off before it is tried, and removed when it is taken."""
    due = select(Post).where(Post.due_at <= now()).order_by(Post.alert).limit(100)
    with database.read() as session:
        posts = session.exec(due).all()
    failing: set[tuple[str, str]] = set()
    for post in posts:
        # One that does not answer must not keep the others waiting for each of its alerts.
        if (post.organization, post.webhook) not in failing and not _try(database, post):
            failing.add((post.organization, post.webhook))


def _try(database: Database, post: Post) -> bool:
    key = post.model_dump(include={"alert", "organization", "webhook"})
    with database.write(durable=False) as session:
        taken = update(Post).filter_by(**key, attempts=post.attempts)
        put_off = now() + timedelta(seconds=3 * _SECONDS_TO_ANSWER)
        hook = session.get(Webhook, (post.organization, post.webhook))
        if not (
            hook and changed(session, taken.values(attempts=post.attempts + 1, due_at=put_off))
        ):
            return True
        alert = session.get_one(Alert, post.alert)
    error = _send(hook, alert)
    waits = _SECONDS_BETWEEN_ATTEMPTS[post.attempts :]
    with database.write(durable=False) as session:
        if error and waits:
            again = now() + timedelta(seconds=waits[0])
            changed(session, update(Post).filter_by(**key).values(due_at=again))
        else:
            changed(session, delete(Post).filter_by(**key))
        own = update(Webhook).filter_by(organization=hook.organization, name=hook.name)
        changed(session, own.values(last_error=error))
    if error:
        event = "a webhook failed; trying again" if waits else "a webhook is given up"
        _log.warning(event, extra={**key, "cause": error})
    return error is None


def _send(hook: Webhook, alert: Alert) -> str | None:
    """Returns what went wrong. No redirect is followed, and the answer's body is not read."""
    facts = alert.model_dump(mode="json")
    body = json.dumps({"type": f"alert.{alert.kind}", "timestamp": facts["at"], "data": facts})
    sent_at = str(int(now().timestamp()))
    key = base64.b64decode(hook.secret.removeprefix(_SECRET_PREFIX))
    signature = hmac.digest(key, f"{alert.id}.{sent_at}.{body}".encode(), "sha256")
    headers = {
        "content-type": "application/json",
        "webhook-id": alert.id,
        "webhook-timestamp": sent_at,
        "webhook-signature": f"v1,{base64.b64encode(signature).decode()}",
    }
    try:
        with httpx.stream(
            "POST", hook.url, content=body, headers=headers, timeout=_SECONDS_TO_ANSWER
        ) as answer:
            return None if answer.is_success else f"it answered {answer.status_code}"
    except (httpx.HTTPError, UnicodeError) as error:
        return f"it did not answer: {type(error).__name__}"


def _host_of(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65535:
        raise FcdError("a webhook's address is written like https://host/path")
    return parsed.host
