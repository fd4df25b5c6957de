"""A preset holds what a known XML format says about itself, and makes terms of its properties."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

from lxml import etree

from fcd.errors import InputError, Place
from fcd.limits import Limits
from fcd.messages.elements import record_in
from fcd.messages.schema import Element
from fcd.tables.cells import side_by_side, with_decimal_points
from fcd.tables.collector import Record, Terms, WithGaps
from fcd.tables.table import Table
from fcd.values.text import clean_text, name_key

EVERY_TERM = re.compile(".*")

# In a shorter run of letters, a symbol or a unit, case has a meaning: `Da`, `da`, `mW`, `MW`.
_WORD = re.compile(r"[^\W\d_]{4,}")


class Spellings:
    """A document's properties are kept apart if their names differ only in case, as `D` and `d`."""

    def __init__(self) -> None:
        self._terms: dict[str, str] = {}
        self._taken: set[str] = set()
        self._alike: dict[str, dict[str, str]] = {}
        """For each common key, this has the names in the order of the file, with their terms."""

    def term_for(self, name: str) -> str:
        spelling = _WORD.sub(lambda word: word[0].casefold(), clean_text(name))
        if spelling not in self._terms:
            self._terms[spelling] = self._free_term(name)
        return self._terms[spelling]

    def settle(self, table: Table, wanted: frozenset[str], place: Place) -> None:
        """Number the names with upper case first, so that the file's order does not count."""
        renamed: dict[str, str] = {}
        for key, features in self._alike.items():
            if len(features) == 1:
                continue
            names = sorted(features)
            numbers = [term.removeprefix(name) for name, term in features.items()]
            terms = {name: name + number for name, number in zip(names, numbers, strict=True)}
            renamed |= {features[name]: term for name, term in terms.items()}
            told = (f"the feature '{name}' is read as '{term}'" for name, term in terms.items())
            cause = f"case does not count in terms, so {' and '.join(told)}"
            if wanted.intersection(map(name_key, terms.values())) == {key}:
                raise InputError(f"{cause}; name both in the rules, to tell them apart", place)
            table.warnings.append(place.describe(cause))
        if renamed:
            columns = (replace(c, name=_under(c.name, renamed)) for c in table.shape.columns)
            table.shape = replace(table.shape, columns=tuple(columns))

    def _free_term(self, name: str) -> str:
        term, number = name, 1
        while name_key(term) in self._taken:
            number += 1
            term = f"{name}_{number}"
        self._taken.add(name_key(term))
        self._alike.setdefault(name_key(name), {})[name] = term
        return term


def _under(path: str, renamed: Mapping[str, str]) -> str:
    """Rename a path, so that what is said of a feature, such as `d/@unit`, follows it."""
    feature = path
    while feature and feature not in renamed:
        feature = feature.rpartition("/")[0]
    return renamed.get(feature, "") + path.removeprefix(feature)


@dataclass(frozen=True)
class Preset:
    """A preset tells how to know one XML format, and how to read its records."""

    name: str
    marks: tuple[str, ...]
    """One of these paths near a document's start shows the format. Namespaces vary too much."""
    records: tuple[str, ...]
    """The records' elements have these names."""
    record_of: Callable[[Element, Place, Limits, Spellings], Record] | None = None
    ignored_attributes: tuple[str, ...] = ()
    no_value: tuple[str, ...] = ()
    """The format writes these for an empty field."""
    decimals: re.Pattern[str] | None = None
    """In the terms that match this, the format allows only a decimal point."""
    updates: tuple[str, ...] = ()
    """These elements stand around records that are only some of the sender's."""
    partial_updates: tuple[str, ...] = ()
    """In these updates, a record holds only some of its terms."""

    def read(self, element: Element, place: Place, limits: Limits, spellings: Spellings) -> Record:
        if self.ignored_attributes:
            etree.strip_attributes(element, *self.ignored_attributes)
        own = self.record_of
        record = (
            own(element, place, limits, spellings) if own else record_in(element, place, limits)
        )
        terms = record.values
        for name, value in terms.items() if self.no_value else ():
            if not isinstance(value, list):
                if value and value.strip() in self.no_value:
                    terms[name] = None
                continue
            for texts in (value, value.paired) if isinstance(value, WithGaps) else (value,):
                texts[:] = [None if v and v.strip() in self.no_value else v for v in texts]
        if self.decimals:
            numbers = filter(self.decimals.fullmatch, with_decimal_points(terms))
            record.exact = {*record.exact, *numbers}
        return record


def terms_of(properties: Iterable[tuple[str, Terms]], place: Place, limits: Limits) -> Terms:
    """Make a term of each property's name, and put what is said of its value under it.

    A value has its own text under "", and the rest under endings such as "/@unit".
    """
    by_key: dict[str, tuple[str, list[Terms]]] = {}
    for name, value in properties:
        by_key.setdefault(name_key(name), (name, []))[1].append(value)
    terms: Terms = {}
    for name, values in by_key.values():
        terms |= {name + ending: each for ending, each in together(values, place, limits).items()}
    return terms


def together(values: list[Terms], place: Place, limits: Limits) -> Terms:
    if len(values) == 1:
        return values[0]
    return side_by_side("", values, place, limits) if values else {"": None}


def said(**attributes: str | None) -> Terms:
    """Put the attributes that are given under their endings."""
    return {f"/@{name}": value for name, value in attributes.items() if value}
