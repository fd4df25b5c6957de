"""A file without a header has its first record taken for column names, which erasure must mask."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import permutations

from sqlmodel import Session, col, select

from fcd.tables.table import Column, Shape
from fcd.values.text import clean_text, name_key
from fcd_dictionary.terms import unknown_terms
from fcd_manager.access.audit_log import erase_mentions
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed, StoredMessage
from fcd_manager.history.storage.former_keys import KeyTerms
from fcd_manager.history.storage.stored_records import block_shapes
from fcd_manager.retention.labels import mask_labels
from fcd_manager.retention.mentions import SHORTEST_IN_FREE_TEXT, Mentions
from fcd_manager.retention.references import plans_and_shapes
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.bulk import among

_ERASED = "erased column "
_CELLS_OF_A_KEY = 8
"""A key of several terms is looked for in so many first cells."""
_LIKE_A_VALUE = re.compile(r"@|\d\d|\d\W|\W\d|^\d")

Renaming = dict[str, str]


@dataclass
class Headers:
    """Headers are the lists of columns that a feed has had. Those in `renamed` get new names."""

    shapes: set[Shape]
    terms: set[str]
    """The feed's rules or its vocabulary know these names, which are therefore no values."""
    renamed: dict[Shape, Renaming] = field(default_factory=dict)

    @property
    def names(self) -> Iterator[str]:
        """Give the names that may be a record's key."""
        for shape in self.shapes:
            for name in _names_in(shape):
                yield from {clean_text(name), *name.split("/")}
            cells = list(map(clean_text, _names_in(shape)[:_CELLS_OF_A_KEY]))
            for count in (2, 3) if self.is_absent(shape) else ():
                yield from map(" + ".join, permutations(cells, count))

    def may_be_true(self, key: str = "") -> bool:
        """Tell whether the headers to be renamed may be no records. A true one has few numbers."""
        names = [name for own in self.renamed.values() for name in own]
        are_values = 3 * sum(bool(_LIKE_A_VALUE.search(each)) for each in names) >= len(names)
        return not (self.terms or are_values or _LIKE_A_VALUE.search(key))

    @property
    def may_lack_names(self) -> bool:
        is_mixed = len(self.shapes) > 1 and any(map(self.is_doubtful, self.shapes))
        return bool(self.renamed) or is_mixed

    def is_absent(self, shape: Shape) -> bool:
        return self.terms.isdisjoint(map(name_key, _names_in(shape)))

    def is_doubtful(self, shape: Shape) -> bool:
        return self.is_absent(shape) or any(each.startswith(_ERASED) for each in _names_in(shape))

    def find(self, key: str, values: Collection[str]) -> list[list[str]]:
        """Choose new names for the record's columns, and return the headers that are all its."""
        for shape in self.shapes:
            if own := self._names_of_record(shape, key, values):
                self.renamed[shape] = _renaming_of(shape, own)
        wholly = (shape for shape in self.renamed if self.is_absent(shape))
        return [list(map(clean_text, self.renamed[shape])) for shape in wholly]

    def renaming_of(self, columns: Iterable[Column]) -> Renaming:
        """Give the new names for these columns, which may include a result's derived ones."""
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


def headers_of(store: RecordStore, session: Session, feed: Feed, keys: set[KeyTerms]) -> Headers:
    """Read the columns of all the feed's blocks and messages, as expired ones keep theirs."""
    forms = {(plan, shape) for _, plan, shape in block_shapes(session, feed.name)}
    forms |= plans_and_shapes(session, col(StoredMessage.feed) == feed.name)
    return _headers_in(store, forms, {term for key in keys for term in key})


def forget_headers(store: RecordStore, session: Session, ids: list[str]) -> None:
    """Let a record that stood for a header expire. Until lineage had lost it, erasure needed it."""
    expired = select(StoredMessage).filter_by(is_expired=True).with_for_update()
    names: set[str] = set()
    for message in session.exec(expired.where(among(session, StoredMessage.id, ids))).all():
        envelope = Envelope.from_json(message.envelope)
        shape = envelope.shape
        headers = _headers_in(store, {(envelope.plan, shape)}, set())
        headers.renamed[shape] = renaming = _renaming_of(shape, _names_in(shape))
        if headers.is_absent(shape) and not headers.may_be_true():
            message.envelope = (
                replace(envelope, shape=with_names(shape, renaming)).to_json().decode()
            )
            mask_labels(session, message, Mentions("", renaming).masked)
            names.update(renaming)
    if names:
        unknown_terms.forget(session, names)
        erase_mentions(session, None, names.__contains__)


def _headers_in(store: RecordStore, forms: set[tuple[str, Shape]], terms: set[str]) -> Headers:
    for digest, shape in forms:
        plan = store.plans.get(digest)
        terms |= plan.expected_terms
        if lexicon := plan.sender:
            terms.update(map(name_key, filter(lexicon.concept_of, _names_in(shape))))
    return Headers({shape for _, shape in forms}, terms)


def _renaming_of(shape: Shape, names: Collection[str]) -> Renaming:
    return {c.name: f"{_ERASED}{c.position + 1}" for c in shape.columns if c.name in names}


def with_names(shape: Shape, renaming: Renaming) -> Shape:
    columns = (replace(each, name=renaming.get(each.name, each.name)) for each in shape.columns)
    return replace(shape, columns=tuple(columns))


def _names_in(shape: Shape) -> list[str]:
    return [column.name for column in shape.columns if not column.is_added]
