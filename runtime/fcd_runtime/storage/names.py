"""No new name may differ from another only in its case.

A table joins by having a method `name_scope`, which gives the values that a row shares with those
that it must differ from, or None to leave it out. Names that are stored already are left alone.
"""

from collections import Counter, defaultdict
from typing import Any

import sqlalchemy as sa
from sqlmodel import Session

from fcd.access import folded_name
from fcd.errors import ConflictError
from fcd_runtime.storage.audit import AuditedSession

_NAMED = "newly named rows"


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
    """It does not spell the other name, which may be another organization's."""
    return ConflictError(f"the name '{name}' is taken, since case does not count; choose another")
