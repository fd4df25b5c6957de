"""Which of a stored record's terms are sensitive: under its own rules, or under today's."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass

from sqlmodel import Session, col, select

from fcd.errors import FcdError
from fcd.scoring.check import SHAPE_CHECK
from fcd.scoring.program import Program
from fcd.storage.columns import now
from fcd.tables.table import Shape
from fcd.values.text import name_key
from fcd_dictionary.rule_sets import active_version, rules_document
from fcd_manager.context import Context
from fcd_manager.history.identity import is_keyed
from fcd_manager.history.rescoring import Bench
from fcd_manager.history.sheets import shape_from_json
from fcd_manager.history.tables import Sheet
from fcd_manager.tables import Feed


@dataclass(frozen=True)
class Secrecy:
    """A term that has since been declared sensitive is masked in the past too."""

    terms: frozenset[str]
    """As `name_key` gives them."""
    covers_key: bool

    @classmethod
    def of(
        cls,
        context: Context,
        session: Session,
        feed: Feed,
        plan: str,
        shape: Shape,
        *further: Program,
    ) -> "Secrecy":
        """`further` are other rules for the same columns, whose word counts too."""
        own = context.program(plan, shape)
        programs = [own, *further]
        if _has_sensitive_terms(context, session, feed):
            with suppress(FcdError):  # today's rules may not fit these columns
                programs.append(Bench(context, session, feed, now()).prepared(plan, shape).program)
        terms = frozenset(term for each in programs for term in _sensitive_terms(each, shape))
        key = own.key if is_keyed(own.plan) else []
        covers_key = any(
            name_key(term.label) in terms or any(each.is_sensitive(term) for each in programs)
            for term in key
        )
        return cls(terms, covers_key)

    @classmethod
    def of_feed(cls, context: Context, session: Session, feed: Feed) -> "Secrecy":
        """For where keys stand without their records. It goes by the feed's latest ones."""
        sheets = select(Sheet.plan, Sheet.shape).filter_by(feed=feed.name)
        latest = session.exec(sheets.order_by(col(Sheet.number).desc()).limit(1)).first()
        if latest is None:
            return NO_SECRETS
        return cls.of(context, session, feed, latest[0], shape_from_json(latest[1]))

    def hides_key(self, failed: Collection[str] = ()) -> bool:
        """In a row with surplus cells, a sensitive value may stand in the key's column."""
        return self.covers_key or bool(self.terms and SHAPE_CHECK in failed)


NO_SECRETS = Secrecy(frozenset(), covers_key=False)


def _sensitive_terms(program: Program, shape: Shape) -> set[str]:
    terms = {name_key(each.name) for each in shape.columns if each.key in program.sensitive}
    for side in program.sides:  # a fix may add a term that was no column
        labels = (side.scope.naming.label(each.text()) for each in side.party.rules.sensitive)
        terms.update(map(name_key, labels))
    return terms


def _has_sensitive_terms(context: Context, session: Session, feed: Feed) -> bool:
    """Far quicker to learn than the rules are to bind."""
    if (name := feed.rule_set) is None:
        return False
    owner = feed.organization
    version = active_version(session, owner, name)

    def look() -> bool:
        return "sensitive" in rules_document(session, owner, name, version)

    return context.memo.get(("has sensitive terms", owner, name, version), look)
