"""What a finding says of other records is kept as data, and put into words when it is shown."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

PARAMETERS = "parameters"
"""This column holds a finding's parameters as JSON, or null."""


@dataclass(frozen=True)
class Parameters:
    most: str | None = None
    """Most records of the group have this value."""
    is_tie: bool | None = None
    record: int | None = None
    """The duplicate has this number in the same message. The next fields also tell of it."""
    row: int | None = None
    key: str | None = None
    feed: str | None = None
    """The duplicate is stored in this feed. Empty stands for one that the reader may not know."""
    is_stored: bool | None = None
    handle: str | None = None
    """A handle stands for a stored record's key, which may be erased or be secret."""
    claim: int | None = None
    """By this digest, a record is found that has not yet entered history."""
    units: Sequence[str] | None = None
    """The one unit is the nearest to an unknown one. Several are an ambiguous one's meanings."""

    @classmethod
    def of(cls, text: str | None) -> Self:
        return cls(**json.loads(text or "{}"))

    def to_json(self) -> str:
        """Write an object even if it is empty: null would mean that the record has not failed."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return json.dumps(given, ensure_ascii=False)

    @property
    def clause(self) -> str:
        """Give the words that end the finding's reason."""
        if self.most is not None:
            return f": most have '{self.most}'"
        if self.units:
            names = " or ".join(f"'{name}'" for name in self.units)
            return f"; write {names}" if self.units[1:] else f"; the nearest is {names}"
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
