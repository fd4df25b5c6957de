"""The audit log for pages: each change on a line, and nothing sensitive of a record."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from sqlmodel import Session

from fcd.scoring.findings import MASK
from fcd.values.text import name_key
from fcd_manager.audit_log import RECORD, EntryView
from fcd_manager.context import Context
from fcd_manager.history.handles import Handles
from fcd_manager.history.identity import KEY
from fcd_manager.history.secrecy import Secrecy
from fcd_manager.tables import Feed

Difference = tuple[str, str | None, str | None]
"""What has changed, from what, and to what."""


@dataclass
class AuditLine:
    entry: EntryView
    """A record's key in its details is not masked."""
    differences: list[Difference] = field(default_factory=list)
    feed: str | None = None
    """Like what follows, of an entry about a record."""
    title: str | None = None
    handle: str | None = None


def lines_of(context: Context, session: Session, entries: list[EntryView]) -> list[AuditLine]:
    @cache
    def ways_of(feed: str) -> tuple[Secrecy, Handles]:
        secrecy = Secrecy.of_feed(context, session, session.get_one(Feed, feed))
        return secrecy, Handles(session, feed)

    lines = []
    for entry in entries:
        line, before, after = AuditLine(entry), _flat(entry.before), _flat(entry.after)
        if entry.action.startswith(f"{RECORD}."):
            line.feed = entry.subject.partition("/")[0]
        if line.feed and (key := after.get(KEY)):
            secrecy, handles = ways_of(line.feed)
            line.title = MASK if secrecy.covers_key else key
            line.handle = handles.of([key])[0]
            del before["revision"], after["revision"]
            line.differences = list(_of_values(before, after, secrecy))
        line.differences += _differences(before, after)
        lines.append(line)
    return lines


def _of_values(
    before: dict[str, Any], after: dict[str, Any], secrecy: Secrecy
) -> Iterator[Difference]:
    """A term may have been declared sensitive since, and an entry cannot change."""
    old, new = before.pop("values", {}), after.pop("values", {})
    for term, value in new.items():
        is_secret = name_key(term) in secrecy.terms
        yield (term, MASK, MASK) if is_secret else (term, old.get(term), value)


def _differences(before: dict[str, Any], after: dict[str, Any]) -> Iterator[Difference]:
    for name in before | after:
        old, new = _in_words(before.get(name)), _in_words(after.get(name))
        if old != new or (name in before and old == "(not shown)"):
            yield name, old, new


def _flat(told: Any) -> dict[str, Any]:
    if isinstance(told, dict):
        return dict(told)
    return {} if told is None else {"value": told}


def _in_words(value: Any) -> str | None:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return ", ".join(value) or None
    if value is None or value == {}:
        return None
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
