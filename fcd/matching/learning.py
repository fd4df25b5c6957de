"""Settings are worked out from a sample: what to compare, and which pairs are worth comparing."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import polars as pl

from fcd.errors import InputError
from fcd.matching.candidates import (
    Rows,
    candidate_keys,
    candidate_pairs,
    in_groups,
    pairs_in,
    united,
    unpacked,
)
from fcd.matching.detection import detect_terms
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.pairs import Comparer
from fcd.matching.rarity import Counts
from fcd.matching.records import FORM, IDENTITY, Records, forms_of, spelt
from fcd.rules.match import (
    USUAL_GROUP,
    CandidateRule,
    GoldenChoice,
    Kind,
    MatchSettings,
    MatchTerm,
    Part,
)
from fcd.values.text import name_key

SAMPLE = 30_000
"""Settings are learnt from so many records, which are those with the lowest identities."""

_MOST_RULES, _MOST_RULES_FOR_MANY = 20, 14
_SPARE_PAIRS, _SPARE_SHARE = 40_000, 0.25
"""So many pairs may be compared in vain: in any table, or for each record."""
_TRIED = 100
_WHOLE_CONTACTS = (Kind.EMAIL, Kind.ACCOUNT, Kind.WEBSITE)
_FEWEST_PAIRS, _UNRELIABLE = 50, 0.03
"""A term is unreliable if so many pairs with one identifier show that it differs so often."""


def learn_settings(
    records: Records, given: MatchSettings | None = None, total: int | None = None
) -> MatchSettings:
    """Fill in what the given settings leave open. The records may be the sample of a `total`."""
    settings, total = given or MatchSettings(), total or records.frame.height
    sample = replace(records, frame=records.frame.bottom_k(SAMPLE, by=IDENTITY).sort(IDENTITY))
    if not settings.terms:
        settings = _with_terms(sample, settings)
    if not settings.candidates:
        settings = replace(settings, candidates=_candidate_rules(sample, settings, total))
    return settings


def _with_terms(sample: Records, settings: MatchSettings) -> MatchSettings:
    for name in settings.ignore:
        sample.column(name)
    ignored = set(map(name_key, settings.ignore))
    open_ = [name for name in sample.terms if name_key(name) not in ignored]
    terms, guesses = detect_terms(sample, open_)
    sure = [term for term in terms if term.names[0] not in guesses]
    names = spelt(sample, sure[0])[0] if sure else None
    tried = (term if term in sure else _as_borne_out(term, names, sample) for term in terms)
    terms = _by_reliability([term for term in tried if term], sample)
    if not terms:
        cause = "no column tells what a record is"
        raise InputError(f"{cause}; list the terms to compare under 'match' in a rule file")
    compared = {name for term in terms for name in term.names}
    ignore = (*settings.ignore, *(name for name in open_ if name not in compared))
    chosen = {name_key(name) for each in settings.golden.choices for name in each.names}
    place = [n for t in terms if TREATMENTS[t.kind].role is Role.PLACE for n in t.names]
    together = [
        GoldenChoice(tuple(names))
        for names in (*(t.names for t in terms if TREATMENTS[t.kind].role is Role.NAME), place)
        if len(names) > 1 and chosen.isdisjoint(map(name_key, names))
    ]
    golden = replace(settings.golden, choices=(*settings.golden.choices, *together))
    return replace(settings, terms=tuple(terms), ignore=ignore, golden=golden)


def _as_borne_out(term: MatchTerm, names: pl.Series | None, sample: Records) -> MatchTerm | None:
    """Keep a term in which records of one name agree, as they do not in a row's own id."""
    values = spelt(sample, term)[0]
    if names is None:
        return term if values.n_unique() < len(values) else None
    agreeing, pairs = _agreement(names, values)
    if agreeing < max(0.3 * pairs, 2):
        return None
    # A code that things of many names share, such as a parent's, identifies nothing.
    agreeing, pairs = _agreement(values, names.str.head(3))
    return (
        replace(term, kind=Kind.CATEGORY)
        if term.kind is Kind.CODE and agreeing < pairs / 2
        else term
    )


def _agreement(keys: pl.Series, values: pl.Series) -> tuple[int, int]:
    """Count how often a further record with a key repeats a value, and how often it could."""
    both = pl.DataFrame({"key": keys, "value": values}).drop_nulls()
    groups = both.group_by("key").agg(pl.len(), distinct=pl.col("value").n_unique())
    groups = groups.filter(pl.col("len").is_between(2, 10))
    return int((groups["len"] - groups["distinct"]).sum()), int((groups["len"] - 1).sum())


def _by_reliability(terms: list[MatchTerm], sample: Records) -> list[MatchTerm]:
    """Go easy on names and birth dates that often differ between records with one identifier."""
    roles = [TREATMENTS[term.kind].role for term in terms]
    if Role.IDENTIFIER not in roles or all(term.kind is not Kind.PERSON for term in terms):
        return terms
    rule = CandidateRule(((Part.EQUAL, terms[roles.index(Role.IDENTIFIER)].names[0]),), at_most=6)
    settings = MatchSettings(terms=tuple(terms), candidates=(rule,))
    forms = forms_of(sample, settings).unique(FORM, maintain_order=True)
    left, right = candidate_pairs(forms, settings)
    if len(left) < _FEWEST_PAIRS:
        return terms
    scored = Comparer(forms, settings, Counts.of(forms, settings)).score(left[:2000], right[:2000])
    shares = (scored.points < 0).mean(1)
    return [
        replace(term, strict=False, penalty=round(-np.log2(share)))
        if term.kind in (Kind.PERSON, Kind.BIRTH_DATE) and _UNRELIABLE < share < 0.25
        else term
        for term, share in zip(terms, shares, strict=True)
    ]


def _candidate_rules(
    sample: Records, settings: MatchSettings, total: int
) -> tuple[CandidateRule, ...]:
    """Take each rule in turn, with the largest groups for which it wastes few comparisons."""
    forms = forms_of(sample, settings).unique(FORM, maintain_order=True)
    comparer = Comparer(forms, settings, Counts.of(forms, settings))
    scale = max(total / max(sample.frame.height, 1), 1)
    spare = max(_SPARE_PAIRS, _SPARE_SHARE * total) / scale**2
    rules: list[CandidateRule] = []
    found: Rows = np.empty(0, np.int64)
    for rule in _possible_rules(settings):
        keys = candidate_keys(forms, rule, settings)
        for at_most in (USUAL_GROUP, 30, 10, 4) if scale < 3 else (USUAL_GROUP,):
            pairs = united([pairs_in(in_groups(keys, max(round(at_most / scale), 3)))])
            new = pairs[~np.isin(pairs, found, assume_unique=True)]
            wasted = float(len(new))
            if wasted > spare / 4:
                tried = new[:: len(new) // _TRIED + 1]
                wasted *= 1 - comparer.score(*unpacked(tried)).is_same.mean()
            if wasted <= spare / 3:
                rules.append(replace(rule, at_most=at_most))
                found, spare = united([found, new]), max(spare - wasted, spare / 2)
                break
        if len(rules) == (_MOST_RULES if scale < 3 else _MOST_RULES_FOR_MANY):
            break
    return tuple(rules) or (replace(next(_possible_rules(settings)), at_most=4),)


def _possible_rules(settings: MatchSettings) -> Iterator[CandidateRule]:
    """Yield the rules, the most promising first."""

    def of(*kinds: Kind | Role) -> list[str]:
        return [
            term.names[0]
            for kind in kinds
            for term in settings.terms
            if kind in (term.kind, TREATMENTS[term.kind].role)
        ]

    def rules(*parts: tuple[Part, list[str]]) -> Iterator[CandidateRule]:
        ordered = sorted(parts, key=lambda each: list(Part).index(each[0]))
        for chosen in product(*(terms for _, terms in ordered)):
            yield CandidateRule(tuple(zip((part for part, _ in ordered), chosen, strict=True)))

    equal, word, two_words, start, end = Part
    names, addresses = of(Role.NAME), of(Kind.ADDRESS)
    near = of(Kind.BIRTH_DATE, Kind.POSTCODE, Kind.CITY)
    yield from rules((equal, of(Role.NAME, Role.IDENTIFIER, Role.BIRTH, *_WHOLE_CONTACTS)))
    yield from rules((end, of(Kind.PHONE, Kind.IDENTIFIER)))  # whatever prefix they have
    yield from rules((equal, addresses))
    yield from rules((equal, near[1:2]), (equal, addresses))
    for other in (near[:1], near[1:2]):
        yield from rules((equal, other), (word, names))
        yield from rules((equal, other), (start, names + addresses))
        yield from rules((equal, other), (end, addresses))
    yield from rules((start, names), (start, addresses))
    yield from rules((equal, near[:1]), (end, names))
    yield from rules((equal, names), (equal, near[1:] + addresses))
    yield from rules((two_words, names + addresses))
    for part in (word, start, end):
        yield from rules((part, names))
    yield from rules((equal, near[:1]), (equal, near[1:]))
    if not names:
        yield from rules(*((equal, [term.names[0]]) for term in settings.terms))
