"""The terms that are like a name are found without reading the whole dictionary.

Each term is filed under a few keys: its letters from each of its words on, and backwards. A
misspelt, shortened or reordered name sorts near the term under one of them, so only the neighbours
of its own keys are compared with it.
"""

import re
import unicodedata
from collections.abc import Collection, Iterable

import sqlalchemy as sa
from rapidfuzz import fuzz
from sqlmodel import Session, col

from fcd_dictionary.terms.tables import LONGEST_KEY, TermKey
from fcd_runtime.storage.bulk import insert_absent

_LEAST_SIMILARITY = 70
_NEIGHBOURS = 15
_MOST_STARTS = 4
_BACKWARDS = "0"
_FORWARDS = "1"

_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SEPARATORS = re.compile(r"[\W_]+")
_ACCENTS = re.compile("[\u0300-\u036f]")


def _neighbours_query() -> sa.CompoundSelect[str]:
    key, start = col(TermKey.sort_key), sa.bindparam("key", type_=sa.String)
    own = sa.select(col(TermKey.term)).filter_by(organization=sa.bindparam("organization"))
    sides = own.where(key >= start).order_by(key), own.where(key < start).order_by(key.desc())
    return sa.union_all(*(side.limit(_NEIGHBOURS).subquery().select() for side in sides))


_NEIGHBOURS_OF_KEY = _neighbours_query()


def add_sort_keys(session: Session, organization: str, terms: Iterable[str]) -> None:
    # One order for all, so that two transactions cannot wait for each other.
    pairs = sorted({(key, term) for term in terms for key in sort_keys(term)})
    rows = [{"organization": organization, "sort_key": key, "term": term} for key, term in pairs]
    insert_absent(session, TermKey, rows)


def terms_like(
    session: Session, organizations: Collection[str], name: str
) -> list[tuple[str, int]]:
    """List terms with their similarity up to 100, the best first. Some may have been retired."""
    near: set[str] = set()
    for organization in organizations:
        for key in sort_keys(name):
            asked = {"organization": organization, "key": key}
            near.update(session.connection().scalars(_NEIGHBOURS_OF_KEY, asked).all())
    wanted = _words(name)
    scored = [(term, _similarity(wanted, _words(term))) for term in sorted(near)]
    scored.sort(key=lambda pair: -pair[1])
    return [(term, round(score)) for term, score in scored if score >= _LEAST_SIMILARITY]


def similarity(name: str, term: str) -> float:
    """Tell how alike two names are, up to 100."""
    return _similarity(_words(name), _words(term))


def sort_keys(term: str) -> set[str]:
    words = _words(term).split()
    turns = [words[start:] + words[:start] for start in range(min(len(words), _MOST_STARTS))]
    keys = [_FORWARDS + "".join(turn) for turn in turns]
    keys += [_BACKWARDS + "".join(words)[::-1]] if words else []
    return {key[:LONGEST_KEY] for key in keys}


def _similarity(first: str, second: str) -> float:
    """Score the likeness of the whole too, since one shared word is enough for `WRatio`."""
    letters = fuzz.ratio(first.replace(" ", ""), second.replace(" ", ""))
    whole = max(letters, 0.98 * fuzz.token_sort_ratio(first, second))
    return max(whole, (2 * fuzz.WRatio(first, second) + whole) / 3)


def _words(term: str) -> str:
    """Split a term into words without accents, alike for `VendorName` and `vendor_name`."""
    plain = term if term.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", term))
    return _SEPARATORS.sub(" ", _HUMP.sub(" ", plain)).casefold().strip()
