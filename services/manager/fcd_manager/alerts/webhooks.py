"""Alerts are posted to the addresses that admins have set, signed as Standard Webhooks are."""

import base64
import hmac
import json
import logging
import secrets
from contextlib import suppress
from datetime import timedelta
from email.utils import parsedate_to_datetime
from typing import NamedTuple

import httpx
from pydantic import BaseModel
from sqlmodel import Session, col, delete, select, update

from fcd.errors import FcdError, ForbiddenError, NotFoundError
from fcd.names import checked_name
from fcd_manager.alerts.addresses import Networks, addresses_to_call
from fcd_manager.alerts.tables import Alert, Webhook, WebhookPost
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage import audit
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.database import Database, changed
from fcd_runtime.storage.pages import Page, Paging

_SECRET_PREFIX = "whsec_"
_SECONDS_TO_ANSWER = 30
_LONGEST_WAIT = 86_400
_GONE = 410
_SECONDS_BETWEEN_ATTEMPTS = (1, 5, 30, 300, 1800, 7200, 18_000, 36_000, 36_000)

_log = logging.getLogger("fcd.alerts")


class NewSecret(BaseModel):
    secret: str
    """The secret is shown only this once."""


class _FailedPost(NamedTuple):
    cause: str
    wait: float = 0
    """The receiver has asked for so many seconds."""
    is_gone: bool = False


def set_webhook(
    session: Session, caller: Caller, owner: str, name: str, url: str, allowed: Networks = ()
) -> NewSecret:
    """Add a webhook, or give it a new address and a new secret."""
    caller.require(Right.ADMIN)
    secret = _SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    host = _host_of(url)
    hook = Webhook(organization=owner, name=checked_name(name, "a webhook"), url=url, secret=secret)
    hook.is_operators = caller.kind == "operator"
    if not hook.is_operators:
        with suppress(OSError, UnicodeError):  # it may resolve later, and is checked at each post
            addresses_to_call(host, allowed)
    session.merge(hook)
    audit.note(session, audit.AuditChange(hook.audited_as(session), "aimed", after={"host": host}))
    return NewSecret(secret=secret)


def remove_webhook(session: Session, caller: Caller, owner: str, name: str) -> None:
    caller.require(Right.ADMIN)
    hook = session.get(Webhook, (owner, name))
    if hook is None:
        raise NotFoundError(f"there is no webhook '{name}'")
    changed(session, delete(WebhookPost).filter_by(organization=owner, webhook=name))
    session.delete(hook)


def list_webhooks(session: Session, caller: Caller, paging: Paging) -> Page[Webhook]:
    query = select(Webhook)
    if caller.organization:
        query = query.filter_by(organization=caller.organization)
    return paging.of(session, query, [Webhook.organization, Webhook.name], lambda row: row)


def post_due(database: Database, allowed: Networks) -> None:
    """Post each due alert at least once: it is put off before the try, and removed after."""
    is_due = col(WebhookPost.due_at) <= now()
    with database.read() as session:
        hooks = session.exec(
            select(WebhookPost.organization, WebhookPost.webhook).where(is_due).distinct()
        ).all()
    for organization, name in hooks:
        own = select(WebhookPost).where(is_due).filter_by(organization=organization, webhook=name)
        with database.read() as session:
            posts = session.exec(own.order_by(WebhookPost.alert).limit(100)).all()
        for post in posts:
            # One that does not answer must not keep the others waiting for each of its alerts.
            if not _try_to_post(database, post, allowed):
                break


def _try_to_post(database: Database, post: WebhookPost, allowed: Networks) -> bool:
    key = post.model_dump(include={"alert", "organization", "webhook"})
    with database.write(durable=False) as session:
        put_off = now() + timedelta(seconds=3 * _SECONDS_TO_ANSWER)
        taken = update(WebhookPost).filter_by(**key, attempts=post.attempts)
        taken = taken.values(attempts=post.attempts + 1, due_at=put_off)
        hook = session.get(Webhook, (post.organization, post.webhook))
        if not (hook and changed(session, taken)):
            return True
        alert = session.get_one(Alert, post.alert)
    failure = _send(hook, alert, allowed)
    is_gone = bool(failure and failure.is_gone)
    waits = () if is_gone else _SECONDS_BETWEEN_ATTEMPTS[post.attempts :]
    its_posts = {"organization": hook.organization, "webhook": hook.name}
    with database.write(durable=False) as session:
        # An admin may have given it another address meanwhile.
        own = update(Webhook).filter_by(organization=hook.organization, name=hook.name)
        facts = {"last_error": failure and failure.cause, "is_gone": is_gone}
        is_same = changed(session, own.filter_by(secret=hook.secret).values(facts))
        if failure and waits:
            again = now() + timedelta(seconds=waits[0])
            changed(session, update(WebhookPost).filter_by(**key).values(due_at=again))
            asked = now() + timedelta(seconds=failure.wait)
            sooner = (
                update(WebhookPost).filter_by(**its_posts).where(col(WebhookPost.due_at) < asked)
            )
            changed(session, sooner.values(due_at=asked))
        else:
            changed(
                session,
                delete(WebhookPost).filter_by(**(its_posts if is_gone and is_same else key)),
            )
    if failure:
        event = "a webhook failed; trying again" if waits else "a webhook is given up"
        _log.warning(event, extra={**key, "cause": failure.cause})
    return failure is None


def _send(hook: Webhook, alert: Alert, allowed: Networks) -> _FailedPost | None:
    """Sign and post an alert. No redirect is followed, and the answer's body is not read."""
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
        answer = _answer_to(hook, body, headers, allowed)
    except ForbiddenError as refusal:
        return _FailedPost(refusal.cause)
    except (httpx.HTTPError, OSError, UnicodeError) as error:
        return _FailedPost(f"it did not answer: {type(error).__name__}")
    if answer.status_code == _GONE:
        return _FailedPost("it answered 410, and gets no more until it is set again", is_gone=True)
    wait = _seconds_until(answer.headers.get("retry-after", "0"))
    return None if answer.is_success else _FailedPost(f"it answered {answer.status_code}", wait)


def _answer_to(
    hook: Webhook, body: str, headers: dict[str, str], allowed: Networks
) -> httpx.Response:
    url = httpx.URL(hook.url)
    host = url.raw_host.decode()
    *first, last = [host] if hook.is_operators else addresses_to_call(host, allowed)

    def post(address: str) -> httpx.Response:
        with (
            httpx.Client(timeout=_SECONDS_TO_ANSWER) as client,
            client.stream(
                "POST",
                url.copy_with(host=address),
                content=body,
                headers={**headers, "host": url.netloc.decode()},
                extensions={"sni_hostname": host},
            ) as answer,
        ):
            return answer

    for address in first:
        with suppress(httpx.ConnectError):
            return post(address)
    return post(last)


def _seconds_until(retry_after: str) -> float:
    """Read `Retry-After`, which is a number of seconds or a date."""
    with suppress(ValueError, TypeError, OverflowError):
        if retry_after.isdigit():
            return min(int(retry_after), _LONGEST_WAIT)
        seconds = (parsedate_to_datetime(retry_after) - now()).total_seconds()
        return min(max(seconds, 0), _LONGEST_WAIT)
    return 0


def _host_of(url: str) -> str:
    try:
        parsed = httpx.URL(url)
    except (httpx.InvalidURL, UnicodeError):
        parsed = httpx.URL()
    if parsed.scheme not in ("http", "https") or not parsed.host or (parsed.port or 0) > 65535:
        raise FcdError("a webhook's address is written like https://host/path")
    return parsed.raw_host.decode()
