"""A case lasts from the revision that quarantines a record to the first one that does not.

The open ones' counts are kept in `FeedHistory`, since counting 100,000 would slow every page.
"""

from collections import Counter
from collections.abc import Iterable

import polars as pl
from pydantic import BaseModel, Field
from sqlmodel import Session, delete, func, select, update

from fcd.scoring.findings import TOO_INCOMPLETE
from fcd.scoring.program import Program
from fcd.tables.table import FINDINGS
from fcd_manager.history.tables import OPEN, Case, Cause, FeedHistory, RecordState, listed, unlisted
from fcd_manager.results.identity import DIGEST, KEY
from fcd_runtime.storage.bulk import among, insert_frame, read_frame
from fcd_runtime.storage.database import changed

FORMAT_VERSION = 1

_IS_HELD = pl.col("state") == RecordState.QUARANTINED.value
_WAS_HELD = pl.col("was").eq_missing(RecordState.QUARANTINED.value)

_FACTS = pl.Schema(
    {
        KEY: pl.String(),
        "revision": pl.Int64(),
        DIGEST: pl.Int64(),
        "checks": pl.String(),
        "terms": pl.String(),
        "batch": pl.String(),
        "batch_records": pl.Int64(),
        "compared_among": pl.Int64(),
        "opened_at": pl.Int64(),
    }
)
_READ = (*_FACTS, "state", "was", "number", "at", "compares")
_OPEN_CASES = select(*(getattr(Case, name) for name in _FACTS)).filter_by(closed_in=OPEN)

CaseGroup = tuple[str, str, int]
"""A group has the `checks` and `terms` that some cases share, and their number."""


class CaseCounts(BaseModel):
    format_version: int = FORMAT_VERSION
    total: int = 0
    checks: dict[str, int] = Field(default_factory=dict)
    """A case counts under each check and each term that it fails. The most frequent come first."""
    terms: dict[str, int] = Field(default_factory=dict)

    def plus(self, groups: Iterable[CaseGroup]) -> "CaseCounts":
        total, by_check, by_term = self.total, Counter(self.checks), Counter(self.terms)
        for checks, terms, count in groups:
            total += count
            by_check.update(dict.fromkeys(unlisted(checks), count))
            by_term.update(dict.fromkeys(unlisted(terms), count))
        return CaseCounts(total=total, checks=_most_first(by_check), terms=_most_first(by_term))


def open_counts(session: Session, feed: str) -> CaseCounts:
    return _kept(session, feed) or _counted(session, feed)


def _adjust_counts(session: Session, feed: str, groups: Iterable[CaseGroup]) -> None:
    """Update the counts after cases have changed. Those that were taken out count negatively."""
    kept = _kept(session, feed)
    counts = kept.plus(groups) if kept else _counted(session, feed)
    changed(
        session, update(FeedHistory).filter_by(feed=feed).values(open_cases=counts.model_dump())
    )


def _kept(session: Session, feed: str) -> CaseCounts | None:
    document = session.exec(select(FeedHistory.open_cases).filter_by(feed=feed)).first()
    is_readable = document and document["format_version"] == FORMAT_VERSION
    return CaseCounts.model_validate(document) if is_readable else None


def _counted(session: Session, feed: str) -> CaseCounts:
    groups = select(Case.checks, Case.terms, func.count()).filter_by(feed=feed, closed_in=OPEN)
    return CaseCounts().plus(session.exec(groups.group_by(Case.checks, Case.terms)))


def _most_first(counts: Counter[str]) -> dict[str, int]:
    return dict(sorted((+counts).items(), key=lambda each: (-each[1], each[0])))


def with_case_facts(changes: pl.DataFrame, program: Program) -> pl.DataFrame:
    """Add what cases are filtered by: the failed checks, and their terms."""
    by_id = {check.id: check for check in program.checks}

    def facts(findings: str) -> tuple[str, str, str, bool]:
        failed = [by_id[each] for each in unlisted(findings) if each in by_id]
        terms = [term.label for check in failed for term in check.terms]
        compares = any(check.grouping for check in failed)
        return findings, listed(unlisted(findings) or [TOO_INCOMPLETE]), listed(terms), compares

    schema = {FINDINGS: pl.String, "checks": pl.String, "terms": pl.String, "compares": pl.Boolean}
    groups = pl.DataFrame(list(map(facts, changes[FINDINGS].unique())), schema, orient="row")
    groups = groups.with_columns(
        pl.col("checks", "terms").str.replace_all("\0", "\\0", literal=True)
    )
    return changes.join(groups, on=FINDINGS, how="left", maintain_order="left")


def facts_of(session: Session, feed: str) -> pl.DataFrame:
    """Give by key what `follow` needs to open each of the open cases anew."""
    cases = read_frame(session, _OPEN_CASES.filter_by(feed=feed), _FACTS)
    compares = pl.col("compared_among").is_not_null()
    return cases.select(KEY, "checks", "terms", "batch", "batch_records", compares=compares)


def follow(session: Session, feed: str, changes: pl.DataFrame, cause: Cause) -> None:
    """Take out the records' open cases, carry them through the changes, and put them back."""
    changes = changes.select(pl.selectors.by_name(*_READ, require_all=False))
    changes = changes.filter(_IS_HELD | _WAS_HELD)
    if changes.is_empty():
        return
    taken = _take_open_cases(session, feed, changes.filter(_WAS_HELD)[KEY].to_list())
    steps = [taken]
    if (held := changes.filter(_IS_HELD)).height:
        steps.append(_while_held(held))
    steps.append(_closings(changes.filter(~_IS_HELD), cause))
    story = pl.concat(steps, how="diagonal").sort(KEY, "revision")
    cases = story if story[KEY].n_unique() == story.height else _merged(story)
    is_open, is_compared = pl.col("closed_at").is_null(), pl.col("compared_among").is_not_null()
    rows = cases.select(
        pl.exclude("closed_in", "compared_among"),
        feed=pl.lit(feed),
        closed_in=pl.col("closed_in").fill_null(OPEN),
        compared_among=pl.when(is_open & is_compared).then("batch_records"),
    )
    insert_frame(session, Case, rows)
    _adjust_counts(session, feed, _groups(cases.filter(is_open), 1) + _groups(taken, -1))


def _groups(cases: pl.DataFrame, sign: int) -> list[CaseGroup]:
    counted = cases.group_by("checks", "terms").len()
    return [(checks, terms, sign * count) for checks, terms, count in counted.iter_rows()]


def _take_open_cases(session: Session, feed: str, keys: list[str]) -> pl.DataFrame:
    if not keys:
        return pl.DataFrame(schema=_FACTS)
    theirs = among(session, Case.key, keys)
    found = read_frame(session, _OPEN_CASES.filter_by(feed=feed).where(theirs), _FACTS)
    changed(session, delete(Case).filter_by(feed=feed, closed_in=OPEN).where(theirs))
    return found


def _while_held(changes: pl.DataFrame) -> pl.DataFrame:
    compared_among = pl.when("compares").then("batch_records")
    facts = changes.with_columns(revision="number", opened_at="at", compared_among=compared_among)
    return facts.select(list(_FACTS))


def _closings(changes: pl.DataFrame, cause: Cause) -> pl.DataFrame:
    passed = "resent" if cause is Cause.SENT else cause.value
    resolution = pl.col("state").replace(RecordState.PASSED.value, passed)
    return changes.select(
        KEY, revision="number", closed_in="number", closed_at="at", resolution=resolution
    )


def _merged(story: pl.DataFrame) -> pl.DataFrame:
    """Make one case up to each closing, with its first time, last facts and largest batch."""
    is_closing = pl.col("closed_in").is_not_null()
    episode = (is_closing.cum_sum() - is_closing).alias("episode")
    largest = pl.col("batch_records") == pl.col("batch_records").max()
    return (
        story.group_by(KEY, episode, maintain_order=True)
        .agg(
            pl.col("revision", DIGEST, "checks", "terms", "compared_among")
            .filter(~is_closing)
            .last(),
            pl.col("batch", "batch_records").filter(largest).last(),
            pl.col("opened_at").first(),
            pl.col("closed_in", "closed_at", "resolution").last(),
        )
        .drop("episode")
    )
