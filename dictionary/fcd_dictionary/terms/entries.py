"""A line of the dictionary as people give it, and what comes of it."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from fcd.errors import Place, count_of


class Entry(BaseModel):
    """One term of one vocabulary. What is left out stays as it is, or takes its default."""

    model_config = ConfigDict(extra="forbid")

    identifier: str | None = None
    vocabulary: str
    term: str
    language: str | None = None
    definition: str | None = None
    """An empty text removes it."""
    organization: str | None = None
    state: Literal["active", "inactive"] | None = None
    preferred: bool | None = None
    value: str | None = None
    shared_value: str | None = None


class Changes(BaseModel):
    concepts_added: int = 0
    terms_added: int = 0
    terms_changed: int = 0
    values_mapped: int = 0
    warnings: list[str] = []
    identifiers: list[str] = []
    """The concept of each entry, in their order."""

    @property
    def in_words(self) -> str:
        counts = [
            f"{count_of(self.concepts_added, 'concept')} added",
            f"{count_of(self.terms_added, 'term')} added",
            f"{count_of(self.terms_changed, 'term')} changed",
            f"{count_of(self.values_mapped, 'value')} mapped",
        ]
        return ", ".join(counts)


class EntryEffect(NamedTuple):
    """What one entry does."""

    place: Place
    entry: Entry
    kinds: list[str]
    """Such as `new term`, or `definition` if that changes. None at all if nothing does."""


class ImportPreview(NamedTuple):
    changes: Changes
    effects: list[EntryEffect]
    faults: list[tuple[Place, str]]
