"""The parts of one SELECT, and those that no tracing query can follow."""

import re
from collections.abc import Iterator

from sqlglot import exp

from fcd_120.sql.drill.relations import Scope
from fcd_120.sql.drill.rows import UntraceableError
from fcd_120.sql.routines import names_in

_CALL = re.compile(r"(\w+)[\"`]?\s*\(")
_VOLATILE = frozenset(
    {"random", "rand", "randomblob", "uuid", "uuid_short", "sys_guid", "gen_random_uuid"}
    | {"nextval", "clock_timestamp", "timeofday", "sysdate", "rownum"}
)
_GROUPING_SETS = (exp.Rollup, exp.Cube, exp.GroupingSets)


def own_parts(select: exp.Select) -> Iterator[exp.Expr]:
    """Its nodes, down to the queries that are nested in it."""
    parts = select.walk(prune=lambda part: part is not select and _is_query(part))
    return (part for part in parts if part is not select)


def from_items(select: exp.Select) -> list[exp.Expr]:
    """Its tables and subqueries, also those of joins in parentheses."""
    source = select.args.get("from_")
    tops = [source, *(select.args.get("joins") or ())] if source else []
    return [item for top in tops for item in _items_in(top.this)]


def subqueries_of(select: exp.Select) -> list[exp.Expr]:
    """Those in values and conditions."""
    in_from = {id(item.unnest()) for item in from_items(select)}
    return [
        part
        for part in own_parts(select)
        if (_is_query(part) and id(part) not in in_from)
        or (isinstance(part, exp.In) and part.args.get("field"))
    ]


def refuse_untraceable(scope: Scope, select: exp.Select) -> None:
    for part in own_parts(select):
        if isinstance(part, exp.Window):
            raise UntraceableError("it has a window function")
        if isinstance(part, _GROUPING_SETS):
            raise UntraceableError("it has ROLLUP, CUBE or GROUPING SETS")
        if isinstance(part, exp.Distinct) and part.args.get("on"):
            raise UntraceableError("it has DISTINCT ON")
        if isinstance(part, exp.TableSample):
            raise UntraceableError("it takes a sample")
    _refuse_calls(scope.sql(select), scope.catalog.functions)


def _refuse_calls(text: str, reading: frozenset[str]) -> None:
    for symbol in sorted(names_in(text) & reading):
        if not re.match(r"\w", symbol):
            raise UntraceableError(f"the operator {symbol} may read tables that are not shown")
    for name in map(str.lower, _CALL.findall(text)):
        if name in _VOLATILE:
            raise UntraceableError(f"{name}() gives another value each time")
        if name in reading:
            raise UntraceableError(f"the function {name}() may read tables that are not shown")


def _is_query(part: exp.Expr) -> bool:
    return isinstance(part, exp.Select | exp.SetOperation)


def _items_in(item: exp.Expr) -> Iterator[exp.Expr]:
    if not (isinstance(item, exp.Subquery) and _is_join(item.this)):
        yield item
    elif item.alias:
        raise UntraceableError("it gives a name to a join")
    else:
        yield from _items_in(item.this)
    for join in item.args.get("joins") or ():
        yield from _items_in(join.this)


def _is_join(inner: exp.Expr) -> bool:
    """Whether parentheses hold a part of a FROM clause, and not a query."""
    if isinstance(inner, exp.Subquery):
        return bool(inner.alias or inner.args.get("joins")) or _is_join(inner.this)
    return not _is_query(inner)
