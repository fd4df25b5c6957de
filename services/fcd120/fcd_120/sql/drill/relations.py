"""A relation is whatever has rows: a table, a view, a CTE, a subquery, or one side of a UNION."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from sqlglot import exp
from sqlglot.errors import SqlglotError

from fcd_120.sql import verbatim
from fcd_120.sql.catalog import Catalog, CatalogEntry
from fcd_120.sql.drill.reader import TracingQuery
from fcd_120.sql.drill.rows import Row, UntraceableError
from fcd_120.sql.drill.steps import Kind


@dataclass(frozen=True)
class CteScope:
    """A scope knows what the names of tables in a query mean."""

    catalog: Catalog
    ctes: tuple[exp.CTE, ...] = ()
    is_recursive: bool = False

    def sql(self, expression: exp.Expr) -> str:
        return verbatim.write(expression, self.catalog.dialect)

    def query(self, text: str, *more_ctes: str) -> TracingQuery:
        return TracingQuery(text, (*map(self.sql, self.ctes), *more_ctes), self.is_recursive)

    def entered(self, body: exp.Expr) -> tuple["CteScope", exp.Expr]:
        """Return the scope with the query's CTEs, and the query without parentheses or WITH."""
        scope, body = self, body.copy()
        while True:
            if own := body.args.get("with_"):
                is_recursive = scope.is_recursive or own.recursive
                scope = CteScope(self.catalog, (*scope.ctes, *own.expressions), is_recursive)
                body.set("with_", None)
            if not isinstance(body, exp.Subquery):
                return scope, body
            body = body.this

    def cte_named(self, table: exp.Table) -> exp.CTE | None:
        def spelling(name: exp.Expr) -> str:
            return name.name if self.catalog.dialect == "postgres" else name.name.lower()

        named = (cte for cte in self.ctes if spelling(cte.args["alias"]) == spelling(table))
        return None if table.db else next(named, None)

    def inside(self, cte: exp.CTE) -> "CteScope":
        place = next(number for number, each in enumerate(self.ctes) if each is cte)
        sees_later_ones = self.is_recursive or self.catalog.dialect == "sqlite"
        later = self.ctes[place + 1 :] if sees_later_ones else ()
        inner = replace(self, ctes=(*self.ctes[:place], *later))
        names = {table.name.lower() for table in cte.this.find_all(exp.Table) if not table.db}
        if sees_later_ones and cte.alias.lower() in names:
            raise UntraceableError("it is recursive")
        return inner

    def entries_in(self, expression: exp.Expr) -> Iterator[CatalogEntry]:
        """Yield the tables and views that the expression reads, also through CTEs."""
        waiting, seen = [expression], set()
        while waiting:
            for table in _tables_in(waiting.pop()):
                if entry := self.catalog.find(table.name, table.db):
                    yield entry
                if (cte := self.cte_named(table)) and id(cte) not in seen:
                    seen.add(id(cte))
                    waiting.append(cte.this)


@dataclass(frozen=True)
class Relation:
    name: str
    kind: Kind
    rows: TracingQuery
    """This query selects all that it has."""
    scope: CteScope
    definition: exp.Expr | CatalogEntry

    @classmethod
    def stored(cls, catalog: Catalog, entry: CatalogEntry) -> "Relation":
        scope = CteScope(catalog)
        table = exp.table_(entry.name, entry.schema or None, quoted=True)
        kind: Kind = "table" if entry.definition is None else "view"
        return cls(
            entry.label, kind, TracingQuery(f"SELECT * FROM {scope.sql(table)}"), scope, entry
        )

    @classmethod
    def in_from(cls, scope: CteScope, item: exp.Expr) -> "Relation":
        """Return the relation for an item of a FROM clause, which comes without its joins."""
        rows = scope.query(f"SELECT * FROM {scope.sql(item)}")
        if isinstance(item, exp.Subquery):
            return cls(item.alias, "subquery", rows, scope, item.this)
        if not isinstance(item, exp.Table) or not isinstance(item.this, exp.Identifier):
            raise UntraceableError("it reads a lateral subquery, a table function or VALUES")
        if cte := scope.cte_named(item):
            return cls(cte.alias, "cte", rows, scope, cte)
        if entry := scope.catalog.find(item.name, item.db):
            return replace(cls.stored(scope.catalog, entry), rows=rows)
        raise UntraceableError(f"it reads '{item.name}', which is not among the users' tables")

    def opened(self) -> tuple[CteScope, exp.Expr]:
        """Return the query that makes its rows."""
        if isinstance(self.definition, exp.CTE):
            return self.scope.inside(self.definition).entered(self.definition.this)
        if isinstance(self.definition, exp.Expr):
            return self.scope.entered(self.definition)
        if not self.definition.definition:
            raise UntraceableError("the database does not show you its definition")
        try:
            parsed = verbatim.parse(self.definition.definition, self.scope.catalog.dialect)
        except SqlglotError:
            parsed = None
        if (body := verbatim.query_of(parsed)) is None:
            raise UntraceableError("FCD cannot parse its definition")
        return self.scope.entered(body)

    def whole_input(self) -> list[CatalogEntry]:
        if isinstance(self.definition, exp.Expr):
            return list(self.scope.entries_in(self.definition))
        try:
            scope, body = self.opened()
        except UntraceableError:
            text = self.definition.definition or ""
            others = (each for each in self.scope.catalog.entries if each != self.definition)
            return [e for e in others if re.search(rf"(?i)(?<!\w){re.escape(e.name)}(?!\w)", text)]
        return list(scope.entries_in(body))


@dataclass
class RowOrigins:
    """Row origins say what one step's rows come from."""

    operation: str
    inputs: list[tuple[Relation, list[Row]]]
    whole: list[CatalogEntry] = field(default_factory=list)
    """Of these inputs, the rows that matter are not known."""
    reason: str | None = None
    tells_copies_apart: bool = False
    """The step may treat rows differently that look the same."""


def _tables_in(expression: exp.Expr) -> Iterator[exp.Table]:
    yield from expression.find_all(exp.Table)
    for test in expression.find_all(exp.In):
        if named := test.args.get("field"):  # SQLite's `x IN some_table`
            yield exp.table_(named.name)
