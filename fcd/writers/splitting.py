"""Groups records by one column, each group under a file name that is safe on any system."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property

import polars as pl

from fcd.errors import FcdError
from fcd.tables.table import RECORD
from fcd.values.text import caseless, cleaned, is_filled
from fcd.writers.target import SplitBy

MOST_FILES = 10_000

_UNSAFE = re.compile(r"[^\w-]+")
_LONGEST_BYTES = 80


class Split:
    """Values count as checks see them, and without case, as file systems do."""

    def __init__(self, by: SplitBy) -> None:
        self._column = by.column
        clean = cleaned(pl.col(by.column.key))
        self._value = pl.when(is_filled(clean, by.missing)).then(clean).fill_null("").alias("value")
        self._group = caseless(self._value).alias("group")
        self._spellings: dict[str, str] = {}

    def meet(self, records: pl.DataFrame) -> None:
        """Every batch, before any is grouped."""
        values = records.select(self._group, self._value).unique(maintain_order=True)
        for group, value in values.iter_rows():
            self._spellings.setdefault(group, value)
        if len(self._spellings) > MOST_FILES:
            cause = f"'{self._column.name}' has more than {MOST_FILES:,} values"
            raise FcdError(f"{cause}, and each would be a file; give --split-by another term")

    @property
    def files(self) -> list[str]:
        return sorted(self._files.values())

    def groups(self, records: pl.DataFrame) -> Iterator[tuple[str, pl.Series]]:
        """Each file's name, and the numbers of its records."""
        for (group,), part in records.select(self._group, RECORD).group_by("group"):
            yield self._files[group], part[RECORD]

    @cached_property
    def _files(self) -> dict[str, str]:
        """One supplier must never get another's records, so names that clash get a hash."""
        names = {group: _safe(value) or "none" for group, value in self._spellings.items()}
        uses = Counter(name.casefold() for name in names.values())
        start = f"by-{_safe(self._column.name)}"
        files = {}
        for group, name in names.items():
            is_clear = not group or (uses[name.casefold()] == 1 and name != "none")
            mark = "" if is_clear else f"~{hashlib.sha256(group.encode()).hexdigest()[:12]}"
            files[group] = f"{start}-{name}{mark}.xlsx"
        return files


def _safe(text: str) -> str:
    short = _UNSAFE.sub("_", text).encode()[:_LONGEST_BYTES]
    return short.decode(errors="ignore").strip("_")
