"""Each kind of term has its spelling, its comparison, its points and its role."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial

import polars as pl

from fcd.matching import comparisons, spelling
from fcd.rules.match import Kind


class Role(Enum):
    NAME = auto()
    IDENTIFIER = auto()
    """Equal values name the thing itself."""
    BIRTH = auto()
    CONTACT = auto()
    """Several things may share these, as a household does. So it is with the next two."""
    PLACE = auto()
    DETAIL = auto()


@dataclass(frozen=True)
class Treatment:
    role: Role
    spell: Callable[[pl.Series], spelling.Spelling]
    compare: comparisons.Comparison
    bonus: int
    penalty: int
    has_words: bool = False
    qualifier_penalty: float = 0
    is_coarse: bool = False
    """Many things have one value by nature, so its rarity in a small table proves nothing."""
    settled_by: tuple[Kind, ...] = ()
    """Agreement in such a term settles a doubt that this one raises, as an identifier's does."""

    @property
    def turn(self) -> tuple[bool, int]:
        """Order the terms, so that cheap and telling ones rule most pairs out."""
        return self.role not in (Role.NAME, Role.IDENTIFIER), self.has_words


_NAME, _IDENTIFIER, _BIRTH, _CONTACT, _PLACE, _DETAIL = Role
_with_words, _coarse = partial(Treatment, has_words=True), partial(Treatment, is_coarse=True)

TREATMENTS = {
    Kind.ORGANIZATION: _with_words(
        _NAME,
        spelling.organization,
        comparisons.organizations,
        5,
        7,
        qualifier_penalty=3,
        settled_by=(Kind.ACCOUNT,),
    ),
    Kind.PERSON: _with_words(
        _NAME,
        spelling.person,
        comparisons.people,
        1,
        13,
        qualifier_penalty=6,
        settled_by=(Kind.BIRTH_DATE,),
    ),
    Kind.TITLE: _with_words(_NAME, spelling.title, comparisons.titles, 5, 8),
    Kind.IDENTIFIER: Treatment(_IDENTIFIER, spelling.code, comparisons.codes, 6, 6),
    Kind.CODE: Treatment(_IDENTIFIER, spelling.code, comparisons.codes, 2, 4),
    Kind.BIRTH_DATE: Treatment(
        _BIRTH, spelling.date, comparisons.birth_dates, 0, 5, settled_by=(Kind.EMAIL, Kind.ACCOUNT)
    ),
    Kind.ACCOUNT: Treatment(_CONTACT, spelling.code, comparisons.codes, 4, 2),
    Kind.EMAIL: _with_words(_CONTACT, spelling.email, comparisons.emails, 4, 2),
    Kind.WEBSITE: Treatment(_CONTACT, spelling.website, comparisons.exactly, 0, 2),
    Kind.PHONE: Treatment(_CONTACT, spelling.phone, comparisons.phones, 0, 2),
    Kind.ADDRESS: _with_words(
        _PLACE,
        spelling.address,
        comparisons.addresses,
        0,
        5,
        qualifier_penalty=2,
        settled_by=(Kind.BIRTH_DATE, Kind.ACCOUNT, Kind.EMAIL, Kind.WEBSITE, Kind.PHONE),
    ),
    Kind.EMPLOYER: _with_words(_PLACE, spelling.employer, comparisons.organizations, 0, 3),
    Kind.POSTCODE: _coarse(_PLACE, spelling.postcode, comparisons.postcodes, 0, 2),
    Kind.CITY: _coarse(_PLACE, spelling.city, comparisons.spellings, 0, 3),
    Kind.COUNTRY: _coarse(_PLACE, spelling.country, comparisons.exactly, 0, 4),
    Kind.DATE: _coarse(_DETAIL, spelling.date, comparisons.exactly, 0, 1),
    Kind.NUMBER: _coarse(_DETAIL, spelling.number, comparisons.exactly, 0, 1),
    Kind.FEATURE: _coarse(_DETAIL, spelling.feature, comparisons.features, 0, 10),
    Kind.CATEGORY: _coarse(_DETAIL, spelling.category, comparisons.spellings, 0, 1),
    Kind.TEXT: _coarse(_DETAIL, spelling.text, comparisons.texts, 0, 1, has_words=True),
}
