"""A column's kind is told from its name, in several languages and SAP's, and from its values."""

import re
from dataclasses import dataclass

import polars as pl

from fcd.matching import spelling
from fcd.matching.customary_words import NICKNAMES
from fcd.matching.kinds import TREATMENTS, Role
from fcd.matching.records import Records
from fcd.rules.match import MOST_TERMS, Kind, MatchTerm
from fcd.values.dates import read_dates
from fcd.values.identifiers import FORMATS
from fcd.values.text import words_of_name

_PROBED = 500
_FORMATS = {
    "eu_vat": Kind.IDENTIFIER,
    "lei": Kind.IDENTIFIER,
    "gtin": Kind.IDENTIFIER,
    "iban": Kind.ACCOUNT,
}

_GIVEN = r"(?:first|given|fore|christian|middle|f|m) ?name|vorname|pr[eé]nom|voornaam|namev|^first$"
_FAMILY = (
    r"(?:last|family|sur|l|nach|familien|zu|maiden) ?name|apellidos?|cognome|achternaam|^last$"
)
_HOUSE = r"(?:house|street|building|haus) ?(?:no|nr|num|number|nummer)|hsnm1"
_OWN_ID = (
    r"(?:^| )(?:id|key|pk|uuid|guid|index|row|no|nr|num|number|nummer|num[eé]ro|ref|code)$"
    r"|^(?:lifnr|kunnr|matnr|partner|sku|id .*|.*(?:nummer|nr))$"
)
_BOOKKEEPING = (
    r"created?|creation|changed?|updated?|modified|timestamp|loaded|erdat|ernam|aedat|laeda|ersda"
    r"|ge[aä]ndert|angelegt|source|system|mandt|status|comments?|notes?|remarks?|bemerkung"
)
# The first pattern that a column's name has as whole words gives its kind.
_NAMED = {
    Kind.BIRTH_DATE: r"dob|birth ?(?:date|day)|date of birth|born|geburts(?:datum|tag)|gbdat"
    r"|(?:date (?:de )?)?naissance|geboortedatum|nacimiento",
    Kind.EMAIL: r"e ?mail|mail|courriel|smtp addr",
    Kind.WEBSITE: r"web ?site|url|homepage|www|domain",
    Kind.PHONE: r"(?:tele|cell)?phone[0-9]?|tel|telefon\w*|t[eé]l[eé](?:phone|fono)|mobile?|fax"
    r"|telf[12x]|handy",
    Kind.ACCOUNT: r"iban|bank account|bankn|kontonummer",
    Kind.IDENTIFIER: r"vat\w*|tax (?:id|no|number|code)|taxid|ust ?id\w*|stceg|stcd[1-4]|tva|btw|iva"
    r"|steuernummer|lei|duns|gtin\w*|ean\w*|upc|barcode|isbn|ein|tin|abn|sire[nt]|kvk|ssn|nino|npi"
    r"|soc(?:ial)? sec\w*|passport|national id|(?:registration|company) (?:no|number)",
    Kind.CODE: r"mpn|mfrpn|part (?:no|nr|number)|model ?(?:no|number)?|serial|teilenummer",
    Kind.POSTCODE: r"post(?:al)? ?code|zip\w*|plz|pstlz|postleitzahl|code postal|cp|cap",
    Kind.COUNTRY: r"country|land1?|pays|pa[ií]s",
    Kind.CITY: r"city|town|suburb|locality|ort|ort01|wohnort|stadt|ville|commune|ciudad|plaats",
    Kind.CATEGORY: r"state|province|region|regio|county|gender|sex|type|category|group|class|unit|uom"
    r"|meins|matkl|currency|brand|manufacturer|mfr|hersteller|salutation|anrede|job title",
    Kind.ADDRESS: rf"{_HOUSE}|addr(?:ess)?[0-9]?|street[0-9]?|stra(?:ss|ß)e|stras|adress?e|anschrift"
    r"|rue|straat|adres|calle|direcci[oó]n|indirizzo",
    Kind.NUMBER: r"price|preis|prix|amount|weight|quantity|year|age",
    Kind.PERSON: rf"{_GIVEN}|{_FAMILY}|full ?name|person|contact(?: name)?$|ansprechpartner|patient",
    Kind.TITLE: r"title|titel|titre|product|item|material|artikel\w*|maktx|short text|kurztext"
    r"|bezeichnung|d[eé]signation|libell[eé]",
    Kind.ORGANIZATION: r"company|organi[sz]ation|org|firma|firmenname|vendor|supplier|lieferant"
    r"|raison sociale|soci[eé]t[eé]|employer|business|name[1-4]?|nom|naam|nombre",
    Kind.TEXT: r"description|desc|beschreibung|text|authors?",
}


@dataclass
class Column:
    name: str
    kind: Kind | None
    """A column that is not compared has none."""
    format: str | None = None
    is_guess: bool = False
    """The column may be a row's own id, or hold anything, so the records must confirm it."""

    def is_named(self, pattern: str) -> bool:
        return re.search(f"(?:^| )(?:{pattern})(?: |$)", words_of_name(self.name)) is not None


def detect_terms(records: Records, names: list[str]) -> tuple[list[MatchTerm], set[str]]:
    """Give the terms to compare among these, and the names of those that are only a guess."""
    columns = [_detect(name, records.column(name)) for name in names]
    _settle_names(columns)
    terms: list[MatchTerm] = []
    joined: set[Kind] = set()
    for column in columns:
        if column.kind in (Kind.PERSON, Kind.ORGANIZATION, Kind.ADDRESS):
            if column.kind not in joined:
                parts = [each for each in columns if each.kind is column.kind]
                parts.sort(key=lambda each: not each.is_named(_GIVEN))
                terms.append(MatchTerm(tuple(each.name for each in parts), column.kind))
                joined.add(column.kind)
        elif column.kind:
            terms.append(MatchTerm((column.name,), column.kind, column.format))
    terms.sort(key=lambda term: TREATMENTS[term.kind].role.value)
    return terms[:MOST_TERMS], {column.name for column in columns if column.is_guess}


def _detect(name: str, texts: pl.Series) -> Column:
    column = Column(name, None)
    values = spelling.folded(texts).drop_nulls()
    probe = values.head(_PROBED)
    if values.is_empty():
        return column
    named = next((kind for kind, pattern in _NAMED.items() if column.is_named(pattern)), None)
    if named in (None, Kind.IDENTIFIER, Kind.ACCOUNT, Kind.CODE) or _share(probe, "[0-9]{6}") > 0.8:
        for key, kind in _FORMATS.items():
            valid = FORMATS[key].test(probe.head(100).str.to_uppercase()).sum()
            # One number in ten has the check digit of a GTIN by chance.
            least = 0.3 if named is kind else 0.7 if len(probe) >= 5 else 1
            if valid >= least * min(len(probe), 100) and named not in (Kind.PHONE, Kind.BIRTH_DATE):
                return Column(name, kind, key)
    is_wordless = named is None or TREATMENTS[named].role is Role.NAME
    if is_wordless and column.is_named(_BOOKKEEPING):
        return column
    if is_wordless and re.search(_OWN_ID, words_of_name(name)):
        named = None
    seen = _by_values(probe, values.n_unique() / len(values))
    if named is Kind.ORGANIZATION and column.is_named("name|nom|naam|nombre"):
        named = seen if seen in (Kind.PERSON, Kind.TITLE) else named
    if named and TREATMENTS[named].role is Role.NAME and seen in (Kind.CODE, Kind.NUMBER):
        named = None
    if named is Kind.TITLE and seen is Kind.CATEGORY:
        named = seen
    column.kind = named or seen
    column.format = "duns" if column.is_named("duns") else None
    column.is_guess = not named and seen in (Kind.CODE, Kind.NUMBER, Kind.DATE, Kind.CATEGORY)
    return column


def _by_values(probe: pl.Series, distinct: float) -> Kind:
    if _share(probe, r"^\S+@\S+\.\S+$") > 0.7:
        return Kind.EMAIL
    if _share(probe, r"^(?:https?://|www\.)") > 0.7:
        return Kind.WEBSITE
    day_first, month_first = read_dates(probe.str.to_uppercase(), None)
    if day_first.fill_null(month_first).count() > 0.8 * len(probe):
        return Kind.DATE
    if _share(probe, r"^[+(0-9][0-9 ()/.-]{7,}$") > 0.8 and _share(probe, "[+ ()/]") > 0.4:
        return Kind.PHONE
    if _share(probe, r"^\W?-?[0-9,.]*[.,][0-9]+ ?\W?$|^[0-9]{1,3}$") > 0.8:
        return Kind.NUMBER
    if _share(probe, r"^\S*[0-9]\S*$|^[0-9]{4} [a-z]{2}$") > 0.8:
        return Kind.CODE if distinct > 0.3 else Kind.CATEGORY
    if distinct < 0.1:
        return Kind.CATEGORY
    if _share(probe, r"^(?:\S+\s+){16}") > 0.3:
        return Kind.TEXT
    if _has_qualifier(spelling.organization(probe)) > 0.2:
        return Kind.ORGANIZATION
    if _share(probe, "[0-9]") > 0.5:
        is_numbered = _share(probe, r"^[0-9]+\w?,? \D|\D [0-9]+ ?\w?$") > 0.7
        has_streets = _has_qualifier(spelling.address(probe)) > 0.15
        return Kind.ADDRESS if is_numbered and has_streets else Kind.TITLE
    words = spelling.person(probe)[0].str.split(" ")
    has_given_name = words.list.eval(pl.element().is_in(list(NICKNAMES))).list.any()
    if has_given_name.sum() > 0.04 * len(probe) and (words.list.len() <= 3).sum() > 0.9 * len(
        probe
    ):
        return Kind.PERSON
    return Kind.TEXT


def _settle_names(columns: list[Column]) -> None:
    """Let one kind of name say what the records are. Other names are then only details."""
    if any(each.is_named(_GIVEN) for each in columns):
        for each in columns:
            if words_of_name(each.name) in ("name", "nom", "naam") and each.kind:
                if not any(other.is_named(_FAMILY) for other in columns):
                    each.kind = Kind.PERSON
    named = [c for c in columns if c.kind and TREATMENTS[c.kind].role is Role.NAME]
    if not named:
        named = [each for each in columns if each.kind is Kind.TEXT][:1]
        for each in named:
            each.kind = Kind.TITLE if each.is_named(_NAMED[Kind.TEXT]) else Kind.ORGANIZATION
    first = next((c for c in named if not c.is_named("contact|ansprechpartner")), None)
    subject = (first or named[0]) if named else None
    for each in named:
        is_further = each.kind is Kind.PERSON or each.is_named("name ?[2-4]")
        if subject and each is not subject and not (each.kind is subject.kind and is_further):
            each.kind = Kind.TEXT
    if subject and subject.kind is Kind.PERSON:
        for each in columns:
            # People's numbers are often mistyped, and a name with a birth date says more.
            if each.kind is Kind.IDENTIFIER and not each.format:
                each.kind = Kind.CODE


def _share(values: pl.Series, pattern: str) -> float:
    return float(values.str.contains(pattern).sum()) / len(values)


def _has_qualifier(spelt: spelling.Spelling) -> float:
    values, qualifiers = spelt
    return 0 if qualifiers is None else qualifiers.count() / len(values)
