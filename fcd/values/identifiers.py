"""The formats of `format:`. Each takes text and says whether it is right."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from string import ascii_uppercase

import polars as pl

from fcd.values.text import map_distinct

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
class Format:
    described: str
    test: Callable[[pl.Series], pl.Series]

    def is_right(self, text: pl.Expr) -> pl.Expr:
        return text.map_batches(self.test, pl.Boolean, is_elementwise=True)


def _compact(texts: pl.Series, separators: str = " -") -> pl.Series:
    """The electronic form of an identifier that may be in its print form."""
    replacements = {letter.lower(): letter for letter in ascii_uppercase}
    return texts.str.replace_many(replacements | dict.fromkeys(separators + "\xa0", ""))


def _mod97(codes: pl.Series) -> pl.Series:
    """ISO 7064's remainder, 16 digits at a time so that it fits 64 bits."""
    digits = codes.str.replace_many(_LETTER_VALUES).str.head(80)
    longest = digits.str.len_bytes().max()
    pieces = -(-longest // 16) if isinstance(longest, int) and longest else 1
    padded = digits.str.pad_start(16 * pieces, "0")
    remainder = pl.zeros(len(codes), pl.Int64, eager=True)
    for piece in range(pieces):
        number = padded.str.slice(16 * piece, 16).cast(pl.Int64, strict=False)
        remainder = (remainder * 10**16 + number) % 97
    return remainder


@cache
def _iban_layouts() -> str:
    """One pattern for every country's layout in the IBAN registry, which stdnum ships."""
    from stdnum import numdb

    layouts = []
    for _length, country, _last, facts, _children in numdb.get("iban").prefixes:
        fields = re.findall(r"(\d+)!([nac])", facts["bban"])
        account = "".join(f"{_BBAN_CLASSES[kind]}{{{size}}}" for size, kind in fields)
        layouts.append(f"{country}[0-9]{{2}}{account}")
    return f"^(?:{'|'.join(layouts)})$"


def has_iban_layout(texts: pl.Series) -> pl.Series:
    return _compact(texts, " -.").str.contains(_iban_layouts())


def _is_iban(texts: pl.Series) -> pl.Series:
    codes = _compact(texts, " -.")
    rotated = codes.str.slice(4) + codes.str.head(4)
    return codes.str.contains(_iban_layouts()) & (_mod97(rotated) == 1)


def _is_lei(texts: pl.Series) -> pl.Series:
    codes = _compact(texts)
    return codes.str.contains("^[A-Z0-9]{18}[0-9]{2}$") & (_mod97(codes) == 1)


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
    """Every member state has its own algorithm, so stdnum runs on each distinct value."""
    from stdnum.eu import vat

    return map_distinct(texts, vat.is_valid, pl.Boolean())


def _matches(pattern: str, texts: pl.Series) -> pl.Series:
    return texts.str.contains(pattern)


FORMATS = {
    "iban": Format("a valid IBAN", _is_iban),
    "bic": Format("a valid BIC", _is_bic),
    "lei": Format("a valid LEI", _is_lei),
    "gtin": Format("a valid GTIN", _is_gtin),
    "eu_vat": Format("a valid EU VAT number", _is_eu_vat),
    "duns": Format("a D-U-N-S number", partial(_matches, "^[0-9]{2}[- ]?[0-9]{3}[- ]?[0-9]{4}$")),
    "email": Format("an email address", partial(_matches, _EMAIL)),
    "url": Format("a web address", partial(_matches, _URL)),
    "irdi": Format("an IRDI", partial(_matches, _IRDI)),
}
