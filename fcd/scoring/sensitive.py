"""Which values must be masked: those of sensitive terms, also where they have slipped."""

from collections.abc import Hashable, Iterator, Mapping, Sequence

import polars as pl

from fcd.expressions.terms import Term
from fcd.scoring.program import Program
from fcd.tables.table import LACKING, SURPLUS, Column, Shape
from fcd.values.identifiers import FORMATS
from fcd.values.text import as_json_array

MASK = "***"


def shown(program: Program, terms: Sequence[Term]) -> pl.Expr:
    """Give the terms' values as they came, with a mask for each that is or may be sensitive."""
    texts = []
    for term in terms:
        repeated = program.steps.is_repeated(term.original)
        text = as_json_array(term.original) if repeated else term.original
        if (condition := is_secret(program, term)) is not None:
            text = pl.when(term.present & condition).then(pl.lit(MASK)).otherwise(text)
        texts.append(text)
    if len(texts) == 1:
        return texts[0]
    return pl.concat_str([text.fill_null("") for text in texts], separator=" + ")


def is_secret(program: Program, term: Term) -> pl.Expr | None:
    """Tell in which records the term's value must be masked. None stands for none of them."""
    if program.is_sensitive(term):
        return pl.lit(True)
    suspects = misplaced(program.shape, [program])
    own = [suspects[each] for each in suspects if each in (term.identity, *term.sources)]
    return pl.any_horizontal(own) if own else None


def misplaced(shape: Shape, programs: Sequence[Program]) -> dict[Hashable, pl.Expr]:
    """By a column's key, tell in which rows it may hold the value of a sensitive term.

    Surplus cells may have pushed one anywhere, and lacking cells move one to the left. A workbook
    lacks no cell, so there only the format gives it away, in a row that ends with an empty cell.
    """
    sensitive = {each for program in programs for each in program.sensitive}
    if not sensitive:
        return {}
    sent = [column for column in shape.columns if not column.is_added]
    formats = _formats(programs)
    secret = [column for column in sent if column.key in sensitive]

    def signs(column: Column) -> Iterator[pl.Expr]:
        later = [each for each in secret if each.position > column.position]
        if shape.has_surplus:
            yield pl.col(SURPLUS).is_not_null()
        if later and shape.has_short_rows:
            yield pl.col(LACKING) >= min(each.position for each in later) - column.position
        theirs = {name for each in later for name in formats.get(each.key, ())}
        for name in () if column.repeated else sorted(theirs - formats.get(column.key, set())):
            value = pl.when(pl.col(sent[-1].key).is_null()).then(pl.col(column.key))
            yield FORMATS[name].is_right(value.str.strip_chars())

    found = {column.key: list(signs(column)) for column in shape.columns}
    return {key: pl.any_horizontal(own).fill_null(False) for key, own in found.items() if own}


def _formats(programs: Sequence[Program]) -> Mapping[Hashable, set[str]]:
    formats: dict[Hashable, set[str]] = {}
    for side in (side for program in programs for side in program.sides):
        for rule in side.party.rules.rules:
            if setting := rule.settings.get("format"):
                term = side.scope.named(rule.terms[0])
                formats.setdefault(term.identity, set()).add(setting.choice(FORMATS, "format"))
    return formats
