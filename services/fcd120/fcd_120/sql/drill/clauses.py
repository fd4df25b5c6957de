"""One SELECT is taken apart into its clauses, and put together again as its tracing queries."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from fcd_120.sql.catalog import names_in
from fcd_120.sql.drill.reader import RowReader, TracingQuery
from fcd_120.sql.drill.relations import CteScope, Relation
from fcd_120.sql.drill.rows import Row, UntraceableError, distinct

_ROW_IDS = ("rowid", "_rowid_", "oid")


_CALL = re.compile(r"(\w+)[\"`]?\s*\(")
_VOLATILE = frozenset(
    {"random", "rand", "randomblob", "uuid", "uuid_short", "sys_guid", "gen_random_uuid"}
    | {"nextval", "clock_timestamp", "timeofday", "sysdate", "rownum"}
)
_GROUPING_SETS = (exp.Rollup, exp.Cube, exp.GroupingSets)


@dataclass
class _SelectInput:
    item: exp.Expr
    """The input stands here in the FROM clause."""
    relation: Relation
    columns: list[str]
    marker: str | None = None
    """This column is null only where an outer join found no row."""

    @property
    def alias(self) -> exp.Identifier:
        named: exp.Identifier = (self.item.args.get("alias") or self.item).this
        return named.copy()


class SelectBlock:
    """A block is one SELECT. Making it fails if it has a part that no tracing query can follow."""

    def __init__(self, reader: RowReader, scope: CteScope, select: exp.Select) -> None:
        _refuse_untraceable(scope, select)
        self._reader, self._scope, self._select = reader, scope, select
        items = _from_items(select)
        self.subqueries = _subqueries_of(select)
        self.inputs = [self._input(item, number) for number, item in enumerate(items, start=1)]
        self._known = {name.lower() for each in self.inputs for name in each.columns}
        self._aliases = {
            each.alias.lower(): each for each in reversed(select.selects) if each.alias
        }

    def results(self, *beside: str) -> TracingQuery:
        """Select its own rows before DISTINCT and LIMIT, with more columns."""
        return self._query([*map(self._scope.sql, self._select.selects), *beside])

    def members(self, *columns: str) -> TracingQuery:
        """Select its rows before they are grouped."""
        return self._query(columns, without=("group", "having"))

    def is_aggregate(self) -> bool:
        """Ask the database, which alone knows every function, if no rows give one row."""
        if self._select.args.get("group"):
            return True
        probe = self._select.copy()
        probe.set("where", exp.Where(this=exp.condition("1 = 0")))
        for clause in ("distinct", "having", "limit", "offset"):
            probe.set(clause, None)
        if self._reader.first(self._scope.query(self._scope.sql(probe)), 1):
            return True
        if self._select.args.get("having"):
            raise UntraceableError("it has HAVING, but selects no aggregate")
        return False

    def group_keys(self) -> list[str]:
        group = self._select.args.get("group")
        return [self._scope.sql(self._meaning(key)) for key in (group.expressions if group else ())]

    def input_columns(self) -> list[str]:
        return [
            self._scope.sql(exp.Column(this=exp.to_identifier(name, quoted=True), table=each.alias))
            for each in self.inputs
            for name in (*each.columns, *filter(None, [each.marker]))
        ]

    def aliases_in_conditions(self) -> list[str]:
        """Return the result's columns whose names WHERE and ON use, as SQLite lets them."""
        conditions = [self._select.args.get("where"), *self._select.args.get("joins", ())]
        used = (each for part in filter(None, conditions) for each in part.find_all(exp.Column))
        names = {column.name.lower(): None for column in used if self._is_alias(column)}
        return [self._scope.sql(self._aliases[name]) for name in names]

    def reads_hidden_columns(self) -> bool:
        """Tell whether it reads one such as `rowid`, which tells apart rows that look alike."""
        named = (part for part in _own_parts(self._select) if isinstance(part, exp.Column))
        hidden = (each for each in named if each.name.lower() not in {"*", *self._known})
        return any(not self._is_alias(each) or each.name.lower() in _ROW_IDS for each in hidden)

    def mark_doubtful_inputs(self, joined: Sequence[Row]) -> bool:
        """Add a marker to each input whose row of nulls looks like an outer join's padding."""
        doubtful = [
            each
            for each, rows in (self._slices(joined) if self._has_outer_join() else ())
            if _any_blank(rows) and self._has_blank_row(each)
        ]
        if doubtful and any(each.is_star for each in self._select.selects):
            raise UntraceableError("a row of nulls cannot be told from an outer join's padding")
        for number, each in enumerate(doubtful):
            each.marker, alias = f"fcd_found_{number}", each.alias
            rows = each.relation.rows.text.replace("*", f"*, 1 AS {each.marker}", 1)
            marked = exp.Subquery(this=exp.Var(this=rows), alias=exp.TableAlias(this=alias))
            marked.set("joins", each.item.args.get("joins"))
            each.item = each.item.replace(marked)
        return bool(doubtful)

    def rows_by_input(self, joined: Sequence[Row]) -> list[tuple[Relation, list[Row]]]:
        found = []
        for each, rows in self._slices(joined):
            if each.marker:
                rows = [row[:-1] for row in rows if row[-1] is not None]
            elif self._has_outer_join():
                rows = [row for row in rows if not _is_blank(row)]
            found.append((each.relation, rows))
        return found

    def _slices(self, joined: Sequence[Row]) -> Iterator[tuple[_SelectInput, list[Row]]]:
        start = 0
        for each in self.inputs:
            end = start + len(each.columns) + bool(each.marker)
            yield each, distinct(row[start:end] for row in joined)
            start = end

    def _input(self, item: exp.Expr, number: int) -> _SelectInput:
        if isinstance(item, exp.Subquery) and not item.alias:
            item.set("alias", exp.TableAlias(this=exp.to_identifier(f"subquery_{number}")))
        alone = item.copy()
        alone.set("joins", None)
        relation = Relation.in_from(self._scope, alone)
        return _SelectInput(item, relation, self._reader.columns(relation.rows))

    def _query(self, columns: Sequence[str], without: Sequence[str] = ()) -> TracingQuery:
        select = self._select.copy()
        select.set("expressions", [exp.Var(this=column) for column in columns])
        for clause in ("distinct", "order", "limit", "offset", "locks", *without):
            select.set(clause, None)
        return self._scope.query(self._scope.sql(select))

    def _meaning(self, key: exp.Expr) -> exp.Expr:
        """Resolve an item of GROUP BY, which may be a result column's number or name."""
        selects = self._select.selects
        if key.is_int:
            if any(each.is_star for each in selects):
                raise UntraceableError("it groups by a column's number, and selects *")
            return selects[int(key.name) - 1].unalias()
        return self._aliases[key.name.lower()].unalias() if self._is_alias(key) else key

    def _is_alias(self, column: exp.Expr) -> bool:
        is_bare = isinstance(column, exp.Column) and not column.table
        return is_bare and column.name.lower() in self._aliases.keys() - self._known

    def _has_outer_join(self) -> bool:
        return any(isinstance(part, exp.Join) and part.side for part in _own_parts(self._select))

    def _has_blank_row(self, each: _SelectInput) -> bool:
        width = len(each.columns)
        nulls = {position: [None] for position in range(width)}
        return self._reader.search(each.relation.rows, width, nulls, _any_blank)


def _is_blank(row: Row) -> bool:
    return all(value is None for value in row)


def _any_blank(rows: Iterable[Row]) -> bool:
    return any(map(_is_blank, rows))


def _own_parts(select: exp.Select) -> Iterator[exp.Expr]:
    """Yield a SELECT's nodes, down to the queries that are nested in it."""
    parts = select.walk(prune=lambda part: part is not select and _is_query(part))
    return (part for part in parts if part is not select)


def _from_items(select: exp.Select) -> list[exp.Expr]:
    """Return a SELECT's tables and subqueries, also those of joins in parentheses."""
    source = select.args.get("from_")
    tops = [source, *(select.args.get("joins") or ())] if source else []
    return [item for top in tops for item in _items_in(top.this)]


def _subqueries_of(select: exp.Select) -> list[exp.Expr]:
    """Return the subqueries in values and conditions."""
    in_from = {id(item.unnest()) for item in _from_items(select)}
    return [
        part
        for part in _own_parts(select)
        if (_is_query(part) and id(part) not in in_from)
        or (isinstance(part, exp.In) and part.args.get("field"))
    ]


def _refuse_untraceable(scope: CteScope, select: exp.Select) -> None:
    for part in _own_parts(select):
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
    """Tell whether parentheses hold a part of a FROM clause, and not a query."""
    if isinstance(inner, exp.Subquery):
        return bool(inner.alias or inner.args.get("joins")) or _is_join(inner.this)
    return not _is_query(inner)
