"""A value type is a type that a term can be given, with the readings that a text has under it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import polars as pl

from fcd.values.dates import MOMENT, read_dates, read_moments, respell_dates
from fcd.values.numbers import read_integers, read_numbers, respell_numbers

_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "0"], False),
}
# A spreadsheet or a person writes these in another language. They are repaired, and not read.
_FOREIGN_TRUTHS = {
    **dict.fromkeys(["wahr", "vrai", "verdadero", "vero", "waar", "ja", "oui", "sí", "sì"], True),
    **dict.fromkeys(["falsch", "faux", "falso", "onwaar", "nein", "non", "nee"], False),
}


@dataclass(frozen=True)
class ValueType:
    """A type's `read` gives a text's two readings, or only the one that a spelling asks for."""

    name: str
    described: str
    dtype: pl.DataType
    read: Callable[[pl.Series, str | None], tuple[pl.Series, pl.Series]]
    respell: Callable[[pl.Series, str | None], pl.Series]
    """This writes each text in the given spelling or the standard one, or gives null if unsure."""
    option: str | None = None
    """This rule key names the spelling."""
    exact_spelling: str | None = None
    """Typed cells and bounds have this spelling."""

    def readings(self, text: pl.Expr, spelling: str | None) -> pl.Expr:
        """Give a struct of `first` and `second`: equal if one reading fits, null if none does."""
        both = pl.Struct({"first": self.dtype, "second": self.dtype})
        return text.map_batches(partial(self._readings, spelling), both, is_elementwise=True)

    def constant(self, text: str, spelling: str | None = None) -> pl.Expr | None:
        """Read a rule's value in the exact spelling, else in the data's. Give None if unclear."""
        for attempt in (self.exact_spelling, spelling):
            first, second = self._readings(attempt, pl.Series([text])).struct.unnest().row(0)
            if first is not None and first == second:
                return pl.lit(first, self.dtype)
        return None

    def fits(self, text: str, spelling: str | None = None) -> bool:
        """Tell whether a value written in a rule has some reading, however unclear."""
        attempts = (self._readings(each, pl.Series([text])) for each in (None, spelling))
        return any(both.struct.field("first").count() for both in attempts)

    def respelt(self, texts: pl.Series, spelling: str | None, are_exact: pl.Series) -> pl.Series:
        """Do as `respell`, where some texts were typed at their source and have one reading."""
        written = self.respell(texts, spelling)
        if self.exact_spelling is None or not are_exact.any():
            return written
        exactly = self.respell(texts, self.exact_spelling)
        exactly = exactly.str.replace(".", spelling or ".", literal=True)
        return exactly.zip_with(are_exact.fill_null(False), written)

    def _readings(self, spelling: str | None, texts: pl.Series) -> pl.Series:
        first, second = self.read(texts, spelling)
        both = {"first": first.fill_null(second), "second": second.fill_null(first)}
        return pl.DataFrame(both).to_struct()


def _read_booleans(texts: pl.Series, _spelling: str | None) -> tuple[pl.Series, pl.Series]:
    only = texts.str.to_lowercase().replace_strict(_TRUTHS, default=None, return_dtype=pl.Boolean)
    return only, only


def _respell_booleans(texts: pl.Series, _spelling: str | None) -> pl.Series:
    truths = _TRUTHS | _FOREIGN_TRUTHS
    found = texts.str.to_lowercase().replace_strict(truths, default=None, return_dtype=pl.Boolean)
    return found.cast(pl.String)


_respell_integers = partial(respell_numbers, whole=True)
_respell_days = partial(respell_dates, with_time=False)
_respell_moments = partial(respell_dates, with_time=True)

INTEGER = ValueType(
    "integer", "a whole number", pl.Int128(), read_integers, _respell_integers, "decimal", "."
)
NUMBER = ValueType(
    "number", "a number", pl.Float64(), read_numbers, respell_numbers, "decimal", "."
)
DATE = ValueType("date", "a date", pl.Date(), read_dates, _respell_days, "date_format")
DATETIME = ValueType(
    "datetime", "a date and time", MOMENT, read_moments, _respell_moments, "date_format"
)
BOOLEAN = ValueType("boolean", "true or false", pl.Boolean(), _read_booleans, _respell_booleans)

TYPES = {each.name: each for each in (INTEGER, NUMBER, DATE, DATETIME, BOOLEAN)}
