"""Encoding gives each column its concept; decoding gives it the receiver's term and values."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import polars as pl

from fcd.errors import VocabularyError
from fcd.expressions.naming import refuse_shared
from fcd.lexicon import Gap, GapKind, Lexicon, term_in, value_map
from fcd.scoring.plan import Plan
from fcd.scoring.program import Output, Program
from fcd.tables.table import OWN_COLUMNS, Column, Shape
from fcd.values.text import cleaned, name_key


@dataclass(frozen=True)
class Decoding:
    columns: tuple[Column, ...]
    values: Mapping[str, pl.Expr]
    """By key, the columns whose values change."""


def encode(plan: Plan, shape: Shape) -> Shape:
    sender = plan.sender
    if sender is None:
        return replace(shape, is_encoded=True)
    columns = [replace(each, concept=sender.concept_of(each.name)) for each in shape.columns]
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
        if name_key(name) in OWN_COLUMNS:
            raise VocabularyError(f"the column '{column.name}' would take FCD's own name '{name}'")
    values = {
        output.column.key: _mapped(output, changes)
        for output in program.outputs
        if (changes := value_map(output.lexicon, receiver, output.column.concept))
    }
    return Decoding(tuple(replace(column, name=name) for name, column in named), values)


def examine(plan: Plan, shape: Shape) -> tuple[Program, list[Gap]]:
    """Refuse what cannot be translated, and list the terms that will travel untranslated."""
    program = Program(plan, encode(plan, shape))
    decode(program)
    gaps = list(dict.fromkeys(_gaps(plan, program.shape)))
    strict = {each.vocabulary for each in (plan.sender, plan.receiver) if each and each.strict}
    refused = [str(gap) for gap in gaps if gap.vocabulary in strict]
    if refused:
        raise VocabularyError(f"a strict vocabulary refuses the message: {'; '.join(refused)}")
    return program, gaps


def _gaps(plan: Plan, shape: Shape) -> Iterator[Gap]:
    sender, receiver = plan.sender, plan.receiver
    for column in shape.columns:
        name = column.name.strip()
        if column.concept is not None:
            if receiver and column.concept not in receiver.terms:
                yield Gap(receiver.vocabulary, name, GapKind.NAMELESS, column.concept)
            continue
        if sender:
            yield _unknown(sender, name)
        # The name arrives as it is. The receiver's stewards hear of it if no others do.
        if receiver and (receiver.strict or not sender) and not receiver.concept_of(name):
            yield _unknown(receiver, name)


def _unknown(lexicon: Lexicon, name: str) -> Gap:
    kind = GapKind.INACTIVE if name_key(name) in lexicon.inactive else GapKind.UNKNOWN
    return Gap(lexicon.vocabulary, name, kind)


def _mapped(output: Output, changes: Mapping[str, str]) -> pl.Expr:
    """A value that the map does not hold stays exactly as it came."""

    def mapped(text: pl.Expr) -> pl.Expr:
        return pl.coalesce(cleaned(text).replace_strict(changes, default=None), text)

    if output.column.repeated:
        return output.value.list.eval(mapped(pl.element()))
    return mapped(output.value)
