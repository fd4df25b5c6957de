"""A profile masks what is plainly sensitive: a column by its name or values, or a single value."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from importlib import import_module

import polars as pl

from fcd.profiling.counts import ValueCounts
from fcd.profiling.patterns import shapes_of
from fcd.profiling.sample import Sample
from fcd.scoring.sensitive import MASK, Suspicion, misplaced
from fcd.tables.table import Column, Shape
from fcd.values.identifiers import FORMATS, has_iban_layout
from fcd.values.text import words_of_name

BANK, CARD, PERSONAL = "bank accounts", "card numbers", "national personal numbers"
SECRET, PRIVATE = "secrets", "private details"

_PROBED, _LONGEST_READ = 60, 500
_SHARE = 0.2  # of a column's values; fewer are strays, which are masked one by one
_VALID = 0.8  # of the values with the layout; one in ten passes a check digit by chance
_FEWEST_BY_CHECK_DIGIT = 4
_SHORTEST_IBAN = 15
_COUNTED = 2000  # the first values of a sample are as random as any
_RARE = 0.1  # the largest share of the rows that may lack a cell

# A name must end with one of these, so `iban_valid` and `password_changed_at` are spared.
_NAMES = {
    BANK: r"iban|bban|bankn|bank ?(?:account|acct|konto)|bankverbindung|compte bancaire",
    CARD: r"(?:credit|debit|payment) ?card|kreditkarte|kreditkartennummer|cvv|cvc|card pin"
    r"|^(?:card|cc) ?(?:number|num|no)",
    PERSONAL: r"ssn|social (?:security|insurance)|national (?:insurance|id|identity|identification)"
    r"|passport|reisepass|passnummer|(?:id|identity) card|personalausweis|driv(?:er s|ers?|ing)"
    r" licen[cs]e|bsn|pesel|personnummer|cpf|aadhaar|ahv|dni|sozialversicherungs|steuer ?id",
    SECRET: r"pass(?:word|wd|wort|phrase)|pwd|kennwort|secret|(?:api|access|secret|private) ?key"
    r"|(?:api|access|auth|bearer|refresh|session) ?token",
    PRIVATE: r"date of birth|birth ?(?:date|day)|dob|geburtsdatum|salary|gehalt",
}
_NAME_ENDS = r"(?: ?(?:number|nummer|num|no|nr|code|hash|digest|encrypted|eur|usd|gbp|chf|\d+))*$"
_ASKS = re.compile(r"(?:has|is|use|uses|needs|requires|accepts) ")
_YES_OR_NO = r"(?i)^(?:[01xyn]|yes|no|true|false|ja|nein)$"
# By itself, an account may be a customer's or a ledger's.
_ACCOUNT = re.compile(r"^(?:account|acct|konto) ?(?:number|nummer|num|no|nr)$")
_BANK_NAME = re.compile(r"\b(?:bank|bic|swift|blz|bankleitzahl|sort code|routing)\b")

_SECRET_VALUE = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY|\beyJ[\w-]{8,}\.eyJ[\w-]{8,}|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\b(?:gh[opsu]|github_pat|[sr]k_live|[sr]k_test)_[A-Za-z0-9_]{16,}|\bxox[abpr]-[\w-]{10,}"
    r"|\bfcd_[\w-]{32,}|\$(?:2[aby]|argon2i?d?|scrypt|[56])\$\S{20,}|\bpbkdf2[_:]sha\S{20,}"
    r"|://[^\s/:@]+:[^\s/@]+@"
)
_IBAN_INSIDE = r"[A-Za-z]{2}[ .\xa0-]?[0-9]{2}(?:[ .\xa0-]?[A-Za-z0-9]){11,30}"
_CARD = (
    r"(?:4[0-9]{3}|5[1-5][0-9]{2}|2[2-7][0-9]{2}|35[0-9]{2}|6[0245][0-9]{2})(?:[ -]?[0-9]{4}){3}"
    r"|3[47][0-9]{2}[ -]?[0-9]{6}[ -]?[0-9]{5}"
)
# These are layouts that little else has, by the module of stdnum that knows their check digits.
_PLAIN_NUMBERS = {
    "us.ssn": r"[0-9]{3}-[0-9]{2}-[0-9]{4}",
    "ch.ssn": r"756\.[0-9]{4}\.[0-9]{4}\.[0-9]{2}",
    "br.cpf": r"[0-9]{3}\.[0-9]{3}\.[0-9]{3}-[0-9]{2}",
    "it.codicefiscale": r"[A-Z]{6}[0-9]{2}[A-Z][0-9]{2}[A-Z][0-9]{3}[A-Z]",
    "mx.curp": r"[A-Z]{4}[0-9]{6}[HM][A-Z]{5}[A-Z0-9][0-9]",
    "fi.hetu": r"[0-9]{6}[-+A][0-9]{3}[0-9A-Y]",
}
_NUMBERS = _PLAIN_NUMBERS | {
    "es.dni": r"[0-9]{8}-?[A-Z]",
    "se.personnummer": r"(?:[0-9]{2})?[0-9]{6}[-+]?[0-9]{4}",
    "be.nn": r"[0-9]{2}\.?[0-9]{2}\.?[0-9]{2}-?[0-9]{3}\.?[0-9]{2}",
    "fr.nir": r"[12](?: ?[0-9AB]){14}",
    "cn.ric": r"[0-9]{17}[0-9X]",
    "in_.aadhaar": r"[0-9]{4} ?[0-9]{4} ?[0-9]{4}",
    **dict.fromkeys(["de.idnr", "no.fodselsnummer", "pl.pesel"], r"[0-9]{11}"),
    **dict.fromkeys(["ro.cnp", "za.idnr"], r"[0-9]{13}"),
}


def sensitive_kind(name: str, counts: ValueCounts, others: Collection[str]) -> str | None:
    """Say what the column holds, if that is sensitive. `others` are the table's other names."""
    return _by_name(name, counts, others) or (_by_values(counts) if counts else None)


def holds_sensitive(text: str) -> bool:
    """Tell whether one such value stands anywhere in the text, be it with a wrong check digit."""
    text = text[:_LONGEST_READ]
    if re.search(_SECRET_VALUE, text):
        return True
    if re.search(rf"(?<![\w.-])(?:{'|'.join(_PLAIN_NUMBERS.values())})(?![\w-])", text):
        return True
    cards = re.findall(rf"(?<![0-9])(?:{_CARD})(?![0-9])", text)
    if any(not each.isdigit() or _is_valid("luhn", each) for each in cards):
        return True
    return _count_ibans([text], has_iban_layout) > 0


def _count_ibans(texts: Iterable[str], test: Callable[[pl.Series], pl.Series]) -> int:
    """Count the texts with one. What follows it may look like more, so each length is tried."""
    starts = [
        (number, found[:length])
        for number, text in enumerate(texts)
        for found in re.findall(f"(?=({_IBAN_INSIDE}))", text)
        for length in range(_SHORTEST_IBAN, len(found) + 1)
    ]
    if not starts:
        return 0
    numbers, candidates = map(pl.Series, zip(*starts, strict=True))
    return numbers.filter(test(candidates)).n_unique()


def _by_name(name: str, counts: ValueCounts, others: Collection[str]) -> str | None:
    words = words_of_name(re.sub(r"(?<=.)[(\[].*", "", name))  # such as a unit
    is_a_flag = 0 < len(counts) <= 3 and counts.values.str.contains(_YES_OR_NO).all()
    if is_a_flag or _ASKS.match(words):
        return None
    for kind, names in _NAMES.items():
        if re.search(rf"\b(?:{names}){_NAME_ENDS}", words):
            return kind
    last = words_of_name(name.rpartition("/")[2])
    if _ACCOUNT.match(last) and any(_BANK_NAME.search(words_of_name(each)) for each in others):
        return BANK
    return None


def _by_values(counts: ValueCounts) -> str | None:
    probe = counts.values.gather_every(len(counts) // _PROBED + 1).str.head(_LONGEST_READ)
    # Among few distinct values, a stray would be a large share.
    is_rare = counts.counts < _SHARE * counts.total / len(counts) / 2
    least = _SHARE * len(probe) + (int(is_rare.sum()) if len(counts) * _SHARE <= 1 else 0)
    if probe.str.contains(_SECRET_VALUE).sum() >= least:
        return SECRET
    accounts = probe.filter(probe.str.contains(_IBAN_INSIDE))
    if len(accounts) >= least and _count_ibans(accounts, FORMATS["iban"].test) >= least:
        return BANK
    for module, layout in {"luhn": _CARD, **_NUMBERS}.items():
        alike = probe.filter(probe.str.contains(f"^(?:{layout})$"))
        fewest = 1 if module in _PLAIN_NUMBERS else _FEWEST_BY_CHECK_DIGIT
        if len(alike) >= max(least, fewest) and _are_mostly_valid(module, alike):
            return CARD if module == "luhn" else PERSONAL
    return None


def _are_mostly_valid(module: str, values: pl.Series) -> bool:
    return sum(_is_valid(module, each) for each in values) >= _VALID * len(values)


def _is_valid(module: str, value: str) -> bool:
    number = re.sub("[ -]", "", value) if module == "luhn" else value
    return bool(import_module(f"stdnum.{module}").is_valid(number))


@dataclass(frozen=True)
class ColumnMasking:
    """A masking tells which of a column's values a profile must not show."""

    kind: str | None
    """This says what the column holds, if all of that is sensitive."""
    shifted: frozenset[str]
    """These values may be those of a sensitive column."""

    def hides(self, value: str) -> bool:
        return bool(self.kind) or value in self.shifted or holds_sensitive(value)

    def shown(self, value: str) -> str:
        return MASK if self.hides(value) else value


def maskings_of(columns: Sequence[Column], sample: Sample) -> list[ColumnMasking]:
    names = [column.name for column in columns]
    kinds = [sensitive_kind(each.name, sample.counts(each, _COUNTED), names) for each in columns]
    sensitive = [column.key for column, kind in zip(columns, kinds, strict=True) if kind]
    suspicions = misplaced(Shape(tuple(columns)), sensitive, {})
    return [
        ColumnMasking(kind, _odd_values(column, suspicions.get(column.key), sample))
        for column, kind in zip(columns, kinds, strict=True)
    ]


def _odd_values(column: Column, suspicion: Suspicion | None, sample: Sample) -> frozenset[str]:
    """Find the values that may have slipped here. Without rules, these are the unusual ones."""
    values = sample.records[column.key]
    if suspicion is None or not values.count():
        return frozenset()
    is_suspect, shapes = sample.records.select(suspicion.is_possible).to_series(), shapes_of(values)
    is_odd = shapes != ValueCounts.of(shapes).values[0]
    odd = values.filter(is_suspect & is_odd & ~values.is_in(values.filter(~is_suspect).implode()))
    if is_suspect.sum() > _RARE * len(is_suspect):
        odd = odd.filter(odd.is_unique())  # the last column is merely optional
    return frozenset(odd)
