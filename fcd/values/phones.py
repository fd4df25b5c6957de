"""Phone numbers are tested, and written in E.164, by the numbering plans of phonenumbers."""

import re
from collections.abc import Sequence
from functools import lru_cache

import polars as pl

from fcd.values.text import map_distinct

# phonenumbers would skip a text around the number, and read letters as keys.
_NUMBER = re.compile(
    r"(?P<number>\(?\+?[0-9\s()./\-\u2010-\u2015]{3,40})"
    r"(?P<extension>[,;]? ?(?:x|ext[.=]?|#) ?[0-9]{1,7})?",
    re.IGNORECASE,
)
_FROM_ABROAD = re.compile(r"^\(?00")


def is_region(code: str) -> bool:
    import phonenumbers

    return code in phonenumbers.SUPPORTED_REGIONS


def are_phones(texts: pl.Series) -> pl.Series:
    """Tell for each text whether it is a phone number with its country code."""
    return map_distinct(texts, lambda text: _read(text, "") is not None, pl.Boolean())


def in_e164(text: pl.Expr, region: pl.Expr, *, drops_extension: bool = False) -> pl.Expr:
    """Write each valid number in E.164, and give null for any other text.

    E.164 has no place for an extension, so such a number gives null too, unless that may be lost.
    """

    def write(place_and_text: str) -> str | None:
        place, _, number = place_and_text.partition("\0")
        found = _read(number, place)
        return found[0] if found and (drops_extension or not found[1]) else None

    def of_columns(columns: Sequence[pl.Series]) -> pl.Series:
        texts, regions = columns
        return map_distinct(regions.fill_null("") + "\0" + texts, write, pl.String())

    return pl.map_batches([text, region], of_columns, pl.String, is_elementwise=True)


def _read(text: str, region: str) -> tuple[str, bool] | None:
    """Give the number in E.164, and whether it has an extension."""
    if (parts := _NUMBER.fullmatch(text)) is None:
        return None
    first, slash, _ = parts["number"].rpartition("/")
    if slash and _read(first.strip(), region):  # a second number or extension follows
        return None
    number = _FROM_ABROAD.sub("+", parts["number"])
    # Where a region has a prefix of its own for calls abroad, such as 0011, that goes first.
    local = _valid(parts["number"], region) if region and "+" not in parts["number"] else None
    written = local or _valid(number, "")
    return (written, bool(parts["extension"])) if written else None


@lru_cache(maxsize=2**17)  # a batch's numbers are read as sent, to clean them, and as cleaned
def _valid(number: str, region: str) -> str | None:
    import phonenumbers

    try:
        parsed = phonenumbers.parse(number, region or None)
    except phonenumbers.NumberParseException:
        return None
    if parsed.extension or not phonenumbers.is_valid_number(parsed):
        return None
    return phonenumbers.format_number(parsed, phonenumbers.PhoneNumberFormat.E164)
