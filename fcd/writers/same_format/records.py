"""The cleaned records wait here, with what was sent, until their file is written."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from fcd.cleaning.columns import SENT, beside
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.batching import Spool
from fcd.tables.table import FINDINGS, SURPLUS, Column, Table
from fcd.values.text import name_key

_TYPED = "typed"
# As a text this may be thousands, so it keeps its meaning only as a text.
_AMBIGUOUS = r"^-?[0-9]{1,3}\.[0-9]{3}$"
_MARK = "\ue000{}"


class Original(NamedTuple):
    """This is the input, with the options that it was read with. Only one file has a source."""

    source: Source | None
    options: ReadOptions
    table: Table

    @property
    def header_row(self) -> int | None:
        """Tell where a header must stand to be found with the same options."""
        return (self.options.header_row or 1) if self.options.has_header else None


class Change(NamedTuple):
    term: str
    before: list[str | None]
    after: list[str | None]
    is_typed: bool


@dataclass
class CleanedRecords:
    original: Original
    columns: Sequence[Column]
    has_surplus: bool
    batches: Spool = field(default_factory=Spool)

    def add(self, cleaned: pl.DataFrame) -> None:
        kept = [pl.col(name) for name in (FINDINGS, SURPLUS) if name in cleaned]
        for column in self.columns:
            value, is_typed = pl.col(column.key), pl.lit(False)
            sent = pl.col(name) if (name := beside(column, SENT)) in cleaned else value
            if column.has_exact:
                text = value.list.first() if column.repeated else value
                is_mended = value.ne_missing(sent) & ~text.str.contains(_AMBIGUOUS).fill_null(False)
                is_typed = pl.col(column.exact_key).fill_null(False) | is_mended
            kept += [value, sent.alias(name), is_typed.alias(beside(column, _TYPED))]
        self.batches.append(cleaned.select(kept))

    def typed_in(self, batch: pl.DataFrame) -> list[pl.Series]:
        """Tell which cells were typed at the source, or were repaired among such cells."""
        return [batch[beside(column, _TYPED)] for column in self.columns]

    def changes(self) -> Iterator[list[Change]]:
        """Give every record's changes, in order."""
        for batch in self.batches:
            found: list[list[Change]] = [[] for _ in range(batch.height)]
            for column in self.columns:
                names = beside(column, SENT), column.key, beside(column, _TYPED)
                cells = batch.select(pl.row_index(), *names)
                changed = cells.filter(pl.col(names[0]).ne_missing(pl.col(names[1])))
                for at, old, new, is_typed in changed.iter_rows():
                    found[at].append(Change(column.name, _listed(old), _listed(new), is_typed))
            yield from found


Slot = tuple[Any, Any]
"""A slot holds one value of a document, as `slot[0][slot[1]]`."""


def slots_to_change(
    slots: Iterable[tuple[Slot, str | None]],
    changes: Sequence[Change],
    read: Callable[[], Mapping[str, Any]],
) -> list[tuple[Slot, str | None, bool]]:
    """Pick among a record's slots and their texts those to change, each with its new text.

    The record is read with a mark in each slot that may be one. So its reader itself tells which
    term and position a slot has, however the record is nested.
    """
    wanted = {text or "" for change in changes for text in change.before}
    likely = (slot for slot, text in slots if (text or "") in wanted)
    marked = {_MARK.format(at): (slot, slot[0][slot[1]]) for at, slot in enumerate(likely)}
    for mark, ((holder, key), _) in marked.items():
        holder[key] = mark
    terms = {name_key(name): _listed(value) for name, value in read().items()}
    for (holder, key), value in marked.values():
        holder[key] = value
    return [
        (marked[mark][0], new, is_typed)
        for term, before, after, is_typed in changes
        for mark, old, new in zip(terms.get(name_key(term), ()), before, after, strict=False)
        if old != new and mark in marked
    ]


def filled_paths(changes: Iterable[Change]) -> list[str]:
    """Name the terms that get a value where they had none, and so may need a slot."""
    return [
        term
        for term, before, after, _ in changes
        if any(new and old is None for old, new in zip(before, after, strict=False))
    ]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
