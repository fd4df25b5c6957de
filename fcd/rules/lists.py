"""A reference list holds the rows that `source` allows."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import cache, cached_property

import polars as pl

from fcd.values.text import cleaned

# Each is a collection of pycountry's, and the field that holds the code.
BUILT_IN = {
    "iso3166-1": ("countries", "alpha_2"),
    "iso3166-2": ("subdivisions", "code"),
    "iso4217": ("currencies", "alpha_3"),
    "iso639-1": ("languages", "alpha_2"),
}


class ReferenceList:
    """The rows are distinct, sorted and in the form that checks see. One with a gap is left out."""

    def __init__(self, rows: pl.DataFrame) -> None:
        names = [str(position) for position in range(rows.width)]
        rows = pl.DataFrame(dict(zip(names, rows.get_columns(), strict=True)))
        clean = rows.select(cleaned(pl.col(name)).alias(name) for name in names)
        self.rows = clean.filter(pl.all_horizontal(pl.all() != "")).unique().sort(pl.all())

    @classmethod
    def of(cls, rows: Iterable[Sequence[str]], width: int) -> "ReferenceList":
        schema = {str(position): pl.String for position in range(width)}
        return cls(pl.DataFrame(list(rows), schema=schema, orient="row"))

    @classmethod
    def of_codes(cls, codes: Sequence[str]) -> "ReferenceList":
        return cls(pl.DataFrame({"code": list(codes)}, {"code": pl.String}))

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.rows.write_ndjson().encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ReferenceList) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)


@cache
def built_in_list(name: str) -> ReferenceList:
    import pycountry

    collection, field = BUILT_IN[name]
    codes = [getattr(entry, field, None) for entry in getattr(pycountry, collection)]
    return ReferenceList(pl.DataFrame({"code": codes}))
