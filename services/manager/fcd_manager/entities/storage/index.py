"""The index has each form's candidate keys, and how many forms have each value and word.

A million records have tens of millions of keys, so they are packed into pages. A key's first bits
choose its page. An entry has the next 32 bits, and then a count or the number of the form's oldest
record. All of it is made anew by each full match.
"""

import base64
from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl
import sqlalchemy as sa
from sqlmodel import Session, col, delete

from fcd.matching import VERSION
from fcd.matching.candidates import candidate_keys
from fcd.matching.rarity import KEY, ROW, Counts, counted_keys
from fcd.rules.match import MatchSettings
from fcd_manager.entities.tables import IndexPage
from fcd_runtime.storage.bulk import among, insert_frame
from fcd_runtime.storage.database import changed

INDEXED_BY = f"polars {pl.__version__}, matching {VERSION}"

_VALUE, _AT_MOST = "value", "at most"
_NO_ENTRIES = pl.DataFrame(schema={KEY: pl.Int64, _VALUE: pl.Int64})
_FORMS_IN_A_PAGE, _PAGES_AT_ONCE = 12, 10_000
_LOW = 0xFFFFFFFF
_COUNTED = 1 << 62
"""This bit sets the keys of counts apart from candidate keys."""
_CROWDED = 0
"""This stands for all the records of a key that has more than twice as many as its rule takes."""
_RULE_STEP = 0x9E3779B97F4A7C15


class FormIndex:
    """An index is read page by page as it is needed. Changes stay here until they are stored."""

    def __init__(self, session: Session, name: str, settings: MatchSettings, bits: int) -> None:
        self._session, self._name, self._settings, self.bits = session, name, settings, bits
        self._entries, self._read, self._changed = _NO_ENTRIES, set[int](), set[int]()
        self._whole: list[pl.DataFrame] | None = None

    def make_anew(self, forms: pl.DataFrame, numbers: pl.Series) -> None:
        """Index all the distinct forms of a set, each with its oldest record's number."""
        self.bits = max((forms.height // _FORMS_IN_A_PAGE).bit_length(), 1)
        parts = [_NO_ENTRIES]
        for position in range(len(self._settings.candidates)):
            keys = self._candidate_keys(forms, [position])
            parts.append(_without_crowds(keys.with_columns(_gathered(numbers, keys))))
        self._whole = list(_pages(pl.concat(parts)))
        del parts
        counted = np.concatenate([each[KEY] for each in counted_keys(forms, self._settings)])
        short, counts = np.unique(self._shortened(counted) | _COUNTED, return_counts=True)
        self._whole += _pages(pl.DataFrame({KEY: short, _VALUE: counts}))

    def change(self, forms: pl.DataFrame, numbers: pl.Series, signs: pl.Series) -> pl.Series:
        """Add the forms whose sign is 1, and take out those with -1.

        Return the records of the groups that have become too large to be paired, or small enough.
        """
        counted, keys = pl.concat(counted_keys(forms, self._settings)), self._candidate_keys(forms)
        short = pl.Series(KEY, self._shortened(counted[KEY].to_numpy()) | _COUNTED)
        counted = pl.DataFrame([short, _gathered(signs, counted)])
        keys, is_new = keys.with_columns(_gathered(numbers, keys)), _gathered(signs, keys) > 0
        sums = pl.concat([self._under(short), counted]).group_by(KEY).sum()
        self._replace(short, sums.filter(pl.col(_VALUE) > 0))
        before = self._groups_of(keys)
        staying = before.join(keys.filter(~is_new), on=[KEY, _VALUE], how="anti")
        after = pl.concat([staying, keys.filter(is_new).select(staying.columns)])
        self._replace(keys[KEY], _without_crowds(after))
        was_paired = pl.col(KEY).is_in(_paired(before)[KEY].implode())
        is_paired = pl.col(KEY).is_in(_paired(after)[KEY].implode())
        return staying.filter(was_paired != is_paired, pl.col(_VALUE) != _CROWDED)[_VALUE].unique()

    def candidates(self, forms: pl.DataFrame, *, is_new: bool = False) -> pl.DataFrame:
        """Pair forms, by their `ROW`, with the `number` of each record to compare.

        They are in the index, unless there is one, which `is_new`.
        """
        keys = self._candidate_keys(forms)
        groups = _paired(self._groups_of(keys), further=is_new)
        return keys.join(groups, on=KEY).select(ROW, number=_VALUE).unique()

    def counts(self, forms: pl.DataFrame, total: int, *, is_last_new: bool = False) -> Counts:
        """Give the counts that a comparison of these forms needs, among so many indexed ones."""
        counted = pl.concat(counted_keys(forms, self._settings))
        keys, places = np.unique(counted[KEY].to_numpy(), return_inverse=True)
        wanted = pl.Series(KEY, self._shortened(keys) | _COUNTED)
        found = wanted.to_frame().join(self._under(wanted), KEY, "left", maintain_order="left")
        counts = found[_VALUE].fill_null(0).to_numpy(writable=True)
        if is_last_new:
            np.add.at(counts, places[counted[ROW].to_numpy() == forms.height - 1], 1)
        return Counts(total + is_last_new, keys, np.maximum(counts, 1))

    def store(self, session: Session) -> None:
        own = delete(IndexPage).filter_by(entity_set=self._name)
        if (pages := self._whole) is None:
            own = own.where(among(session, IndexPage.page, self._changed))
            is_changed = (pl.col(KEY) // (_LOW + 1)).is_in(list(self._changed))
            pages = list(_pages(self._entries.filter(is_changed)))
        changed(session, own)
        for some in pages:
            insert_frame(session, IndexPage, some.with_columns(entity_set=pl.lit(self._name)))

    def _candidate_keys(
        self, forms: pl.DataFrame, positions: Sequence[int] | None = None
    ) -> pl.DataFrame:
        """Give the keys under these rules, or under all."""
        rules, parts = self._settings.candidates, []
        for position in positions or range(len(rules)):
            keys = candidate_keys(forms, rules[position], self._settings)
            own = keys[KEY].to_numpy() + np.uint64(position * _RULE_STEP % 2**64)
            most = np.full(len(own), rules[position].at_most, np.int16)
            parts.append((keys[ROW].to_numpy(), self._shortened(own), most))
        columns = map(np.concatenate, zip(*parts, strict=True))
        return pl.DataFrame(dict(zip((ROW, KEY, _AT_MOST), columns, strict=True))).unique()

    def _groups_of(self, keys: pl.DataFrame) -> pl.DataFrame:
        return self._under(keys[KEY]).join(keys.select(KEY, _AT_MOST).unique(KEY), on=KEY)

    def _shortened(self, keys: np.ndarray) -> np.ndarray:
        return np.asarray(keys >> np.uint64(32 - self.bits)).astype(np.int64)

    def _under(self, keys: pl.Series) -> pl.DataFrame:
        self._load(keys)
        return self._entries.filter(pl.col(KEY).is_in(keys.implode()))

    def _replace(self, keys: pl.Series, entries: pl.DataFrame) -> None:
        others = self._entries.filter(~pl.col(KEY).is_in(keys.implode()))
        self._entries = pl.concat([others, entries])
        self._changed.update((keys.to_numpy() >> 32).tolist())

    def _load(self, keys: pl.Series) -> None:
        if not (pages := set((keys.to_numpy() >> 32).tolist()) - self._read):
            return
        own = sa.select(col(IndexPage.page), col(IndexPage.entries))
        own = own.filter_by(entity_set=self._name).where(
            among(self._session, IndexPage.page, pages)
        )
        rows = self._session.connection().execute(own).all()
        contents = [base64.b64decode(text) for _, text in rows]
        packed = np.frombuffer(b"".join(contents), "<u4").reshape(-1, 2).astype(np.int64)
        numbers = np.array([page for page, _ in rows], np.int64)
        high = np.repeat(numbers, [len(each) // 8 for each in contents]) << 32
        entries = pl.DataFrame({KEY: high | packed[:, 0], _VALUE: packed[:, 1]})
        self._entries = pl.concat([self._entries, entries])
        self._read |= pages


def _gathered(of_forms: pl.Series, keys: pl.DataFrame) -> pl.Series:
    return of_forms.gather(keys[ROW]).alias(_VALUE)


def _paired(groups: pl.DataFrame, further: int = 0) -> pl.DataFrame:
    """Keep the groups that their rule pairs, also with so many further forms."""
    is_small = pl.len().over(KEY) + int(further) <= pl.col(_AT_MOST)
    return groups.filter(is_small, pl.col(_VALUE) != _CROWDED)


def _without_crowds(groups: pl.DataFrame) -> pl.DataFrame:
    """Keep one entry for a key that very many have, so that no page grows without bound."""
    sizes = groups.group_by(KEY).agg(pl.len(), pl.col(_AT_MOST).first(), pl.col(_VALUE).min())
    crowds = sizes.filter((pl.col("len") > 2 * pl.col(_AT_MOST)) | (pl.col(_VALUE) == _CROWDED))
    marks = crowds.select(KEY).with_columns(pl.lit(_CROWDED, pl.Int64).alias(_VALUE))
    return pl.concat([groups.join(marks, on=KEY, how="anti").select(KEY, _VALUE), marks])


def _pages(entries: pl.DataFrame) -> Iterator[pl.DataFrame]:
    entries = entries.sort(KEY)
    keys = entries[KEY].to_numpy()
    packed = np.empty((len(keys), 2), "<u4")
    packed[:, 0], packed[:, 1] = keys & _LOW, entries[_VALUE].to_numpy()
    starts = np.flatnonzero(np.diff(keys >> 32, prepend=-1))
    ends = np.append(starts[1:], len(keys))
    for first in range(0, len(starts), _PAGES_AT_ONCE):
        some = slice(first, first + _PAGES_AT_ONCE)
        bounds = zip(starts[some].tolist(), ends[some].tolist(), strict=True)
        texts = [base64.b64encode(packed[start:end].tobytes()).decode() for start, end in bounds]
        yield pl.DataFrame({"page": keys[starts[some]] >> 32, "entries": texts})
