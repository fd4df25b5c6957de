"""Records are brought into forms, which hold the spellings of the compared terms.

Records that are well filled and have one form are the same thing, and are compared and counted as
one. A form and its keys are hashes, which hold for one version of Polars and of these modules.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from fcd.errors import NOWHERE, Place, RuleError, suggest
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.spelling import Spelling, folded
from fcd.parallel import in_parallel
from fcd.rules.match import MatchSettings, MatchTerm
from fcd.values.text import name_key

SOURCE = "source"
"""This column names the file or the feed that a record is from."""
IDENTITY = "identity"
"""This column has an unsigned 64-bit number for each record, which no order of rows changes."""
ALONE = "alone"
"""Where this optional column is true, a record has a form of its own, as a decision needs."""
FORM = "form"
ONLY_ONE = "only_one"
"""In a form, this names its source if that is free of duplicates."""

_MANY = 5000


@dataclass(frozen=True)
class Records:
    """The frame has a text column `c0`, `c1` for each term, beside `SOURCE` and `IDENTITY`."""

    terms: tuple[str, ...]
    frame: pl.DataFrame

    def column(self, term: str, place: Place = NOWHERE) -> pl.Series:
        keys = [name_key(each) for each in self.terms]
        if name_key(term) not in keys:
            cause = f"'match' names the term '{term}', which the records lack"
            raise RuleError(cause + suggest(term, self.terms), place)
        return self.frame[f"c{keys.index(name_key(term))}"]


def with_identities(frame: pl.DataFrame, columns: Sequence[str]) -> pl.DataFrame:
    """Give records that have no key an identity by their content. Copies are numbered in turn."""
    content = contents_of(frame, columns)
    if content.n_unique() < len(content):
        turn = pl.int_range(pl.len(), dtype=pl.UInt64).over(IDENTITY)
        content += content.to_frame(IDENTITY).select(turn).to_series()
    return frame.with_columns(content.alias(IDENTITY))


def contents_of(frame: pl.DataFrame, columns: Sequence[str]) -> pl.Series:
    """Give the identity that the first copy of each record has."""
    return frame.select(_hash_of([pl.col(SOURCE), *map(pl.col, columns)])).to_series()


def _hash_of(columns: Sequence[pl.Expr]) -> pl.Expr:
    """Hash rows column by column, which uses all cores."""
    return pl.sum_horizontal(
        each.hash(seed) * pl.lit(2 * seed + 1, pl.UInt64) for seed, each in enumerate(columns)
    )


def value_key(position: int) -> str:
    return f"t{position}"


def qualifier_key(position: int) -> str:
    return f"t{position}.qualifier"


def forms_of(records: Records, settings: MatchSettings) -> pl.DataFrame:
    """Give each record's `FORM`, `ONLY_ONE` and spellings. No record depends on another."""
    frame, terms = records.frame, settings.terms
    # The slowest come first, so that the threads end together.
    order = sorted(terms, key=lambda term: not TREATMENTS[term.kind].has_words)
    each = partial(in_parallel, ahead=len(terms)) if frame.height > _MANY else map
    spellings = dict(zip(order, each(partial(spelt, records), order), strict=True))
    columns: list[pl.Series] = []
    for position, (values, qualifiers) in enumerate(map(spellings.__getitem__, terms)):
        columns.append(values.alias(value_key(position)))
        if qualifiers is not None:
            columns.append(qualifiers.alias(qualifier_key(position)))
    filled = [pl.col(value_key(position)).is_not_null() for position in range(len(terms))]
    roles = [TREATMENTS[term.kind].role for term in terms]
    naming = [f for f, r in zip(filled, roles, strict=True) if r in (Role.NAME, Role.IDENTIFIER)]
    is_free = pl.col(SOURCE).is_in(settings.duplicate_free)
    is_full = (pl.sum_horizontal(filled) * 2 > len(terms)) & pl.any_horizontal(naming or filled)
    is_shared = is_full & ~is_free & ~(pl.col(ALONE) if ALONE in frame else pl.lit(False))
    own = pl.when(~is_shared).then(IDENTITY)
    keys = [column.name for column in columns]
    return frame.hstack(columns).select(
        _hash_of([own, *map(pl.col, keys)]).alias(FORM),
        pl.when(is_free).then(SOURCE).alias(ONLY_ONE),
        *keys,
    )


def spelt(records: Records, term: MatchTerm) -> Spelling:
    """Spell a term's values. Those that repeat much are spelt once."""
    columns = [records.column(name, term.place) for name in term.names]
    spell = TREATMENTS[term.kind].spell
    if len(columns) > 1:
        parts = pl.DataFrame({str(i): folded(column) for i, column in enumerate(columns)})
        joined = pl.concat_str(pl.all(), separator=" ", ignore_nulls=True).replace("", None)
        return spell(parts.select(joined).to_series())
    (texts,) = columns
    if len(texts) <= _MANY or texts.approx_n_unique() * 3 > len(texts):  # type: ignore[operator]
        return spell(folded(texts))
    distinct = texts.unique()
    places = texts.replace_strict(distinct, pl.int_range(len(distinct), eager=True))
    values, qualifiers = spell(folded(distinct))
    return values.gather(places), None if qualifiers is None else qualifiers.gather(places)
