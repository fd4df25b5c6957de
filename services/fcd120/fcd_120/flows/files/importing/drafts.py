"""Tables as an import will leave them."""

from typing import Any

from pydantic import BaseModel
from sqlmodel import Session, select

Key = tuple[str, ...]


class Counts(BaseModel):
    added: int = 0
    changed: int = 0
    removed: int = 0


class _TableDraft:
    """A table as it will be. Nothing is written until all of them are known to be sound."""

    def __init__(self, session: Session, table: Any, organization: str, *, replace: bool) -> None:
        self._session, self._table, self._organization = session, table, organization
        self._key = [column.name for column in table.__table__.primary_key][1:]
        rows = session.exec(select(table).filter_by(organization=organization))
        self.stored = {tuple(getattr(row, name) for name in self._key): row for row in rows}
        self.values: dict[Key, dict[str, Any]] = {
            key: row.model_dump(exclude={"organization", *self._key})
            for key, row in self.stored.items()
            if not replace
        }

    def write(self) -> Counts:
        counts = Counts()
        for key, values in self.values.items():
            if (row := self.stored.get(key)) is None:
                names = dict(zip(self._key, key, strict=True))
                self._session.add(self._table(organization=self._organization, **names, **values))
                counts.added += 1
            elif any(getattr(row, name) != value for name, value in values.items()):
                row.sqlmodel_update(values)
                counts.changed += 1
        for key in self.stored.keys() - self.values.keys():
            self._session.delete(self.stored[key])
            counts.removed += 1
        return counts
