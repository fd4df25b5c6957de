"""Spark 2, and later ones in their legacy mode, count days before 1582 in the Julian calendar."""

from collections.abc import Mapping

import polars as pl

# These are days from 1970.
_FIRST_GREGORIAN_DAY, _JULIAN_MARCH_OF_YEAR_0 = -141_427, -719_470
_DAYS_OF_FOUR_YEARS = 1461


def is_julian(metadata: Mapping[str, str], *, is_int96: bool) -> bool:
    version = metadata.get("org.apache.spark.version", "")
    if is_int96:
        return version.startswith(("2.", "3.0.")) or "org.apache.spark.legacyINT96" in metadata
    return version.startswith("2.") or "org.apache.spark.legacyDateTime" in metadata


def as_written(value: pl.Expr) -> pl.Expr:
    """Give a date or a timestamp the year, month and day that it has in the Julian calendar."""
    day = value.cast(pl.Date).cast(pl.Int64)
    year = (4 * (day - _JULIAN_MARCH_OF_YEAR_0) + 3) // _DAYS_OF_FOUR_YEARS
    ahead = pl.when(day < _FIRST_GREGORIAN_DAY).then(year // 100 - year // 400 - 2).otherwise(0)
    return value.dt.offset_by(pl.format("{}d", -ahead))
