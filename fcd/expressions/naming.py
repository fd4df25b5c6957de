"""A table's columns under the names, and with the values, of one rule set's vocabulary."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from fcd.errors import VocabularyError
from fcd.lexicon import Lexicon, term_in, value_map
from fcd.tables.table import Column
from fcd.values.text import name_key


@dataclass(frozen=True)
class Naming:
    columns: Sequence[Column]
    rules: Lexicon | None = None
    sender: Lexicon | None = None
    reader: Lexicon | None = None
    """The vocabulary of whoever reads the reasons, unless that is the sender."""

    def key(self, term: str) -> str:
        return self.rules.key_of(term) if self.rules else name_key(term)

    def name_of(self, column: Column) -> str:
        return term_in(self.rules, column.concept, column.name)

    def by_key(self) -> dict[str, Column]:
        keys = [self.key(self.name_of(column)) for column in self.columns]
        if self.rules:
            named = ((self.name_of(column), column) for column in self.columns)
            refuse_shared(zip(keys, named, strict=True), self.rules.vocabulary)
        return dict(zip(keys, self.columns, strict=True))

    def values_of(self, column: Column) -> Mapping[str, str]:
        return value_map(self.sender, self.rules, column.concept)

    def concept_of(self, term: str) -> str | None:
        return self.rules.concept_of(term) if self.rules else None

    def label_of(self, column: Column) -> str:
        return term_in(self.reader, column.concept, column.name)

    def label(self, term: str) -> str:
        """For a term of the rules that is no column of the input."""
        return term_in(self.reader or self.sender, self.concept_of(term), term)


def refuse_shared(names: Iterable[tuple[str, tuple[str, Column]]], vocabulary: str) -> None:
    """Takes each column's key in a vocabulary, with its name there."""
    taken: dict[str, Column] = {}
    for key, (name, column) in names:
        if (first := taken.setdefault(key, column)) is not column:
            both = f"the columns '{first.name}' and '{column.name}'"
            raise VocabularyError(f"{both} would both be '{name}' in the vocabulary '{vocabulary}'")
