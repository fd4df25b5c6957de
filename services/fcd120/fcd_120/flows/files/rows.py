"""The rows of a network's three files are read here, and turned into boundary groups and back."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from fcd.errors import FcdError, InputError, Place, suggest
from fcd.limits import Limits
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.tables.table import RECORD, ROW, SURPLUS
from fcd.values.spreadsheets import unguarded
from fcd.values.text import cleaned, name_key
from fcd_120.flows.model import FLOW_COLUMNS
from fcd_runtime.reader_settings import ReaderSettings

REQUIRED = {
    "taxonomies": ("taxonomy", "element", "parent"),
    "systems": ("name", "type"),
    "flows": FLOW_COLUMNS,
}
OPTIONAL = {"taxonomies": ("identifier",), "systems": ("description", "aliases"), "flows": ()}
FILES = tuple(REQUIRED)

_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".ods")
_FAULTS_SHOWN = 20


Row = tuple[str, ...]
"""A flow's row has a treatment, then an element of each taxonomy, or nothing for all of it."""


@dataclass(frozen=True)
class NetworkSheet:
    """A sheet is one of a network's three files as it was read."""

    file: str
    columns: Mapping[str, str]
    """Each column's `name_key` leads to its name as it is written."""
    cells: pl.DataFrame
    """The cells stand under those keys, trimmed, and empty where there is nothing."""
    lines: list[int]
    warnings: list[str]
    ragged_lines: list[int]
    """These lines do not fit the columns. The import refuses them with its other faults."""

    def rows(self) -> Iterator[tuple[Place, dict[str, str]]]:
        for line, row in zip(self.lines, self.cells.iter_rows(named=True), strict=True):
            yield Place(self.file, line), row


@dataclass
class ImportFaults:
    """The faults of an import are gathered, so that one run tells of many."""

    found: list[tuple[Place, str]] = field(default_factory=list)

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except FcdError as error:
            self.add(place, error)

    def add(self, place: Place, error: FcdError) -> None:
        self.found.append((place, error.cause))
        if len(self.found) == _FAULTS_SHOWN:
            self.refuse("there may be more")

    def refuse(self, *remarks: str) -> None:
        """Raise the faults, if there are any, file by file and in the order of their lines."""
        if not self.found:
            return
        files = [place.file for place, _ in self.found]
        ordered = sorted(
            self.found, key=lambda each: (files.index(each[0].file), each[0].line or 0)
        )
        lines = [place.describe(cause) for place, cause in ordered]
        raise InputError("\n".join([*lines, *remarks, "nothing was imported"]))


def read_folder(folder: Path, options: ReadOptions) -> dict[str, NetworkSheet]:
    """Read those of the three files that the folder has, also as workbooks."""
    try:
        paths = sorted(path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES)
    except OSError as error:
        cause = f"cannot be read as a folder: {error.strerror}"
        raise InputError(cause, Place(str(folder))) from error
    sheets = {}
    for kind in FILES:
        found = [path for path in paths if path.stem.lower() == kind]
        if len(found) > 1:
            cause = f"it has both {found[0].name} and {found[1].name}; keep one"
            raise InputError(cause, Place(str(folder)))
        if found:
            sheets[kind] = _read_sheet(kind, Source.at(found[0]), options)
    return sheets


def read_sources(
    sources: Mapping[str, Source], limits: Limits, reading: ReaderSettings
) -> dict[str, NetworkSheet]:
    given = reading.model_dump(include=set(ReaderSettings.model_fields), exclude_none=True)
    return {
        kind: _read_sheet(kind, source.unpacked(limits, "body_bytes"), ReadOptions(**given))
        for kind, source in sources.items()
    }


def _read_sheet(kind: str, source: Source, options: ReadOptions) -> NetworkSheet:
    known = (*REQUIRED[kind], *OPTIONAL[kind])
    table = read_table(source, replace(options, expected_terms=frozenset(known)))
    written = pl.Series([column.name for column in table.shape.columns], dtype=pl.String)
    names = pl.select(unguarded(pl.lit(written))).to_series()
    columns = dict(zip(map(name_key, names), table.shape.columns, strict=True))
    faults = ImportFaults()
    for name in REQUIRED[kind]:
        if name not in columns:
            nearest = suggest(name, _others(columns, known))
            faults.add(source.place, InputError(f"the column '{name}' is absent{nearest}"))
    for column in columns.values():
        if column.repeated:
            faults.add(source.place, InputError(f"the column '{column.name}' holds lists"))
    faults.refuse()
    batches = [batch.drop(RECORD) for batch in table.batches()]
    frame = pl.concat([pl.DataFrame(schema=table.shape.schema), *batches])
    ragged = frame.filter(pl.col(SURPLUS).is_not_null())[ROW].to_list() if SURPLUS in frame else []
    cells = {key: unguarded(cleaned(pl.col(each.key))) for key, each in columns.items()}
    ignored = [
        source.place.describe(f"the column '{columns[key].name}' is ignored{suggest(key, known)}")
        for key in (_others(columns, known) if kind != "flows" else ())
    ]
    return NetworkSheet(
        source.name,
        {key: column.name for key, column in columns.items()},
        frame.select(each.alias(key) for key, each in cells.items()).fill_null(""),
        frame[ROW].to_list(),
        [*table.remarks, *ignored],
        ragged,
    )


def rows_of(groups: Iterable[Mapping[str, Any]], taxonomies: Sequence[str]) -> Iterator[Row]:
    for group in groups:
        named = (group["elements"].get(taxonomy, [""]) for taxonomy in taxonomies)
        yield from product([group["treatment"]], *named)


def groups_from(rows: Iterable[Row], taxonomies: Sequence[str]) -> list[dict[str, Any]]:
    """Join rows that differ in one taxonomy into one group, so that an editor shows few."""
    groups: list[tuple[Row, ...]] = [tuple((cell,) for cell in row) for row in sorted(rows)]
    for level in range(len(taxonomies), 0, -1):
        alike: dict[Any, list[str]] = defaultdict(list)
        for group in groups:
            is_whole = group[level] == ("",)
            alike[group[:level], group[level + 1 :], is_whole] += group[level]
        groups = [(*before, tuple(names), *after) for (before, after, _), names in alike.items()]
    return [
        {
            "treatment": treatment,
            "elements": {
                taxonomy: sorted(names)
                for taxonomy, names in zip(taxonomies, named, strict=True)
                if names != ("",)
            },
        }
        for (treatment,), *named in groups
    ]


def _others(columns: Collection[str], known: Collection[str]) -> list[str]:
    return [key for key in columns if key not in known]
