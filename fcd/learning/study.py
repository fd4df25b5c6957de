"""A study holds the sampled values as the fixes so far have left them, beside the examples."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from fcd.learning.likeness import is_placeholder
from fcd.learning.rows import counts_of
from fcd.profiling.sensitivity import ColumnMasking
from fcd.tables.table import Column


@dataclass(eq=False)
class LearntFix:
    column: Column
    document: dict[str, Any]
    """This is the item of `fix`."""
    purpose: str
    changes: int
    """It changes so many cells of the sample."""
    examples: dict[int, tuple[str, str]]
    """It changes these examples, by their number from 0, from one text to another."""
    joins: Column | None = None
    """It moves values to or from this column."""
    further: Sequence[dict[str, Any]] = ()
    """These items follow the first, and count with it."""


@dataclass
class Study:
    values: pl.DataFrame
    places: list[int]
    """The examples stand here among the values."""
    right: Mapping[Column, list[str]]
    maskings: Mapping[Column, ColumnMasking]
    secrets: frozenset[str]
    """These are the examples' sensitive values."""
    fixes: list[LearntFix] = field(default_factory=list)

    def now(self, column: Column) -> list[str]:
        return self.values[column.key].gather(self.places).to_list()

    def pairs(self, column: Column) -> list[tuple[str, str]]:
        return list(zip(self.now(column), self.right[column], strict=True))

    def wrong(self, column: Column) -> list[tuple[str, str]]:
        return [(now, right) for now, right in self.pairs(column) if now != right]

    def counts(self, column: Column) -> dict[str, int]:
        return counts_of(self.values[column.key])

    def may_quote(self, column: Column, texts: Iterable[str]) -> bool:
        """Tell whether a rule may show these values of the column, or these parts of values."""
        telling = (text for text in texts if re.search(r"\w", text) and not is_placeholder(text))
        hides = self.maskings[column].hides
        return not any(hides(each) or any(s in each for s in self.secrets) for each in telling)

    def add(
        self,
        column: Column,
        document: dict[str, Any],
        purpose: str,
        change: Callable[[str], str] | pl.Expr,
        joins: Column | None = None,
    ) -> None:
        """Make a fix in the sample, and note what it has changed."""
        old, before = self.values[column.key], self.now(column)
        if not isinstance(change, pl.Expr):
            distinct = old.unique()
            new = pl.Series([change(text) for text in distinct.to_list()], dtype=pl.String)
            change = pl.col(column.key).replace(distinct, new)
        self.values = self.values.with_columns(change.alias(column.key))
        pairs = enumerate(zip(before, self.now(column), strict=True))
        examples = {number: pair for number, pair in pairs if pair[0] != pair[1]}
        changes = int((self.values[column.key] != old).sum())
        self.fixes.append(LearntFix(column, document, purpose, changes, examples, joins))

    def add_map(self, column: Column, changes: Mapping[str, str], purpose: str) -> None:
        """Add a map of the values that may be shown, of which none leads to another."""
        kept = {
            was: now
            for was, now in changes.items()
            if now not in changes and len(was + now) <= 500 and self.may_quote(column, (was, now))
        }
        if kept:
            document = {"map": dict(sorted(kept.items(), key=lambda pair: pair[::-1]))}
            self.add(column, document, purpose, lambda text: kept.get(text, text))


def sql_name(column: Column) -> str:
    from sqlglot.tokens import Tokenizer  # sqlglot is slow to load

    name = column.name.strip()
    is_plain = (
        re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) and name.upper() not in Tokenizer.KEYWORDS
    )
    return name if is_plain else '"{}"'.format(name.replace('"', '""'))


def sql_text(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


def sql_among(column: Column, texts: Collection[str], *, negated: bool = False) -> str:
    listed = ", ".join(map(sql_text, sorted(texts)))
    # A term with a type would be compared in that type, which a wrong value may not have.
    is_text = not negated and all(each[:1].isalpha() for each in texts)
    term = sql_name(column) if is_text else f"CAST({sql_name(column)} AS TEXT)"
    return f"{term} {'NOT IN' if negated else 'IN'} ({listed})"
