"""An entry is a line of the dictionary as people give it. The rest says what comes of one."""

from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict

from fcd.errors import Place, count_of


class Entry(BaseModel):
    """An entry is one term of a vocabulary. What is left out stays, or takes its default."""

    model_config = ConfigDict(extra="forbid")

    identifier: str | None = None
    vocabulary: str
    term: str
    language: str | None = None
    definition: str | None = None
    """An empty text removes the definition."""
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
    """Each entry has this concept, in their order."""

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
    place: Place
    entry: Entry
    kinds: list[str]
    """The kinds say what changes, such as `new term` or `definition`. There may be none."""


class ImportPreview(NamedTuple):
    changes: Changes
    effects: list[EntryEffect]
    faults: list[tuple[Place, str]]
