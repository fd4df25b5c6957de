"""Each party's rules are cut down to those that apply to an answer.

The rules travel with the result, so they keep no name and no list of a term that is left out.
"""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from fcd.checks.parse import check_id
from fcd.errors import NOWHERE, Place
from fcd.expressions.terms import spelling_in
from fcd.rules.document import Node
from fcd.rules.model import DatasetLimits, NotRun, Party, Role, Rule, RuleSet, Severity
from fcd.scoring.check import bind_check
from fcd.scoring.program import Side
from fcd.scoring.translation import RuleTranslator
from fcd.values.text import name_key
from fcd_manager.requests.selection import AvailableTerm, Derivation, TermSelection, sources_of

THE_REQUEST = Place("the request")
NO_LIMITS = DatasetLimits(min_records=0)

_NOT_ASKED = "it reads a term that the request does not name"


def with_limits_for_an_answer(party: Party, *, is_filtered: bool) -> Party:
    """Drop the limits that describe a feed's whole data set, or all that a provider has sent."""
    limits, rules = party.rules.dataset, party.rules.rules
    if party.role is Role.FEED:
        limits, rules = NO_LIMITS, tuple(replace(rule, max_failed=None) for rule in rules)
    elif party.role is Role.PROVIDER and is_filtered:
        limits = replace(limits, min_records=0)
    return replace(party, rules=replace(party.rules, dataset=limits, rules=rules))


def on_selected_terms(selection: TermSelection) -> list[Party]:
    return [
        replace(side.party, rules=_RuleCutter(selection, side).rules()) for side in selection.sides
    ]


class _RuleCutter:
    def __init__(self, selection: TermSelection, side: Side) -> None:
        self._selection, self._side = selection, side
        self._scope, self._whole = side.scope, side.party.rules
        self._is_requesters = side.party.role is Role.REQUESTER
        self._readable = selection.readable_by(side)
        self._lists = {**selection.program.plan.built_in, **self._whole.lists}
        self._names = {
            offer: self._name_of(offer) for offer in selection.delivered if self._sees(offer)
        }

    def rules(self) -> RuleSet:
        whole, key, terms = self._whole, self._key(), self._terms()
        entries = [self._entry(rule, has_key=bool(key)) for rule in whole.rules]
        kept = [entry for entry in entries if entry]
        sources = {e.settings["source"].text().strip() for e in kept if "source" in e.settings}
        return replace(
            whole,
            key=key,
            terms=terms,
            sensitive=self._sensitive(),
            optional=tuple(
                node for node in whole.optional if self._identity(node.text()) in self._readable
            ),
            derive={name: sql for name, sql in whole.derive.items() if self._derives(name)},
            dataset=self._limits(),
            rules=(*kept, *self._declarations(kept), *self._about(key, entries)),
            lists={name: rows for name, rows in whole.lists.items() if name in sources},
            not_run=tuple(self._not_run(entries, terms)),
            match=whole.match if self._is_requesters else None,  # it may name any term
            warnings=whole.warnings if self._is_requesters else (),
        )

    def _sees(self, offer: AvailableTerm) -> bool:
        if offer.derivation is None or offer in self._selection.computed:
            return True
        return self._is_requesters or offer.derivation.side is self._side

    def _own(self, offer: AvailableTerm) -> Derivation | None:
        derivation = offer.derivation
        return derivation if derivation and derivation.side is self._side else None

    def _name_of(self, offer: AvailableTerm) -> str:
        own = self._own(offer)
        return own.name if own else self._scope.naming.name_of(offer.column)

    def _identity(self, name: str) -> Hashable:
        return self._scope.term(name, NOWHERE).identity

    def _key(self) -> tuple[Node, ...]:
        """Keep the key whole or not at all, since a part would take different records for one."""
        key, delivered = self._whole.key, {offer.identity for offer in self._selection.delivered}
        if self._is_requesters:
            delivered = self._readable
        elif self._side is not self._selection.keyed:
            return ()
        return key if all(self._identity(node.text()) in delivered for node in key) else ()

    def _terms(self) -> tuple[Node, ...]:
        """Name the terms that the levels count: the request's, even if the answer lacks them."""
        if self._is_requesters and (own := self._whole.terms) is not None:
            return tuple(node for node in own if self._identity(node.text()) in self._readable)
        selection, naming = self._selection, self._selection.naming
        names = [self._names[offer] for offer in selection.asked if offer in self._names]
        translator = RuleTranslator(naming.rules, self._scope.naming.rules)
        requesters = [side for side in selection.sides if side.party.role is Role.REQUESTER]
        for name in selection.lacking:
            derivers = [side for side in requesters if side.scope.derives(naming.key(name))]
            if not derivers or self._side in derivers:
                names.append(translator.term(name))
        return _nodes(names)

    def _sensitive(self) -> tuple[Node, ...]:
        """Name the sensitive terms, with those that are derived from one that is left out."""
        secret = {t.identity for node in self._whole.sensitive for t in self._scope.family(node)}
        secret = self._selection.program.with_terms_fixed_from(secret)
        names = [name for offer, name in self._names.items() if secret & offer.with_sources]
        # A steward's fix may yet fill a term that the answer lacks.
        others = [*self._whole.derive, *(name for name, _ in self._scope.unknown.values())]
        still_there = secret & self._readable
        return _nodes([*names, *(name for name in others if self._identity(name) in still_there)])

    def _derives(self, name: str) -> bool:
        if self._is_requesters:
            return sources_of(self._side, name) <= self._readable
        selection = self._selection
        own = (self._own(offer) for offer in selection.delivered if offer not in selection.computed)
        return any(derivation and derivation.name == name for derivation in own)

    def _limits(self) -> DatasetLimits:
        limits = self._whole.dataset
        asked = tuple(name for name in limits.columns if self._identity(name) in self._readable)
        return limits if self._is_requesters else replace(limits, columns=asked)

    def _entry(self, rule: Rule, *, has_key: bool) -> Rule | None:
        """Cut one rule down. Without any check, it may still say how to read its term."""
        with self._scope.watching() as used:
            for node in rule.terms:
                self._scope.named(node)
            if rule.when:
                self._scope.condition(rule.when)
        if not all(term.identity in self._readable for term in used):
            return None
        settings = {key: node for key, node in rule.settings.items() if self._applies(rule, key)}
        scope = rule.scope if has_key and "unique" in settings else None
        fixes = rule.fixes if self._is_cleaned_later(rule) else ()
        return replace(rule, settings=settings, scope=scope, fixes=fixes)

    def _is_cleaned_later(self, rule: Rule) -> bool:
        cleaner, identity = self._selection.program.cleaner, self._identity(rule.names[0])
        is_column = cleaner is not None and any(each.key == identity for each in cleaner.rules)
        return is_column and identity not in self._selection.cleaned_early

    def _applies(self, rule: Rule, key: str) -> bool:
        with self._scope.watching() as used:
            bind_check(rule, key, self._scope, self._lists)
        return all(term.identity in self._readable for term in used)

    def _declarations(self, kept: list[Rule]) -> Iterator[Rule]:
        """Declare the type and the spellings of each derived term that has become a column."""
        for own in filter(None, map(self._own, self._selection.computed)):
            term = own.term
            is_typed = any(
                "type" in rule.settings and not rule.when
                for rule in kept
                if self._identity(rule.names[0]) == term.identity
            )
            declared = None if is_typed else term.declared
            decimal, date_format = (
                spelling_in(term.origins, o) for o in ("decimal", "date_format")
            )
            if declared or decimal or date_format:
                yield Rule(
                    (Node(own.name),),
                    {"type": Node(declared.name)} if declared else {},
                    id=f"{own.name}.derive",
                    severity=Severity.WARN,
                    decimal=decimal,
                    date_format=date_format,
                )

    def _about(self, key: tuple[Node, ...], entries: list[Rule | None]) -> Iterator[Rule]:
        """Keep the compact form and the exceptions of a key that comes unasked."""
        identities = {self._identity(node.text()) for node in key}
        for rule, entry in zip(self._whole.rules, entries, strict=True):
            if entry or not identities.issuperset(map(self._identity, rule.names)):
                continue
            always = {} if rule.when else rule.settings
            if "format" in always and self._scope.named(rule.terms[0]).format:
                yield Rule(rule.terms, {"format": always["format"]}, rule.id, Severity.WARN)
            said = [each for each in ("required", "unique") if each in rule.settings]
            off = (*rule.switched_off, *(each for each in said if rule.when))
            unique = {
                check: node
                for check, node in always.items()
                if check == "unique" and (rule.severity or node.text().startswith("keep"))
            }
            if unique or off:
                yield Rule(rule.terms, unique, rule.id, rule.severity, switched_off=off)

    def _not_run(self, entries: list[Rule | None], terms: tuple[Node, ...]) -> Iterator[NotRun]:
        """List the checks that are not run. A requester hears of each one of its own."""
        if not self._is_requesters:
            asked = tuple(f"{name_key(node.text())}." for node in terms)
            yield from (each for each in self._whole.not_run if name_key(each.id).startswith(asked))
            return
        yield from self._whole.not_run
        for rule, entry in zip(self._whole.rules, entries, strict=True):
            for key in rule.settings:
                if entry is None or key not in entry.settings:
                    yield NotRun(check_id(rule, key), _NOT_ASKED)


def _nodes(names: list[str]) -> tuple[Node, ...]:
    return tuple(Node(name.strip(), place=THE_REQUEST) for name in dict.fromkeys(names))
