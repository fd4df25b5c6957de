"""Which of Kafka's dead letters have been replayed or cleared."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlmodel import SQLModel, select

from fcd_runtime.storage.bulk import among, insert_absent
from fcd_runtime.storage.columns import Name, column
from fcd_runtime.storage.database import Database

_KEYS_AT_ONCE = 10_000


@dataclass(frozen=True)
class HandledLetters:
    database: Database

    def among(self, keys: Sequence[str]) -> set[str]:
        found: set[str] = set()
        with self.database.read() as session:
            for start in range(0, len(keys), _KEYS_AT_ONCE):
                theirs = among(session, HandledLetter.id, keys[start : start + _KEYS_AT_ONCE])
                found.update(session.exec(select(HandledLetter.id).where(theirs)))
        return found

    def add(self, keys: Sequence[str]) -> None:
        with self.database.write() as session:
            insert_absent(session, HandledLetter, [{"id": key} for key in keys])


class HandledLetter(SQLModel, table=True):
    """A dead letter on Kafka that has been replayed or cleared."""

    __tablename__ = "handled_letters"

    id: str = column(Name(32), primary_key=True)
