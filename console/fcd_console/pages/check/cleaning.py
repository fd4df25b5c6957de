"""A checked file is cleaned as `fcd clean --same-format` would, and its changes are grouped."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.report.model import Report
from fcd.values.spreadsheets import unguarded
from fcd.writers.same_format import Original
from fcd_console.page_requests import PageRequest
from fcd_manager.publish.preview import FeedPreview

CHANGES, AS_CSV = "changes.csv", "cleaned.csv"

_MOST_GROUPS, _MOST_VALUES = 200, 20
_ALIKE = ("column", "rule", "safety")


@dataclass(frozen=True)
class CleanedFile:
    report: Report
    groups: list[dict[str, Any]]
    """Each has one term's changes by the same rules, and the most frequent of them as `values`."""
    temporary: tempfile.TemporaryDirectory[str]

    @property
    def name(self) -> str:
        """Name the file in the input's format, or else the one in CSV."""
        return next((name for name in self.report["files"] if name.startswith("cleaned-")), AS_CSV)

    def path_of(self, name: str) -> Path:
        return Path(self.temporary.name) / "result" / name


def clean(
    request: PageRequest, source: Source, options: ReadOptions, records: FeedPreview, suggests: bool
) -> CleanedFile:
    """Read the file anew, since its check has set the rows that delete a record apart."""
    options, source = replace(options, keeps_deletions=True), source.unpacked(request.limits)
    is_sensitive = any(party.rules.sensitive for party in records.plan.parties)
    with request.reading([source], is_sensitive=is_sensitive):
        original = Original(source, options, read_table(source, options))
    temporary = tempfile.TemporaryDirectory(prefix="fcd-")
    folder = Path(temporary.name) / "result"
    report = request.host.clean(original, records, suggests, folder)
    return CleanedFile(report, _grouped(folder / CHANGES), temporary)


def _grouped(changes: Path) -> list[dict[str, Any]]:
    cells = pl.scan_csv(changes, infer_schema=False, glob=False)
    values = cells.group_by(*_ALIKE, "before", "after").agg(
        count=pl.len(), row=pl.col("row").cast(pl.Int64).min()
    )
    texts = (unguarded(pl.col(name)).alias(name) for name in ("column", "rule", "before", "after"))
    values = values.with_columns(texts).sort("count", "row", descending=[True, False])
    groups = values.group_by(_ALIKE, maintain_order=True).agg(
        total=pl.col("count").sum(),
        values=pl.struct("before", "after", "count", "row").head(_MOST_VALUES),
    )
    largest = groups.sort("total", *_ALIKE, descending=[True, False, False, False])
    return largest.head(_MOST_GROUPS).collect().to_dicts()
