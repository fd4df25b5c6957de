"""Candidate rules are chosen on a sample, so that few pairs are missed and few compared in vain."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from fcd.matching.candidates import (
    Parts,
    Rows,
    candidate_keys,
    in_groups,
    most_pairs,
    pairs_in,
    united,
    unpacked,
)
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.pairs import Comparer
from fcd.matching.rarity import Counts
from fcd.matching.records import FORM, Records, forms_of
from fcd.rules.match import (
    USUAL_GROUP,
    CandidateRule,
    Kind,
    MatchSettings,
    Part,
)

_MOST_RULES, _MOST_RULES_FOR_MANY = 20, 8
_SPARE_PAIRS, _SPARE_SHARE = 40_000, 0.2
"""So many pairs may be compared in vain: in any table, or for each record."""
_TRIED = 100


def learn_candidates(
    sample: Records, settings: MatchSettings, total: int
) -> tuple[CandidateRule, ...]:
    """Take each rule in turn, with the largest groups for which it wastes few comparisons."""
    forms = forms_of(sample, settings).unique(FORM, maintain_order=True)
    comparer = Comparer(forms, settings, Counts.of(forms, settings))
    scale = max(total / max(sample.frame.height, 1), 1)
    spare = max(_SPARE_PAIRS, _SPARE_SHARE * total) / scale**2
    rules: list[CandidateRule] = []
    known = Parts()
    found: Rows = np.empty(0, np.int64)
    for rule in dict.fromkeys(_possible_rules(settings, is_large=scale >= 3)):
        if _is_covered(rule, rules):
            continue
        keys = candidate_keys(forms, rule, settings, known)
        for at_most in (USUAL_GROUP, 30, 10, 4) if scale < 3 else (USUAL_GROUP,):
            pairs = united([pairs_in(in_groups(keys, max(round(at_most / scale), 3)))])
            new = pairs[~np.isin(pairs, found, assume_unique=True)]
            wasted = float(len(new))
            if wasted > spare / 4:
                tried = new[:: len(new) // _TRIED + 1]
                wasted *= 1 - comparer.score(*unpacked(tried)).is_same.mean()
            is_within = (len(found) + len(new)) * scale**2 <= most_pairs(total) / 3
            if wasted <= spare / 3 and is_within:
                rules.append(replace(rule, at_most=at_most))
                found, spare = united([found, new]), max(spare - wasted, spare / 2)
                break
        if len(rules) == (_MOST_RULES if scale < 3 else _MOST_RULES_FOR_MANY):
            break
    return tuple(rules) or (replace(next(_possible_rules(settings)), at_most=4),)


def _is_covered(rule: CandidateRule, taken: list[CandidateRule]) -> bool:
    """Tell whether a rule for an equal value adds nothing to one for a part of that value."""
    (part, name), *others = rule.parts
    single = (each for each in taken if len(each.parts) == 1 and each.at_most == USUAL_GROUP)
    alone = {each.parts[0][1] for each in single}
    return part is Part.EQUAL and not others and name in alone


def _possible_rules(settings: MatchSettings, *, is_large: bool = False) -> Iterator[CandidateRule]:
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
    yield from rules((equal, of(Role.NAME, Role.BIRTH, Kind.ACCOUNT, Kind.WEBSITE)))
    yield from rules((end, of(Kind.PHONE, Role.IDENTIFIER)))  # whatever prefix they have
    yield from rules((word, of(Kind.EMAIL)))  # the mailbox, or a rare domain
    yield from rules((equal, of(Kind.PHONE, Role.IDENTIFIER, Kind.EMAIL)))
    if is_large:  # neighbours are then too many to compare, unless their names are alike
        yield from rules((equal, near[-1:]), (equal, addresses), (word, names))
        yield from rules((equal, near[:1]), (start, names))
        yield from rules((equal, near[-1:]), (start, names), (start, addresses))
        yield from rules((equal, near[:1]), (start, addresses), (word, names))
        yield from rules((equal, near[:1]), (end, addresses), (word, names))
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
