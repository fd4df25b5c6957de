"""The parties' rules and the dictionary give a plan, which is bound to a message's columns.

What is parsed or bound is cached under all that it depends on, versions included, so no edit has to
clear a cache.
"""

from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from sqlmodel import Session

from fcd.caches import cached_by_width
from fcd.checks.kind import MEASURED_BY_130
from fcd.checks.parse import parse_rules
from fcd.errors import NotFoundError, Place
from fcd.lexicon import Gap
from fcd.readers.source import Source
from fcd.rule_files import read_document
from fcd.rules.document import Node
from fcd.rules.model import Party, Role, RuleSet
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program, verify
from fcd.scoring.weights import is_slow_to_start
from fcd.tables.table import Shape
from fcd_dictionary.lists.reference_lists import count_list_versions, list_finder
from fcd_dictionary.rule_sets.rule_sets import active_rules, active_version
from fcd_dictionary.terms.lexicons import with_lexicons
from fcd_dictionary.terms.tables import Vocabulary
from fcd_dictionary.terms.vocabularies import versions_of
from fcd_manager.access.tables import Application
from fcd_manager.feeds.feeds import refuse_own_key
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.routing import Route
from fcd_manager.feeds.tables import StoredRequest
from fcd_runtime.bus.envelope import (
    FCD110,
    FCD120,
    FORMAT_VERSION,
    MANAGER,
    MEASURE130,
    MEASURE140,
    Endpoint,
    Envelope,
    EnvelopeMessage,
)
from fcd_runtime.storage.payloads import Payload


@dataclass(frozen=True)
class BoundPlan:
    """A bound plan is one bound to columns. Its gaps are the terms that it cannot translate."""

    plan: Plan
    program: Program
    gaps: Sequence[Gap]


@dataclass
class Planner:
    """A planner serves one route during one session."""

    store: RecordStore
    session: Session
    route: Route
    rule_version: int | None = None
    """`feeds_rules` notes here which version it has given."""

    def feeds_rules(self) -> list[Party]:
        feed = self.route.feed
        if feed.rule_set is None:
            return []
        self.rule_version = active_version(self.session, feed.organization, feed.rule_set)
        rules = self.registered(feed.organization, feed.rule_set, self.rule_version)
        refuse_own_key(feed, rules.key)
        return [Party(feed.name, Role.FEED, rules)]

    def feeds_and_providers_rules(
        self, registered: str | None, document: Source | None = None, inside: Sequence[RuleSet] = ()
    ) -> list[Party]:
        provider, feeds = self.route.source, self.feeds_rules()
        return feeds + self.own_rules(provider, Role.PROVIDER, registered, document, inside)

    def own_rules(
        self,
        application: Application,
        role: Role,
        registered: str | None,
        document: Source | None,
        inside: Sequence[RuleSet],
    ) -> list[Party]:
        """Gather an application's rules, however it gave them. It cannot claim another's role."""
        organization, given = application.organization, list(inside)
        if document is not None:
            given.insert(0, self._written(organization, document))
        if registered is not None:
            given.insert(0, self.registered(organization, registered))
        for rules in given:
            self._refuse_anothers_vocabulary(organization, rules.vocabulary)
        return [Party(application.name, role, rules) for rules in given]

    @cached_by_width(
        lambda parties: sum(party.rules.check_count for party in parties),
        lambda self, request: (self.store, request.id),
    )
    def requesters_rules(self, request: StoredRequest) -> list[Party]:
        documents = (Node.of(each, Place("the request")) for each in request.demands["rules"])
        return [Party(request.requester, Role.REQUESTER, parse_rules(d)) for d in documents]

    def _plan_key(self, parties: Sequence[Party], shape: Shape, levels: dict[str, Any]) -> Hashable:
        route = self.route
        named = [*(party.rules.vocabulary for party in parties), *route.vocabularies]
        return (
            self.store,
            tuple((party.name, party.role, party.rules.fingerprint) for party in parties),
            tuple(levels.items()),
            (route.sender, route.receiver, route.feed.withhold, route.feed.clean),
            versions_of(self.session, set(filter(None, named))),
            shape,
        )

    @cached_by_width(lambda bound: bound.program.width, _plan_key)
    def bind(self, parties: Sequence[Party], shape: Shape, levels: dict[str, Any]) -> BoundPlan:
        plan = self.plan(parties, [column.name for column in shape.columns], levels)
        program, gaps = self.store.examine(plan, shape)
        _refuse_unseen_derivations(program)
        return BoundPlan(plan, program, gaps)

    def bind_leniently(self, parties: Sequence[Party], shape: Shape) -> Program:
        """Bind rules to columns that may not all travel, so no strict vocabulary refuses them."""
        plan = self.plan(parties, [column.name for column in shape.columns], {})
        sender, receiver = (
            lexicon and replace(lexicon, strict=False) for lexicon in (plan.sender, plan.receiver)
        )
        return self.store.examine(replace(plan, sender=sender, receiver=receiver), shape)[0]

    def plan(
        self,
        parties: Sequence[Party],
        names: Collection[str],
        levels: dict[str, Any],
        receivers_names: Collection[str] = (),
    ) -> Plan:
        # Each rule set costs a verdict of its own, even one with no check.
        checks = sum(max(party.rules.check_count, 1) for party in parties)
        self.store.limits.enforce("checks", checks)
        feed = self.route.feed
        plan = replace(Plan.of(parties, **levels), withhold=feed.withhold, cleans=feed.clean)
        sender, receiver = self.route.sender, self.route.receiver
        return with_lexicons(self.session, plan, names, sender, receiver, receivers_names)

    def registered(self, organization: str, name: str, version: int | None = None) -> RuleSet:
        version = version or active_version(self.session, organization, name)
        return self._registered(organization, name, version)

    def _rules_key(self, organization: str, *named: object) -> Hashable:
        digests = (each.sha256 if isinstance(each, Source) else each for each in named)
        return self.store, organization, count_list_versions(self.session, organization), *digests

    @cached_by_width(lambda rules: rules.check_count, _rules_key)
    def _registered(self, organization: str, name: str, version: int) -> RuleSet:
        return active_rules(self.session, organization, name, version)

    @cached_by_width(lambda rules: rules.check_count, _rules_key)
    def _written(self, organization: str, document: Source) -> RuleSet:
        rules = parse_rules(read_document(document), list_finder(self.session, organization))
        self.store.limits.enforce("checks", rules.check_count)
        verify(Plan.of([Party("rules", Role.FEED, rules)]))
        return rules

    def _refuse_anothers_vocabulary(self, organization: str, name: str | None) -> None:
        if name is None or name in self.route.vocabularies:
            return
        vocabulary = self.session.get(Vocabulary, name)
        if vocabulary is None or vocabulary.organization != organization:
            raise NotFoundError(f"the rules are in the vocabulary '{name}', but there is none such")


def new_envelope(
    store: RecordStore,
    route: Route,
    program: Program,
    message: EnvelopeMessage,
    shape: Shape,
    records: Payload,
    engine: str,
) -> Envelope:
    """Store the program's plan, and address a message to the services that it needs."""
    return Envelope(
        (message,),
        services_for(program),
        store.plans.put(program.plan),
        Endpoint(route.source.name, route.source.organization),
        Endpoint(route.destination.name, route.destination.organization),
        shape,
        records,
        engine,
        is_slow=is_slow_to_start(program),
        format_version=FORMAT_VERSION,
    )


def services_for(program: Program) -> tuple[str, ...]:
    needs_130 = any(check.dimension in MEASURED_BY_130 for check in program.checks)
    measurers = (MEASURE140, MEASURE130) if needs_130 else (MEASURE140,)
    return FCD110, *measurers, FCD110, FCD120, MANAGER


def _refuse_unseen_derivations(program: Program) -> None:
    """Refuse a provider's derived term that others' rules name, since those do not see it."""
    for side in program.sides:
        if side.party.role is not Role.PROVIDER:
            continue
        for name, formula in side.party.rules.derive.items():
            for other in program.sides:
                # Keys are alike in all vocabularies; rules without one know only the name.
                keys = {side.scope.naming.key(name), other.scope.naming.key(name)}
                if other.party.role is not Role.PROVIDER and keys & other.scope.unknown.keys():
                    cause = f"it derives '{name}', which the {other.party.role}'s rules check"
                    raise formula.error(f"{cause}; send it as a column")
