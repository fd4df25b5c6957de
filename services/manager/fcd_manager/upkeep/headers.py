"""A file without a header has had its first record taken for the names of its columns."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace

from sqlmodel import Session, select

from fcd.bus.envelope import Envelope
from fcd.tables.table import Column, Shape
from fcd.values.text import clean_text, name_key
from fcd_manager.context import Context
from fcd_manager.history.former_keys import KeyTerms
from fcd_manager.history.sheets import shape_from_json
from fcd_manager.history.tables import Sheet
from fcd_manager.tables import Feed, StoredMessage
from fcd_manager.upkeep.mentions import SHORTEST_IN_FREE_TEXT

_ERASED = "erased column "

Renaming = dict[str, str]


@dataclass
class Headers:
    """These are the lists of columns that one feed has had."""

    shapes: set[Shape]
    terms: set[str]
    """Its rules or its vocabulary know these names, which are therefore no values."""
    renamed: dict[Shape, Renaming] = field(default_factory=dict)

    @property
    def names(self) -> Iterator[str]:
        """Give the names that may be a record's key."""
        for shape in self.shapes:
            for name in _names_in(shape):
                yield from {clean_text(name), *name.split("/")}

    @property
    def may_lack_names(self) -> bool:
        return bool(self.renamed) or (
            len(self.shapes) > 1 and any(map(self.is_doubtful, self.shapes))
        )

    def is_absent(self, shape: Shape) -> bool:
        return self.terms.isdisjoint(map(name_key, _names_in(shape)))

    def is_doubtful(self, shape: Shape) -> bool:
        return self.is_absent(shape) or any(each.startswith(_ERASED) for each in _names_in(shape))

    def find(self, key: str, values: Collection[str]) -> list[list[str]]:
        """Choose new names for the record's columns, and return the headers that are all its."""
        for shape in self.shapes:
            if own := self._names_of_record(shape, key, values):
                chosen = (column for column in shape.columns if column.name in own)
                self.renamed[shape] = {c.name: f"{_ERASED}{c.position + 1}" for c in chosen}
        wholly = (shape for shape in self.renamed if self.is_absent(shape))
        return [list(map(clean_text, self.renamed[shape])) for shape in wholly]

    def renaming_of(self, columns: Iterable[Column]) -> Renaming:
        """These columns may be a result's, which has derived ones too."""
        names = {column.name for column in columns}
        fitting = (own for shape, own in self.renamed.items() if names >= set(_names_in(shape)))
        return next(fitting, {})

    def _names_of_record(self, shape: Shape, key: str, values: Collection[str]) -> list[str]:
        names = [name for name in _names_in(shape) if not name.startswith(_ERASED)]
        cells = set(map(clean_text, names))
        is_telling = len(key) >= SHORTEST_IN_FREE_TEXT
        has_key = cells.issuperset(key.split(" + "))
        if self.is_absent(shape) and (has_key or len(cells & set(values)) > max(1, len(cells) / 2)):
            return names
        if not is_telling or key.isdigit():  # a year is a likely name of a column
            return []
        return [n for n in names if key in n.split("/")[:-1] and name_key(n) not in self.terms]


def headers_of(context: Context, session: Session, feed: Feed, keys: set[KeyTerms]) -> Headers:
    """An expired message has kept its columns, so all are read."""
    sheets = select(Sheet.plan, Sheet.shape).filter_by(feed=feed.name)
    forms = {(plan, shape_from_json(shape)) for plan, shape in session.exec(sheets)}
    sent = select(StoredMessage.envelope).filter_by(feed=feed.name).execution_options(yield_per=200)
    forms.update((each.plan, each.shape) for each in map(Envelope.from_json, session.exec(sent)))
    terms = {term for key in keys for term in key}
    for digest, shape in forms:
        plan = context.workshop.plans.get(digest)
        terms |= plan.expected_terms
        if lexicon := plan.sender:
            terms.update(map(name_key, filter(lexicon.concept_of, _names_in(shape))))
    return Headers({shape for _, shape in forms}, terms)


def with_names(columns: Iterable[Column], renaming: Renaming) -> tuple[Column, ...]:
    return tuple(replace(each, name=renaming.get(each.name, each.name)) for each in columns)


def _names_in(shape: Shape) -> list[str]:
    return [column.name for column in shape.columns if not column.is_added]
