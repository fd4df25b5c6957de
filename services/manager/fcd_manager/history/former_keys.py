"""A record may be known by another key than its own: an earlier one, or one that a fix gave it."""

from collections.abc import Collection

from sqlmodel import Session, select

from fcd.scoring.program import Program
from fcd.scoring.rulings import RulingKind
from fcd.values.text import name_key
from fcd_dictionary.rule_sets import rules_document
from fcd_manager.context import Context
from fcd_manager.history.identity import is_keyed
from fcd_manager.history.sheets import shape_from_json
from fcd_manager.history.tables import Ruling, Sheet
from fcd_manager.tables import Feed

KeyTerms = tuple[str, ...]
"""The terms of a key, in the sender's words and as `name_key` gives them. Empty for no key."""


def key_terms_of(program: Program) -> KeyTerms:
    return tuple(name_key(term.label) for term in program.key) if is_keyed(program.plan) else ()


def key_terms_by_sheet(context: Context, session: Session, feed: str) -> dict[int, KeyTerms]:
    sheets = select(Sheet.number, Sheet.plan, Sheet.shape).filter_by(feed=feed)
    return {
        number: key_terms_of(context.program(plan, shape_from_json(shape)))
        for number, plan, shape in session.exec(sheets).all()
    }


def all_key_terms(context: Context, session: Session, feed: Feed) -> set[KeyTerms]:
    """Those of the feed's history, and of its present rules."""
    terms = set(filter(None, key_terms_by_sheet(context, session, feed.name).values()))
    document = rules_document(session, feed.organization, feed.rule_set) if feed.rule_set else {}
    is_in_senders_words = "key" in document and "vocabulary" not in document
    return terms | {tuple(map(name_key, document["key"]))} if is_in_senders_words else terms


def keys_fixed_to(session: Session, feed: str, key: str, terms: Collection[KeyTerms]) -> list[str]:
    """The provider's keys of the records that a steward has given this one."""
    fixes = select(Ruling.key, Ruling.name).filter_by(
        feed=feed, kind=RulingKind.FIX.value, value=key
    )
    return [
        own for own, term in session.exec(fixes.order_by(Ruling.id)) if (name_key(term),) in terms
    ]
