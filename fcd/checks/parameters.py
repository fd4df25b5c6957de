"""What a finding says of other records. It is kept as data, and put into words when it is shown."""

import json
from dataclasses import dataclass
from typing import Self

import polars as pl

PARAMETERS = "parameters"
"""This column holds them as JSON, or null."""


@dataclass(frozen=True)
class Parameters:
    most: str | None = None
    """Most records of the group have this value."""
    is_tie: bool | None = None
    record: int | None = None
    """This and what follows tell of a duplicate. It has this number in the same message."""
    row: int | None = None
    key: str | None = None
    feed: str | None = None
    """It is stored there. Empty stands for a feed that the reader may not know of."""
    is_stored: bool | None = None
    handle: str | None = None
    """It stands for a stored record's key, which may be erased, or not be for every reader."""
    claim: int | None = None
    """By this digest, a record is found that has not yet entered history."""

    @classmethod
    def of(cls, text: str | None) -> Self:
        return cls(**json.loads(text or "{}"))

    def to_json(self) -> str:
        """It is never null, which would mean that a compared record has not failed."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return json.dumps(given, ensure_ascii=False)

    @property
    def clause(self) -> str:
        """These words end the finding's reason."""
        if self.most is not None:
            return f": most have '{self.most}'"
        if self.is_tie:
            return ", and no value leads"
        return f": {self._duplicate} has it too" if self._duplicate else ""

    @property
    def _duplicate(self) -> str:
        place = f"row {self.row}" if self.row else f"record {self.record}" if self.record else ""
        words = " in ".join(filter(None, [self.key and f"'{self.key}'", place]))
        if not self.is_stored:
            return words
        feed = "this feed" if self.feed is None else self.feed and f"the feed {self.feed}"
        return f"{words or 'a stored record'} of {feed or 'another feed'}"


def as_parameters(**fields: pl.Expr) -> pl.Expr:
    return pl.struct([each.alias(name) for name, each in fields.items()]).struct.json_encode()
