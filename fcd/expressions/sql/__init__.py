"""The scalar SQL of `when`, `check` and `derive` is translated for Polars. No query is run.

sqlglot parses it, and a table of handlers builds the expression. That is how an untyped term gets
its type, and why no function can reach a file. A new function is a handler in one of the modules'
`HANDLERS`, with any unusual arguments named in `translator.py`.
"""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import polars as pl
import sqlglot
from sqlglot import exp

from fcd.expressions.sizes import NOTHING, RecordGrowth, Size
from fcd.expressions.sql import arithmetic, choices, logic, text_functions, time_functions
from fcd.expressions.sql.operand import Operand
from fcd.expressions.sql.translator import FindTerm, SqlTranslator
from fcd.expressions.steps import Steps
from fcd.expressions.terms import Readings, TextOrigin
from fcd.rules.document import Node
from fcd.values.types import BOOLEAN, ValueType

_HANDLERS = logic.HANDLERS | choices.HANDLERS | arithmetic.HANDLERS
_HANDLERS |= text_functions.HANDLERS | time_functions.HANDLERS
_MOST_STEPS = 1000


@dataclass(frozen=True)
class Texts(Readings):
    """The readings of a derived text come with its origins and its size."""

    origins: tuple[TextOrigin, ...] = ()
    size: Size = NOTHING


def normal_form(sql: Node) -> str:
    """Spell an expression so that spacing and the case of words make no difference."""
    with _within_the_stack(sql):
        return _parse(sql).sql(normalize=True, comments=False)


def names_in(sql: Node) -> list[str]:
    """Name the terms of an expression that FCD only passes on, so any scalar SQL will do."""
    with _within_the_stack(sql):
        return [column.name for column in _parse(sql).find_all(exp.Column)]


def meant_null(sql: Node) -> Node | None:
    """Give the condition under which an expression asks for NULL, and has not merely failed."""

    def condition(node: exp.Expr | None) -> exp.Expr:
        match node and node.unnest():
            case exp.Null():
                return exp.true()
            case exp.Nullif() as call:
                return exp.Paren(this=exp.EQ(this=call.this, expression=call.expression))
            case exp.If() as call:
                call.set("true", condition(call.args.get("true")))
                call.set("false", condition(call.args.get("false")))
                return call
            case exp.Case() as case:
                for branch in case.args["ifs"]:
                    branch.set("true", condition(branch.args.get("true")))
                case.set("default", condition(case.args.get("default")))
                return case
        return exp.false()

    with _within_the_stack(sql):
        tree = _parse(sql)
        return (
            replace(sql, value=condition(tree).sql()) if tree.find(exp.Null, exp.Nullif) else None
        )


def compile_condition(sql: Node, find_term: FindTerm, steps: Steps) -> Readings:
    def finish(translator: SqlTranslator, result: Operand) -> pl.Expr:
        if result.type is not BOOLEAN and not result.untyped:
            raise translator.error("it must be true or false, such as \"country = 'US'\"")
        return translator.convert(result, BOOLEAN)

    return _compile(sql, find_term, steps, finish)[0]


def compile_text(sql: Node, find_term: FindTerm, steps: Steps) -> tuple[Texts, ValueType | None]:
    """Give the expression's value as text, and its type if it computes one."""
    readings, result = _compile(sql, find_term, steps, SqlTranslator.text)
    texts = Texts(readings.each, readings.options, result.origins, result.size or NOTHING)
    # It is copied once when it is cleaned, and once when it is written.
    steps.growth[steps.texts_behind(texts.each)] += RecordGrowth(
        texts.size + texts.size, texts.size
    )
    return texts, None if result.term and not result.term.measure else result.type


def _compile(
    sql: Node,
    find_term: FindTerm,
    steps: Steps,
    finish: Callable[[SqlTranslator, Operand], pl.Expr],
) -> tuple[Readings, Operand]:
    """Translate once for every way to read the numbers and dates that the expression meets."""

    def translate(chosen: dict[str, int]) -> tuple[SqlTranslator, Operand, pl.Expr]:
        translator = SqlTranslator(sql, _HANDLERS, find_term, steps, chosen)
        result = translator.operand(tree)
        return translator, result, finish(translator, result)

    with _within_the_stack(sql):
        tree = _parse(sql)
        first, result, _ = translate({})
        options = sorted(first.open_options)
        ways = itertools.product((0, 1), repeat=len(options))
        translated = [translate(dict(zip(options, way, strict=True))) for way in ways]
    for translator, _, expression in translated:
        if steps.depth_of(expression) > _MOST_STEPS:
            raise sql.error(f"{sql.name} is nested too deeply, with the terms that it reads")
        steps.growth[steps.texts_behind([expression])] += RecordGrowth(translator.made)
        steps.guards += translator.guards
        steps.operations += translator.operations
    expressions = tuple(expression for _, _, expression in translated)
    return Readings(expressions, frozenset(options)), result


def _parse(sql: Node) -> exp.Expr:
    try:
        trees = [tree for tree in sqlglot.parse(sql.text()) if tree is not None]
    except sqlglot.ParseError as error:
        near = error.errors[0]["highlight"] if error.errors else ""
        cause = f"{sql.name} is not valid SQL near '{near}': {sql.text()}"
        raise sql.error(f"{cause}; put odd names in double quotes") from error
    except (sqlglot.TokenError, ValueError, IndexError) as error:
        raise sql.error(f"{sql.name} is not valid SQL: {sql.text()}; is a quote open?") from error
    if len(trees) != 1 or trees[0].find(exp.Query, exp.Table):
        raise sql.error(f"{sql.name} takes one scalar expression: no subquery, table or file")
    return trees[0]


@contextmanager
def _within_the_stack(sql: Node) -> Iterator[None]:
    try:
        yield
    except RecursionError as error:
        raise sql.error(f"{sql.name} is nested too deeply") from error
