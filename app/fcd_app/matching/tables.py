"""These are the rows of the result's files. Each function takes any set of whole entities.

An entity's number is that of its first record. Links and pairs name records by their numbers.
"""

from collections.abc import Iterable

import numpy as np
import polars as pl

from fcd.matching.evidence import Agreement, Evidence
from fcd.matching.golden import golden_records
from fcd.matching.pairs import Comparer, Scored
from fcd.matching.records import SOURCE
from fcd.rules.match import MatchSettings
from fcd.scoring.sensitive import MASK
from fcd.tables.table import FINDINGS, PASSED, RECORD, SURPLUS
from fcd_app.matching.layout import Layout, State, has_state

ENTITY, FIRST = "entity", "first"
"""Matched rows have these too. `FIRST` is the first record that has the same form."""
ONE, OTHER, SCORE, EVIDENCE = "one", "other", "score", "evidence"
PAIRS = pl.Schema({ONE: pl.Int64, OTHER: pl.Int64, SCORE: pl.Float64, EVIDENCE: pl.String})

_EQUAL = "equal in every compared term"
_HELD_BACK = "not joined, since one of them is also like a record that does not fit the other"


def pair_rows(
    comparer: Comparer, scored: Scored, first: pl.Series, *, are_unsure: bool = False
) -> pl.DataFrame:
    """Give `PAIRS`, the lower record first. `first` has the first record of each form."""
    if not len(scored.left):
        return PAIRS.to_frame()
    terms = zip(
        comparer.settings.terms, scored.agreements, scored.points, scored.shared_by, strict=True
    )
    parts = [_sentences(term.names, *found) for term, *found in terms]
    limited = np.round(scored.total - scored.points.sum(0), 1)
    agreements = np.where(limited != 0, Agreement.LIMIT, Agreement.BLANK)
    parts.append(_sentences((), agreements, limited, np.zeros(len(limited), np.int32)))
    if are_unsure:
        parts.append(pl.Series("held", [None, _HELD_BACK]).gather(scored.is_same.astype(np.uint8)))
    ends = first.gather(scored.left).to_numpy(), first.gather(scored.right).to_numpy()
    evidence = pl.select(pl.concat_str(parts, separator="; ", ignore_nulls=True)).to_series()
    return pl.DataFrame([np.minimum(*ends), np.maximum(*ends), scored.score, evidence], PAIRS)


def _sentences(names: tuple[str, ...], *found: np.ndarray) -> pl.Series:
    """Word one term's evidence for many pairs, and each distinct finding once."""
    agreements, points, shared_by = found
    tenths = np.round(points * 10).astype(np.int64)
    packed = shared_by.astype(np.int64) << 32 | (tenths + 2**23) << 8 | agreements
    _, places, inverse = np.unique(packed, return_index=True, return_inverse=True)
    distinct = zip(
        *(each[places].tolist() for each in (agreements, tenths, shared_by)), strict=True
    )
    words = [
        Evidence(names, Agreement(agreement), own / 10, count).sentence if agreement else None
        for agreement, own, count in distinct
    ]
    return pl.Series(words, dtype=pl.String).gather(inverse)


def entity_rows(
    rows: pl.DataFrame, links: pl.DataFrame, layout: Layout, further: Iterable[str]
) -> pl.DataFrame:
    """List the records, with those of `FINDINGS` and `SURPLUS` that are `further`."""
    linked = rows.select(RECORD, ENTITY, FIRST).with_row_index("at")
    linked = linked.filter(pl.col(RECORD) != pl.col(ENTITY))
    linked = linked.join(_toward_first(links, linked[RECORD]), on=RECORD, how="left")
    is_copy = pl.col(RECORD) != pl.col(FIRST)
    found = linked.sort("at").select(
        "at",
        dq_linked_to=pl.when(is_copy).then(FIRST).otherwise(OTHER),
        dq_score=pl.when(is_copy).then(100.0).otherwise(SCORE),
        dq_evidence=pl.when(is_copy).then(pl.lit(_EQUAL)).otherwise(EVIDENCE),
    )
    places = pl.repeat(None, rows.height, dtype=pl.UInt32, eager=True)
    places.scatter(found["at"], pl.int_range(found.height, dtype=pl.UInt32, eager=True))
    own = [RECORD, ENTITY, *([SOURCE] if len(layout.columns) > 1 else [])]
    return pl.DataFrame(
        [
            *(rows[name].alias(f"dq_{name}") for name in own),
            *(rows[f"c{at}"].alias(name) for at, name in enumerate(layout.listed)),
            *(column.gather(places) for column in found.drop("at")),
            *(
                rows[n].replace("", None).alias(f"dq_{n}")
                for n in (FINDINGS, SURPLUS)
                if n in further
            ),
        ]
    )


def _toward_first(links: pl.DataFrame, later: pl.Series) -> pl.DataFrame:
    """Give each record the one link that leads toward its entity's first record."""
    ways = pl.concat([links, links.rename({ONE: OTHER, OTHER: ONE}).select(*PAIRS)])
    ways = ways.rename({ONE: RECORD}).filter(pl.col(RECORD).is_in(later.implode()))
    found, is_next = [ways.clear()], ~pl.col(OTHER).is_in(later.implode())
    while (step := ways.filter(is_next)).height:
        found.append(step)
        ways = ways.filter(~pl.col(RECORD).is_in(step[RECORD].implode()))
        is_next = pl.col(OTHER).is_in(step[RECORD].implode())
    return pl.concat(found)


def golden_rows(
    rows: pl.DataFrame, layout: Layout, settings: MatchSettings, *, month_first: bool
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Give the golden records, and the origins of those that have several records."""
    entity = rows[ENTITY].to_numpy()
    golden = golden_records(layout.passed(rows), entity, settings, month_first=month_first)
    numbers = pl.Series("dq_entity", golden.entities, pl.Int64)
    sizes = pl.Series("dq_records", rows[ENTITY].sort().rle().struct["len"], pl.Int64)
    values = (golden.values[f"c{at}"].alias(name) for at, name in enumerate(layout.terms))
    several = (sizes > 1).arg_true()
    cells = [
        pl.DataFrame([numbers.gather(several)]).with_columns(
            term=pl.lit(name),
            at=golden.origins[f"c{at}"].gather(several),
            reason=golden.reasons[f"c{at}"].gather(several).cast(pl.String),
        )
        for at, name in enumerate(layout.terms)
    ]
    schema = {"dq_entity": pl.Int64, "term": pl.String, "at": pl.UInt32, "reason": pl.String}
    found = pl.concat([pl.DataFrame(schema=schema), *cells]).drop_nulls("at")
    found = found.sort("dq_entity", maintain_order=True)
    own = [RECORD, *([SOURCE] if len(layout.columns) > 1 else [])]
    records = (rows[name].gather(found["at"]).alias(f"dq_{name}") for name in own)
    origins = pl.DataFrame([found["dq_entity"], found["term"], *records, found["reason"]])
    return pl.DataFrame([numbers, sizes, *values]), origins


def review_rows(
    pairs: pl.DataFrame, one: pl.DataFrame, other: pl.DataFrame, layout: Layout
) -> pl.DataFrame:
    """Put the two records of each pair side by side. `one` and `other` are in the pairs' order."""
    own = [RECORD, ENTITY, *([SOURCE] if len(layout.columns) > 1 else [])]
    shown = {f"dq_{name}": pl.col(name) for name in own}
    for key, name in zip(layout.keys, layout.terms, strict=True):
        shown[name] = pl.when(has_state(key, State.MASKED)).then(pl.lit(MASK)).otherwise(key)
    sides = [
        rows.select(v.alias(str(at)) for at, v in enumerate(shown.values()))
        for rows in (one, other)
    ]
    columns = [
        side[str(at)].alias(f"{name}_{number}")
        for at, name in enumerate(shown)
        for number, side in enumerate(sides, start=1)
    ]
    judged = pairs[SCORE].alias("dq_score"), pairs[EVIDENCE].alias("dq_evidence")
    rows = pl.DataFrame([judged[0], *columns, judged[1]])
    return rows.sort("dq_score", "dq_record_1", "dq_record_2", descending=[True, False, False])


def totals_of(rows: pl.DataFrame, unsure: pl.DataFrame, layout: Layout) -> dict[str, int]:
    """Count for the report. The counts of several sets of entities and pairs add up."""
    later = rows[ENTITY].filter(rows[RECORD] != rows[ENTITY])
    failed = (
        has_state(k, State.FAILED) & ~has_state(k, State.MISSING) & pl.col(k).is_not_null()
        for k in layout.keys
    )
    return {
        "records": rows.height,
        "entities": rows.height - len(later),
        "duplicates": len(later),
        "entities_with_duplicates": later.n_unique(),
        "unsure": unsure.height,
        "quarantined": int((~rows[PASSED]).sum()),
        "failed_values": sum(int(rows.select(each.sum()).item()) for each in failed),
    }
