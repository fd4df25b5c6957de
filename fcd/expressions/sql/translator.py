"""The translator walks a SQL tree, and decides in which type each operand is read."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import polars as pl
from sqlglot import exp

from fcd.errors import Place, RuleError
from fcd.expressions.sizes import MOST_CONSTANT_BYTES, MOST_COPIES, NOTHING, TYPED, Size, largest
from fcd.expressions.sql.operand import WIDER, Operand, converts, if_equal
from fcd.expressions.steps import Steps
from fcd.expressions.terms import Term, TextOrigin, condensed, spelling_in
from fcd.rules.document import Node
from fcd.values.types import BOOLEAN, DATE, DATETIME, INTEGER, NUMBER, ValueType

Handler = Callable[["SqlTranslator", exp.Expr], Operand]
Handlers = dict[type[exp.Expr] | str, Handler]
"""Handlers go by node class, and by name for a function that sqlglot does not know."""
FindTerm = Callable[[str, Place], Term]
Unified = tuple[list[pl.Expr], ValueType | None]
"""The operands' values come in one type, with that type. None stands for text."""

_SHORT_DIGITS = 15
_LONGEST_FORMULA = 10_000
# The handlers read these arguments. sqlglot takes those of every dialect, in any function.
_USUAL = ("this", "expression", "expressions")
_READ: dict[type[exp.Expr], tuple[str, ...]] = {
    exp.Anonymous: (),
    exp.Between: ("this", "low", "high"),
    exp.Case: ("this", "ifs", "default"),
    exp.Cast: ("this", "to"),
    exp.CurrentDate: (),
    exp.If: ("this", "true", "false"),
    exp.Pad: ("this", "expression", "fill_pattern"),
    exp.RegexpLike: ("this", "expression", "flag"),
    exp.RegexpReplace: ("this", "expression", "replacement", "position"),
    exp.Replace: ("this", "expression", "replacement"),
    exp.Round: ("this", "decimals"),
    exp.SplitPart: ("this", "delimiter", "part_index"),
    exp.StrPosition: ("this", "substr"),
    exp.Substring: ("this", "start", "length"),
    exp.TryCast: ("this", "to"),
}


@dataclass
class SqlTranslator:
    source: Node
    handlers: Handlers
    find_term: FindTerm
    steps: Steps
    choices: Mapping[str, int]
    """These say which reading to take, by the option that would settle it."""
    open_options: set[str] = field(default_factory=set)
    made: Size = NOTHING
    """This is the size of all the values that it makes of one record or item."""
    guards: list[pl.Expr] = field(default_factory=list)
    operations: int = 0
    _sizes: list[Size] = field(default_factory=list)
    """These belong to the arguments of the functions that are being translated."""

    def error(self, cause: str) -> RuleError:
        return self.source.error(f'{self.source.name} "{self.source.text()}": {cause}')

    def unsupported(self, what: str) -> RuleError:
        return self.error(f"{what} is not supported; docs/rules.md lists what is")

    def operand(self, node: exp.Expr) -> Operand:
        if isinstance(node, exp.Paren):
            return self.operand(node.this)
        first = len(self._sizes)
        operand = self._translated(node)
        is_text = operand.type is None and not operand.meanings
        size = operand.size or (largest(self._sizes[first:]) if is_text else TYPED)
        self._sizes[first:] = [size]
        if isinstance(node, exp.Column | exp.Literal):
            return replace(operand, size=size)
        self._refuse_if_huge(size)
        self.made += size
        self.operations += 1
        return replace(
            operand,
            value=self._shortened(operand.value),
            whole=None if operand.whole is None else self._shortened(operand.whole),
            origins=condensed(operand.origins, self.steps),
            size=size,
        )

    def _refuse_if_huge(self, size: Size) -> None:
        if size.copies > MOST_COPIES:
            cause = f"it would join more than {MOST_COPIES:,} values, with those of derived terms"
        elif size.constant > MOST_CONSTANT_BYTES:
            cause = f"it would add more than {MOST_CONSTANT_BYTES:,} bytes to a value"
        else:
            return
        raise self.source.error(f"{self.source.name}: {cause} (the limit on derived values)")

    def _shortened(self, value: pl.Expr) -> pl.Expr:
        """Make a step of a long formula, which would else double with each nested call."""
        return self.steps.add(value) if len(str(value)) > _LONGEST_FORMULA else value

    def _translated(self, node: exp.Expr) -> Operand:
        match node:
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
            raise self.unsupported(node.sql())
        for argument in node.iter_expressions():  # to pass one over would change the question
            if argument.arg_key not in _READ.get(type(node), _USUAL):
                raise self.unsupported(f"the argument {argument.sql()}")
        return self.handlers[kind](self, node)

    def part(self, node: exp.Expr, name: str) -> Operand:
        """Translate one of a node's arguments, which must be there."""
        argument = node.args.get(name)
        if not isinstance(argument, exp.Expr):
            raise self.error(f"{node.sql()} lacks an argument")
        return self.operand(argument)

    def sides(self, node: exp.Expr) -> list[Operand]:
        return [self.part(node, "this"), self.part(node, "expression")]

    def constant(self, node: exp.Expr, name: str, default: str | None = None) -> str:
        """Read an argument that must be written out, such as a pattern or a length."""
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
        """Give the operand as text. A typed term keeps its own spelling, leading zeros included.

        A term with a unit is its number in that unit.
        """
        if operand.term and operand.term.measure and operand.type:
            operand = Operand(self.convert(operand, operand.type), operand.type)
        if operand.term or operand.type is None:
            return operand.value
        if operand.type is DATETIME:
            return operand.value.dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        text = operand.value.cast(pl.String).str.strip_suffix(".0")
        return text if operand.whole is None else pl.coalesce(operand.whole.cast(pl.String), text)

    def convert(self, operand: Operand, to: ValueType, spelling: str | None = None) -> pl.Expr:
        """Give the operand in a type, and null where it does not fit."""
        operand = operand.meant_as(to)
        own = operand.type or to
        if not converts(own, to):
            raise self.error(f"{own.described} is used where {to.described} is needed")
        if operand.literal is not None:
            value = to.constant(operand.literal, spelling)
            if value is None:
                raise self.error(f"'{operand.literal}' is not clearly {to.described}")
            return value
        if operand.type and not operand.term:
            return operand.value.cast(to.dtype, strict=False)
        return self._read(operand, own).cast(to.dtype, strict=False)

    def whole(self, operand: Operand, number: pl.Expr) -> pl.Expr:
        """Give every digit of the operand, whose float is `number`. It is null unless whole."""
        operand = operand.meant_as(NUMBER)
        if operand.type is INTEGER:
            return self.convert(operand, INTEGER)
        if operand.type and not operand.term:
            return pl.lit(None, INTEGER.dtype) if operand.whole is None else operand.whole
        if operand.literal is not None:
            constant = INTEGER.constant(operand.literal)
            return pl.lit(None, INTEGER.dtype) if constant is None else if_equal(constant, number)
        # As an integer `1.234` has only its grouped reading, which `number` may not be.
        return if_equal(self._read(operand, INTEGER), number)

    def unify(self, operands: Sequence[Operand]) -> Unified:
        """Give the operands in one type: that of those which have one, else text."""
        # No type has a blank value, so `v <> ''` speaks of the text.
        if any(operand.is_blank for operand in operands):
            return list(map(self.text, operands)), None
        known = [operand.type for operand in operands if operand.type]
        if not known:
            return [operand.value for operand in operands], None
        operands = [operand.meant_as(known[0]) for operand in operands]
        types = frozenset(operand.type for operand in operands if operand.type)
        common = WIDER.get(types) or min(types, key=lambda each: each.name)
        # Against the 10 of `qty > 10`, a qty of 9.5 is still a number.
        if common is INTEGER and any(operand.type is None for operand in operands):
            common = NUMBER
        return self._all_in(operands, common), common

    def ordered(self, operands: Sequence[Operand], *, dates_as: ValueType = DATE) -> Unified:
        """Do as `unify` where order matters: as text, 9 would come after 10."""
        if any(operand.type or operand.is_cast_to_text for operand in operands):
            return self.unify(operands)
        literals = [operand.literal for operand in operands if operand.literal is not None]
        if not literals:
            cause = "it orders two untyped terms; give one of them a type"
            raise self.error(f"{cause}, or write CAST(... AS TEXT) for the order of texts")
        # `20240301` is a number, unless the term is known to hold dates.
        has_dates = _spelling(operands, DATE) is not None
        for common in (dates_as, NUMBER, DATETIME) if has_dates else (NUMBER, dates_as, DATETIME):
            if all(common.fits(text, _spelling(operands, common)) for text in literals):
                return self._all_in(operands, common), common
        return self.unify(operands)

    def _all_in(self, operands: Sequence[Operand], common: ValueType) -> list[pl.Expr]:
        return [self.convert(each, common, _spelling(operands, common)) for each in operands]

    def _read(self, operand: Operand, as_type: ValueType) -> pl.Expr:
        term = operand.term or Term.unnamed(self.steps.add(operand.value), operand.origins)
        readings = term.read(self.steps, as_type)
        self.open_options |= readings.options
        if not readings.options:
            return readings.each[0]
        return readings.each[self.choices.get(as_type.option or "", 0)]

    def _term(self, column: exp.Column) -> Operand:
        if column.table:
            raise self.error(f"{column.sql()} names a table; put an odd name in double quotes")
        term = self.find_term(column.name, self.source.place)
        untyped = term.declared is None
        origins = condensed(term.origins, self.steps)
        if term.measure:  # its text is computed, and so has one reading
            origins = (TextOrigin(pl.lit(True), exact=pl.lit(True)), *origins)
        return Operand(term.value, term.declared, untyped, term, origins=origins, size=term.size)

    def _literal(self, literal: exp.Literal) -> Operand:
        if literal.is_string:
            text = unicodedata.normalize("NFC", literal.name)
            return Operand(pl.lit(text, pl.String), literal=text, size=Size(0, len(text.encode())))
        for number_type in (INTEGER, NUMBER) if literal.is_int else (NUMBER,):
            if (value := number_type.constant(literal.name)) is not None:
                is_short = literal.is_int and len(literal.name) <= _SHORT_DIGITS
                return Operand(value, number_type, is_short=is_short)
        raise self.error(f"{literal.name} is not a number")


def _spelling(operands: Sequence[Operand], value_type: ValueType) -> str | None:
    """Give the data's spelling, in which a literal beside it may be written too."""
    origins = [origin for operand in operands for origin in operand.origins]
    return spelling_in(origins, value_type.option)
