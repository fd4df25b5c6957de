"""For searching, the dictionary keeps a second copy of its terms, many to a row or page.

A search reads that in half the time. Its case is folded too, which SQLite does only for ASCII.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlmodel import Session, col, select

from fcd.values.text import name_key
from fcd_dictionary.terms.likeness import add_sort_keys
from fcd_dictionary.terms.tables import LONGEST_TERM, Term, TermPage, Vocabulary

_LINES = 100
"""A page that has grown to twice as many is split."""

Key = tuple[str, str]
"""A key is a folded term and its language."""


class Rank(IntEnum):
    WHOLE_NAME = 0
    START_OF_NAME = 1
    IN_NAME = 2
    ELSEWHERE = 3


class Hit(NamedTuple):
    rank: int
    vocabulary: str
    folded: str
    language: str


def index_terms(session: Session, vocabulary: Vocabulary, terms: Collection[Term]) -> None:
    """Index new and changed terms for search and suggestions. Their vocabulary must be locked."""
    write_pages(session, vocabulary.name, terms)
    add_sort_keys(session, vocabulary.organization, (term.term for term in terms))


def index_older_terms(session: Session) -> None:
    """Index the vocabularies of a database from before there was an index."""
    unindexed = select(Vocabulary).where(col(Vocabulary.name).not_in(select(TermPage.vocabulary)))
    for vocabulary in session.exec(unindexed).all():
        terms = session.exec(select(Term).filter_by(vocabulary=vocabulary.name)).all()
        index_terms(session, vocabulary, terms)
    session.flush()


def write_pages(session: Session, vocabulary: str, terms: Iterable[Term]) -> None:
    """Write new and changed terms into their pages. Their vocabulary must be locked."""
    own = select(TermPage.first_term, TermPage.first_language).filter_by(vocabulary=vocabulary)
    starts = sorted({("", ""), *((term, language) for term, language in session.exec(own))})
    changes: dict[Key, dict[Key, str]] = defaultdict(dict)
    for term in terms:
        key = term.folded, term.language
        text = f"{name_key(term.identifier)}\t{name_key(term.definition or '')}"
        changes[starts[bisect_right(starts, key) - 1]][key] = text
    for start, texts in changes.items():
        page = session.get(TermPage, (vocabulary, *start)) or _new_page(vocabulary, start)
        lines = sorted((_texts_in(page) | texts).items())
        size = _LINES if len(lines) >= 2 * _LINES else len(lines)
        _fill(session, page, lines[:size])
        for at in range(size, len(lines), size):
            _fill(session, _new_page(vocabulary, lines[at][0]), lines[at : at + size])


def hits(
    session: Session, vocabularies: Collection[str], text: str, after: Hit | None
) -> Iterator[Hit]:
    """Give the terms that hold the text, in their order. Pages are read as they are needed."""
    wanted = name_key(text)
    names = [_holds(TermPage.names, each) for each in (f"\n{wanted}\n", f"\n{wanted}", wanted)]
    ranks = sa.case(*zip(names, map(int, Rank), strict=False))
    by_name = _pages(session, vocabularies, names[Rank.IN_NAME], ranks)
    for rank in list(Rank)[max(after.rank, 0) if after else 0 :]:
        if rank is Rank.ELSEWHERE:
            holds = _holds(TermPage.texts, wanted)
            pages = _pages(session, vocabularies, holds, sa.literal(int(rank)))
        else:
            pages = by_name
        starts = [Hit(rank, *page[:3]) for page in pages if page[3] <= rank]
        passed = max(bisect_right(starts, after) - 1, 0) if after else 0
        for start in starts[passed:]:
            page = session.get_one(TermPage, start[1:])
            found = _hits_in(page, wanted, rank)
            yield from (hit for hit in found if after is None or hit > after)


def _pages(
    session: Session, vocabularies: Collection[str], condition: Any, best_rank: Any
) -> list[tuple[str, str, str, int]]:
    key = TermPage.vocabulary, TermPage.first_term, TermPage.first_language
    query = select(*key, best_rank).where(col(TermPage.vocabulary).in_(vocabularies), condition)
    return sorted((row[0], row[1], row[2], row[3]) for row in session.exec(query))


def _holds(column: str, text: str) -> sa.ColumnElement[bool]:
    """Match the text's start, since SQLite limits a pattern. `_hits_in` looks for all of it."""
    return col(column).contains(text[:LONGEST_TERM], autoescape=True)


def _hits_in(page: TermPage, wanted: str, rank: Rank) -> Iterator[Hit]:
    names = page.names.split("\n")[1:-1]
    for name, (key, text) in zip(names, _texts_in(page).items(), strict=True):
        if _rank(name, text, wanted) is rank:
            yield Hit(int(rank), page.vocabulary, *key)


def _rank(name: str, text: str, wanted: str) -> Rank | None:
    if wanted not in name:
        return Rank.ELSEWHERE if wanted in text else None
    if name.startswith(wanted):
        return Rank.WHOLE_NAME if name == wanted else Rank.START_OF_NAME
    return Rank.IN_NAME


def _new_page(vocabulary: str, start: Key) -> TermPage:
    return TermPage(vocabulary=vocabulary, first_term=start[0], first_language=start[1])


def _texts_in(page: TermPage) -> dict[Key, str]:
    keys = [(folded, language) for folded, language in page.terms]
    return dict(zip(keys, page.texts.split("\n")[:-1], strict=True))


def _fill(session: Session, page: TermPage, lines: list[tuple[Key, str]]) -> None:
    page.terms = [list(key) for key, _ in lines]
    page.names = "\n" + "".join(f"{name_key(folded)}\n" for (folded, _), _ in lines)
    page.texts = "".join(f"{text}\n" for _, text in lines)
    session.add(page)
