"""A failing cell gets the nearest valid values as suggestions, each tried on the term's checks."""

import gettext
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from weakref import WeakKeyDictionary

import polars as pl
from rapidfuzz import process
from rapidfuzz.distance import OSA

from fcd.errors import FcdError
from fcd.lexicon import spellings_in
from fcd.rules.lists import BUILT_IN
from fcd.rules.model import Rule, Severity
from fcd.scoring.check import Check
from fcd.scoring.program import Program, Side
from fcd.scoring.scorer import with_clock
from fcd.tables.table import RECORD, TIDY, Column
from fcd.values.text import clean_text
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.checking.rescoring import Rescorer
from fcd_manager.history.showing.masking import Masking
from fcd_manager.history.showing.versions import FindingView, Version
from fcd_manager.quarantine.orders import owner_of
from fcd_runtime.callers import Caller
from fcd_runtime.storage.columns import now

_MOST_OFFERED = 3

_SHORTEST_MISTYPED, _SHORTEST_TWICE_MISTYPED, _LONGEST = 3, 8, 200
_OTHER_FIELDS = ("alpha_3", "numeric", "name", "common_name", "official_name")
_TRANSLATED = {"iso3166-1": ["de", "es", "fr", "it", "nl", "pt"]}
_CUSTOMARY = {
    "iso3166-1": {"UK": "GB", "Great Britain": "GB", "Russia": "RU", "Turkey": "TR"},
    "iso4217": {"€": "EUR", "£": "GBP", "RMB": "CNY"},
}
_SEPARATORS = re.compile(r"[\s._,/?!*'\"()-]+")
_SPELT_AT = re.compile(r" at | ?[(\[]at[)\]] ?")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LEADING_ZEROS = re.compile(r"\x000+(?=[^\x00])")
_NO_DIGITS = re.compile("[^0-9]")


class AllowedValues:
    """The allowed values are a list's, each under every spelling by which people know it."""

    def __init__(self, values: Sequence[str], names: Sequence[tuple[str, str]]) -> None:
        spellings = _folded([*values, *(name for name, _ in names)])
        meant = [*values, *(value for _, value in names)]
        self._values = dict(zip(spellings, meant, strict=True))
        self._spellings = list(self._values)
        self._further: dict[str, set[str]] = defaultdict(set)
        """Few spellings stand for several values, and a set for each would take long."""
        for spelling, value in zip(spellings, meant, strict=True):
            if self._values[spelling] != value:
                self._further[spelling].add(value)

    def nearest(self, wrong: str) -> list[str]:
        """Give the values that may have been meant, or none if too many are equally near."""
        (folded,) = _folded([wrong[:_LONGEST]])
        values: set[str] = set()
        for spelling in [folded] if folded in self._values else self._mistyped(folded):
            values |= {self._values[spelling], *self._further.get(spelling, ())}
        return sorted(values) if folded and len(values) <= _MOST_OFFERED else []

    def _mistyped(self, folded: str) -> list[str]:
        """Find the nearest spellings with the same digits, as another number is another thing."""
        digits = _NO_DIGITS.sub("", folded)
        if len(folded) < _SHORTEST_MISTYPED or digits == folded:
            return []
        edits = 1 if len(folded) < _SHORTEST_TWICE_MISTYPED else 2
        found = process.extract(
            folded, self._spellings, scorer=OSA.distance, score_cutoff=edits, limit=None
        )
        near = {text: far for text, far, _ in found if _NO_DIGITS.sub("", text) == digits}
        return [text for text, far in near.items() if far == min(near.values())]


@cache
def other_names(list_name: str) -> list[tuple[str, str]]:
    """Give a built-in list's other names, such as `Germany`, `Deutschland` and `DEU` for `DE`."""
    import pycountry

    collection, field = BUILT_IN[list_name]
    translations = [
        gettext.translation(list_name, pycountry.LOCALES_DIR, [language], fallback=True)
        for language in _TRANSLATED.get(list_name, ())
    ]
    names = list(_CUSTOMARY.get(list_name, {}).items())
    for entry in getattr(pycountry, collection):
        if code := getattr(entry, field, None):
            own = filter(None, (getattr(entry, each, None) for each in _OTHER_FIELDS))
            translated = (each.gettext(entry.name) for each in translations)
            names += [(name, code) for name in {*own, *translated}]
    return names


def tidied(wrong: str) -> Iterator[str]:
    """Give the value without what gathers around and in it, the least changed first."""
    bare, address = _SEPARATORS.sub("", wrong), _SPELT_AT.sub("@", wrong).replace(",", ".")
    for text in (wrong, wrong.strip(" .,;:?!*'\"<>"), "".join(wrong.split()), bare, address):
        yield from (text, text.upper(), text.lower())


def _folded(texts: Sequence[str]) -> list[str]:
    """Take out case, accents and separators, and the zeros that a spreadsheet drops.

    They are folded as one text, since a list may have 100,000.
    """
    whole = unicodedata.normalize("NFKD", "\0".join(text.replace("\0", "") for text in texts))
    whole = _SEPARATORS.sub("", _ACCENTS.sub("", whole)).casefold()
    return _LEADING_ZEROS.sub("\0", f"\0{whole}").split("\0")[1:]


Suggestions = dict[tuple[str, str], list[str]]
"""Suggestions go by a record's key and a term."""

_LISTED = ("values", "source")
_TIDIED = ("pattern", "format")
_NUMBER = re.compile(r"[-+]?[0-9]*([.,][0-9]*)+|-[0-9]+")
_ALLOWED = WeakKeyDictionary[Program, dict[str, AllowedValues]]()
"""Each check's list is kept as long as its program lives, since a long one is slow to fold."""


@dataclass(frozen=True)
class _CheckSource:
    """A check's source is the party's rule from which it comes."""

    check: Check
    side: Side
    rule: Rule
    kind: str


@dataclass(frozen=True)
class _Candidate:
    version: Version
    source: _CheckSource
    value: str


def suggestions_for(masking: Masking, versions: Sequence[Version]) -> Suggestions:
    """Suggest values under today's rules. Where those no longer fit, a fix will say why."""
    by_batch: dict[int, list[Version]] = defaultdict(list)
    for version in versions:
        by_batch[id(version.stored)].append(version)
    found: Suggestions = {}
    for alike in by_batch.values():
        try:
            rescorer = Rescorer(masking.store, masking.session, masking.feed)
            program = rescorer.bound_plan(alike[0].stored.plan, alike[0].stored.shape).program
        except FcdError:
            continue
        found |= _Suggester(masking.caller, masking.feed, program).suggest(alike)
    return found


class _Suggester:
    def __init__(self, caller: Caller, feed: Feed, program: Program) -> None:
        self._caller, self._feed, self._program = caller, feed, program
        self._sources = {source.check.id: source for source in _sources_of(program)}
        self._columns = {each.key: each for each in program.shape.columns if not each.repeated}

    def suggest(self, versions: Sequence[Version]) -> Suggestions:
        candidates: dict[Column, list[_Candidate]] = defaultdict(list)
        for version in versions:
            for finding in version.findings:
                source = self._sources.get(finding.check)
                column = self._column_of(source.check) if source else None
                if source and column and (wrong := version.values.get(column.name)):
                    values = self._values_for(source, column, clean_text(wrong), finding)
                    candidates[column] += [_Candidate(version, source, each) for each in values]
        found: Suggestions = {}
        for column, theirs in candidates.items():
            for each in self._passing(column, theirs) if theirs else ():
                offered = found.setdefault((each.version.key, column.name), [])
                # Tidied spellings are one value, of which the first has changed least.
                if each.value not in offered and not (offered and each.source.kind in _TIDIED):
                    offered.append(each.value)
        return found

    def _column_of(self, check: Check) -> Column | None:
        return self._columns.get(str(check.terms[0].identity)) if len(check.terms) == 1 else None

    def _values_for(
        self, source: _CheckSource, column: Column, wrong: str, finding: FindingView
    ) -> list[str]:
        """Give candidates in the provider's vocabulary, since a fix is written in that."""
        naming, values = source.side.scope.naming, []
        if source.kind in _TIDIED and not _NUMBER.fullmatch(wrong):  # 1.5 is not 15
            return [each for each in dict.fromkeys(tidied(wrong)) if each and each != wrong]
        if source.kind in _LISTED and self._may_quote(source):
            known = _ALLOWED.setdefault(self._program, {})
            if source.check.id not in known:
                known[source.check.id] = self._allowed(source, column)
            values = known[source.check.id].nearest(wrong)
        elif source.kind == "determined_by" and not source.rule.ignore_case:
            values = [str(finding.parameters["most"])] if "most" in finding.parameters else []
        return [spellings_in(naming.rules, naming.sender, column.concept, v)[0] for v in values]

    def _may_quote(self, source: _CheckSource) -> bool:
        """Tell whether the caller may see the list, which may be another organization's own."""
        owner = owner_of(self._feed, source.side.party.role)
        is_public = source.kind == "values" or _list_name(source) in BUILT_IN
        return is_public or self._caller.may_see(owner)

    def _allowed(self, source: _CheckSource, column: Column) -> AllowedValues:
        spellings = list(source.side.scope.naming.values_of(column).items())
        if source.kind == "values":
            values = [each.text() for each in source.rule.settings["values"].items() if each.value]
        else:
            name, lists = _list_name(source), source.side.party.rules.lists
            values = {**self._program.plan.built_in, **lists}[name].rows.to_series().to_list()
            spellings += other_names(name) if name in BUILT_IN else ()
        return AllowedValues(values, spellings)

    def _passing(self, column: Column, candidates: Sequence[_Candidate]) -> Iterator[_Candidate]:
        """Keep the candidates that pass. Checks that compare records are left to the fix itself."""
        program = self._program
        checks = [c for c in program.checks if not c.grouping and self._column_of(c) is column]
        if not checks:
            yield from candidates
            return
        outcomes = {check.id: check.outcome for check in checks}
        batch = self._records(column, candidates, program.steps.inputs_of(outcomes.values()))
        purpose = ("suggestions", column.key)
        tried = program.run(purpose, lambda frame: program.steps.select(frame, outcomes), batch)
        blocking = [check.id for check in checks if check.severity is not Severity.WARN]
        for candidate, held in zip(candidates, tried.iter_rows(named=True), strict=True):
            if held.get(candidate.source.check.id, True) and False not in map(held.get, blocking):
                yield candidate

    def _records(
        self, column: Column, candidates: Sequence[_Candidate], needed: set[str]
    ) -> pl.DataFrame:
        """Put each candidate into its record, as far as the checks read that."""
        count, cells = len(candidates), [pl.Series(RECORD, range(len(candidates)))]
        values = [each.version.values for each in candidates]
        for key, dtype in self._program.shape.schema.items():
            if key == column.key:
                cells.append(pl.Series(key, [each.value for each in candidates], dtype))
            elif key in needed and (other := self._columns.get(key)):
                cells.append(pl.Series(key, [each.get(other.name) for each in values], dtype))
            elif key in needed or key == TIDY:
                blank = False if dtype == pl.Boolean else None
                cells.append(pl.Series(key, [blank] * count, dtype))
        return with_clock(pl.DataFrame(cells), now())


def _sources_of(program: Program) -> Iterator[_CheckSource]:
    for side in program.sides:
        written = [(rule, kind) for rule in side.party.rules.rules for kind in rule.settings]
        for check, (rule, kind) in zip(side.written, written, strict=True):
            yield _CheckSource(check, side, rule, kind)


def _list_name(source: _CheckSource) -> str:
    return source.rule.settings["source"].text().strip()
