"""A column's kind is told from its name, from its values, and from the columns beside it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from fcd.matching import column_names as names
from fcd.matching import spelling
from fcd.matching.customary_words import GIVEN_NAMES
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.records import Records
from fcd.rules.match import MOST_TERMS, Kind, MatchTerm
from fcd.values.dates import read_dates
from fcd.values.identifiers import FORMATS

_PROBED, _VALIDATED = 500, 100
_REPEATED = 0.7
"""With so few distinct values for each of another column, a column names what those belong to."""
_FORMATS = {**dict.fromkeys(("eu_vat", "lei", "gtin"), Kind.IDENTIFIER), "iban": Kind.ACCOUNT}
_JOINED = (Kind.PERSON, Kind.ORGANIZATION, Kind.ADDRESS, Kind.BIRTH_DATE)
"""All columns of such a kind are read as one text, as a first and a last name are."""
_OF_PARTIES = (Kind.ADDRESS, Kind.POSTCODE, Kind.CITY, Kind.PHONE, Kind.EMAIL, Kind.PERSON)
_GUESSED = (Kind.CODE, Kind.NUMBER, Kind.DATE, Kind.CATEGORY, Kind.POSTCODE)


@dataclass(eq=False)
class Column:
    name: str
    probe: pl.Series
    """These are some of its values, folded and without blanks."""
    distinct: float
    kind: Kind | None = None
    """A column that is not compared has none."""
    format: str | None = None
    is_named: bool = False
    """Its name has told its kind."""
    rank: int = 1
    """Columns that are read as one text stand in this order."""

    def share(self, pattern: str) -> float:
        return float(self.probe.str.contains(pattern).sum()) / len(self.probe)

    def qualified(self, spell: Callable[[pl.Series], spelling.Spelling]) -> float:
        qualifiers = spell(self.probe)[1]
        return 0 if qualifiers is None else qualifiers.count() / len(self.probe)

    def says(self, pattern: str) -> bool:
        return names.says(self.name, pattern)

    @property
    def is_name(self) -> bool:
        return _is_name(self.kind)


def detect_terms(records: Records, terms: list[str]) -> tuple[list[MatchTerm], set[str]]:
    """Give what to compare among these terms, and the names of those that are only a guess."""
    columns = list(_columns(records, terms))
    for column in columns:
        _detect(column)
    _settle_titles(columns)
    _settle_by_neighbours(columns)
    if _settle_subject(columns) is Kind.PERSON:
        _settle_for_people(columns)
    found: dict[object, MatchTerm] = {}
    for column in columns:
        if column.kind in _JOINED:
            parts = sorted((c for c in columns if c.kind is column.kind), key=lambda c: c.rank)
            found[column.kind] = MatchTerm(tuple(each.name for each in parts), column.kind)
        elif column.kind:
            found[column.name, None] = MatchTerm((column.name,), column.kind, column.format)
    ordered = sorted(found.values(), key=lambda term: TREATMENTS[term.kind].role.value)
    return ordered[:MOST_TERMS], {c.name for c in columns if not c.is_named and c.kind in _GUESSED}


def _columns(records: Records, terms: list[str]) -> Iterator[Column]:
    for name in terms:
        texts = records.column(name).drop_nulls()
        probe = spelling.folded(texts.filter(texts != "").head(2 * _PROBED)).drop_nulls()
        if len(probe):
            yield Column(name, probe.head(_PROBED), texts.n_unique() / len(texts))


def _detect(column: Column) -> None:
    named = names.kind_by_name(column.name)
    if column.says("duns"):
        column.format = "duns"
    if key := _format_of(column, named):
        column.kind, column.format, column.is_named = _FORMATS[key], key, True
        return
    # A name such as `vendor_id` or `changed_by_name` does not hold what its first word says.
    if named is None or _is_name(named):
        if column.says(names.BOOKKEEPING):
            return
        named = None if column.says(names.OWN_ID) else named
    if named is None or _is_name(named):
        seen = next(_kinds_by_values(column))
        if seen in (Kind.TITLE, Kind.TEXT) and column.says(names.OWN_ID) and not column.share(" "):
            seen = Kind.CODE  # an id needs no digit
        is_open = column.says(names.JUST_A_NAME) and named is Kind.ORGANIZATION
        if (
            named is None
            or seen in (Kind.CODE, Kind.NUMBER, Kind.POSTCODE, Kind.EMAIL)
            or (is_open and seen in (Kind.PERSON, Kind.TITLE))
            or (named is Kind.TITLE and seen is Kind.CATEGORY)
        ):
            column.kind = seen
            return
    column.kind, column.is_named = named, True
    column.rank = 0 if column.says(names.GIVEN) else 1


def _format_of(column: Column, named: Kind | None) -> str | None:
    if named in (Kind.PHONE, Kind.BIRTH_DATE) or column.share("[0-9]") < 0.5:
        return None
    probe = column.probe.unique(maintain_order=True).head(_VALIDATED).str.to_uppercase()
    if named is None and (column.says(names.BOOKKEEPING) or _are_dates(probe)):
        return None
    for key, kind in _FORMATS.items():
        # One number in ten has the check digit of a GTIN by chance.
        least = 0.3 if named is kind else 0.7 if key == "gtin" else 0.5
        if FORMATS[key].test(probe).sum() >= max(least * len(probe), 1 if named is kind else 2):
            return key
    return None


def _kinds_by_values(column: Column) -> Iterator[Kind]:
    """Yield the kinds that the values may be of, the likeliest first."""
    share = column.share
    yield from _kinds_by_form(column)
    if column.distinct < 0.1:
        yield Kind.CATEGORY
    if share(r"^(?:\S+\s+){16}") > 0.3:
        yield Kind.TEXT
    if column.qualified(spelling.organization) > 0.2:
        yield Kind.ORGANIZATION
    is_numbered = share(r"^[0-9]+\w?,? \D|\D [0-9]+ ?\w?(?:,|$)") > 0.7
    if column.qualified(spelling.address) > (0.15 if is_numbered else 0.5):
        yield Kind.ADDRESS
    if share("[0-9]") > 0.5:
        yield Kind.TITLE
    words = [each.split() for each in spelling.person(column.probe)[0].drop_nulls()]
    with_given_name = sum(not GIVEN_NAMES.isdisjoint(each) for each in words)
    if with_given_name > 0.08 * len(words) and share(r"^(?:\S+\s+){4}") < 0.1:
        yield Kind.PERSON
    yield Kind.TEXT


def _kinds_by_form(column: Column) -> Iterator[Kind]:
    share = column.share
    if share(r"^\S+@\S+\.\S+$") > 0.7:
        yield Kind.EMAIL
    if share(r"^(?:https?://|www\.)") > 0.7:
        yield Kind.WEBSITE
    if share("[0-9]") < 0.8:
        return
    if _are_dates(column.probe):
        yield Kind.DATE
    if share(r"^[+(0-9][0-9 ()/.-]{7,}$") > 0.8 and share("[+ ()/]|-[0-9]{3}-[0-9]{4}$") > 0.4:
        yield Kind.PHONE
    if share(r"^\W?-?[0-9,.]*[.,][0-9]+ ?\W?$|^[0-9]{1,3}$") > 0.8:
        yield Kind.NUMBER
    if share(r"^(?:[0-9]{4,5}|[0-9]{4} ?[a-z]{2}|[a-z]{1,2}[0-9]\w? ?[0-9][a-z]{2})$") > 0.8:
        yield Kind.POSTCODE
    if share(r"^\S*[0-9]\S*$") > 0.8:
        yield Kind.CODE if column.distinct > 0.3 else Kind.CATEGORY


def _are_dates(texts: pl.Series) -> bool:
    day_first, month_first = read_dates(texts.str.to_uppercase(), None)
    return day_first.fill_null(month_first).count() > 0.8 * len(texts)


def _settle_titles(columns: list[Column]) -> None:
    """Find what only seems to name a product: a person's title, and an address in any language."""
    has_people = any(each.kind is Kind.PERSON and each.is_named for each in columns)
    is_reached = _has(columns, Kind.PHONE) or _has(columns, Kind.EMAIL)
    for at, each in enumerate(columns):
        if each.kind is not Kind.TITLE:
            continue
        if has_people and each.says("^tit(?:le|el|re)$") and each.share(" ") < 0.3:
            each.kind = Kind.CATEGORY
        elif is_reached and not each.is_named and not _has(columns, Kind.ADDRESS):
            before = (c for c in columns[:at] if c.is_name or c.kind is Kind.TEXT)
            if any(c.distinct > 0.5 and c.share("[0-9]") < 0.3 for c in before):
                each.kind = Kind.ADDRESS


def _settle_by_neighbours(columns: list[Column]) -> None:
    """Complete a name and an address from the unnamed columns next to them."""
    has_family_name = any(each.says(names.FAMILY) for each in columns)
    if any(each.says(names.GIVEN) for each in columns) and not has_family_name:
        for each in columns:
            if each.says(f"^(?:{names.JUST_A_NAME})$"):
                each.kind = Kind.PERSON
    for one, other in (*pairwise(columns), *pairwise(reversed(columns))):
        if other.is_named:
            continue
        is_word = other.kind in (Kind.TEXT, Kind.CATEGORY) and other.share(r"^\D{4,}$") > 0.7
        if one.kind is Kind.PERSON and not one.is_named and one.share(" ") < 0.2 and is_word:
            if sum(each.kind is Kind.PERSON for each in columns) == 1:
                other.kind, other.rank = Kind.PERSON, 2
        elif one.kind is Kind.ADDRESS and other.kind is Kind.NUMBER and other.share(r"\D") < 0.1:
            other.kind = Kind.ADDRESS
        elif one.kind is Kind.POSTCODE and is_word and _has(columns, Kind.ADDRESS):
            other.kind = other.kind if _has(columns, Kind.CITY) else Kind.CITY


def _settle_subject(columns: list[Column]) -> Kind | None:
    """Let one kind of name say what the records are. Other names are then only details."""
    named = [each for each in columns if each.is_name]
    if not named:
        texts = [each for each in columns if each.kind is Kind.TEXT]
        for each in texts[:1]:
            each.kind = Kind.TITLE if each.says(names.DESCRIPTION) else Kind.ORGANIZATION
        return texts[0].kind if texts else None
    subject = min(named, key=lambda each: (each.says(names.IN_CHARGE), each.says(names.CONTACT)))
    if subject.kind is Kind.ORGANIZATION:
        subject = _staff(subject, columns) or _goods(subject, columns) or subject
    for each in named:
        is_further = each.kind is Kind.PERSON or each.says("name ?[2-4]")
        is_part = each.kind is subject.kind and is_further and not each.says(names.IN_CHARGE)
        if each is not subject and not is_part:
            employs = subject.kind is Kind.PERSON and each.kind is Kind.ORGANIZATION
            each.kind = Kind.EMPLOYER if employs else Kind.TEXT
    return subject.kind


def _staff(company: Column, columns: list[Column]) -> Column | None:
    """Give the name if the records are people at their companies, not companies with a contact."""
    people = [c for c in columns if c.kind is Kind.PERSON and not c.says(names.IN_CHARGE)]
    if not people or _has(columns, Kind.IDENTIFIER):
        return None
    signs = (
        columns.index(people[0]) < columns.index(company),
        not people[0].says(names.CONTACT),
        any(each.says(names.JOB) for each in columns),
        company.distinct <= _REPEATED * max(each.distinct for each in people),
    )
    return people[0] if sum(signs) >= 2 else None


def _goods(supplier: Column, columns: list[Column]) -> Column | None:
    """Give the title if the records are what an organization makes or sells."""
    titles = [c for c in columns if c.kind is Kind.TITLE and c.is_named] or [
        c for c in columns if c.kind is Kind.TEXT and c.says(names.DESCRIPTION)
    ]
    is_party = any(_has(columns, kind) for kind in _OF_PARTIES)
    if not titles or is_party or supplier.says(f"^(?:{names.JUST_A_NAME})$"):
        return None
    is_first = columns.index(titles[0]) < columns.index(supplier)
    has_several = supplier.distinct <= _REPEATED * titles[0].distinct
    has_several &= titles[0].kind is Kind.TITLE or titles[0].share(r"^(?:\S+\s+){8}") < 0.3
    if not (is_first or has_several or any(each.says(names.OF_GOODS) for each in columns)):
        return None
    titles[0].kind = Kind.TITLE
    return titles[0]


def _settle_for_people(columns: list[Column]) -> None:
    for each in columns:
        # People's numbers are often mistyped, and a name with a birth date says more.
        if each.kind is Kind.IDENTIFIER and not each.format:
            each.kind = Kind.CODE
    if _has(columns, Kind.BIRTH_DATE):
        return
    for each in columns:
        if each.kind is Kind.DATE and each.share("(?:^|[^0-9])19[2-8][0-9]") > 0.3:
            each.kind = Kind.BIRTH_DATE
            return
    parts = "(?:19|20)[0-9]{2}", "0?[1-9]|1[0-2]", "[0-2]?[0-9]|3[01]"
    for three in zip(columns, columns[1:], columns[2:], strict=False):
        for order in (three, three[::-1]):
            if all(c.share(f"^(?:{part})$") > 0.9 for c, part in zip(order, parts, strict=True)):
                for rank, each in enumerate(order):
                    each.kind, each.rank = Kind.BIRTH_DATE, rank
                return


def _has(columns: list[Column], kind: Kind) -> bool:
    return any(each.kind is kind for each in columns)


def _is_name(kind: Kind | None) -> bool:
    return kind is not None and TREATMENTS[kind].role is Role.NAME
