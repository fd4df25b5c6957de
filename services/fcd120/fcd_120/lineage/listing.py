"""FCD.120's lists share their paging, and their limit to the caller's organization."""

from collections.abc import Mapping
from typing import Any, TypeVar

import sqlalchemy as sa

from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import Page, Paging

Query = TypeVar("Query", bound=sa.Select[*tuple[Any, ...]])
Item = TypeVar("Item")


def visible_to(caller: Caller, query: Query, table: Any) -> Query:
    """Keep only the table's rows of the caller's organization. An operator sees all."""
    if caller.organization is None:
        return query
    return query.where(table.organization == caller.organization)


def page_by_key(paging: Paging, items: Mapping[str, Item]) -> Page[Item]:
    """Return a page of the items, in the order of their keys."""
    keys = paging.of_keys(items)
    return Page(items=[items[key] for key in keys.items], next=keys.next)
