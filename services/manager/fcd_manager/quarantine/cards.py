"""A case as a steward works on it: cell by cell, with what is wrong and what would be right."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import groupby

import polars as pl

from fcd.access import Right
from fcd.errors import FcdError
from fcd.scoring.program import Program
from fcd.scoring.sensitive import MASK
from fcd.tables.table import ROW
from fcd.values.text import name_key
from fcd_manager.history.checking.rescoring import Rescorer
from fcd_manager.history.showing.masking import Masking
from fcd_manager.history.showing.versions import FindingView, RulingView, Version
from fcd_manager.history.storage.stored_records import Stored
from fcd_manager.quarantine.cases import rulings_in_force
from fcd_manager.quarantine.suggestions import Suggester, Suggestions
from fcd_manager.results.identity import MESSAGE
from fcd_runtime.storage.columns import moment_at, now


@dataclass
class Cell:
    number: int
    """Its place in the card, which is the same whenever the revision is read."""
    term: str
    value: str | None
    is_masked: bool
    is_key: bool
    is_fixed: bool
    findings: list[FindingView] = field(default_factory=list)
    """A finding about several terms is in each of their cells."""
    suggestions: list[str] = field(default_factory=list)


@dataclass
class Card:
    handle: str
    title: str
    is_masked: bool
    revision: int
    state: str
    at: datetime
    message_id: str
    row: int | None
    cells: list[Cell]
    findings: list[FindingView]
    other_findings: list[FindingView]
    """Those that belong to no cell."""
    rulings: list[RulingView] = field(default_factory=list)

    @property
    def has_secrets(self) -> bool:
        return self.is_masked or any(cell.is_masked for cell in self.cells)

    @property
    def has_suggestions(self) -> bool:
        return any(cell.suggestions for cell in self.cells)


@dataclass(frozen=True)
class CaseCardBuilder:
    masking: Masking

    def cards(self, revisions: pl.DataFrame, *, suggest: bool = True) -> list[Card]:
        masking = self.masking
        versions = masking.versions(revisions)
        keys = [version.key for version in versions]
        suggest = suggest and masking.caller.right >= Right.STEWARD
        suggestions = self._suggestions(versions) if suggest else {}
        rulings = rulings_in_force(masking.session, masking.feed.name, keys)
        return [
            replace(self._card(version, handle, suggestions), rulings=rulings[version.key])
            for version, handle in zip(versions, masking.handles.of(keys), strict=True)
        ]

    def _suggestions(self, versions: Sequence[Version]) -> Suggestions:
        masking = self.masking
        found: Suggestions = {}
        by_batch = sorted(versions, key=lambda version: id(version.stored))
        for _, group in groupby(by_batch, lambda version: id(version.stored)):
            alike = list(group)
            if program := self._todays_program(alike[0].stored):
                found |= Suggester(masking.store, masking.caller, masking.feed, program).suggest(
                    alike
                )
        return found

    def _todays_program(self, stored: Stored) -> Program | None:
        try:
            bench = Rescorer(self.masking.store, self.masking.session, self.masking.feed, now())
            return bench.prepared(stored.plan, stored.shape).program
        except FcdError:  # a fix will say why the rules no longer fit
            return None

    def _card(self, version: Version, handle: str, suggestions: Suggestions) -> Card:
        program = self.masking.store.program_as_sent(version.stored.plan, version.stored.shape)
        key_terms = {name_key(term.label) for term in program.key}
        cells: dict[str, Cell] = {}

        def cell_of(term: str) -> Cell:
            if name_key(term) not in cells:
                value = values.get(term)
                is_masked = version.must_mask(value is not None and version.is_sensitive(term))
                cells[name_key(term)] = Cell(
                    len(cells),
                    term,
                    MASK if is_masked else value,
                    is_masked,
                    is_key=name_key(term) in key_terms,
                    is_fixed=term in version.fixes,
                    suggestions=[] if is_masked else suggestions.get((version.key, term), []),
                )
            return cells[name_key(term)]

        values, others = version.values, []
        for term in values:
            cell_of(term)
        for finding in version.findings:
            for cell in map(cell_of, finding.terms):
                cell.findings.append(finding)
            others += [] if finding.terms else [finding]
        facts = version.facts
        return Card(
            handle,
            version.title,
            version.title != version.key,
            version.number,
            facts["state"],
            moment_at(facts["at"]),
            facts[MESSAGE],
            facts[ROW],
            list(cells.values()),
            version.findings,
            others,
        )
