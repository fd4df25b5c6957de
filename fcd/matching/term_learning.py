"""What columns seem to hold is put to the test: do records of one thing agree in them?"""

from dataclasses import replace

import numpy as np
import polars as pl

from fcd.matching.candidates import (
    candidate_pairs,
)
from fcd.matching.detection import detect_terms
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.pairs import Comparer
from fcd.matching.rarity import Counts
from fcd.matching.records import FORM, Records, forms_of, spelt
from fcd.rules.match import (
    LARGEST_GROUP,
    CandidateRule,
    Kind,
    MatchSettings,
    MatchTerm,
    Part,
)

_FEWEST_PAIRS, _UNRELIABLE = 50, 0.03
"""A term is unreliable if so many pairs with one identifier show that it differs so often."""
_MANY_ROWS = 10


def learn_terms(sample: Records, names: list[str]) -> list[MatchTerm]:
    """Choose what to compare among these terms, and how."""
    terms, guesses = detect_terms(sample, names)
    sure = next((term for term in terms if term.names[0] not in guesses), None)
    keys = spelt(sample, sure)[0] if sure else None
    tried = (_as_borne_out(term, term.names[0] in guesses, keys, sample) for term in terms)
    return _by_reliability(_without_terms_of_rows([t for t in tried if t], sample), sample)


def _as_borne_out(
    term: MatchTerm, is_guess: bool, names: pl.Series | None, sample: Records
) -> MatchTerm | None:
    """Keep a term in which records of one name agree, as they do not in a row's own id."""
    if not is_guess and term.kind not in (Kind.NUMBER, Kind.DATE, Kind.CATEGORY):
        return term
    values = spelt(sample, term)[0]
    if names is None:
        return term if values.n_unique() < len(values) else None
    agreeing, pairs = _agreement(names, values)
    if agreeing < max(0.3 * pairs, 2) and (is_guess or pairs >= _FEWEST_PAIRS):
        return None
    # A code that things of many names share, such as a parent's, identifies nothing.
    agreeing, pairs = _agreement(values, names.str.head(3))
    return (
        replace(term, kind=Kind.CATEGORY)
        if term.kind is Kind.CODE and agreeing < pairs / 2
        else term
    )


def _without_terms_of_rows(terms: list[MatchTerm], sample: Records) -> list[MatchTerm]:
    """Drop what differs from row to row where one name and address has many, as orders have."""
    own = [term for term in terms if TREATMENTS[term.kind].role is Role.NAME]
    own += [term for term in terms if term.kind is Kind.ADDRESS]
    if len(own) != 2:
        return terms
    keys = spelt(sample, own[0])[0] + "\n" + spelt(sample, own[1])[0]
    if keys.n_unique() * _MANY_ROWS > keys.count():
        return terms

    def agrees(term: MatchTerm) -> bool:
        agreeing, pairs = _agreement(keys, spelt(sample, term)[0])
        return agreeing >= 0.3 * pairs or TREATMENTS[term.kind].role is Role.IDENTIFIER

    return list(filter(agrees, terms))


def _agreement(keys: pl.Series, values: pl.Series) -> tuple[int, int]:
    """Count how often a further record with a key repeats a value, and how often it could."""
    both = pl.DataFrame({"key": keys, "value": values}).drop_nulls()
    groups = both.group_by("key").agg(pl.len(), distinct=pl.col("value").n_unique())
    groups = groups.filter(pl.col("len").is_between(2, LARGEST_GROUP))
    return int((groups["len"] - groups["distinct"]).sum()), int((groups["len"] - 1).sum())


def _by_reliability(terms: list[MatchTerm], sample: Records) -> list[MatchTerm]:
    """Go easy on names and birth dates that often differ between the records of one person."""
    personal = [at for at, term in enumerate(terms) if term.kind in (Kind.PERSON, Kind.BIRTH_DATE)]
    kinds = Kind.IDENTIFIER, Kind.CODE, Kind.ADDRESS
    anchor = next((term for kind in kinds for term in terms if term.kind is kind), None)
    if anchor is None or all(term.kind is not Kind.PERSON for term in terms):
        return terms
    rule = CandidateRule(((Part.EQUAL, anchor.names[0]),), at_most=6)
    settings = MatchSettings(terms=tuple(terms), candidates=(rule,))
    forms = forms_of(sample, settings).unique(FORM, maintain_order=True)
    left, right = candidate_pairs(forms, settings)
    if len(left) < _FEWEST_PAIRS:
        return terms
    scored = Comparer(forms, settings, Counts.of(forms, settings)).score(left[:2000], right[:2000])
    differs = scored.points < 0
    # Where there are twins and namesakes at one address, there are far more other relatives.
    in_all = differs[personal].all(0).sum()
    if anchor.kind is Kind.ADDRESS and 4 * in_all >= differs[personal].any(0).sum():
        return terms
    return [
        replace(term, strict=False, penalty=round(-np.log2(share)))
        if at in personal and _UNRELIABLE < share < 0.25
        else term
        for at, (term, share) in enumerate(zip(terms, differs.mean(1), strict=True))
    ]
