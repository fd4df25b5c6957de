"""A query's column is followed through its CTEs and subqueries to the table columns it uses."""

from collections import ChainMap
from collections.abc import Iterator
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, walk_in_scope

from fcd_120.sql import verbatim
from fcd_120.sql.definitions import Columns

# OpenLineage's subtypes. Of two on one way, the later in this list tells more.
DIRECT = ("IDENTITY", "TRANSFORMATION", "AGGREGATION")
_ORDER = (*DIRECT, "CONDITIONAL", "WINDOW", "SORT", "GROUP_BY", "FILTER", "JOIN")
_CLAUSES = {
    "where": "FILTER",
    "having": "FILTER",
    "qualify": "FILTER",
    "group": "GROUP_BY",
    "order": "SORT",
}
_CONDITIONS = ((exp.If, "this"), (exp.Case, "this"), (exp.Filter, "expression"))
_MORE_AGGREGATES = ("total", "std", "every", "jsonb_agg", "json_agg", "json_arrayagg")


class ColumnUse(NamedTuple):
    """A use says how a table's column goes into a view, by one of OpenLineage's subtypes."""

    table: str
    column: str
    subtype: str = "IDENTITY"
    steps: tuple[tuple[str, str], ...] = ()
    """These expressions lie on its way, each with its name, the outermost first."""

    @property
    def expression(self) -> str:
        if not self.steps:
            return self.column
        inner = ", ".join(f"{name} = {text}" for name, text in self.steps[1:])
        return self.steps[0][1] + (f", where {inner}" if inner else "")


class ColumnResolver:
    def __init__(
        self,
        dialect: str,
        tables: dict[str, str],
        columns: dict[str, Columns],
        spellings: dict[str, str],
    ) -> None:
        self._dialect, self._tables = dialect, tables
        self._declared = {
            table: {name.lower(): name for name in names} for table, names in columns.items()
        }
        self._spellings = ChainMap(spellings, *reversed(self._declared.values()))
        self._outputs: dict[tuple[int, int], list[ColumnUse]] = {}
        self.warnings: set[str] = set()

    def spelt(self, name: str) -> str:
        return self._spellings.get(name, name)

    def output(self, scope: Scope, position: int) -> list[ColumnUse]:
        key = (id(scope.expression), position)
        if key not in self._outputs:
            self._outputs[key] = []  # what a recursive CTE finds of itself
            # Of the many ways from one column, the first of each kind is kept.
            ways = reversed(list(self._output(scope, position)))
            self._outputs[key] = list({use[:3]: use for use in ways}.values())[::-1]
        return self._outputs[key]

    def deciding(self, root: Scope) -> Iterator[ColumnUse]:
        for scope in root.traverse():
            query = scope.expression
            if isinstance(query, exp.Except):
                removing = scope.set_operation_scopes[1]
                for position in range(len(query.selects)):
                    yield from (_as(use, "FILTER") for use in self.output(removing, position))
            if not isinstance(query, exp.Select):
                continue
            joins = (part for part in walk_in_scope(query) if isinstance(part, exp.Join))
            parts = [(join.args.get("on"), "JOIN") for join in joins]
            if (distinct := query.args.get("distinct")) and (on := distinct.args.get("on")):
                parts += [(each, "GROUP_BY") for each in on.expressions]
            for clause, subtype in _CLAUSES.items():
                if held := query.args.get(clause):
                    parts += [(each, subtype) for each in held.expressions or [held.this]]
            for part, subtype in parts:
                yield from (_as(use, subtype) for use in self._in(scope, part, "", is_shown=True))

    def _output(self, scope: Scope, position: int) -> Iterator[ColumnUse]:
        query = scope.expression
        if isinstance(query, exp.SetOperation):
            sides = scope.set_operation_scopes
            for side in sides[:1] if isinstance(query, exp.Except) else sides:
                yield from self.output(side, position)
        elif isinstance(query, exp.Select) and position < len(query.selects):
            select = query.selects[position]
            yield from self._in(scope, select.unalias(), self.spelt(select.alias_or_name))
        elif inner := [*scope.subquery_scopes, *scope.derived_table_scopes]:
            yield from self.output(inner[0], position)
        elif not isinstance(query, exp.Select):  # a function that gives rows
            call = query.copy()
            call.set("alias", None)
            yield from self._in(scope, call, "")

    def _in(
        self, scope: Scope, top: exp.Expr | None, name: str, *, is_shown: bool = False
    ) -> Iterator[ColumnUse]:
        """Yield the uses in one expression."""
        if top is None:
            return
        is_copy = isinstance(top.unnest(), exp.Column) and not is_shown
        own = () if is_copy else ((name, verbatim.text_of(top, self._dialect)),)
        for part in top.walk(prune=lambda each: isinstance(each, exp.Select | exp.SetOperation)):
            subtype = "IDENTITY" if is_copy else _role(part, top)
            for use in self._under(scope, part):
                yield _as(use, subtype)._replace(steps=own + use.steps)
            for column in _in_named_windows(scope, part):
                for use in self._column(scope, column):
                    yield _as(use, "WINDOW")._replace(steps=own + use.steps)

    def _under(self, scope: Scope, part: exp.Expr) -> Iterator[ColumnUse]:
        if isinstance(part, exp.Column) and not part.is_star:
            yield from self._column(scope, part)
        elif isinstance(part, exp.Column | exp.TableColumn):
            yield from self._whole_row(scope, part.text("table") or part.name)
        elif isinstance(part, exp.Select | exp.SetOperation):
            inner = (each for each in scope.subquery_scopes if each.expression.unnest() is part)
            if (found := next(inner, None)) and not isinstance(part.parent, exp.Exists):
                for position in range(len(part.selects)):
                    yield from (use._replace(steps=()) for use in self.output(found, position))

    def _column(self, scope: Scope, column: exp.Column) -> Iterator[ColumnUse]:
        holder: Scope | None = scope
        while holder and column.table not in holder.sources:
            holder = holder.parent
        if holder is None:
            yield from self._unqualified(scope, column)
        elif isinstance(source := holder.sources[column.table], Scope):
            yield from self._of_query(source, column.name)
        elif source.name in self._tables:
            yield from self._stored(source, column.name)
        else:  # a function that gives rows
            yield from self._in(holder, source.this, column.name)

    def _whole_row(self, scope: Scope, alias: str) -> Iterator[ColumnUse]:
        """Yield the uses of all columns, as in `to_json(t)` or `to_json(t.*)`."""
        source = scope.sources.get(alias)
        if isinstance(source, Scope) and isinstance(source.expression, exp.Query):
            for position in range(len(source.expression.selects)):
                yield from self.output(source, position)
        elif isinstance(source, exp.Table) and (name := self._tables.get(source.name)):
            if not self._declared[name]:
                self.warnings.add(
                    f"a whole row has unknown columns; give the CREATE TABLE of {name}"
                )
            yield from (ColumnUse(name, column) for column in self._declared[name].values())

    def _unqualified(self, scope: Scope, column: exp.Column) -> Iterator[ColumnUse]:
        query = scope.expression
        names = query.named_selects if isinstance(query, exp.Query) else []
        if column.name in names and column.find_ancestor(exp.Order, exp.Group, exp.Having):
            yield from self.output(scope, names.index(column.name))
        elif self._dialect == "sqlite" and column.this.quoted:
            return  # there, "this" is a string if no column has the name
        else:
            yield from self._of_only_source(scope, column.name)

    def _of_only_source(self, scope: Scope, name: str) -> Iterator[ColumnUse]:
        if len(scope.selected_sources) == 1:
            yield from self._column(scope, exp.column(name, next(iter(scope.selected_sources))))
        else:
            cause = "its table is not known; name it, or give the tables' CREATE TABLE"
            self.warnings.add(f"the column '{self.spelt(name)}' is left out: {cause}")

    def _of_query(self, source: Scope, name: str) -> Iterator[ColumnUse]:
        query = source.expression
        names = source.outer_columns or (
            query.named_selects if isinstance(query, exp.Query) else []
        )
        if name in names or not isinstance(query, exp.Query):
            yield from self.output(source, names.index(name) if name in names else 0)
        else:  # through a * of unknown columns
            yield from self._of_only_source(source, name)

    def _stored(self, table: exp.Table, column: str) -> Iterator[ColumnUse]:
        name = self._tables[table.name]
        if column in (renamed := table.alias_column_names):  # FROM t AS x(a, b)
            own = list(self._declared[name])[renamed.index(column) :]
            if not own:
                self.warnings.add(f"its columns are renamed; give the CREATE TABLE of {name}")
                return
            column = own[0]
        yield ColumnUse(name, self._declared[name].get(column) or self.spelt(column))


def _as(use: ColumnUse, subtype: str) -> ColumnUse:
    return use._replace(subtype=max(use.subtype, subtype, key=_ORDER.index))


def _in_named_windows(scope: Scope, part: exp.Expr) -> Iterator[exp.Column]:
    """Yield the columns of the WINDOW clause that `OVER w` means, and of those it builds on."""
    name = part.text("alias") if isinstance(part, exp.Window) else ""
    for window in reversed(scope.expression.args.get("windows") or ()):
        if window.name == name:
            yield from window.find_all(exp.Column)
            name = window.text("alias")


def _role(part: exp.Expr, top: exp.Expr) -> str:
    """Find the subtype by what stands between a column and the top of its expression."""
    roles = ["TRANSFORMATION"]
    while part is not top and (parent := part.parent):
        if isinstance(parent, exp.Window) and part.arg_key != "this":
            roles.append("WINDOW")
        elif (type(parent), part.arg_key) in _CONDITIONS:
            roles.append("CONDITIONAL")
        elif isinstance(parent, exp.AggFunc) or (
            isinstance(parent, exp.Anonymous) and parent.name.lower() in _MORE_AGGREGATES
        ):
            roles.append("AGGREGATION")
        part = parent
    return max(roles, key=_ORDER.index)
