"""Each kind of term has its spelling, its comparison, its points and its role."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

import polars as pl

from fcd.matching import comparisons, spelling
from fcd.rules.match import Kind


class Role(Enum):
    NAME = auto()
    IDENTIFIER = auto()
    """Equal values name the thing itself."""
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


_NAME, _IDENTIFIER, _CONTACT, _PLACE, _DETAIL = Role

TREATMENTS = {
    Kind.ORGANIZATION: Treatment(
        _NAME, spelling.organization, comparisons.organizations, 4, 7, True, qualifier_penalty=2
    ),
    Kind.PERSON: Treatment(
        _NAME, spelling.person, comparisons.people, 1, 9, True, qualifier_penalty=12
    ),
    Kind.TITLE: Treatment(_NAME, spelling.title, comparisons.titles, 4, 8, True),
    Kind.IDENTIFIER: Treatment(_IDENTIFIER, spelling.code, comparisons.codes, 6, 6),
    Kind.CODE: Treatment(_IDENTIFIER, spelling.code, comparisons.codes, 2, 4),
    Kind.BIRTH_DATE: Treatment(_CONTACT, spelling.date, comparisons.birth_dates, 0, 5),
    Kind.ACCOUNT: Treatment(_CONTACT, spelling.code, comparisons.codes, 3, 2),
    Kind.EMAIL: Treatment(_CONTACT, spelling.email, comparisons.emails, 3, 2),
    Kind.WEBSITE: Treatment(_CONTACT, spelling.website, comparisons.exactly, 0, 2),
    Kind.PHONE: Treatment(_CONTACT, spelling.phone, comparisons.phones, 0, 2),
    Kind.ADDRESS: Treatment(
        _PLACE, spelling.address, comparisons.addresses, 0, 5, True, qualifier_penalty=2
    ),
    Kind.POSTCODE: Treatment(
        _PLACE, spelling.postcode, comparisons.postcodes, 0, 2, is_coarse=True
    ),
    Kind.CITY: Treatment(_PLACE, spelling.city, comparisons.spellings, 0, 3, is_coarse=True),
    Kind.COUNTRY: Treatment(_PLACE, spelling.country, comparisons.exactly, 0, 4, is_coarse=True),
    Kind.DATE: Treatment(_DETAIL, spelling.date, comparisons.exactly, 0, 1, is_coarse=True),
    Kind.NUMBER: Treatment(_DETAIL, spelling.number, comparisons.exactly, 0, 1, is_coarse=True),
    Kind.CATEGORY: Treatment(
        _DETAIL, spelling.category, comparisons.spellings, 0, 2, is_coarse=True
    ),
    Kind.TEXT: Treatment(_DETAIL, spelling.text, comparisons.texts, 0, 1, True, is_coarse=True),
}
