"""A request's terms, condition and rules in the provider's vocabulary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from fcd.errors import Place
from fcd.expressions.sql import names_in
from fcd.lexicon import Gap, GapKind, refuse_if_strict
from fcd.rules.document import Node
from fcd.rules.model import Party
from fcd.scoring.plan import Plan
from fcd.scoring.translation import Translator
from fcd_manager.feeds.planning import Planner


@dataclass(frozen=True)
class Forwarded:
    for_provider: dict[str, Any]
    own_rules: list[dict[str, Any]]
    """Complete with their lists and their vocabulary, to judge the answer by."""
    own_query: dict[str, Any]
    """It has the terms and the condition as they were written, to cut the answer down by."""
    gaps: list[Gap]


def forward(
    planner: Planner, parties: Sequence[Party], terms: Sequence[str], where: str | None
) -> Forwarded:
    requester = planner.route.receiver
    own = requester.vocabulary if requester else None
    parties = [
        replace(party, rules=replace(party.rules, vocabulary=party.rules.vocabulary or own))
        for party in parties
    ]
    asked = [*terms, *(names_in(Node(where, "'where'", Place("the request"))) if where else ())]
    plan = planner.plan(parties, names=(), levels={}, receivers_names=asked)
    gaps = list(dict.fromkeys(_gaps(plan, asked)))
    refuse_if_strict(gaps, [plan.sender, plan.receiver])

    translator = Translator(plan.receiver, plan.sender)
    theirs = [
        Translator(plan.lexicon_of(party), plan.sender).rules(party.rules) for party in parties
    ]
    for_provider = {
        "terms": [translator.term(term) for term in terms],
        "where": translator.sql(where) if where else None,
        "rules": [rules.to_document() for rules in theirs],
        "vocabulary": plan.sender.vocabulary if plan.sender else None,
    }
    query = {"terms": list(terms), "where": where, "vocabulary": own}
    return Forwarded(for_provider, [party.rules.to_document() for party in parties], query, gaps)


def _gaps(plan: Plan, names: Sequence[str]) -> Iterator[Gap]:
    requester, provider = plan.receiver, plan.sender
    if requester is None:
        return
    for name in names:
        concept = requester.concept_of(name)
        if concept is None:
            yield requester.gap_for(name)
        elif provider and concept not in provider.terms:
            yield Gap(provider.vocabulary, name, GapKind.NAMELESS, concept)
