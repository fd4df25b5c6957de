"""A failing cell gets the kernel's suggestions, each tried on all the checks of its term."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import polars as pl

from fcd.cleaning.suggestions import nearest_values
from fcd.errors import FcdError
from fcd.rules.lists import BUILT_IN
from fcd.rules.model import Severity
from fcd.scoring.program import Program
from fcd.scoring.scorer import with_clock
from fcd.tables.table import RECORD, TIDY, Column
from fcd.values.text import clean_text
from fcd_manager.history.checking.rescoring import Rescorer
from fcd_manager.history.showing.masking import Masking
from fcd_manager.history.showing.versions import Version
from fcd_manager.quarantine.orders import owner_of
from fcd_manager.quarantine.term_checks import TermCheck, term_checks
from fcd_manager.quarantine.votes import Votes
from fcd_runtime.callers import Right
from fcd_runtime.storage.columns import now

Suggestions = dict[tuple[str, str], list[str]]
"""Suggestions go by a record's key and a check that it fails. An empty text is no value."""


@dataclass(frozen=True)
class _Candidate:
    version: Version
    source: TermCheck
    value: str


def suggestions_for(masking: Masking, versions: Sequence[Version]) -> Suggestions:
    """Suggest values to a steward, in the provider's vocabulary, since a fix is written in that.

    They follow today's rules. Where those no longer fit, a fix will say why.
    """
    if not versions or masking.caller.right < Right.STEWARD:
        return {}
    rescorer = Rescorer(masking.store, masking.session, masking.feed)
    votes, by_batch = Votes(masking, rescorer), defaultdict(list)
    for version in versions:
        by_batch[version.stored.plan, version.stored.shape].append(version)
    found: Suggestions = {}
    for (plan, shape), alike in by_batch.items():
        with suppress(FcdError):
            program = rescorer.bound_plan(plan, shape).program
            found |= _Suggester(masking, program, votes).suggest(alike)
    return found


class _Suggester:
    def __init__(self, masking: Masking, program: Program, votes: Votes) -> None:
        self._masking, self._program, self._votes = masking, program, votes
        self._columns = {each.key: each for each in program.shape.columns if not each.repeated}

    def suggest(self, versions: Sequence[Version]) -> Suggestions:
        checks, failing = term_checks(self._program), defaultdict(list)
        for version in versions:
            for finding in (each for each in version.findings if each.check in checks):
                failing[checks[finding.check]].append(version)
        found: Suggestions = defaultdict(list)
        for source, theirs in failing.items():
            candidates = [*self._nearest(source, theirs), *self._voted(source, theirs)]
            for each in self._passing(source.column, candidates) if candidates else ():
                found[each.version.key, source.check.id].append(each.value)
        return found

    def _nearest(self, source: TermCheck, versions: Sequence[Version]) -> Iterator[_Candidate]:
        rules, column = source.rules, source.column
        is_of_the_value = any(rule is source.rule and k == source.kind for rule, k in rules.checks)
        if not (is_of_the_value and self._may_quote(source)):
            return
        translated = rules.scope.naming.values_of(column)
        own = [clean_text(each.values.get(column.name) or "") for each in versions]
        wrong = {text: translated.get(text, text) for text in own if text}
        nearest = dict(zip(wrong, nearest_values(rules, list(wrong.values())), strict=True))
        offered = pl.Series(sorted(set().union(*nearest.values())), dtype=pl.String)
        as_sent = offered.to_frame().select(rules.as_sent(pl.first())).to_series()
        spelt = dict(zip(offered, as_sent, strict=True))
        for version, text in zip(versions, own, strict=True):
            values = (spelt[each] for each in nearest.get(text, ()))
            yield from (_Candidate(version, source, each) for each in values if each != text)

    def _voted(self, source: TermCheck, versions: Sequence[Version]) -> Iterator[_Candidate]:
        for version in versions if source.determinants else ():
            is_open = not version.is_sensitive(source.column.name)
            if is_open and (winner := self._votes.winner_for(version, source, self._program)):
                yield _Candidate(version, source, winner)

    def _may_quote(self, source: TermCheck) -> bool:
        """Tell whether the caller may see the term's list, which may be another organization's."""
        owner = owner_of(self._masking.feed, source.side.party.role)
        return source.rules.list_name in (None, *BUILT_IN) or self._masking.caller.may_see(owner)

    def _passing(self, column: Column, candidates: Sequence[_Candidate]) -> Iterator[_Candidate]:
        """Keep the candidates that pass. Checks that compare records are left to the fix itself."""
        program = self._program
        written = [each.check for each in term_checks(program).values() if each.column == column]
        if not (checks := [check for check in written if not check.grouping]):
            yield from candidates
            return
        outcomes = {check.id: check.outcome for check in checks}
        batch = self._records(column, candidates, program.steps.inputs_of(outcomes.values()))
        purpose = ("suggestions", column.key)
        tried = program.run(purpose, lambda frame: program.steps.select(frame, outcomes), batch)
        blocking = [check.id for check in checks if check.severity is not Severity.WARN]
        for candidate, held in zip(candidates, tried.iter_rows(named=True), strict=True):
            if False not in map(held.get, [candidate.source.check.id, *blocking]):
                yield candidate

    def _records(
        self, column: Column, candidates: Sequence[_Candidate], needed: set[str]
    ) -> pl.DataFrame:
        """Put each candidate into its record, as far as the checks read that."""
        count, cells = len(candidates), [pl.Series(RECORD, range(len(candidates)))]
        values = [each.version.values for each in candidates]
        for key, dtype in self._program.shape.schema.items():
            if key == column.key:
                cells.append(pl.Series(key, [each.value or None for each in candidates], dtype))
            elif key in needed and (other := self._columns.get(key)):
                cells.append(pl.Series(key, [each.get(other.name) for each in values], dtype))
            elif key in needed or key == TIDY:
                blank = False if dtype == pl.Boolean else None
                cells.append(pl.Series(key, [blank] * count, dtype))
        return with_clock(pl.DataFrame(cells), now())
