"""The open cases are grouped by check and failing value, so that one decision mends many."""

import threading
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import polars as pl
from cachetools import TTLCache, cached
from pydantic import BaseModel

from fcd.scoring.sensitive import MASK
from fcd.values.text import name_key
from fcd_dictionary.rule_sets.rule_sets import active_version
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.history.checking.rescoring import Rescorer
from fcd_manager.history.showing.masking import Masking, shown_to
from fcd_manager.history.showing.sensitive_terms import Sensitivity
from fcd_manager.history.storage import stored_records
from fcd_manager.history.storage.writer import HistoryWriter
from fcd_manager.quarantine.case_values import CaseValues, values_in
from fcd_manager.quarantine.cases import CaseFilter, open_keys
from fcd_manager.quarantine.suggestions import suggestions_for
from fcd_manager.quarantine.term_checks import term_checks
from fcd_manager.results.identity import KEY, terms_behind
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import Page, Paging

_PLACE = ["block", "position"]
_GROUP = ["check", "terms", "values", "is_masked"]
_BETWEEN = "\0"
"""This joins a group's terms, and its values. A value that holds it is not grouped."""
_SORTED_BY = 60


class ValueGroup(BaseModel):
    check: str
    severity: str
    reason: str
    cases: int
    term: str | None
    """This is null unless the check is about one term."""
    value: str | None
    is_masked: bool
    """The values are sensitive, so they are neither told apart nor decided together."""
    where: dict[str, str | None]
    """With the `check`, this names the cases in a decision. If it is empty, no value does.

    It has the term's value, and those of the terms that determine it.
    """
    suggestions: list[str]
    """An empty text stands for no value."""
    key: str
    """This and the `handle` name the first of the cases."""
    handle: str

    @property
    def by(self) -> dict[str, str | None]:
        return {term: value for term, value in self.where.items() if term != self.term}


def list_groups(
    logs: FeedLogs, caller: Caller, feed_name: str, wanted: CaseFilter, paging: Paging
) -> Page[ValueGroup]:
    """List the failing values of the open cases, the most frequent first."""
    feed = caught_up_feed(logs, caller, feed_name)
    with shown_to(logs.database, logs.store, caller, feed) as masking:
        if (groups := _groups(masking, wanted)) is None:
            return Page[ValueGroup](items=[])

        def following(last: Sequence[Any] | None) -> Iterator[tuple[int, str]]:
            cases, order = pl.col("cases"), pl.col("order")
            rest = groups
            if last:
                rest = groups.filter((cases < last[0]) | ((cases == last[0]) & (order > last[1])))
            return rest.select(cases, order).head(paging.limit + 1).iter_rows()

        page = paging.of_walk([int, str], following)
        shown = groups.filter(pl.col("order").is_in([order for _, order in page.items]))
        return Page[ValueGroup](items=_views(masking, shown), next=page.next)


def _state(masking: Masking, wanted: CaseFilter) -> Hashable:
    """Give all that the groups depend on, so that paging through them reads the cases once."""
    session, feed = masking.session, masking.feed
    rules = feed.rule_set and active_version(session, feed.organization, feed.rule_set)
    today = feed.rule_set, rules, masking.sensitivity.terms
    history = masking.store, feed.name, HistoryWriter(session, feed.name).version
    return *history, *today, wanted.check, wanted.term


@cached(TTLCache(8, ttl=300), _state, threading.Lock())
def _groups(masking: Masking, wanted: CaseFilter) -> pl.DataFrame | None:
    store, session, feed = masking.store, masking.session, masking.feed
    heads = stored_records.current(session, feed.name, open_keys(session, feed.name, wanted))
    findings = stored_records.findings_of(store, session, feed.name, heads)
    findings = findings.select(*_PLACE, "check", "severity", "reason")
    parts = [
        part
        for each in values_in(store, session, feed, heads)
        for part in _failures(masking, each, findings, wanted)
    ]
    if not parts:
        return None
    first = [pl.col(KEY).min(), pl.col("severity", "reason").first()]
    groups = pl.concat(parts).group_by(_GROUP).agg(*first, cases=pl.len().cast(pl.Int64))
    # The cursor holds this, so it must be short.
    order = ["check", pl.col("values").str.head(_SORTED_BY), pl.struct(_GROUP).hash()]
    groups = groups.with_columns(order=pl.concat_str(order, separator=_BETWEEN))
    return groups.sort("cases", "order", descending=[True, False])


def _failures(
    masking: Masking, records: CaseValues, findings: pl.DataFrame, wanted: CaseFilter
) -> Iterator[pl.DataFrame]:
    """Give, check by check, a row for each finding with what it is grouped by."""
    store, session, feed, stored = masking.store, masking.session, masking.feed, records.stored
    program = records.bound.program
    checks = {check.id: check for check in program.checks}
    todays = term_checks(Rescorer(store, session, feed).program(stored.plan, stored.shape))
    sensitivity = Sensitivity.of(store, session, feed, stored.plan, stored.shape)
    own = findings.join(stored.records.select(*_PLACE, KEY).with_row_index("index"), on=_PLACE)
    for (name,), failing in own.group_by("check"):
        tested = checks[name].terms if name in checks else ()
        is_wanted = name_key(wanted.check or name) == name_key(name) and (
            wanted.term is None or name_key(wanted.term) in (name_key(t.label) for t in tested)
        )
        if not is_wanted:
            continue
        terms = terms_behind(checks[name], tested, program) if tested else []
        determinants = todays[name].determinants if name in todays else ()
        terms = [*terms, *determinants] if len(terms) == 1 else []
        yield failing.hstack(_values_of(records, terms, failing["index"], sensitivity))


def _values_of(
    records: CaseValues, terms: Sequence[str], rows: pl.Series, sensitivity: Sensitivity
) -> pl.DataFrame:
    is_masked = sensitivity.hidden(records.stored.records[rows], terms).alias("is_masked")
    texts = [pl.lit(records.of(term, rows)) for term in terms]
    is_odd = pl.any_horizontal(False, *(each.str.contains(_BETWEEN) for each in texts))
    values, nothing = pl.concat_str(texts or [pl.lit("")], separator=_BETWEEN), pl.lit("")
    return is_masked.to_frame().with_columns(
        terms=pl.when(is_odd, ~is_masked).then(nothing).otherwise(pl.lit(_BETWEEN.join(terms))),
        values=pl.when(is_odd | is_masked).then(nothing).otherwise(values),
    )


def _views(masking: Masking, groups: pl.DataFrame) -> list[ValueGroup]:
    """Show the groups. What is suggested for the first case of each holds for them all."""
    keys = groups[KEY].to_list()
    heads = stored_records.current(masking.session, masking.feed.name, set(keys))
    firsts = {version.key: version for version in masking.versions(heads)}
    decidable = defaultdict(set)
    for key, check in groups.filter(~pl.col("is_masked"))[KEY, "check"].iter_rows():
        decidable[key].add(check)
    for key, version in firsts.items():
        version.findings = [each for each in version.findings if each.check in decidable[key]]
    suggestions, views = suggestions_for(masking, list(firsts.values())), []
    for row, handle in zip(groups.to_dicts(), masking.handles.of(keys), strict=True):
        terms = row["terms"].split(_BETWEEN) if row["terms"] else []
        values = [each or None for each in row["values"].split(_BETWEEN)]
        where = dict(zip(terms, values, strict=True)) if terms and not row["is_masked"] else {}
        views.append(
            ValueGroup(
                **{name: row[name] for name in ("check", "severity", "reason", "cases")},
                term=terms[0] if terms else None,
                value=MASK if row["is_masked"] else values[0],
                is_masked=row["is_masked"],
                where=where,
                suggestions=suggestions.get((row[KEY], row["check"]), []) if where else [],
                key=firsts[row[KEY]].title,
                handle=handle,
            )
        )
    return views
