"""A DataFrame gets back its texts as the checks saw them, in its own types and nesting."""

from dataclasses import dataclass

import polars as pl

from fcd.scoring.program import Program
from fcd.values.identifiers import ValueFormat
from fcd.values.text import cleaned, is_filled


@dataclass(frozen=True)
class CheckedTexts:
    """Checked texts are those of a typed column, cleaned on each call as the checks did."""

    terms: dict[str, tuple[tuple[str, ...], ValueFormat | None]]
    """Each term's name maps to its spellings of "no value", and in a key to its format."""

    @classmethod
    def of(cls, program: Program) -> "CheckedTexts":
        scope, formats = program.sides[0].scope, {t.identity: t.format for t in program.key}
        named = (output.column for output in program.outputs if output.checked)
        return cls({c.name: (scope.missing_of(c.name), formats.get(c.key)) for c in named})

    def __call__(self, column: pl.Series) -> pl.Series:
        """Give the column itself if nothing in it changes. An enum that changes becomes text."""
        if (value := self._in(pl.first(), column.dtype, column.name)) is None:
            return column
        checked = column.alias("").to_frame().select(value).to_series().alias(column.name)
        return column if checked.equals(column.cast(checked.dtype)) else checked

    def _in(self, value: pl.Expr, dtype: object, name: str) -> pl.Expr | None:
        match dtype:
            case pl.Struct():
                fields = [
                    found.alias(each.name)
                    for each in dtype.fields
                    if (found := self._in(pl.field(each.name), each.dtype, f"{name}/{each.name}"))
                    is not None
                ]
                return value.struct.with_fields(fields) if fields else None
            case pl.List() | pl.Array():
                if (item := self._in(pl.element(), dtype.inner, name)) is None:
                    return None
                return value.list.eval(item) if dtype == pl.List else value.arr.eval(item)
            case pl.Map():  # its keys stay, since they must be there and differ
                pairs = pl.List(pl.Struct({"value": dtype.value}))
                entries = self._in(value.map.entries(), pairs, name)
                return None if entries is None else entries.list.to_map()
            case pl.String() | pl.Categorical() | pl.Enum() if name in self.terms:
                missing, identifier = self.terms[name]
                text = cleaned(value.cast(pl.String))
                text = pl.when(is_filled(text, missing)).then(text)
                text = identifier.compact(text) if identifier else text
                return text.cast(dtype) if isinstance(dtype, pl.Categorical) else text
        return None
