"""A filter picks exchanges by their message, their source, their rules and their time."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime

import sqlalchemy as sa
from pydantic import BaseModel, Field
from sqlmodel import Session, col, or_, select

from fcd.errors import FcdError, NotFoundError, suggest
from fcd.values.written_times import moment_of
from fcd_120.exchanges import names
from fcd_120.exchanges.names import FullName
from fcd_120.exchanges.store import setups_of
from fcd_120.exchanges.tables import Exchange, ExchangeSource
from fcd_120.lineage.queries.edges import When
from fcd_120.lineage.queries.nodes import find_node
from fcd_120.lineage.queries.traces import trace
from fcd_dictionary.rule_sets.rule_sets import active_rules
from fcd_dictionary.rule_sets.tables import RuleSetVersion
from fcd_runtime.callers import Caller
from fcd_runtime.exchanges import ExchangeSetup
from fcd_runtime.storage.bulk import among

Condition = sa.ColumnElement[bool]

_SHORTEST_FINGERPRINT = 8
_EVER = datetime(1970, 1, 1, tzinfo=UTC)


class ExchangeFilter(BaseModel):
    """An exchange matches if all that is given holds."""

    message: str | None = Field(default=None, description="FCD's id of a message.")
    feed: str | None = None
    sender: str | None = Field(default=None, description="An application.")
    dataset: str | None = Field(default=None, description="The data came from it, by any way.")
    namespace: str | None = Field(default=None, description="That data set's.")
    rules: str | None = Field(default=None, description="A rule set's name, or a fingerprint.")
    version: int | None = Field(default=None, ge=1, lt=2**31, description="Of that rule set.")
    since: str | None = Field(default=None, description="A time, or a date from its start.")
    until: str | None = Field(default=None, description="A time, or a date to its end.")


class VisibleExchanges:
    """The visible exchanges, given as SQL conditions, have an end in the caller's organization."""

    def __init__(self, session: Session, caller: Caller) -> None:
        self.session, self.caller = session, caller
        self.setups: Mapping[str, ExchangeSetup] = setups_of(session, caller)
        self.all = self._with_setup(self.setups)
        senders = {digest: each.sender.organization for digest, each in self.setups.items()}
        self._sent = self._with_setup(
            [digest for digest in senders if caller.may_see(senders[digest])]
        )

    def matching(self, question: ExchangeFilter) -> Condition:
        if question.version and not question.rules:
            raise FcdError("a version is that of a rule set; name it too")
        if question.namespace is not None and question.dataset is None:
            raise FcdError("a namespace is that of a data set; name it too")
        chosen = [self.all]
        if question.message is not None:
            chosen.append(self._message(question.message))
        if question.feed is not None:
            feeds = {digest: each.feed for digest, each in self.setups.items()}
            chosen.append(self._named(question.feed, feeds, "by a feed"))
        if question.sender is not None:
            senders = {digest: each.sender.application for digest, each in self.setups.items()}
            chosen.append(self._named(question.sender, senders, "from an application"))
        if question.dataset is not None:
            chosen.append(self._made_of(self._downstream(question.dataset, question.namespace)))
        if question.rules is not None:
            chosen.append(self._judged_by(question.rules, question.version))
        if question.since:
            chosen.append(col(Exchange.accepted_at) >= moment_of(question.since, is_start=True))
        if question.until:
            chosen.append(col(Exchange.accepted_at) <= moment_of(question.until))
        return sa.and_(*chosen)

    def _with_setup(self, digests: Collection[str]) -> Condition:
        return among(self.session, Exchange.passage, digests)

    def _message(self, message_id: str) -> Condition:
        found = self.session.get(Exchange, message_id)
        if found is None or found.passage not in self.setups:
            raise NotFoundError(f"no message '{message_id}' has ended")
        return col(Exchange.id) == message_id

    def _named(self, name: str, by_setup: Mapping[str, str], way: str) -> Condition:
        if name not in by_setup.values():
            raise NotFoundError(
                f"nothing has gone {way} '{name}'{suggest(name, by_setup.values())}"
            )
        return self._with_setup([digest for digest, each in by_setup.items() if each == name])

    def _downstream(self, name: str, namespace: str | None) -> set[FullName]:
        """Return the data set, its other names, and all that was made of it on its way to FCD."""
        session, caller = self.session, self.caller
        try:
            node = find_node(session, caller, name, namespace, kind="dataset")
        except NotFoundError:  # after a burst, the graph may not have it yet
            if sources := self._sources_named(name, namespace):
                return sources
            raise
        onward = trace(session, caller, node.id, "down", When(since=_EVER))
        found = {FullName(each.namespace, each.name) for each in (onward.start, *onward.same)}
        # Beyond a feed, it is known of each message whether it was passed on.
        made_by_feeds = {
            name_of(setup)
            for setup in self.setups.values()
            for name_of in (names.delivered, names.quarantined)
        }
        made = {FullName(each.namespace, each.name) for each in onward.datasets}
        return found | (made - made_by_feeds)

    def _sources_named(self, name: str, namespace: str | None) -> set[FullName]:
        query = select(ExchangeSource.namespace).where(
            col(ExchangeSource.name) == name,
            col(ExchangeSource.message_id) == Exchange.id,
            self._sent,
        )
        namespaces = set(self.session.exec(query))
        return {FullName(each, name) for each in namespaces if namespace in (None, each)}

    def _made_of(self, sources: Collection[FullName]) -> Condition:
        sent = [digest for digest, each in self.setups.items() if names.sent(each) in sources]
        digests = among(self.session, ExchangeSource.dataset, [each.digest for each in sources])
        naming = col(Exchange.id).in_(select(ExchangeSource.message_id).where(digests))
        return or_(self._with_setup(sent), self._sent & naming)

    def _judged_by(self, name: str, version: int | None) -> Condition:
        """Match a feed's rules by their version, and other parties' by their fingerprint."""
        fingerprints = self._fingerprints(name, version)

        def is_meant(setup: ExchangeSetup) -> bool:
            if setup.rule_set == name and version in (None, setup.rule_version):
                return True
            for rules in setup.form.rules:
                is_feeds = rules.role == "feed"
                if not is_feeds and rules.fingerprint in fingerprints:
                    return True
                is_hash = len(name) >= _SHORTEST_FINGERPRINT and rules.fingerprint.startswith(name)
                if version is None and (is_hash or rules.name == name):
                    return True
            return False

        meant = [digest for digest, setup in self.setups.items() if is_meant(setup)]
        if not (meant or fingerprints):
            known = {setup.rule_set for setup in self.setups.values() if setup.rule_set}
            if name in known:
                raise NotFoundError(f"the rule set '{name}' has no version {version}")
            raise NotFoundError(f"no message was judged by rules '{name}'{suggest(name, known)}")
        return self._with_setup(meant)

    def _fingerprints(self, name: str, version: int | None) -> set[str]:
        query = select(RuleSetVersion.organization, RuleSetVersion.version).filter_by(name=name)
        return {
            active_rules(self.session, owner, name, number).fingerprint
            for owner, number in self.session.exec(query).all()
            if self.caller.may_see(owner) and version in (None, number)
        }
