"""Encoding gives each column its concept; decoding gives it the receiver's term and values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from fcd.errors import VocabularyError
from fcd.expressions.naming import refuse_shared
from fcd.lexicon import Gap, GapKind, owner_of, refuse_if_strict, term_in, value_map
from fcd.scoring.outputs import Values
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.tables.deletions import is_mark
from fcd.tables.table import DELETE, ENTITY_TERMS, OWN_COLUMNS, Column, Shape
from fcd.values.text import cleaned, name_key


@dataclass(frozen=True)
class Decoding:
    """A decoding gives a result's columns the receiver's names and values."""

    columns: tuple[Column, ...]
    values: Values
    """These are the columns whose values change."""


def encode(plan: Plan, shape: Shape) -> Shape:
    sender = plan.sender
    if sender is None:
        return replace(shape, is_encoded=True)
    # A name that only the receiver knows arrives as the receiver's term. So it is checked as that
    # concept, or a sender could slip a value past the rules by using the receiver's name for it.
    receiver = plan.receiver or sender
    columns = [
        replace(each, concept=sender.concept_of(each.name) or receiver.concept_of(each.name))
        for each in shape.columns
    ]
    holders: dict[str, Column] = {}
    for column in columns:
        if column.concept and (first := holders.setdefault(column.concept, column)) is not column:
            both = f"the columns '{first.name}' and '{column.name}'"
            raise VocabularyError(f"{both} both mean the concept {column.concept}; send one")
    return replace(shape, columns=tuple(columns), is_encoded=True)


def decode(program: Program) -> Decoding:
    receiver = program.plan.receiver
    if receiver is None:
        return Decoding(program.columns, {})
    named = [(term_in(receiver, each.concept, each.name), each) for each in program.columns]
    refuse_shared(((name_key(name), (name, each)) for name, each in named), receiver.vocabulary)
    for name, column in named:
        if name_key(name) in (*OWN_COLUMNS, DELETE) and not is_mark(column.name):
            raise VocabularyError(f"the column '{column.name}' would take FCD's own name '{name}'")
    values = {
        key: _mapped(output.column, value, changes)
        for output in program.outputs
        if (changes := value_map(output.lexicon, receiver, output.column.concept))
        for key, value in output.values.items()
    }
    return Decoding(tuple(replace(column, name=name) for name, column in named), values)


def examine(plan: Plan, shape: Shape) -> tuple[Program, list[Gap]]:
    """Refuse what cannot be translated, and list the terms that will travel untranslated."""
    program = Program(plan, encode(plan, shape))
    decode(program)
    gaps = list(dict.fromkeys(_gaps(plan, program.shape)))
    refuse_if_strict(gaps, [plan.sender, plan.receiver])
    return program, gaps


def _gaps(plan: Plan, shape: Shape) -> Iterator[Gap]:
    sender, receiver = plan.sender, plan.receiver
    for column in shape.columns:
        name = column.name.strip()
        if is_mark(name):  # a file that is cleaned keeps this column, which is no term
            continue
        if name in ENTITY_TERMS:  # these are FCD's own, and alike in every vocabulary
            continue
        if sender and not sender.concept_of(name):
            yield sender.gap_for(name)
        if receiver is None or column.concept in receiver.terms:
            continue
        if column.concept and owner_of(column.concept) != column.concept:
            continue  # an attribute shares its term's fate
        if column.concept is not None:
            yield Gap(receiver.vocabulary, name, GapKind.NAMELESS, column.concept)
        # The name arrives as it is. The receiver's stewards hear of it if no others do.
        elif (receiver.strict or not sender) and not receiver.concept_of(name):
            yield receiver.gap_for(name)


def _mapped(column: Column, value: pl.Expr, changes: Mapping[str, str]) -> pl.Expr:
    """Map the values. One that the map does not hold stays exactly as it came."""

    def mapped(text: pl.Expr) -> pl.Expr:
        return pl.coalesce(cleaned(text).replace_strict(changes, default=None), text)

    return value.list.eval(mapped(pl.element())) if column.repeated else mapped(value)
