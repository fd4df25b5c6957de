"""A column naming gives a table's columns the names and values of one rule set's vocabulary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from fcd.errors import VocabularyError
from fcd.lexicon import Lexicon, term_in, value_map
from fcd.tables.table import Column
from fcd.values.text import name_key


@dataclass(frozen=True)
class ColumnNaming:
    columns: Sequence[Column]
    rules: Lexicon | None = None
    sender: Lexicon | None = None
    receiver: Lexicon | None = None
    for_receiver: bool = False
    """Reasons are worded in the receiver's terms, and not the sender's."""

    def key(self, term: str) -> str:
        """Give what all names of one thing have in common, in every party's vocabulary."""
        concept = self.concept_of(term)
        return name_key(term) if concept is None else f"\0{concept}"

    def name_of(self, column: Column) -> str:
        as_delivered = term_in(self.receiver if self.rules else None, column.concept, column.name)
        return term_in(self.rules, column.concept, as_delivered)

    def by_key(self) -> dict[str, Column]:
        keys = [self.key(self.name_of(column)) for column in self.columns]
        if self.rules:
            named = ((self.name_of(column), column) for column in self.columns)
            refuse_shared(zip(keys, named, strict=True), self.rules.vocabulary)
        return dict(zip(keys, self.columns, strict=True))

    def values_of(self, column: Column) -> Mapping[str, str]:
        return value_map(self.sender, self.rules, column.concept)

    def concept_of(self, term: str) -> str | None:
        """Find the term's concept in the rules' vocabulary, even if it has since become inactive.

        A name that only the receiver's vocabulary knows has the concept that it has there.
        """
        if self.rules is None:
            return None
        concept = self.rules.concept_of(term)
        if concept is None and name_key(term) not in self._own_names:
            concept = self.rules.inactive.get(name_key(term))
        return concept or (self.receiver.concept_of(term) if self.receiver else None)

    def label_of(self, column: Column) -> str:
        return term_in(self.receiver if self.for_receiver else None, column.concept, column.name)

    def label(self, term: str) -> str:
        """Give the name that reasons use for a term of the rules that is no column."""
        reader = self.receiver if self.for_receiver else None
        return term_in(reader or self.sender, self.concept_of(term), term)

    @cached_property
    def _own_names(self) -> set[str]:
        return {name_key(column.name) for column in self.columns}


def refuse_shared(names: Iterable[tuple[str, tuple[str, Column]]], vocabulary: str) -> None:
    """Refuse two columns with one key in a vocabulary. Each comes with its name there."""
    taken: dict[str, Column] = {}
    for key, (name, column) in names:
        if (first := taken.setdefault(key, column)) is not column:
            both = f"the columns '{first.name}' and '{column.name}'"
            raise VocabularyError(f"{both} would both be '{name}' in the vocabulary '{vocabulary}'")
