"""Scripts are SQL files, such as migrations or a dump of a schema, whose definitions are read."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from sqlglot import exp

from fcd.errors import InputError
from fcd.readers.encoding import decode_unicode
from fcd.readers.source import Source
from fcd_120.exchanges.table_names import TableNaming
from fcd_120.sql import verbatim
from fcd_120.sql.definitions import Columns, Definition, Definitions, parsed
from fcd_120.sql.statements import Statement, statements_in


def of_files(locations: Sequence[str], naming: TableNaming, dialect: str) -> Definitions:
    """Read files in order: a later definition replaces an earlier one, and DROP removes it."""
    script = _Script(naming, dialect)
    for location in locations:
        is_folder = Path(location).is_dir()
        for file in sorted(Path(location).rglob("*.sql")) if is_folder else [Path(location)]:
            source = Source.at(str(file))
            script.read(decode_unicode(source).whole() if source.size else "", source.name)
    return script.found


class _Script:
    def __init__(self, naming: TableNaming, dialect: str) -> None:
        self._naming, self._dialect = naming, dialect
        self._step = 0
        self.found = Definitions(naming.namespace, dialect)

    def read(self, text: str, file: str) -> None:
        for statement in statements_in(text, self._dialect, file):
            try:
                self._take(statement)
            except InputError as error:
                if statement.subject == "VIEW":  # a table can do without its columns
                    self.found.unread.append(error)

    def _take(self, statement: Statement) -> None:
        self._step += 1
        tree = parsed(statement.plain, self._dialect, statement.place)
        if isinstance(tree, exp.Use):
            part = "schema" if self._dialect == "mysql" else "database"
            self._naming = replace(self._naming, **{part: self._spelling(tree.this.this)})
        elif isinstance(tree, exp.Drop):
            for table in tree.find_all(exp.Table):
                self._drop(self._name_of(table.parts))
        elif isinstance(tree, exp.Alter) and verbatim.query_of(tree) is None:
            for action in tree.actions:
                self._alter(tree.this, action)
        elif isinstance(tree, exp.Create | exp.Alter) and (made := tree.find(exp.Table)):
            self._define(tree, self._name_of(made.parts), statement)
        elif statement.subject == "VIEW":
            raise InputError(f"it cannot be read as {self._dialect} SQL", statement.place)

    def _drop(self, name: str) -> None:
        self.found.views.pop(name, None)
        self.found.columns.pop(name, None)
        self.found.renamings.forget_columns(name)
        self.found.dropped.add(name)

    def _alter(self, table: exp.Table, action: exp.Expr) -> None:
        name = self._name_of(table.parts)
        if isinstance(action, exp.AlterRename):
            given = action.this.parts  # those that it leaves out stay
            self._rename(name, self._name_of([*table.parts[: -len(given)], *given]))
        elif isinstance(action, exp.RenameColumn):
            self._rename_column(name, action.this.this, action.args["to"].this)
        elif isinstance(action, exp.ModifyColumn) and (old := action.args.get("rename_from")):
            self._rename_column(name, old, action.this.this)
        elif _adds_or_drops_columns(action):
            self.found.columns.pop(name, None)  # they are no longer those declared

    def _rename(self, old: str, new: str) -> None:
        found = self.found
        found.renamings.rename_dataset(self._step, old, new)
        found.dropped.add(old)
        found.columns[new] = found.columns.pop(old, {})
        if view := found.views.pop(old, None):
            found.views[new] = replace(view, name=new)

    def _rename_column(self, dataset: str, old: exp.Expr, new: exp.Expr) -> None:
        old_name, new_name = self._spelling(old), self._spelling(new)
        self.found.renamings.rename_column(self._step, dataset, old_name, new_name)
        self.found.columns[dataset] = {
            new_name if name.lower() == old_name.lower() else name: kind
            for name, kind in self.found.columns.get(dataset, {}).items()
        }

    def _define(self, tree: exp.Create | exp.Alter, name: str, statement: Statement) -> None:
        if isinstance(tree, exp.Create) and tree.args.get("exists") and name in self.found.columns:
            return  # IF NOT EXISTS
        declared = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
        self.found.columns[name] = self._columns(declared)
        if (query := verbatim.query_of(tree)) is not None:
            self.found.views[name] = Definition(
                name,
                statement.sql,
                query,
                self._naming,
                statement.place,
                is_view=tree.kind == "VIEW",
                step=self._step,
            )

    def _columns(self, declared: Sequence[exp.Expr]) -> Columns:
        columns: Columns = {}
        for each in declared:
            if isinstance(each, exp.ColumnDef):
                kind = each.kind.sql(self._dialect) if each.kind else None
                columns[self._spelling(each.this)] = kind
            elif isinstance(each, exp.Identifier):
                columns[self._spelling(each)] = None
        return columns

    def _name_of(self, parts: Sequence[exp.Expr]) -> str:
        return self._naming.name(*map(self._spelling, reversed(parts[-3:])))

    def _spelling(self, name: exp.Expr) -> str:
        return verbatim.spelling(name, self._dialect)


def _adds_or_drops_columns(action: exp.Expr) -> bool:
    if isinstance(action, exp.Drop):
        return action.kind == "COLUMN"
    return isinstance(action, exp.ColumnDef | exp.Schema)
