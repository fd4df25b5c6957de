"""A case as a steward works on it: cell by cell, with what is wrong and what would be right."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import groupby

from sqlmodel import Session, select

from fcd.access import Caller, Right
from fcd.errors import FcdError
from fcd.scoring.check import SHAPE_CHECK, Check
from fcd.scoring.findings import MASK
from fcd.scoring.program import Program
from fcd.storage.bulk import among
from fcd.storage.columns import moment_at, now
from fcd.tables.table import ROW
from fcd.values.text import name_key
from fcd_manager.context import Context
from fcd_manager.history.handles import Handles
from fcd_manager.history.identity import MESSAGE, SURPLUS_TERM
from fcd_manager.history.rescoring import Bench
from fcd_manager.history.stock import Stored
from fcd_manager.history.tables import IN_FORCE, Ruling
from fcd_manager.history.versions import FindingView, RulingView, Version
from fcd_manager.quarantine.suggestions import Suggester, Suggestions
from fcd_manager.tables import Feed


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
    key: str
    """Never shown; `title` is."""
    title: str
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
    def is_masked(self) -> bool:
        return self.title != self.key

    @property
    def has_secrets(self) -> bool:
        return self.is_masked or any(cell.is_masked for cell in self.cells)

    @property
    def has_suggestions(self) -> bool:
        return any(cell.suggestions for cell in self.cells)


@dataclass(frozen=True)
class Dealer:
    context: Context
    session: Session
    caller: Caller
    feed: Feed
    reveal: bool = False
    """A steward must see a sensitive value to correct it, but asks for that first."""

    def cards(self, versions: Sequence[Version], *, suggest: bool = True) -> list[Card]:
        keys = [version.key for version in versions]
        handles = Handles(self.session, self.feed.name).of(keys)
        suggest = suggest and self.caller.right >= Right.STEWARD
        suggestions = self._suggestions(versions) if suggest else {}
        cards = {
            version.key: self._card(version, handle, suggestions)
            for version, handle in zip(versions, handles, strict=True)
        }
        in_force = select(Ruling).filter_by(feed=self.feed.name, ended_at=IN_FORCE)
        theirs = in_force.where(among(self.session, Ruling.key, keys)).order_by(Ruling.id)
        for ruling in self.session.exec(theirs):
            cards[ruling.key].rulings.append(RulingView.of(ruling))
        return list(cards.values())

    @property
    def masks(self) -> bool:
        return not (self.reveal and self.caller.right >= Right.STEWARD)

    def _suggestions(self, versions: Sequence[Version]) -> Suggestions:
        found: Suggestions = {}
        by_batch = sorted(versions, key=lambda version: id(version.stored))
        for _, group in groupby(by_batch, lambda version: id(version.stored)):
            alike = list(group)
            if program := self._todays_program(alike[0].stored):
                found |= Suggester(self.context, self.caller, self.feed, program).suggest(alike)
        return found

    def _todays_program(self, stored: Stored) -> Program | None:
        try:
            bench = Bench(self.context, self.session, self.feed, now())
            return bench.prepared(stored.plan, stored.shape).program
        except FcdError:  # a fix will say why the rules no longer fit
            return None

    def _card(self, version: Version, handle: str, suggestions: Suggestions) -> Card:
        program = self.context.program(version.stored.plan, version.stored.shape)
        checks = {check.id: check for check in program.checks}
        key_terms = {name_key(term.label) for term in program.key}
        cells: dict[str, Cell] = {}

        def cell_of(term: str) -> Cell:
            if name_key(term) not in cells:
                value = values.get(term)
                is_masked = self.masks and value is not None and version.is_sensitive(term)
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
            terms = list(_terms_behind(checks.get(finding.check), program))
            for cell in map(cell_of, terms):
                cell.findings.append(finding)
            others += [] if terms else [finding]
        facts = version.facts
        return Card(
            handle,
            version.key,
            MASK if self.masks and version.has_sensitive_key else version.key,
            version.number,
            facts["state"],
            moment_at(facts["at"]),
            facts[MESSAGE],
            facts[ROW],
            list(cells.values()),
            version.findings,
            others,
        )


def _terms_behind(check: Check | None, program: Program) -> Iterator[str]:
    """Those that a fix can change: for a derived term, the ones that it comes from."""
    if check and check.id == SHAPE_CHECK:
        yield SURPLUS_TERM
    for term in check.terms if check else ():
        if term.is_absent:
            yield term.label
        sources = {term.identity, *term.sources}
        yield from (column.name for column in program.shape.columns if column.key in sources)
