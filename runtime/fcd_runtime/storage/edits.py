"""An edit is a change to an audited row. None may go over one that its author has not seen.

A form, or a client of the API, tells how far the audit log had come when it read what it changes.
Any later entry about the same subject refuses the edit, and tells who changed what.

Nor may a new name differ from another only in its case. A table joins that check by having a method
`name_scope`, which gives the values that a row shares with those that it must differ from, or None
to leave it out. Names that are stored already are left alone.

Both are checked at the commit, from what the audit log is about to be told, so that no route or
command can forget them. `Database.check_edits` adds a check that the feeds still work.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session, col, select

from fcd.errors import ConflictError, OvertakenError, some_of
from fcd.names import folded_name
from fcd_runtime.callers import Caller
from fcd_runtime.storage.audit import AuditedSession, AuditEntry, AuditHead, Subject, noted

_NAMED = "newly named rows"
_VERBS = ("added", "changed", "removed")
_POSITION = sa.select(col(AuditHead.number))
_MOST_TOLD, _LONGEST_VALUE = 5, 80


def position(session: Session) -> int:
    """Tell the number of the last entry. Ask before reading what may be edited."""
    return session.connection().execute(_POSITION).scalar_one()


def locked_edits(session: Session) -> set[Subject]:
    """Tell what the transaction has edited. If anything, other edits now wait for its end."""
    edited = {change.subject for change in noted(session) if change.verb in _VERBS}
    if edited:
        session.connection().execute(_POSITION.with_for_update())
    return edited


def refuse_overtaken(session: Session, caller: Caller, subjects: Collection[Subject]) -> None:
    """Raise if any of them has been edited since the caller read it."""
    if caller.as_of is None:
        return
    actions = {f"{subject.kind}.{verb}" for subject in subjects for verb in _VERBS}
    later = select(AuditEntry).where(
        AuditEntry.number > caller.as_of, col(AuditEntry.action).in_(actions)
    )
    as_of, told = position(session), []
    fields: dict[str, tuple[object, object]] = {}
    for entry in session.exec(later.order_by(col(AuditEntry.number))):
        details = json.loads(entry.details or "{}")
        before, after = details.get("before") or {}, details.get("after") or {}
        if any(each in subjects for each in _subjects_of(entry, before, after)):
            if after.keys() != {"is_latest"}:  # the entry of the new version tells of that
                told.append(_in_words(caller, entry, before, after))
            for name in before.keys() & after.keys():
                fields[name] = fields.get(name, (before[name],))[0], after[name]
    if told:
        lead = ["and there were changes before these"] if told[_MOST_TOLD:] else []
        changes = "; ".join([*list(dict.fromkeys(told))[-_MOST_TOLD:], *lead])
        raise OvertakenError(f"nothing is saved, because meanwhile {changes}", as_of, fields)


def _subjects_of(
    entry: AuditEntry, before: dict[str, Any], after: dict[str, Any]
) -> Iterator[Subject]:
    """Give the entry's subject. A renaming concerns the old name too."""
    subject = Subject(entry.action.partition(".")[0], entry.subject, entry.organization)
    yield subject
    if "name" in before and "name" in after:
        yield subject._replace(name=entry.subject.removesuffix(after["name"]) + before["name"])


def _in_words(
    caller: Caller, entry: AuditEntry, before: dict[str, Any], after: dict[str, Any]
) -> str:
    kind, _, verb = entry.action.partition(".")
    author = entry.actor.removeprefix("person:").replace(":", " ", 1)
    if not any(map(caller.may_see, {entry.organization, entry.actor_organization or ""})):
        author = f"a steward of '{entry.organization}'"
    what = f"the {kind.removesuffix('-version').replace('-', ' ')} '{entry.subject}'"
    if kind == "token":
        return f"{author} {'made' if verb == 'added' else 'ended'} a token of '{entry.subject}'"
    if verb == "added" and kind.endswith("-version"):
        return f"{author} added version {after['version']} of {what}"
    if verb != "changed":
        return f"{author} {verb} {what}"
    # A time is only the trace of another change, unless it is the only one.
    names = [name for name in after if not name.endswith("_at")] or list(after)
    differences = [_difference(name, before.get(name), after[name]) for name in sorted(names)]
    return f"{author} changed {what} ({some_of(differences, 2 * _MOST_TOLD)})"


def _difference(name: str, old: Any, new: Any) -> str:
    label = name.removeprefix("is_").removesuffix("_hash").replace("_", " ")
    return label if old == new else f"{label} from {_shown(old)} to {_shown(new)}"


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if value in (None, "", [], {}):
        return "none"
    text = f"'{value}'" if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"


@sa.event.listens_for(AuditedSession, "before_flush")
def _note_new_names(session: Session, *_details: object) -> None:
    for row in (*session.new, *session.dirty):
        if hasattr(row, "name_scope") and sa.inspect(row).attrs.name.history.has_changes():
            session.info.setdefault(_NAMED, []).append(row)


def refuse_new_twins(session: Session) -> None:
    """Raise if a name that the transaction has given is another's in a different case."""
    groups: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    for row in session.info.pop(_NAMED, ()):
        if (scope := row.name_scope()) is not None:
            groups[type(row), *scope.items()].append(row.name)
    for (table, *scope), new in groups.items():
        stored = session.scalars(sa.select(table.name).filter_by(**dict(scope)).distinct())
        counts = Counter(map(folded_name, stored))
        for name in new:
            if counts[folded_name(name)] > 1:
                raise twin_error(name)


def twin_error(name: str) -> ConflictError:
    """Make the refusal. It does not spell the other name, which may be another organization's."""
    return ConflictError(f"the name '{name}' is taken, since case does not count; choose another")
