"""Each format of `format:` is a `ValueFormat` here, and an entry point in pyproject.toml."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from string import ascii_uppercase
from typing import TypeVar

import polars as pl

from fcd.errors import RuleError
from fcd.registry import Interface, PlugIn, Registry
from fcd.values.phones import are_phones
from fcd.values.text import map_distinct

Texts = TypeVar("Texts", pl.Series, pl.Expr)

_SEPARATORS = " -\xa0\u2009\u202f"
_WITH_DOTS = _SEPARATORS + "."
_LETTER_VALUES = {letter: str(value) for value, letter in enumerate(ascii_uppercase, start=10)}
_BBAN_CLASSES = {"n": "[0-9]", "a": "[A-Z]", "c": "[A-Z0-9]"}

_LABEL = r"[\p{L}\p{N}](?:[\p{L}\p{M}\p{N}-]*[\p{L}\p{M}\p{N}])?"
_MAILBOX_WORD = r"[\p{L}\p{M}\p{N}!#$%&'*+/=?^_`{|}~-]+"
_EMAIL = (
    rf"^{_MAILBOX_WORD}(?:\.{_MAILBOX_WORD})*"
    rf"@(?:{_LABEL}\.)+(?:[\p{{L}}\p{{M}}]{{2,}}|xn--[a-z0-9-]+)$"
)
_URL = (
    rf"^(?i:https?|ftps?)://(?:[^\s/?#@]+@)?(?:{_LABEL}(?:\.{_LABEL})*\.?|\[[0-9A-Fa-f:.]+\])"
    r"(?::[0-9]{1,5})?(?:[/?#][^\s<>]*)?$"
)

_DUNS = "^[0-9]{2}[- ]?[0-9]{3}[- ]?[0-9]{4}$"

_SAFE = "[0-9A-Z:_.]"
IRDI_AUTHORITY = (
    rf"[0-9]{{4}}-{_SAFE}{{1,35}}"
    rf"(?:-{_SAFE}{{1,35}}(?:-[0-9A-Z](?:-{_SAFE}{{1,70}})?|--{_SAFE}{{1,70}})?"
    rf"|--{_SAFE}{{1,70}}|---{_SAFE}{{1,70}})?"
)
_IRDI = rf"^{IRDI_AUTHORITY}#[0-9A-Z]{{2}}-{_SAFE}{{1,131}}#[0-9]{{1,10}}$"


def is_irdi(text: str) -> bool:
    return re.fullmatch(_IRDI, text) is not None


@dataclass(frozen=True)
class ValueFormat:
    """A format tells whether a text is a well-formed identifier or address of some kind."""

    described: str
    """A finding says that the value "is not" this, such as "a valid IBAN"."""
    test: Callable[[pl.Series], pl.Series]
    """This tells for each clean text whether it is right. A null must stay null."""
    separators: str = ""
    """Only an identifier has any. They part the groups of its print form."""
    width: int = 0
    """Zeros in front, up to this length, leave it the same identifier."""

    def is_right(self, text: pl.Expr) -> pl.Expr:
        return text.map_batches(self.test, pl.Boolean, is_elementwise=True)

    def compact(self, text: pl.Expr) -> pl.Expr:
        """Give an identifier's electronic form. A text of nothing but separators stays."""
        if not self.separators:
            return text
        return pl.coalesce(_compact(text, self.separators).replace("", None), text)

    def comparable(self, text: pl.Expr) -> pl.Expr:
        """Give what all spellings of one identifier have in common."""
        return (
            self.compact(text).str.pad_start(self.width, "0") if self.width else self.compact(text)
        )


def _compact(texts: Texts, separators: str = _SEPARATORS) -> Texts:
    replacements = {letter.lower(): letter for letter in ascii_uppercase}
    return texts.str.replace_many(replacements | dict.fromkeys(separators, ""))


def _mod97(codes: pl.Series) -> pl.Series:
    """Compute ISO 7064's remainder, 16 digits at a time so that it fits 64 bits."""
    digits = codes.str.replace_many(_LETTER_VALUES).str.head(80)
    longest = digits.str.len_bytes().max()
    pieces = -(-longest // 16) if isinstance(longest, int) and longest else 1
    padded = digits.str.pad_start(16 * pieces, "0")
    remainder = pl.zeros(len(codes), pl.Int64, eager=True)
    for piece in range(pieces):
        number = padded.str.slice(16 * piece, 16).cast(pl.Int64, strict=False)
        remainder = (remainder * 10**16 + number) % 97
    return remainder


def _has_check_digits(codes: pl.Series) -> pl.Series:
    """Test by ISO 7064, which computes 02 to 98: 00, 01 and 99 are wrong, though they leave 1."""
    return (_mod97(codes) == 1) & ~codes.str.tail(2).is_in(["00", "01", "99"])


@cache
def _iban_layouts() -> str:
    """Build one pattern for every country's layout in the IBAN registry, which stdnum ships."""
    from stdnum import numdb

    layouts = []
    for _length, country, _last, facts, _children in numdb.get("iban").prefixes:
        fields = re.findall(r"(\d+)!([nac])", facts["bban"])
        account = "".join(f"{_BBAN_CLASSES[kind]}{{{size}}}" for size, kind in fields)
        layouts.append(f"{country}[0-9]{{2}}{account}")
    return f"^(?:{'|'.join(layouts)})$"


def has_iban_layout(texts: pl.Series) -> pl.Series:
    return _compact(texts, _WITH_DOTS).str.contains(_iban_layouts())


def _is_iban(texts: pl.Series) -> pl.Series:
    codes = _compact(texts, _WITH_DOTS)
    rotated = codes.str.slice(4) + codes.str.head(4)
    return codes.str.contains(_iban_layouts()) & _has_check_digits(rotated)


def _is_lei(texts: pl.Series) -> pl.Series:
    codes = _compact(texts)
    return codes.str.contains("^[A-Z0-9]{18}[0-9]{2}$") & _has_check_digits(codes)


def _is_gtin(texts: pl.Series) -> pl.Series:
    codes = _compact(texts)
    number = codes.cast(pl.Int64, strict=False)
    total = pl.zeros(len(codes), pl.Int64, eager=True)
    for place in range(14):
        total += number // 10**place % 10 * (3 if place % 2 else 1)
    return codes.str.contains("^(?:[0-9]{8}|[0-9]{12,14})$") & (total % 10 == 0)


def _is_bic(texts: pl.Series) -> pl.Series:
    import pycountry

    # SWIFT gives Kosovo a code that ISO 3166 has not.
    countries = "|".join(["XK", *(country.alpha_2 for country in pycountry.countries)])
    layout = f"^[A-Z0-9]{{4}}(?:{countries})[A-Z0-9]{{2}}(?:[A-Z0-9]{{3}})?$"
    return _compact(texts).str.contains(layout)


def _is_eu_vat(texts: pl.Series) -> pl.Series:
    """Let stdnum test each distinct value, since every member state has its own algorithm."""
    from stdnum.eu import vat

    return map_distinct(texts, vat.is_valid, pl.Boolean())


def _matches(pattern: str, texts: pl.Series) -> pl.Series:
    return texts.str.contains(pattern)


IBAN = ValueFormat("a valid IBAN", _is_iban, _WITH_DOTS)
BIC = ValueFormat("a valid BIC", _is_bic, _SEPARATORS)
LEI = ValueFormat("a valid LEI", _is_lei, _SEPARATORS)
GTIN = ValueFormat("a valid GTIN", _is_gtin, _SEPARATORS, width=14)
EU_VAT = ValueFormat("a valid EU VAT number", _is_eu_vat, _WITH_DOTS + "/")
DUNS = ValueFormat("a D-U-N-S number", partial(_matches, _DUNS), _SEPARATORS)
EMAIL = ValueFormat("an email address", partial(_matches, _EMAIL))
URL = ValueFormat("a web address", partial(_matches, _URL))
IRDI = ValueFormat("an IRDI", partial(_matches, _IRDI))
PHONE = ValueFormat("a valid phone number with a country code", are_phones)


def _test(plug_in: PlugIn, test: Callable[[pl.Series], pl.Series], texts: pl.Series) -> pl.Series:
    outcomes = test(texts)
    plug_in.require("its result", outcomes, pl.Series, "a Polars Series")
    plug_in.require_outcomes(outcomes, len(texts))
    return pl.select(pl.when(texts.is_not_null()).then(outcomes)).to_series()


FORMATS = Registry(Interface("fcd.formats", "format", ValueFormat, "test", _test, RuleError))
