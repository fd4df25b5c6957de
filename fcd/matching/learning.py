"""Settings are worked out from a sample: what to compare, and which pairs are worth comparing."""

from dataclasses import replace

import numpy as np

from fcd.errors import InputError
from fcd.matching.candidate_learning import learn_candidates
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.records import IDENTITY, Records
from fcd.matching.term_learning import learn_terms
from fcd.rules.match import (
    GoldenChoice,
    Kind,
    MatchSettings,
)
from fcd.values.text import name_key

SAMPLE = 30_000
"""Settings are learnt from so many records, which are those with the lowest identities."""


def learn_settings(
    records: Records, given: MatchSettings | None = None, total: int | None = None
) -> MatchSettings:
    """Fill in what the given settings leave open. The records may be the sample of a `total`."""
    settings, total = given or MatchSettings(), total or records.frame.height
    sample = sample_of(records)
    if not settings.terms:
        settings = _with_terms(sample, settings)
    if not settings.candidates:
        settings = replace(settings, candidates=learn_candidates(sample, settings, total))
    return settings


def sample_of(records: Records) -> Records:
    identities = records.frame[IDENTITY].to_numpy()
    lowest = np.arange(len(identities))
    if len(identities) > SAMPLE:
        lowest = np.argpartition(identities, SAMPLE)[:SAMPLE]
    return replace(records, frame=records.frame[lowest[identities[lowest].argsort()]])


def _with_terms(sample: Records, settings: MatchSettings) -> MatchSettings:
    for name in settings.ignore:
        sample.column(name)
    ignored = set(map(name_key, settings.ignore))
    open_ = [name for name in sample.terms if name_key(name) not in ignored]
    terms = learn_terms(sample, open_)
    if not terms:
        cause = "no column tells what a record is"
        raise InputError(f"{cause}; list the terms to compare under 'match' in a rule file")
    compared = {name for term in terms for name in term.names}
    ignore = (*settings.ignore, *(name for name in open_ if name not in compared))
    chosen = {name_key(name) for each in settings.golden.choices for name in each.names}
    employers = {term.names[0] for term in terms if term.kind is Kind.EMPLOYER}
    place = [n for t in terms if TREATMENTS[t.kind].role is Role.PLACE for n in t.names]
    place = [name for name in place if name not in employers]
    together = [
        GoldenChoice(tuple(names))
        for names in (*(t.names for t in terms if TREATMENTS[t.kind].role is Role.NAME), place)
        if len(names) > 1 and chosen.isdisjoint(map(name_key, names))
    ]
    golden = replace(settings.golden, choices=(*settings.golden.choices, *together))
    return replace(settings, terms=tuple(terms), ignore=ignore, golden=golden)
