"""An order is the part of a steward's decision that concerns one record."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from fcd.errors import NOWHERE, ConflictError, FcdError, Place, suggest
from fcd.rules.model import Role
from fcd.scoring.program import Program
from fcd.values.text import clean_text, name_key
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.showing.versions import FindingView, Version
from fcd_manager.history.tables import Cause, RecordState

Only = Literal["empty", "failing"]


class NotApplicableError(ConflictError):
    """The order does not fit this record. A decision on many skips it, and names it."""


@dataclass(frozen=True)
class Order:
    key: str
    cause: Cause
    revision: int | None = None
    """The steward has seen this revision."""
    values: Mapping[str, str | None] = field(default_factory=dict)
    only: Only | None = None
    """The values are set only where a term is empty, or only where it fails."""
    checks: Sequence[str] = ()
    """These checks are waived. The default is all that the record fails, or fails on `term`."""
    until: datetime | None = None
    any_value: bool = False
    decision: str | None = None
    """This decision is undone. Without it, all the record's rulings end."""
    reason: str | None = None
    place: Place = NOWHERE
    may_skip: bool = False
    """A filter or a choice of many has led to the order, and not the record's name."""
    seen: int | None = None
    """The steward has seen this version of the feed's history."""
    check: str | None = None
    """The record must fail this check, fail on `term`, and have the values of `where`."""
    term: str | None = None
    where: Mapping[str, str | None] = field(default_factory=dict)

    def refuse_unless_meant(self, version: Version, program: Program) -> None:
        if self.seen is not None and version.facts["block"] > self.seen:
            raise NotApplicableError("it has come or changed since you looked")
        if self.revision not in (None, version.number):
            cause = f"it is at revision {version.number}, not {self.revision}"
            raise ConflictError(f"{cause}; look at it again")
        decides = self.cause in (Cause.FIXED, Cause.WAIVED, Cause.DISCARDED)
        if decides and self.revision is None and version.facts["state"] != RecordState.QUARANTINED:
            cause = f"it has no open case, but is {version.facts['state']}"
            how = f"give revision {version.number}"
            raise ConflictError(f"{cause}; to change it all the same, {how}")
        if self.check and name_key(self.check) not in (name_key(f.check) for f in version.findings):
            raise NotApplicableError(f"it does not fail {self.check}")
        for written, value in self.where.items():
            term = term_meant(written, version.values, program)
            if clean_text(version.values.get(term) or "") != clean_text(value or ""):
                raise NotApplicableError(f"its {term} has another value")

    def has_seen(self, term: str, version: Version, program: Program) -> bool:
        """Tell whether the steward has named the term's present value."""
        return term in (term_meant(written, version.values, program) for written in self.where)

    def is_on_term(self, finding: FindingView, program: Program) -> bool:
        """Tell whether a finding is one of those that the filter by term has found."""
        if self.term is None:
            return True
        checks = (check for check in program.checks if check.id == finding.check)
        terms = {name_key(term.label) for check in checks for term in check.terms}
        return name_key(self.term) in terms


def owner_of(feed: Feed, role: Role) -> str:
    """Name the organization that owns the rules which a party of this role brings to the feed."""
    ends = {Role.PROVIDER: feed.source_organization, Role.REQUESTER: feed.destination_organization}
    return ends.get(role, feed.organization)


def term_meant(written: str, terms: Iterable[str], program: Program) -> str:
    """Give the provider's name of a term that is written in its words or in the rules'."""
    names = {name_key(each): each for each in _fixable(terms, program)}
    if name_key(written) in names:
        return names[name_key(written)]
    for side in program.sides:
        naming = side.scope.naming
        if side.scope.derives(naming.key(written)):
            raise FcdError(f"'{written}' is derived; fix the terms that it comes from")
        if column := naming.by_key().get(naming.key(written)):
            return column.name
        if naming.key(written) in side.scope.unknown:
            return naming.label(written)
    raise FcdError(f"it has no term '{written}'{suggest(written, names.values())}")


def _fixable(terms: Iterable[str], program: Program) -> Iterable[str]:
    """Name the record's terms, and those that the rules ask for although they were not sent."""
    for side in program.sides:
        yield from (side.scope.naming.label(name) for name, _ in side.scope.unknown.values())
    yield from terms
