"""The dictionary is imported from a table in any file, and exported as CSV."""

from collections.abc import Iterator
from typing import IO, Any

import polars as pl
from sqlmodel import Session, col, select

from fcd.errors import InputError, Place, suggest
from fcd.tables.faults import reason_of
from fcd.tables.table import ROW, SURPLUS, Table
from fcd.values.spreadsheets import unguarded, write_for_spreadsheets
from fcd.values.text import cleaned, name_key
from fcd_dictionary.terms.editor import apply_entries, preview_entries
from fcd_dictionary.terms.entries import Changes, Entry, ImportPreview
from fcd_dictionary.terms.tables import Term, ValueMapping
from fcd_dictionary.terms.terms import state_of
from fcd_dictionary.terms.vocabularies import in_use, show_vocabulary
from fcd_runtime.callers import Caller

COLUMNS = tuple(Entry.model_fields)
EXPECTED_TERMS = frozenset(COLUMNS)

_TRUTHS = {
    **dict.fromkeys(["true", "yes", "y", "1", "x"], True),
    **dict.fromkeys(["false", "no", "n", "0"], False),
}


def import_entries(
    session: Session, caller: Caller, table: Table, place: Place, prefix: str
) -> Changes:
    """Import all entries or none. Repeating it does no harm."""
    changes = apply_entries(session, caller, _entries(table, place.file), prefix)
    changes.warnings = _warnings(table, place)
    return changes


def preview_import(
    session: Session, caller: Caller, table: Table, place: Place, prefix: str
) -> ImportPreview:
    preview = preview_entries(session, caller, _entries(table, place.file), prefix)
    preview.changes.warnings = _warnings(table, place)
    return preview


def export_entries(session: Session, caller: Caller, name: str | None, file: IO[bytes]) -> None:
    """Write a row for each term, and one more for each value that its concept maps."""
    chosen = [show_vocabulary(session, caller, name)] if name else session.exec(in_use(caller))
    rows: list[dict[str, Any]] = []
    for vocabulary in sorted(chosen, key=lambda each: each.name):
        owner = {"organization": vocabulary.organization}
        terms = select(Term).where(Term.vocabulary == vocabulary.name)
        # An import takes a new vocabulary's language from its first row.
        order = (Term.language != vocabulary.language, Term.identifier, Term.language, Term.folded)
        by_concept = {}
        for term in session.exec(terms.order_by(*order)):  # type: ignore[arg-type]
            by_concept[term.identifier] = term.model_dump(include={"term", "language"}) | owner
            stated = {"state": state_of(term), "preferred": str(term.preferred).lower()}
            rows.append(term.model_dump() | stated | owner)
        mappings = select(ValueMapping).where(ValueMapping.vocabulary == vocabulary.name)
        for mapping in session.exec(mappings.order_by(col(ValueMapping.position))):
            if mapping.identifier in by_concept:
                rows.append(mapping.model_dump() | by_concept[mapping.identifier])
    frame = pl.DataFrame(rows, schema=dict.fromkeys(COLUMNS, pl.String))
    write_for_spreadsheets(frame, file, is_first=True)


def _warnings(table: Table, place: Place) -> list[str]:
    others = [each.name for each in table.shape.columns if _field(each.name) not in COLUMNS]
    ignored = [f"the column '{name}' is ignored{suggest(name, COLUMNS)}" for name in others]
    return [*table.remarks, *map(place.describe, ignored)]


def _field(column: str) -> str:
    """Name the field that a column means, since people write `Shared Value`."""
    return name_key(column).replace(" ", "_").replace("-", "_")


def _entries(table: Table, file: str) -> Iterator[tuple[Place, Entry | str]]:
    keys = {_field(c.name): c.key for c in table.shape.columns if _field(c.name) in COLUMNS}
    faults = [f"the column '{n}' is absent" for n in ("vocabulary", "term") if n not in keys]
    faults += [f"'{c.name}' holds lists" for c in table.shape.columns if c.repeated]
    fields = [_field(column.name) for column in table.shape.columns]
    faults += [f"two columns mean '{name}'" for name in keys if fields.count(name) > 1]
    if faults:
        raise InputError(". ".join(faults), Place(file))
    cells = {name: unguarded(cleaned(pl.col(key))) for name, key in keys.items()}
    for batch in table.batches():
        for row in batch.with_columns(**cells).iter_rows(named=True):
            given = {name: row[name] for name in keys if row[name]}
            entry = reason_of(row[SURPLUS]) if row.get(SURPLUS) else _entry(given)
            yield Place(file, row[ROW]), entry


def _entry(given: dict[str, Any]) -> Entry | str:
    """Make the entry, or say what is wrong with it."""
    for name in ("vocabulary", "term"):
        if name not in given:
            return f"the {name} is empty"
    if state := given.get("state"):
        if state.lower() not in ("active", "inactive"):
            return f"the state is active or inactive, not '{state}'"
        given["state"] = state.lower()
    if preferred := given.get("preferred"):
        if preferred.lower() not in _TRUTHS:
            return f"'preferred' is true or false, not '{preferred}'"
        given["preferred"] = _TRUTHS[preferred.lower()]
    return Entry(**given)
