"""Lists in pages. A page starts after a key, so rows that come and go shift nothing."""

import base64
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import sqlalchemy as sa
from pydantic import BaseModel
from sqlmodel import Session, SQLModel
from sqlmodel.sql.expression import SelectOfScalar

from fcd.errors import FcdError

Item = TypeVar("Item")
Row = TypeVar("Row", bound=SQLModel)

LARGEST_PAGE = 1000


class Page(BaseModel, Generic[Item]):
    items: list[Item]
    next: str | None = None
    """Pass it as `after` for the next page. It is null on the last."""


@dataclass(frozen=True)
class Paging:
    after: str | None = None
    limit: int = 100

    def of(
        self,
        session: Session,
        query: SelectOfScalar[Row],
        keys: Sequence[Any],
        view: Callable[[Row], Item],
    ) -> Page[Item]:
        """`keys` are text columns that order the rows, and together are unique."""
        if self.after:
            query = query.where(sa.tuple_(*keys) > tuple(self._start(len(keys))))
        rows = session.exec(query.order_by(*keys).limit(self.limit + 1)).all()
        page = Page[Item](items=[view(row) for row in rows[: self.limit]])
        if len(rows) > self.limit:
            last = [getattr(rows[self.limit - 1], key.key) for key in keys]
            page.next = base64.urlsafe_b64encode(json.dumps(last).encode()).decode()
        return page

    def _start(self, width: int) -> list[str]:
        try:
            start = json.loads(base64.urlsafe_b64decode(self.after or ""))
        except ValueError:
            start = None
        if not isinstance(start, list) or list(map(type, start)) != [str] * width:
            raise FcdError("'after' is not the 'next' of an earlier page")
        return start


def every(page_of: Callable[[Paging], Page[Item]]) -> Iterator[Item]:
    paging = Paging(limit=LARGEST_PAGE)
    while True:
        page = page_of(paging)
        yield from page.items
        if page.next is None:
            return
        paging = Paging(page.next, LARGEST_PAGE)
