"""A view's lineage tells what each of its columns is made of, and which columns decide its rows."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import build_scope, traverse_scope

from fcd_120.sql import verbatim
from fcd_120.sql.definitions import Columns, Definition, Definitions
from fcd_120.sql.uses import ColumnResolver, ColumnUse

# There, a view reads whatever has the name now. Elsewhere it follows a table that is renamed.
_BINDING_BY_NAME = ("mysql", "tsql", "oracle", "snowflake", "bigquery", "duckdb")


@dataclass
class ViewLineage:
    definition: Definition
    inputs: dict[str, Columns]
    columns: Columns = field(default_factory=dict)
    made_of: dict[str, list[ColumnUse]] = field(default_factory=dict)
    deciding: list[ColumnUse] = field(default_factory=list)
    """These columns join, filter, group or sort its rows."""
    warnings: list[str] = field(default_factory=list)


class ViewAnalyser:
    """The analyser finds views' lineage, first of those whose columns other views need."""

    def __init__(self, definitions: Definitions) -> None:
        self._all = definitions
        self._done: dict[str, ViewLineage | None] = {}
        names = [*definitions.columns, *definitions.views]
        self._names = {name.lower(): name for name in names}
        self._names |= {alias.lower(): name for alias, name in definitions.aliases.items()}
        self._names |= {name: name for name in names} | definitions.aliases

    def lineage(self, name: str) -> ViewLineage:
        self._done[name] = None  # views that read each other must not go round for ever
        definition = self._all.views[name]
        found = ViewLineage(definition, {})
        try:
            self._analyse(found)
        except (SqlglotError, RecursionError) as error:
            cause = str(error).splitlines()[0]
            found.warnings.append(f"only its tables are known, not its columns: {cause}")
        self._bring_names_up_to_date(found)
        found.columns = found.columns or self._all.columns.get(name, {})
        self._done[name] = found
        return found

    def lineages(self, names: list[str]) -> list[ViewLineage]:
        return [self._done.get(name) or self.lineage(name) for name in names]

    def _columns_of(self, name: str) -> Columns:
        if not self._all.columns.get(name) and name in self._all.views:
            made = self._done[name] if name in self._done else self.lineage(name)
            return made.columns if made and not made.warnings else {}
        return self._all.columns.get(name, {})

    def _as_then(self, dataset: str, columns: Columns, view: Definition) -> Columns:
        """Return the columns under the names that the view's text knows."""
        then = self._all.renamings.column_then
        return {then(dataset, name, view.step): kind for name, kind in columns.items()}

    def _bring_names_up_to_date(self, found: ViewLineage) -> None:
        own = found.definition.name
        now = partial(self._all.renamings.column_now, step=found.definition.step)

        def renamed(uses: list[ColumnUse]) -> list[ColumnUse]:
            return [use._replace(column=now(use.table, use.column)) for use in uses]

        found.inputs = {name: self._columns_of(name) for name in found.inputs}
        found.columns = {now(own, name): kind for name, kind in found.columns.items()}
        found.made_of = {now(own, name): renamed(uses) for name, uses in found.made_of.items()}
        found.deciding = renamed(found.deciding)

    def _dataset_meant(self, name: str, view: Definition) -> str:
        known = self._known_as(name)
        if known and self._all.dialect in _BINDING_BY_NAME:
            return known
        name = self._all.renamings.dataset_now(name, view.step)
        return self._known_as(name) or name

    def _known_as(self, name: str) -> str | None:
        return self._names.get(name) or self._names.get(name.lower())

    def _analyse(self, found: ViewLineage) -> None:
        dialect, query = self._all.dialect, found.definition.query.copy()
        spellings = _fold_names(query, dialect)
        tables = self._stand_ins(query, found)
        schema: dict[str, object] = {
            stand_in: dict.fromkeys(map(str.lower, found.inputs[name]), "unknown")
            for stand_in, name in tables.items()
            if found.inputs[name]
        }
        query = qualify(
            query,
            dialect=f"{dialect}, normalization_strategy=case_insensitive",
            schema=schema,
            validate_qualify_columns=False,
            allow_partial_qualification=True,
            quote_identifiers=False,
        )
        if not isinstance(query, exp.Query) or (root := build_scope(query)) is None:
            return
        walker = ColumnResolver(dialect, tables, found.inputs, spellings)
        view = found.definition
        declared = self._as_then(view.name, self._all.columns.get(view.name, {}), view)
        selects = query.selects
        selected = [walker.spelt(each.alias_or_name) for each in selects]
        names = [*declared, *selected[len(declared) :]]
        if any(each.is_star for each in selects):
            unknown = ", ".join(name for name, columns in found.inputs.items() if not columns)
            walker.warnings.add(f"* stands for unknown columns; give the CREATE TABLE of {unknown}")
            names = selected
        for position, name in enumerate(names[: len(selects)]):
            if not selects[position].is_star:
                found.columns[name] = declared.get(name)
                found.made_of[name] = list(dict.fromkeys(walker.output(root, position)))
        found.deciding = list(dict.fromkeys(walker.deciding(root)))
        found.warnings += sorted(walker.warnings)

    def _stand_ins(self, query: exp.Expr, found: ViewLineage) -> dict[str, str]:
        """Give each table a name of one part, so that names of any depth may be mixed."""
        tables: dict[str, str] = {}
        view = found.definition
        for table in list(_tables_in(query)):
            parts = [part.meta.get("spelling", part.name) for part in reversed(table.parts[-3:])]
            name = self._dataset_meant(view.naming.name(*parts), view)
            found.inputs[name] = self._as_then(name, self._columns_of(name), view)
            tables[stand_in := f"fcd_table_{len(tables)}"] = name
            if not table.alias:
                table.set("alias", exp.TableAlias(this=table.this))
            table.set("this", exp.to_identifier(stand_in))
            table.set("db", None)
            table.set("catalog", None)
        for column in query.find_all(exp.Column):
            column.set("db", None)
            column.set("catalog", None)
        return tables


def _fold_names(query: exp.Expr, dialect: str) -> dict[str, str]:
    """Put names in lower case, so that they match in any. Return how each was first spelt."""
    spellings: dict[str, str] = {}
    for name in query.find_all(exp.Identifier):
        name.meta["spelling"] = spelling = verbatim.spelling(name, dialect)
        spellings.setdefault(spelling.lower(), spelling)
        name.set("this", spelling.lower())
    return spellings


def _tables_in(query: exp.Expr) -> Iterator[exp.Table]:
    """Yield the tables that are stored, and so neither CTEs nor functions."""
    seen: set[int] = set()
    for scope in traverse_scope(query):
        for table in scope.tables:
            is_cte = not table.db and table.name in scope.cte_sources
            if isinstance(table.this, exp.Identifier) and not is_cte and id(table) not in seen:
                seen.add(id(table))
                yield table
