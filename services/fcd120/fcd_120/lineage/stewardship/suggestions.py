"""A suggestion is a pair of names that probably mean one data set or one column."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import combinations
from typing import NamedTuple

import polars as pl
import sqlalchemy as sa
from pydantic import BaseModel
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, select

from fcd_120.lineage.listing import page_by_key, visible_to
from fcd_120.lineage.names import dataset_of, is_column
from fcd_120.lineage.queries.edges import LATEST, edges_at, other_names
from fcd_120.lineage.queries.models import Node
from fcd_120.lineage.queries.nodes import FIRST_PAGE, describe
from fcd_120.lineage.stewardship.stitches import visible_stitches
from fcd_120.lineage.tables import NodeRow, StitchRow
from fcd_runtime.callers import Caller
from fcd_runtime.storage.bulk import among, read_frame
from fcd_runtime.storage.pages import Page, Paging

_LEAST_SCORE = 50
_FEW = 6

_FILE_TYPE = r"(\.(csv|tsv|jsonl?|xml|xlsx?|parquet|avro|orc|gz))+$"
_PART = r"[^./\\:]+"
_MARKS_IN_A_PART = r"[^\w./\\:]|_"
_MARKS = r"[\W_]+"


class Suggestion(BaseModel):
    source: Node
    target: Node
    score: int
    """The score ranks, up to 100, and is no probability."""
    reasons: list[str]


class _SplitName(NamedTuple):
    parts: list[str]
    """The last part comes first."""
    id: str


class _Match(NamedTuple):
    source: str
    target: str
    score: int
    reasons: list[str]


def suggest_stitches(
    session: Session, caller: Caller, paging: Paging = FIRST_PAGE, node: str | None = None
) -> Page[Suggestion]:
    """List the likeliest first; with `node`, only those of that data set and its columns."""
    stitches = session.exec(visible_stitches(caller)).all()
    pairs = [
        (one, other)
        for group in _ending_alike(session, caller)
        if node is None or any(each.id == dataset_of(node) for each in group)
        for one, other in _pairs(group)
        if node is None or dataset_of(node) in (one.id, other.id)
    ]
    found = [*_datasets(session, pairs), *_columns(session, stitches, node)]
    decided = {frozenset((each.source, each.target)) for each in stitches}
    same = other_names(session, {each.source for each in found})
    ranked = {
        f"{100 - each.score:03}{each.source}{each.target}": each
        for each in found
        if frozenset(each[:2]) not in decided and each.target not in same.get(each.source, ())
    }
    page = page_by_key(paging, ranked)
    ends = describe(session, {end for each in page.items for end in each[:2]})
    items = [
        Suggestion(source=ends[source], target=ends[target], score=score, reasons=reasons)
        for source, target, score, reasons in page.items
    ]
    return Page(items=items, next=page.next)


def _ending_alike(session: Session, caller: Caller) -> list[list[_SplitName]]:
    query = sa.select(col(NodeRow.id), col(NodeRow.organization), col(NodeRow.name))
    query = visible_to(caller, query.filter_by(kind="dataset"), NodeRow)
    names = read_frame(session, query, dict.fromkeys(("id", "organization", "name"), pl.String))
    plain = _folded(names["name"]).str.replace(_FILE_TYPE, "").str.replace_all(_MARKS_IN_A_PART, "")
    groups = (
        names.with_columns(parts=plain.str.extract_all(_PART).list.reverse())
        .filter(pl.col("parts").list.len() > 0)
        .group_by("organization", last=pl.col("parts").list.first())
        .agg("parts", "id")
        .filter(pl.col("id").list.len() > 1)
    )
    return [list(map(_SplitName, *group)) for group in groups.select("parts", "id").iter_rows()]


def _pairs(group: list[_SplitName]) -> Iterator[tuple[_SplitName, _SplitName]]:
    """Pair names with one last part. If many share it, like `data`, it alone says nothing."""
    ordered = sorted(group)
    for index, one in enumerate(ordered):
        for other in ordered[index + 1 : index + _FEW]:
            if len(group) <= _FEW or other.parts[: len(one.parts)] == one.parts:
                yield one, other


def _datasets(session: Session, pairs: list[tuple[_SplitName, _SplitName]]) -> Iterator[_Match]:
    nodes = {each.id for pair in pairs for each in pair}
    columns = dict(_plain_columns(session, nodes).group_by("dataset").agg("plain").iter_rows())
    made = {(each.source, each.target) for each in edges_at(session, "target", nodes, LATEST)}
    written = {target for _, target in made}
    for one, other in pairs:
        if (one.id, other.id) in made or (other.id, one.id) in made:
            continue  # one is a copy of the other
        score, reasons = _by_name(one.parts, other.parts)
        ours, theirs = set(columns.get(one.id, ())), set(columns.get(other.id, ()))
        if ours and theirs:
            # A reader may know only the columns that it uses.
            shared = len(ours & theirs)
            if shared * 2 < min(len(ours), len(theirs)):
                continue
            score += round(30 * shared / len(ours | theirs))
            reasons.append(f"they share {shared} of {len(ours | theirs)} columns")
        if (one.id in written) != (other.id in written):
            score += 10
            reasons.append("only one of them is written")
        if score >= _LEAST_SCORE:
            source, target = (other, one) if other.id in written else (one, other)
            yield _Match(source.id, target.id, score, reasons)


def _by_name(one: list[str], other: list[str]) -> tuple[int, list[str]]:
    if one == other:
        return 60, ["the names are alike"]
    if other[: len(one)] == one:
        return 50, ["one name is the end of the other"]
    return 25, ["the names end alike"]


def _columns(
    session: Session, stitches: Collection[StitchRow], node: str | None
) -> Iterator[_Match]:
    """Match columns of data sets that are one, if their names differ only in case and marks."""
    pairs = [
        (each.source, each.target)
        for each in stitches
        if each.kind == "same" and not is_column(each.source)
        if node is None or dataset_of(node) in (each.source, each.target)
    ]
    columns: dict[str, dict[str, dict[str, str]]] = defaultdict(dict)
    found = _plain_columns(session, {end for pair in pairs for end in pair})
    for dataset, column, field, plain in found.iter_rows():
        columns[dataset].setdefault(plain, {})[field] = column
    reason = "their data sets are the same, and the names are alike"
    for one, other in pairs:
        for plain, ours in columns[one].items():
            alike = {**columns[other].get(plain, {}), **ours}
            for source, target in combinations(sorted(alike.values()), 2):
                yield _Match(source, target, 90, [reason])


def _plain_columns(session: Session, datasets: set[str]) -> pl.DataFrame:
    """Return each column's `dataset`, `id`, `field` and `plain` name."""
    dataset = aliased(NodeRow)
    is_its_column = col(NodeRow.id).between(col(dataset.id) + "0", col(dataset.id) + "g")
    query = select(dataset.id, NodeRow.id, NodeRow.field).join(NodeRow, is_its_column)
    query = query.where(among(session, dataset.id, datasets))
    found = read_frame(session, query, dict.fromkeys(("dataset", "id", "field"), pl.String))
    return found.with_columns(plain=_folded(found["field"]).str.replace_all(_MARKS, ""))


def _folded(names: pl.Series) -> pl.Series:
    return pl.Series([name.casefold() for name in names.to_list()], dtype=pl.String)
