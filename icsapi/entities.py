"""`Client.entities_like` tells which entities of a set are like a record."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Self

from icsapi.errors import Refused
from icsapi.transport import Json


@dataclass(frozen=True)
class Likeness:
    """A likeness is an entity that is the record's, or may be."""

    id: int
    outcome: str
    """This is `same` or `unsure`."""
    score: float
    golden: dict[str, str | None]
    keys: list[tuple[str, str]]
    """Each of the entity's records has its feed and its key here."""
    explanation: str
    evidence: list[Json]


@dataclass(frozen=True)
class LikeEntities:
    """These come with the likeliest first. If there is none, the answer counts as false."""

    entities: list[Likeness]
    ignored: dict[str, str]
    """These terms of the record were not compared, each for this reason."""

    @classmethod
    def _of(cls, answer: Json) -> Self:
        plain = ("id", "outcome", "score", "golden", "explanation", "evidence")
        entities = [
            Likeness(
                **{name: each[name] for name in plain},
                keys=[(key["feed"], key["key"]) for key in each["keys"]],
            )
            for each in answer["entities"]
        ]
        return cls(entities, answer["ignored"])

    def __iter__(self) -> Iterator[Likeness]:
        return iter(self.entities)

    def __len__(self) -> int:
        return len(self.entities)


def as_texts(record: Mapping[str, Any]) -> Json:
    """Spell a program's values as a message would have them."""
    if not isinstance(record, Mapping):
        raise Refused("the record is a dict of terms and values", "bad-input")
    return {
        str(term): [text for each in value if (text := _text(term, each)) is not None]
        if isinstance(value, list | tuple)
        else _text(term, value)
        for term, value in record.items()
    }


def _text(term: str, value: Any) -> str | None:
    if value is None or value != value:  # pandas has NaN for a blank
        return None
    if isinstance(value, Mapping | list | tuple | bytes):
        cause = f"'{term}' holds no plain value; name a nested one by its path, as 'address/city'"
        raise Refused(cause, "bad-input")
    if isinstance(value, bool):
        return str(value).lower()
    return str(value.isoformat() if hasattr(value, "isoformat") else value)
