"""The tracer walks from a view's rows down to the tables, one step at a time."""

from functools import partial
from typing import Any

from sqlglot import exp

from fcd_120.sql.catalog import Catalog, CatalogEntry
from fcd_120.sql.drill.operations import trace_select, trace_set_operation
from fcd_120.sql.drill.reader import RefusedError, RowReader, TracingQuery, narrowing_to
from fcd_120.sql.drill.relations import Relation, RowOrigins
from fcd_120.sql.drill.rows import MismatchError, Row, UntraceableError, identity, pick
from fcd_120.sql.drill.steps import Cell, ContributingRows, DrillStep, cell_of

Found = tuple[Relation, list[str], list[Row]]
"""What is found of an input is its relation, its columns, and its rows that contribute."""


class Tracer:
    def __init__(self, catalog: Catalog, reader: RowReader, limit: int) -> None:
        self._catalog, self._reader, self._limit = catalog, reader, limit
        self.is_exact = True
        self._tables: dict[str, Found] = {}
        self._whole: dict[CatalogEntry, DrillStep] = {}

    def trace(self, relation: Relation, columns: list[str], rows: list[Row]) -> DrillStep:
        step = DrillStep(**self._shown(relation, columns, rows))
        if relation.kind == "table":
            self._remember(relation, columns, rows)
        elif rows:
            self._descend(step, relation, rows)
        return step

    def sources(self) -> list[ContributingRows]:
        """Return each table that has contributed so far, once."""
        exact = {
            name: ContributingRows(**self._shown(*found)) for name, found in self._tables.items()
        }
        whole = {
            step.name: ContributingRows(**dict(step))
            for step in self._whole.values()
            if step.kind == "table"
        }
        return [rows for _, rows in sorted((exact | whole).items()) if rows.count != 0]

    def _descend(self, step: DrillStep, relation: Relation, rows: list[Row]) -> None:
        self._reader.log.clear()
        try:
            origins = self._origins(relation, rows)
            step.queries = list(self._reader.log)
            inputs = [self._found(origins, step, *each) for each in origins.inputs]
        except UntraceableError as error:
            origins, inputs = RowOrigins("", [], relation.whole_input(), str(error)), []
        step.operation, step.black_box = origins.operation or None, origins.reason
        self.is_exact &= origins.reason is None
        for found in inputs:
            step.inputs += _flattened(step, self.trace(*found))
        step.inputs += map(self._as_whole, dict.fromkeys(origins.whole))

    def _origins(self, relation: Relation, rows: list[Row]) -> RowOrigins:
        scope, body = relation.opened()
        try:
            if isinstance(body, exp.Select):
                return trace_select(self._reader, scope, body, rows)
            if isinstance(body, exp.SetOperation):
                return trace_set_operation(self._reader, scope, body, rows)
        except MismatchError as error:
            if body.args.get("limit") or body.args.get("offset"):
                raise UntraceableError("LIMIT or OFFSET picks among rows that are alike") from error
            raise
        raise UntraceableError("it is no SELECT")

    def _found(
        self, origins: RowOrigins, step: DrillStep, relation: Relation, seen: list[Row]
    ) -> Found:
        """Read the rows from the input itself, since a join hides how often it has one."""
        columns = step.columns if relation.kind == "branch" else self._columns_of(relation)
        if not seen:
            return relation, columns, []
        choose = partial(pick, seen, counted=False)
        rows = self._reader.search(relation.rows, len(columns), narrowing_to(seen), choose)
        if origins.tells_copies_apart and len(rows) > len(seen):
            raise UntraceableError(
                "it reads a hidden column, such as rowid, of rows that are alike"
            )
        return relation, columns, rows

    def _columns_of(self, relation: Relation) -> list[str]:
        """Return the columns' own names, whatever `FROM t AS x(a, b)` calls them."""
        if isinstance(relation.definition, CatalogEntry):
            relation = Relation.stored(self._catalog, relation.definition)
        return self._reader.columns(relation.rows)

    def _as_whole(self, entry: CatalogEntry) -> DrillStep:
        if entry in self._whole:
            return self._whole[entry].model_copy(update={"inputs": []})
        relation = Relation.stored(self._catalog, entry)
        step = DrillStep(
            name=relation.name, kind=relation.kind, exact=False, count=None, columns=[], rows=[]
        )
        self._whole[entry] = step
        try:
            step.columns = self._reader.columns(relation.rows)
            first = TracingQuery(f"{relation.rows.text} LIMIT {self._limit:d}")
            step.rows = _cells(self._reader.search(first, len(step.columns), {}, list))
            step.count = self._reader.count(relation.rows)
        except RefusedError as error:
            step.black_box = str(error)
        if relation.kind == "view":
            step.inputs = list(map(self._as_whole, dict.fromkeys(relation.whole_input())))
        return step

    def _remember(self, table: Relation, columns: list[str], rows: list[Row]) -> None:
        """Note the rows, each once: a row that contributes by several ways is still one row."""
        *_, known = self._tables.setdefault(table.name, (table, columns, []))
        seen = set(map(identity, known))
        known += [row for row in rows if identity(row) not in seen]

    def _shown(self, relation: Relation, columns: list[str], rows: list[Row]) -> dict[str, Any]:
        return {
            "name": relation.name,
            "kind": relation.kind,
            "exact": True,
            "count": len(rows),
            "columns": columns,
            "rows": _cells(rows[: self._limit]),
        }


def _cells(rows: list[Row]) -> list[list[Cell]]:
    return [list(map(cell_of, row)) for row in rows]


def _flattened(parent: DrillStep, step: DrillStep) -> list[DrillStep]:
    """Give `a UNION b UNION c`, parsed as two unions, as three branches, or those with rows."""
    if step.kind == "branch" and not step.count:
        return []
    is_same = step.kind == "branch" and step.operation == parent.operation and not step.black_box
    return step.inputs if is_same else [step]
