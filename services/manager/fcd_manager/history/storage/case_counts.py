"""How many cases are open, kept in the feed's ledger: counting 100,000 anew is most of a page."""

from collections import Counter
from collections.abc import Iterable

from pydantic import BaseModel, Field
from sqlmodel import Session, func, select, update

from fcd_manager.history.tables import OPEN, Case, Ledger, unlisted
from fcd_runtime.storage.database import changed

FORMAT_VERSION = 1

Way = tuple[str, str, int]
"""The `checks` and `terms` of some cases, and how many they are."""


class CaseCounts(BaseModel):
    format_version: int = FORMAT_VERSION
    total: int = 0
    checks: dict[str, int] = Field(default_factory=dict)
    """Like `terms`: the most first. A case counts under each one that it fails."""
    terms: dict[str, int] = Field(default_factory=dict)

    def plus(self, ways: Iterable[Way]) -> "CaseCounts":
        total, by_check, by_term = self.total, Counter(self.checks), Counter(self.terms)
        for checks, terms, count in ways:
            total += count
            by_check.update(dict.fromkeys(unlisted(checks), count))
            by_term.update(dict.fromkeys(unlisted(terms), count))
        return CaseCounts(total=total, checks=_most_first(by_check), terms=_most_first(by_term))


def of_feed(session: Session, feed: str) -> CaseCounts:
    return _kept(session, feed) or _counted(session, feed)


def adjust(session: Session, feed: str, ways: Iterable[Way]) -> None:
    """After the cases have changed. Those that were taken out count negatively."""
    kept = _kept(session, feed)
    counts = kept.plus(ways) if kept else _counted(session, feed)
    changed(session, update(Ledger).filter_by(feed=feed).values(open_cases=counts.model_dump()))


def _kept(session: Session, feed: str) -> CaseCounts | None:
    document = session.exec(select(Ledger.open_cases).filter_by(feed=feed)).first()
    is_readable = document and document["format_version"] == FORMAT_VERSION
    return CaseCounts.model_validate(document) if is_readable else None


def _counted(session: Session, feed: str) -> CaseCounts:
    ways = select(Case.checks, Case.terms, func.count()).filter_by(feed=feed, closed_in=OPEN)
    return CaseCounts().plus(session.exec(ways.group_by(Case.checks, Case.terms)))


def _most_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted((+counts).items(), key=lambda each: (-each[1], each[0])))
