"""The steps of `fcd lineage drill` are put into words for the terminal."""

from collections.abc import Iterator

from fcd.errors import count_of
from fcd.report.wording import visible
from fcd_120.sql.drill.steps import Cell, ContributingRows, Drill, DrillStep

_WIDEST_CELL = 40


def in_words(drill: Drill, *, with_queries: bool) -> Iterator[str]:
    yield from _step(drill.view, "", with_queries=with_queries)
    sources = ", ".join(f"{each.name} ({_amount(each)})" for each in drill.sources)
    yield ""
    yield f"{'Exact' if drill.exact else 'Not exact'}. Sources: {sources or 'no rows'}."


def _step(step: DrillStep, indent: str, *, with_queries: bool) -> Iterator[str]:
    kind = "" if step.kind == "branch" else f"{step.kind.replace('cte', 'CTE')} "
    made_by = f", by {step.operation}" if step.operation else ""
    yield f"{indent}{kind}{step.name}: {_amount(step)}{made_by}"
    yield from (f"{indent}| {line}" for line in _table(step))
    if step.black_box:
        yield f"{indent}black box: {step.black_box}"
    yield from (f"{indent}query: {query}" for query in step.queries if with_queries)
    for each in step.inputs:
        yield ""
        yield from _step(each, f"{indent}  ", with_queries=with_queries)


def _amount(rows: ContributingRows) -> str:
    if rows.count is None:
        return "unreadable"
    return count_of(rows.count, "row") if rows.exact else f"whole, {count_of(rows.count, 'row')}"


def _table(rows: ContributingRows) -> Iterator[str]:
    if not rows.rows:
        return
    lines = [list(map(_cell, rows.columns)), *(list(map(_cell, row)) for row in rows.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    yield from ("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
    if more := (rows.count or 0) - len(rows.rows):
        yield f"and {more:,} more; see --limit"


def _cell(value: Cell) -> str:
    return "NULL" if value is None else visible(str(value), _WIDEST_CELL)
