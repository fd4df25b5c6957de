"""A quantity is a number with a unit, such as `1 1/2 inch`. Many are read at once.

The number stays text, so that it is read like any other. Each distinct unit is resolved once.
"""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from math import gcd

import polars as pl

from fcd.values.text import map_distinct, map_where
from fcd.values.unit_spellings import LONGEST, Unit
from fcd.values.units import conversion

QUANTITY = pl.Struct(
    {
        "number": pl.String,
        "spellings": pl.String,
        "has_unit": pl.Boolean,
        "is_fraction": pl.Boolean,
        "factor": pl.Float64,
        "offset": pl.Float64,
        "fault": pl.String,
    }
)
"""`spellings` joins those of the value's unit, and `has_unit` says that the value holds one."""

_JOINT = "\0"
_DIGITS, _DECIMALS_OF_A_DEGREE = 15, 10
_VULGAR = "¼-¾⅐-⅞"
_PLAIN_UNIT = r"^(?:$| ?(?:[\p{L}&&[^eE]]|[eE]\p{L}|[°%\"]))"
_NUMBER_AND_UNIT = (
    r"(?s)^([-+\u2212(]?[0-9.,]*(?:[ '\u2019\xa0\u202f\u2009][0-9]{3}[0-9.,]*)*"
    r"(?:[eE][+-]?[0-9]+)?(?:[-\u2013\u2014)]{1,2}(?:\s|$))?)[\s-]*([^-\d\s.,].*|1/\D.*|)$"
)
_HAS_FRACTION = rf"^[-+\u2212]?[0-9\s-]{{0,14}}(?:[0-9][/\u2044][0-9]|[{_VULGAR}])"
_FRACTION = re.compile(
    r"([-+\u2212]?) ?(?:([0-9]{1,9})[\s-]{1,3})?([0-9]{1,2})[/\u2044]([0-9]{1,2})"
    r"[\s-]{0,3}([^-\d\s.,].*)?"
)
_DENOMINATORS = (2, 3, 4, 5, 8, 10, 16, 32, 64)
_PARTS = pl.Schema({"number": pl.String(), "unit": pl.String(), "parts": pl.UInt8()})


def split_quantities(texts: pl.Series) -> pl.DataFrame:
    """Split each text into its `number` and its `unit`, which is empty for a bare number.

    A fraction gives its numerator as the number, and its denominator in `parts`.
    """
    rest = texts.str.strip_chars_start("0123456789.,")
    length = texts.str.len_bytes() - rest.str.len_bytes()
    split = pl.DataFrame({"number": texts.str.head(length), "unit": rest.str.strip_prefix(" ")})
    split = split.with_columns(parts=pl.lit(1, pl.UInt8))
    endings = rest.unique().drop_nulls()
    if (odd := endings.filter(~endings.str.contains(_PLAIN_UNIT))).is_empty():
        return split
    places = rest.is_in(odd.implode()).arg_true()
    others = _split_by_pattern(texts.gather(places))
    return pl.DataFrame([each.scatter(places, others[each.name]) for each in split])


def read_quantities(
    wanted: Unit, texts: pl.Series, *stated: pl.Series, bare: Unit | None = None
) -> pl.Series:
    """Give each text as a `QUANTITY`. Its unit may also be `stated` in columns beside it.

    A number that has none is in the unit `bare`, or else in the wanted one.
    """
    usual = (bare.name,) if bare and bare != wanted else ()
    split = split_quantities(texts)
    joined = split["unit"].fill_null("")
    for column in stated:
        joined += _JOINT + column.fill_null("")
    distinct = joined.unique()
    found = [conversion(spellings_in(each) or usual, wanted) for each in distinct]
    conversions = {
        "factor": pl.Series([float(each.factor) for each in found], dtype=pl.Float64),
        "offset": pl.Series([float(each.offset) for each in found], dtype=pl.Float64),
        "fault": pl.Series([each.fault and each.fault.value for each in found], dtype=pl.String),
    }
    each = pl.DataFrame(conversions)[joined.cast(pl.Enum(distinct)).to_physical()]
    return pl.DataFrame(
        {
            "number": split["number"],
            "spellings": joined,
            "has_unit": split["unit"] != "",
            "is_fraction": split["parts"] > 1,
            "factor": each["factor"] / split["parts"],
            "offset": each["offset"],
            "fault": each["fault"],
        }
    ).to_struct()


def spellings_in(joined: str) -> tuple[str, ...]:
    return tuple(each[: LONGEST + 1] for each in joined.split(_JOINT, 3) if each)


def is_unchanged(quantity: pl.Expr) -> pl.Expr:
    """Tell whether the number is already the one in the wanted unit."""
    field = quantity.struct.field
    return (field("factor") == 1) & (field("offset") == 0) & field("fault").is_null()


def converted(number: pl.Expr, quantity: pl.Expr) -> pl.Expr:
    """Give a quantity's number in the wanted unit, or null.

    It is rounded to the digits that a float is sure of, so 212 °F is exactly 100 °C.
    """
    field = quantity.struct.field
    scaled = number * field("factor")
    # A sum loses its last digits where the two parts nearly cancel.
    moved = (scaled + field("offset")).round(_DECIMALS_OF_A_DEGREE) + 0.0
    result = pl.when(field("offset") == 0).then(scaled).otherwise(moved).round_sig_figs(_DIGITS)
    is_sound = field("fault").is_null() & scaled.is_finite()
    return pl.when(is_unchanged(quantity)).then(number).when(is_sound).then(result)


def in_digits(numbers: pl.Series) -> pl.Series:
    """Write numbers with a decimal point, and without an exponent."""
    texts = numbers.cast(pl.String).str.strip_suffix(".0").replace("-0", "0")

    def in_full(found: pl.Series) -> pl.Series:
        return map_distinct(found, lambda text: f"{Decimal(text):f}", pl.String())

    return map_where(texts, texts.str.contains("e", literal=True), in_full).fill_null(texts)


def _split_by_pattern(texts: pl.Series) -> pl.DataFrame:
    number, unit = texts.str.extract_groups(_NUMBER_AND_UNIT).struct.unnest()
    split = pl.DataFrame({"number": number.str.strip_chars_end(), "unit": unit})
    split = split.with_columns(parts=pl.lit(1, pl.UInt8))
    places = texts.str.contains(_HAS_FRACTION).arg_true()
    if places.is_empty():
        return split
    written = texts.gather(places)
    distinct = written.unique()
    read = pl.DataFrame(list(map(_fraction, distinct)), _PARTS, orient="row")
    fractions = read[written.cast(pl.Enum(distinct)).to_physical()]
    return pl.DataFrame([each.scatter(places, fractions[each.name]) for each in split])


def _fraction(text: str) -> Sequence[str | int | None]:
    """Read a usual fraction in its lowest terms. `230/400 V` and `8/16 GB` are two values."""
    text = re.sub(f"[{_VULGAR}]", lambda sign: " " + unicodedata.normalize("NFKC", sign[0]), text)
    if found := _FRACTION.fullmatch(text):
        sign, whole, above, below = found[1], int(found[2] or 0), int(found[3]), int(found[4])
        is_small = above < (below if whole else max(below, 10))
        if below in _DENOMINATORS and is_small and gcd(above, below) == 1:
            return f"{sign}{whole * below + above}", found[5] or "", below
    return None, "", 1
