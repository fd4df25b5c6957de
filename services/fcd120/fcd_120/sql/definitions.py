"""Definitions are views and the tables under them, read from a database or from elsewhere."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sqlalchemy import URL
from sqlglot import exp
from sqlglot.errors import ParseError, SqlglotError

from fcd.errors import InputError, Place
from fcd_120.exchanges.table_names import TableNaming
from fcd_120.sql import verbatim
from fcd_120.sql.catalog import Catalog, open_catalog


class _Renaming(NamedTuple):
    step: int
    old: str
    new: str


class Renamings:
    """Renamings are names that files change after a view was defined, whose text keeps the old
    ones. A step is the number of a statement. Names match in any case, as a view's do."""

    def __init__(self) -> None:
        self._of_datasets: list[_Renaming] = []
        self._of_columns: dict[str, list[_Renaming]] = defaultdict(list)

    def rename_dataset(self, step: int, old: str, new: str) -> None:
        self._of_datasets.append(_Renaming(step, old, new))
        self._of_columns[new] = self._of_columns.pop(old, [])

    def rename_column(self, step: int, dataset: str, old: str, new: str) -> None:
        self._of_columns[dataset].append(_Renaming(step, old, new))

    def forget_columns(self, dataset: str) -> None:
        self._of_columns.pop(dataset, None)

    def dataset_now(self, name: str, step: int) -> str:
        """Return the last name of the data set that had this one at that step."""
        return _forward(name, step, self._of_datasets)

    def column_now(self, dataset: str, name: str, step: int) -> str:
        return _forward(name, step, self._of_columns[dataset])

    def column_then(self, dataset: str, name: str, step: int) -> str:
        """Return what the column was called at that step."""
        for each in reversed(self._of_columns[dataset]):
            if each.step > step and each.new.lower() == name.lower():
                name = each.old
        return name


def _forward(name: str, step: int, renamings: list[_Renaming]) -> str:
    for each in renamings:
        if each.step > step and each.old.lower() == name.lower():
            name = each.new
    return name


Columns = dict[str, str | None]
"""The names are in their order, each with its type if that is known."""


@dataclass(frozen=True)
class Definition:
    name: str
    """The view has this name as a data set."""
    sql: str
    query: exp.Expr
    naming: TableNaming
    """The names in the query are completed by this."""
    place: Place
    is_view: bool = True
    """What is no view is a table that was made by a query."""
    step: int = 0
    """In files, its statement has this number."""


@dataclass
class Definitions:
    namespace: str
    dialect: str
    views: dict[str, Definition] = field(default_factory=dict)
    columns: dict[str, Columns] = field(default_factory=dict)
    """Each data set has its columns here, as far as they are declared."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Data sets also go by these names, such as those that a search path finds."""
    renamings: Renamings = field(default_factory=Renamings)
    unread: list[InputError] = field(default_factory=list)
    dropped: set[str] = field(default_factory=set)
    """A statement in a file has dropped these."""
    beginning: tuple[str, ...] = ()
    """A database lists every view whose name begins in one of these ways."""
    listed: set[str] = field(default_factory=set)
    """The database lists these views, readable or not."""

    def has_dropped(self, view: str) -> bool:
        is_there = view in self.views or view in self.listed
        return not is_there and (view in self.dropped or view.startswith(self.beginning))


def parsed(sql: str, dialect: str, place: Place) -> exp.Expr | None:
    """Parse a statement. `place` has the line on which it starts, if it is in a file."""
    try:
        return verbatim.parse(sql, dialect)
    except SqlglotError as error:
        cause = str(error).splitlines()[0]
        if isinstance(error, ParseError) and error.errors:
            first = error.errors[0]
            cause = f"unexpected '{first['highlight']}'"
            place = Place(place.file, place.line and place.line + (first["line"] or 1) - 1)
        raise InputError(f"it cannot be read as {dialect} SQL: {cause}", place) from error
    except RecursionError as error:
        raise InputError("it is nested too deep", place) from error


def of_database(url: URL, namespace: str | None = None) -> Definitions:
    with open_catalog(url) as catalog:
        naming = TableNaming.of(url)
        return _of_catalog(catalog, replace(naming, namespace=namespace or naming.namespace))


def _of_catalog(catalog: Catalog, naming: TableNaming) -> Definitions:
    found = Definitions(naming.namespace, catalog.dialect, beginning=_beginning(catalog, naming))
    for entry in catalog.entries:
        name = naming.name(entry.name, entry.schema)
        found.columns[name] = {c: kind or None for c, kind in catalog.columns_of(entry).items()}
        if entry.is_visible:
            found.aliases[naming.name(entry.name)] = name
        if catalog.dialect == "sqlite":
            found.aliases[f"main.{name}"] = name
        if entry.definition is None or not name.startswith(found.beginning):
            continue
        found.listed.add(name)
        place = Place(name)
        try:
            query = _query_in(entry.definition, catalog.dialect, place)
            found.views[name] = Definition(name, entry.definition.strip(), query, naming, place)
        except InputError as error:
            found.unread.append(error)
    return found


def _beginning(catalog: Catalog, naming: TableNaming) -> tuple[str, ...]:
    """Return how names begin in the URL's own database: a namespace is a whole server's."""
    if catalog.dialect == "sqlite":
        return ("",)
    if catalog.dialect == "postgres":
        return (f"{naming.database}.",)
    schemas = {naming.schema} if naming.schema else {entry.schema for entry in catalog.entries}
    return tuple(f"{schema}." for schema in schemas)


def _query_in(definition: str, dialect: str, place: Place) -> exp.Expr:
    if not definition:
        raise InputError("the database does not show you its definition", place)
    query = verbatim.query_of(parsed(definition, dialect, place))
    if query is None:
        raise InputError(f"it cannot be read as {dialect} SQL", place)
    return query
