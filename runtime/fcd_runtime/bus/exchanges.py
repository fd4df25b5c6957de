"""What the manager tells FCD.120 of each message that has ended: names, hashes and counts."""

import hashlib
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from pydantic import TypeAdapter

from fcd.engines import LOCAL
from fcd.errors import FcdError
from fcd_runtime.bus.column_mappings import ColumnMapping
from fcd_runtime.bus.envelope import Endpoint

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Passage:
    """All that is the same for the messages of one feed, one plan and one list of columns."""

    format_version: int = field(kw_only=True)
    namespace: str
    """Of its jobs and data sets, in OpenLineage."""
    feed: str
    organization: str
    """Whose feed it is, and whose rule set."""
    sender: Endpoint
    receiver: Endpoint
    withhold: bool = False
    is_release: bool = False
    """Its messages hold records that a steward has released."""
    rule_set: str | None = None
    rule_version: int | None = None
    engine: str = LOCAL
    services: tuple[str, ...] = ()
    form: ColumnMapping = field(default_factory=ColumnMapping)

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.to_json().encode()).hexdigest()[:32]

    def to_json(self) -> str:
        return _PASSAGE.dump_json(self, exclude_defaults=True).decode()

    @classmethod
    def from_json(cls, text: str) -> "Passage":
        passage = _PASSAGE.validate_json(text)
        if passage.format_version > FORMAT_VERSION:
            raise FcdError("an exchange was recorded by a newer FCD; upgrade fcd-firewall")
        return passage


class Completed(NamedTuple):
    id: str
    passage: Passage
    accepted_at: datetime
    finished_at: datetime
    is_failed: bool
    sha256: str | None
    """Of the input, as it was sent."""
    counts: tuple[int, ...]
    """In the order of the form's `counters`, so the records first, then those that passed."""
    completeness: float | None = None
    accuracy: float | None = None
    with_accuracy: int = 0
    """How many records have an accuracy."""
    broken: tuple[str, ...] = ()
    """The ids of the `dataset` limits that it broke."""
    locations: tuple[str, ...] = ()
    """The files and tables that its provenance says it was read from."""
    origins: tuple[str, ...] = ()
    """The earlier messages that its provenance says it was made of."""


_PASSAGE = TypeAdapter(Passage)
