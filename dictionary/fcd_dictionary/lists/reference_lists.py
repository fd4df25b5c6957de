"""Reference lists are registered in versions that never change.

A rule names one as `plants`, which follows the latest version; as `plants@2`; and with its columns,
as `plants#country,code`.
"""

from datetime import datetime

import polars as pl
from pydantic import BaseModel
from sqlalchemy import bindparam
from sqlalchemy.orm import defer
from sqlmodel import Session, col, func, select

from fcd.checks.parse import FindList
from fcd.errors import ConflictError, FcdError, InputError, NotFoundError, Place, suggest
from fcd.expressions.steps import spread
from fcd.names import checked_name
from fcd.rule_files import list_of_columns
from fcd.rules.document import Node
from fcd.rules.lists import BUILT_IN, ReferenceList
from fcd.rules.model import Rule
from fcd.tables.faults import first_misfit
from fcd.tables.table import Table
from fcd_dictionary.lists.columns import bound_columns, columns_to_keep
from fcd_dictionary.lists.tables import LONGEST_AUTHOR, ListVersion
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import Page, Paging

_WITHOUT_ROWS = select(ListVersion).options(defer(ListVersion.content))  # type: ignore[arg-type]
_VERSIONS = select(func.count()).where(ListVersion.organization == bindparam("organization"))


class ListView(BaseModel):
    organization: str
    name: str
    version: int
    columns: list[str]
    rows: int
    author: str
    created_at: datetime
    warnings: list[str] = []
    """The warnings are those of reading the file, when a version is added."""

    @classmethod
    def of(cls, row: ListVersion) -> "ListView":
        parts = {name: getattr(row, name, None) for name in cls.model_fields}
        parts |= {"columns": row.column_names, "rows": row.row_count, "warnings": []}
        return cls.model_validate(parts)


def register_list(
    session: Session,
    caller: Caller,
    name: str,
    table: Table,
    place: Place,
    organization: str | None = None,
) -> ListView:
    view = register_rows(session, caller, name, rows_in(table, place), place, organization)
    return view.model_copy(update={"warnings": table.remarks})


def rows_in(table: Table, place: Place) -> pl.DataFrame:
    rows = spread(table.collect())
    if misfit := first_misfit(table):
        raise InputError(f"the list has rows that do not fit its columns: {misfit}", place)
    if rows.is_empty():
        raise InputError("the list has no rows", place)
    return rows


def refuse_lost_columns(
    session: Session, organization: str, name: str, columns: list[str], place: Place
) -> None:
    """Raise now what adding a version with these columns would."""
    if latest := _version(session, organization, name, None):
        columns_to_keep(session, latest, columns, place)


def register_rows(
    session: Session,
    caller: Caller,
    name: str,
    rows: pl.DataFrame,
    place: Place,
    organization: str | None = None,
) -> ListView:
    """Add a version with these rows, unless the latest has the same."""
    owner = caller.owner(organization)
    if checked_name(name, "a list") in BUILT_IN or "." in name:
        raise FcdError(
            f"'{name}' would be taken for a built-in list or a file; choose another name"
        )
    content = [list(row) for row in rows.iter_rows()]
    latest = _version(session, owner, name, None)
    if latest and (latest.column_names, latest.content) == (rows.columns, content):
        return ListView.of(latest)
    kept = columns_to_keep(session, latest, rows.columns, place) if latest else None
    if latest:
        latest.is_latest = False
    new = ListVersion(
        organization=owner,
        name=name,
        version=latest.version + 1 if latest else 1,
        column_names=rows.columns,
        kept_columns=kept,
        row_count=rows.height,
        content=content,
        author=caller.name[:LONGEST_AUTHOR],
    )
    session.add(new)
    return ListView.of(new)


def add_list(
    session: Session, caller: Caller, name: str, rows: pl.DataFrame, place: Place
) -> ListView:
    if _version(session, caller.owner(), name, None):
        raise ConflictError(f"the name '{name}' is taken; choose another")
    return register_rows(session, caller, name, rows, place)


def list_lists(session: Session, caller: Caller, paging: Paging) -> Page[ListView]:
    query = _WITHOUT_ROWS.where(col(ListVersion.is_latest))
    if caller.organization:
        query = query.filter_by(organization=caller.organization)
    return paging.of(session, query, [ListVersion.organization, ListVersion.name], ListView.of)


def list_versions(session: Session, organization: str, name: str, paging: Paging) -> Page[ListView]:
    """List the versions, the latest first."""
    query = _WITHOUT_ROWS.filter_by(organization=organization, name=name)
    return paging.of(session, query, [ListVersion.version], ListView.of, descending=True)


def find_list(session: Session, organization: str, name: str) -> ListView:
    latest = _version(session, organization, name, None)
    if latest is None:
        known = session.exec(select(ListVersion.name).filter_by(organization=organization))
        raise NotFoundError(f"there is no list '{name}'{suggest(name, known)}")
    return ListView.of(latest)


def list_content(
    session: Session, organization: str, name: str, version: int | None
) -> pl.DataFrame:
    found = _version(session, organization, name, version)
    if found is None:
        raise NotFoundError(
            f"there is no list '{name}'" + (f" in version {version}" if version else "")
        )
    return _frame(session, found)


def list_finder(session: Session, organization: str) -> FindList:
    def find(source: Node, rule: Rule) -> ReferenceList | None:
        name, _, version = source.text().strip().partition("#")[0].partition("@")
        if version and not (version.isascii() and version.isdigit() and len(version) < 9):
            return None
        found = _version(session, organization, name, int(version) if version else None)
        if found is None:
            return None
        bound = None if "#" in source.text() else bound_columns(session, found, rule.names)
        return list_of_columns(_frame(session, found), source, rule, warnings=[], bound=bound)

    return find


def count_list_versions(session: Session, organization: str) -> int:
    """Count the versions of all the organization's lists, which grows whenever one changes."""
    return session.connection().execute(_VERSIONS, {"organization": organization}).scalar_one()


def _version(
    session: Session, organization: str, name: str, number: int | None
) -> ListVersion | None:
    which = ListVersion.version == number if number else col(ListVersion.is_latest)
    query = _WITHOUT_ROWS.filter_by(organization=organization, name=name).where(which)
    return session.exec(query).first()


def _frame(session: Session, version: ListVersion) -> pl.DataFrame:
    """Read the rows once in a session, however many rules name them. A version never changes."""
    key = "list", version.organization, version.name, version.version
    if key not in session.info:
        schema = dict.fromkeys(version.column_names, pl.String)
        session.info[key] = pl.DataFrame(version.content, schema=schema, orient="row")
    frame: pl.DataFrame = session.info[key]
    return frame
