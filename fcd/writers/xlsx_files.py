"""`passed.xlsx`, `quarantined.xlsx` and `findings.xlsx` are for people, and mark failing cells."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from fcd.errors import FcdError
from fcd.report.model import Report
from fcd.rules.model import Severity
from fcd.scoring.findings import SCHEMA
from fcd.tables.batching import Spool
from fcd.tables.table import ACCURACY, COMPLETENESS, PASSED, RECORD
from fcd.values.text import caseless, cleaned, is_filled, name_key
from fcd.writers.target import ResultBatch, SplitBy, Target, tagged
from fcd.writers.workbook import CellMark, TextSheet, write_workbook

# What a supplier has to act on comes first.
_SHEETS = ("quarantined", "findings", "passed")

_CELLS_OF_NO_TERM = {"record.shape": "dq_surplus", "completeness.threshold": "dq_completeness"}
_ANY_OTHER_CELL = "dq_findings"

MOST_FILES = 10_000

_UNSAFE = re.compile(r"[^\w-]+")
_LONGEST_BYTES = 80


@dataclass(frozen=True)
class _Scored:
    records: pl.DataFrame
    findings: pl.DataFrame
    senders_findings: pl.DataFrame

    def of_records(self, numbers: pl.Series) -> "_Scored":
        frames = (self.records, self.findings, self.senders_findings)
        return _Scored(*(frame.filter(frame[RECORD].is_in(numbers.implode())) for frame in frames))


class ResultWriter:
    """The xlsx writer spools the batches, because only the report tells each check's terms."""

    def __init__(self, target: Target, wanted: Sequence[str] = _SHEETS) -> None:
        self._target, self._wanted = target, wanted
        self._names = tagged(target.no_records(), target.columns).columns
        self._splitter = _FileSplitter(target.split_by) if target.split_by else None
        self._spool, self._sheets_spool = Spool(), Spool()
        self._batches: list[tuple[int, ...]] = []

    def write(self, batch: ResultBatch) -> None:
        if self._splitter:
            self._splitter.collect_values(batch.records)
        frames = (batch.records, batch.findings, batch.senders_findings)
        self._batches.append(tuple(map(self._spool.append, frames)))

    def finish(self, report: Report) -> None:
        cells = {check["id"]: self._cells_of(check["terms"]) for check in report["checks"]}
        whole = self._sheets(self._wanted)
        files = self._splitter.files if self._splitter else []
        parts = {name: self._sheets(_SHEETS) for name in files}
        for indices in self._batches:
            batch = _Scored(*(self._spool[index] for index in indices))
            self._add(batch, whole, cells)
            for name, numbers in self._splitter.groups(batch.records) if self._splitter else ():
                self._add(batch.of_records(numbers), parts[name], cells)
        for name, sheet in whole.items():
            self._write(f"{name}.xlsx", [sheet])
        for name, sheets in parts.items():
            self._write(name, sheets.values())

    def _sheets(self, names: Sequence[str]) -> dict[str, TextSheet]:
        columns = {name: SCHEMA.names() if name == "findings" else self._names for name in names}
        return {name: TextSheet(name, columns[name], self._sheets_spool) for name in names}

    def _cells_of(self, terms: Sequence[str]) -> list[str]:
        names = {name_key(name): name for name in self._names}
        return [names[key] for key in map(name_key, terms) if key in names]

    def _add(
        self, batch: _Scored, sheets: Mapping[str, TextSheet], cells: Mapping[str, list[str]]
    ) -> None:
        levels = pl.col(COMPLETENESS, ACCURACY).cast(pl.Decimal(5, 2))
        for name, sheet in sheets.items():
            if name == "findings":
                sheet.add(batch.senders_findings)
                continue
            records = batch.records.filter(batch.records[PASSED] == (name == "passed"))
            if records.height:
                rows = tagged(records.with_columns(levels), self._target.columns, flat=True)
                sheet.add(rows, self._marks(records, batch.findings, cells))

    def _marks(
        self, records: pl.DataFrame, findings: pl.DataFrame, cells: Mapping[str, list[str]]
    ) -> Iterator[CellMark]:
        rows = {number: row for row, number in enumerate(records[RECORD].to_list())}
        described = (findings[name].to_list() for name in (RECORD, "check", "severity", "message"))
        for number, check, severity, message in zip(*described, strict=True):
            if number in rows:
                own = _CELLS_OF_NO_TERM.get(check)
                columns = cells.get(check) or [own if own in self._names else _ANY_OTHER_CELL]
                note, is_warning = f"{message} ({check})", severity == Severity.WARN.value
                yield from (CellMark(rows[number], str(each), note, is_warning) for each in columns)

    def _write(self, name: str, sheets: Iterable[TextSheet]) -> None:
        file = self._target.folder.open(name)
        write_workbook(file, sheets)
        if self._splitter:  # thousands of files cannot all stay open
            file.close()


class _FileSplitter:
    """The splitter groups records by one column, under file names that are safe anywhere.

    Values count as checks see them, and without case, as file systems do.
    """

    def __init__(self, by: SplitBy) -> None:
        self._column = by.column
        clean = cleaned(pl.col(by.column.key))
        self._value = pl.when(is_filled(clean, by.missing)).then(clean).fill_null("").alias("value")
        self._group = caseless(self._value).alias("group")
        self._spellings: dict[str, str] = {}

    def collect_values(self, records: pl.DataFrame) -> None:
        """Note a batch's values. Every batch must come by before any is grouped."""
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
        """Yield each file's name, and the numbers of its records."""
        for (group,), part in records.select(self._group, RECORD).group_by("group"):
            yield self._files[group], part[RECORD]

    @cached_property
    def _files(self) -> dict[str, str]:
        """Name the files. Names that clash get a hash, so no supplier gets another's records."""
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
