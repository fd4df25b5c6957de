"""Walks a SQL tree, and decides in which type each operand is read."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl
from sqlglot import exp

from fcd.errors import Place, RuleError
from fcd.expressions.steps import Steps
from fcd.expressions.terms import Term
from fcd.rules.document import Node
from fcd.values.types import BOOLEAN, DATE, DATETIME, INTEGER, NUMBER, ValueType

Handler = Callable[["Translator", exp.Expr], "Operand"]
Handlers = dict[type[exp.Expr] | str, Handler]
"""By node class; a function that sqlglot does not know goes by its name."""

_WIDER = {frozenset([INTEGER, NUMBER]): NUMBER, frozenset([DATE, DATETIME]): DATETIME}
NUMERIC = (INTEGER, NUMBER)
TEMPORAL = (DATE, DATETIME)


@dataclass(frozen=True, eq=False)
class Operand:
    value: pl.Expr
    """In its `type`, but a bare term's text."""
    type: ValueType | None = None
    """None is text."""
    untyped: bool = False
    """Text that nobody has called text: it takes the other operand's type."""
    term: Term | None = None
    literal: str | None = None


@dataclass
class Translator:
    source: Node
    handlers: Mapping[type[exp.Expr] | str, Handler]
    find_term: Callable[[str, Place], Term]
    steps: Steps
    choices: Mapping[str, int]
    """Which reading to take, by the option that would settle it."""
    open_options: set[str] = field(default_factory=set)

    def error(self, cause: str) -> RuleError:
        return self.source.error(f'{self.source.name} "{self.source.text()}": {cause}')

    def operand(self, node: exp.Expr) -> Operand:
        match node:
            case exp.Paren():
                return self.operand(node.this)
            case exp.Column():
                return self._term(node)
            case exp.Null():
                return Operand(pl.lit(None, pl.String), untyped=True)
            case exp.Boolean():
                return Operand(pl.lit(node.this), BOOLEAN)
            case exp.Literal():
                return self._literal(node)
        kind = node.name.lower() if isinstance(node, exp.Anonymous) else type(node)
        if kind not in self.handlers:
            raise self.error(f"{node.sql()} is not supported; docs/rules.md lists what is")
        return self.handlers[kind](self, node)

    def part(self, node: exp.Expr, name: str) -> Operand:
        """One of a node's arguments, which must be there."""
        argument = node.args.get(name)
        if not isinstance(argument, exp.Expr):
            raise self.error(f"{node.sql()} lacks an argument")
        return self.operand(argument)

    def constant(self, node: exp.Expr, name: str, default: str | None = None) -> str:
        """An argument that must be written out, such as a pattern or a length."""
        argument = node.args.get(name)
        if argument is None and default is not None:
            return default
        if isinstance(argument, exp.Neg) and argument.this.is_number:
            return f"-{argument.this.name}"
        if not isinstance(argument, exp.Literal):
            raise self.error(f"{node.sql()} takes a constant there, not an expression")
        return argument.name

    def whole_constant(self, node: exp.Expr, name: str, default: str | None = None) -> int:
        text = self.constant(node, name, default)
        if not (text.isascii() and text.removeprefix("-").isdigit() and len(text) < 7):
            raise self.error(f"{node.sql()} takes a whole number below a million, not {text}")
        return int(text)

    def text(self, operand: Operand) -> pl.Expr:
        """The operand as text. A typed term keeps its own spelling, leading zeros included."""
        if operand.term or operand.type is None:
            return operand.value
        if operand.type is DATETIME:
            return operand.value.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        return operand.value.cast(pl.String).str.strip_suffix(".0")

    def convert(self, operand: Operand, to: ValueType, spelling: str | None = None) -> pl.Expr:
        """The operand in a type; null where it does not fit."""
        own = operand.type or to
        if own is not to and frozenset([own, to]) not in _WIDER:
            raise self.error(f"{own.described} is used where {to.described} is needed")
        if operand.literal is not None:
            value = to.constant(operand.literal, spelling)
            if value is None:
                raise self.error(f"'{operand.literal}' is not clearly {to.described}")
            return value
        if operand.type and not operand.term:
            return operand.value.cast(to.dtype, strict=False)
        term = operand.term or Term.unnamed(self.steps.add(operand.value))
        readings = term.read(self.steps, own)
        self.open_options |= readings.options
        choice = self.choices.get(own.option or "", 0) if readings.options else 0
        return readings.each[choice].cast(to.dtype, strict=False)

    def unify(self, operands: Sequence[Operand]) -> tuple[list[pl.Expr], ValueType | None]:
        """The operands in one type: that of those which have one, else text."""
        types = frozenset(operand.type for operand in operands if operand.type)
        if not types:
            return [operand.value for operand in operands], None
        common = _WIDER.get(types) or min(types, key=lambda each: each.name)
        # Against the 10 of `qty > 10`, a qty of 9.5 is still a number.
        if common is INTEGER and any(operand.type is None for operand in operands):
            common = NUMBER
        terms = [operand.term for operand in operands if operand.term]
        spelling = terms[0].spellings.get(common.option or "") if terms else None
        return [self.convert(operand, common, spelling) for operand in operands], common

    def ordered(self, operands: Sequence[Operand]) -> tuple[list[pl.Expr], ValueType | None]:
        """As `unify`, where order matters: as text, 9 would come after 10."""
        if all(operand.untyped for operand in operands):
            raise self.error("it orders two untyped terms; give one of them a type")
        return self.unify(operands)

    def _term(self, column: exp.Column) -> Operand:
        if column.table:
            raise self.error(f"{column.sql()} names a table; put an odd name in double quotes")
        term = self.find_term(column.name, self.source.place)
        return Operand(term.value, term.declared, untyped=term.declared is None, term=term)

    def _literal(self, literal: exp.Literal) -> Operand:
        if literal.is_string:
            text = unicodedata.normalize("NFC", literal.name)
            return Operand(pl.lit(text, pl.String), literal=text)
        for number_type in (INTEGER, NUMBER) if literal.is_int else (NUMBER,):
            if (value := number_type.constant(literal.name)) is not None:
                return Operand(value, number_type)
        raise self.error(f"{literal.name} is not a number")
