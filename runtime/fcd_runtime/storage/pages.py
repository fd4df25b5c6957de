"""Lists come in pages. A page starts after a key, so rows that come and go shift nothing."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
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
    """This is the `after` of the next page, and null on the last."""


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
        *,
        descending: bool = False,
    ) -> Page[Item]:
        """Give a page of rows. `keys` are columns of texts or integers, together unique."""
        if self.after:
            kinds = [int if isinstance(key.type, sa.Integer) else str for key in keys]
            place, start = sa.tuple_(*keys), tuple(self._start(kinds))
            query = query.where(place < start if descending else place > start)
        order = [key.desc() if descending else key for key in keys]
        rows = session.exec(query.order_by(*order).limit(self.limit + 1)).all()
        page = Page[Item](items=[view(row) for row in rows[: self.limit]])
        if len(rows) > self.limit:
            page.next = cursor_after([getattr(rows[self.limit - 1], key.key) for key in keys])
        return page

    def of_keys(self, keys: Iterable[str]) -> Page[str]:
        """Give a page of these texts in their order, for a list that no single query gives."""
        start = self._start([str])[0] if self.after else None
        rest = sorted(key for key in keys if start is None or key > start)
        following = cursor_after([rest[self.limit - 1]]) if len(rest) > self.limit else None
        return Page[str](items=rest[: self.limit], next=following)

    def of_walk(
        self, kinds: Sequence[type], following: Callable[[Sequence[Any] | None], Iterable[Any]]
    ) -> Page[Any]:
        """Give a page of keys that `following` finds in turn, after one or from the first.

        A key is a tuple of texts and integers, of these kinds.
        """
        keys = list(islice(following(self._start(kinds) if self.after else None), self.limit + 1))
        is_last = len(keys) <= self.limit
        return Page(
            items=keys[: self.limit], next=None if is_last else cursor_after(list(keys[-2]))
        )

    def _start(self, kinds: Sequence[type]) -> list[Any]:
        try:
            start = json.loads(base64.urlsafe_b64decode(self.after or ""))
        except ValueError:
            start = None
        fits = isinstance(start, list) and list(map(type, start)) == list(kinds)
        if not fits or any(isinstance(each, int) and abs(each) >= 2**63 for each in start):
            raise FcdError("'after' is not the 'next' of an earlier page")
        return list(start)


def cursor_after(last: list[Any]) -> str:
    return base64.urlsafe_b64encode(json.dumps(last).encode()).decode()


def every(page_of: Callable[[Paging], Page[Item]]) -> Iterator[Item]:
    paging = Paging(limit=LARGEST_PAGE)
    while True:
        page = page_of(paging)
        yield from page.items
        if page.next is None:
            return
        paging = Paging(page.next, LARGEST_PAGE)
