"""The mesh's dead letters that an organization's applications have sent."""

import threading
from typing import TYPE_CHECKING

from sqlmodel import select

from fcd.access import Caller, Right
from fcd.errors import ConflictError, NotFoundError
from fcd.storage import audit
from fcd.storage.pages import Page, Paging
from fcd_manager.context import Context
from fcd_manager.tables import Application

if TYPE_CHECKING:
    from fcd.bus.kafka.dead_letters import DeadLetter

# Dealing with one letter moves the others, so two stewards at once would double them.
_ONE_AT_A_TIME = threading.Lock()
_NOT_COPIED = "too large to copy or replay"


def name_of(letter: "DeadLetter") -> str:
    """Unique, and in the order of time."""
    return f"{letter.time} {letter.topic} {letter.place}"


def list_letters(
    context: Context, caller: Caller, paging: Paging
) -> Page[tuple[str, "DeadLetter"]]:
    """Each beside its sender; the newest first. Those of the services are the operator's."""
    senders = _senders(context, caller)
    letters = sorted(_letters(context, senders), key=name_of, reverse=True)
    rest = [each for each in letters if not paging.after or name_of(each) < paging.after]
    items = [(senders[letter.topic].name, letter) for letter in rest[: paging.limit]]
    following = name_of(items[-1][1]) if rest[paging.limit :] else None
    return Page.model_construct(items=items, next=following)


def settle_letter(context: Context, caller: Caller, name: str, *, replay: bool) -> None:
    """Take it off the list, and with `replay` put it back on its topic."""
    caller.require(Right.STEWARD)
    senders = _senders(context, caller)
    with _ONE_AT_A_TIME:
        letter = next((each for each in _letters(context, senders) if name_of(each) == name), None)
        if letter is None or context.cluster is None:
            raise NotFoundError("there is no such dead letter; someone may have dealt with it")
        if replay and letter.reason.endswith(_NOT_COPIED):
            raise ConflictError("it was too large to keep, so its sender must send it anew")
        from fcd.bus.kafka.dead_letters import dead_letters

        dead_letters(context.cluster, replay=replay, clear=True, wanted=letter.__eq__)
    sender = senders[letter.topic]
    subject = audit.Subject("dead-letter", f"{sender.name}/{letter.place}", sender.organization)
    with context.database.used_by(caller).write() as session:
        audit.note(session, audit.Change(subject, "retried" if replay else "cleared"))


def _senders(context: Context, caller: Caller) -> dict[str, Application]:
    """By the topics that they write to. Nothing in a record has a say in whose it is."""
    query = select(Application)
    query = query.filter_by(organization=caller.organization) if caller.organization else query
    cluster = context.cluster
    if cluster is None:
        return {}
    with context.database.read() as session:
        applications = session.exec(query).all()
    kinds = (cluster.inbound, cluster.lineage)
    return {topic_of(each.name): each for each in applications for topic_of in kinds}


def _letters(context: Context, senders: dict[str, Application]) -> list["DeadLetter"]:
    if context.cluster is None:
        return []
    from fcd.bus.kafka.dead_letters import dead_letters

    return dead_letters(context.cluster, wanted=lambda letter: letter.topic in senders)
