"""A step is an intermediate column, defined once and computed only for a query that needs it.

Checks are written for single values. Here alone they are lifted over repeated terms.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count

import polars as pl

from fcd.expressions.sizes import RecordGrowth
from fcd.tables.queries import add_columns, select_columns

_OWNER = "owner"
_TEXTS = (pl.String(), pl.List(pl.String))


@dataclass(frozen=True)
class _IntermediateColumn:
    expression: Callable[[], pl.Expr]
    needs: frozenset[str]
    depth: int


class Steps:
    def __init__(self, inputs: Mapping[str, pl.DataType]) -> None:
        self._dtypes = dict(inputs)
        self._steps: dict[str, _IntermediateColumn] = {}
        self._numbers = count()
        self._by_key: dict[Hashable, str] = {}
        self.growth: dict[frozenset[str], RecordGrowth] = defaultdict(RecordGrowth)
        """The growth goes by the columns of text that are read."""
        self.guards: list[pl.Expr] = []
        """Each of these raises a LimitError for a value that would grow too far."""
        self.operations = 0
        """So many parts of SQL have been translated."""

    def add(self, expression: pl.Expr, key: Hashable | None = None) -> pl.Expr:
        """Give a column that holds the expression, value by value if it reads a repeated term.

        Steps with one `key` are one step.
        """
        if key is not None and key in self._by_key:
            return pl.col(self._by_key[key])
        if self.is_repeated(expression):
            expression = self._lifted(expression)
        column = self.add_whole(expression)
        if key is not None:
            self._by_key[key] = column.meta.output_name()
        return column

    def defer(
        self, make: Callable[..., pl.Expr], needs: Sequence[str], dtype: pl.DataType, key: Hashable
    ) -> str:
        """Name a step that `make` gives of these columns' single values. It is built if needed."""
        if key not in self._by_key:
            is_repeated = any(map(self.holds_lists, needs))

            def expression() -> pl.Expr:
                made = make(*map(pl.col, needs))
                return self._lifted(made) if is_repeated else made

            dtype = pl.List(dtype) if is_repeated else dtype
            self._by_key[key] = self._define(expression, frozenset(needs), dtype)
        return self._by_key[key]

    def holds_lists(self, name: str) -> bool:
        return isinstance(self._dtypes[name], pl.List)

    def reserve(self, dtype: pl.DataType) -> str:
        """Name a new column that the caller will supply."""
        name = f"given{len(self._dtypes)}"
        self._dtypes[name] = dtype
        return name

    def for_any(self, condition: pl.Expr) -> pl.Expr:
        """Tell for each record whether the condition is true of some value. It is never null."""
        if self.is_repeated(condition):
            return self.for_any_in(self.add(condition).meta.output_name())
        return condition.fill_null(False)

    def for_any_in(self, name: str) -> pl.Expr:
        """Do as `for_any`, for a column."""
        if self.holds_lists(name):
            name = self._define(pl.col(name).list.any, frozenset([name]), pl.Boolean())
        return pl.col(name).fill_null(False)

    def for_all(self, outcome: pl.Expr) -> pl.Expr:
        """Tell for each record whether every value passed, or null if the check applied to none."""
        if not self.is_repeated(outcome):
            return outcome
        outcomes = self.add(outcome).list.drop_nulls()
        return self.add_whole(pl.when(outcomes.list.len() > 0).then(outcomes.list.all()))

    def first_of(self, values: pl.Expr) -> pl.Expr:
        """Give each record's value, or the first that one of its items has."""
        column = self.add(values)
        if not self.is_repeated(column):
            return column
        return self.add_whole(column.list.drop_nulls().list.first())

    def defines(self, name: str) -> bool:
        return name in self._steps

    def is_repeated(self, expression: pl.Expr) -> bool:
        return any(map(self.holds_lists, _roots([expression])))

    def inputs_of(self, expressions: Iterable[pl.Expr]) -> set[str]:
        """Name the input columns that the expressions read, through any number of steps."""
        return {name for name in self._reach(expressions, ()) if name not in self._steps}

    def texts_behind(self, expressions: Iterable[pl.Expr]) -> frozenset[str]:
        """Name the input columns of text among `inputs_of`."""
        return frozenset(n for n in self.inputs_of(expressions) if self._dtypes[n] in _TEXTS)

    def longest(self, names: Collection[str]) -> pl.Expr:
        """Give for each record the bytes of the longest value in these columns."""
        sizes = (
            pl.col(name).list.eval(pl.element().str.len_bytes()).list.max()
            if self.holds_lists(name)
            else pl.col(name).str.len_bytes()
            for name in sorted(names)
        )
        return pl.max_horizontal(0, *sizes).cast(pl.Float64)

    def depth_of(self, expression: pl.Expr) -> int:
        steps = (self._steps[name] for name in _roots([expression]) if name in self._steps)
        return max((step.depth for step in steps), default=0)

    def provide(self, frame: pl.LazyFrame, expressions: Iterable[pl.Expr]) -> pl.LazyFrame:
        """Add to the frame every step that the expressions need and that it lacks."""
        present = set(frame.collect_schema().names())
        layers: dict[int, dict[str, pl.Expr]] = {}
        for name in sorted(self._reach(expressions, present) & self._steps.keys()):
            step = self._steps[name]
            layers.setdefault(step.depth, {})[name] = step.expression()
        for depth in sorted(layers):
            frame = add_columns(frame, layers[depth])
        return frame

    def narrowed(self, frame: pl.LazyFrame, expressions: Collection[pl.Expr]) -> pl.LazyFrame:
        """Drop from the frame the columns that the expressions do not read."""
        present = frame.collect_schema().names()
        absent = self._reach(expressions, present) & self._steps.keys()
        read = _roots(expressions).union(*(self._steps[name].needs for name in absent))
        return frame.select([name for name in present if name in read])

    def append(self, frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        return add_columns(self.provide(frame, columns.values()), columns)

    def select(self, frame: pl.LazyFrame, columns: Mapping[str, pl.Expr]) -> pl.LazyFrame:
        return select_columns(self.provide(frame, columns.values()), columns)

    def _reach(self, expressions: Iterable[pl.Expr], present: Collection[str]) -> set[str]:
        reached: set[str] = set()
        waiting = list(_roots(expressions))
        while waiting:
            name = waiting.pop()
            if name not in reached and name not in present:
                reached.add(name)
                waiting += self._steps[name].needs if name in self._steps else ()
        return reached

    def add_whole(self, expression: pl.Expr, dtype: pl.DataType | None = None) -> pl.Expr:
        """Give a column that holds the expression, which sees a repeated term as a list."""
        needs = frozenset(_roots([expression]))
        dtype = dtype or _dtype(expression, {need: self._dtypes[need] for need in needs})
        return pl.col(self._define(lambda: expression, needs, dtype))

    def _define(
        self, expression: Callable[[], pl.Expr], needs: frozenset[str], dtype: pl.DataType
    ) -> str:
        depths = [self._steps[need].depth for need in needs if need in self._steps]
        # Some steps travel between services. Other numbers need another name, as versions may mix.
        name = f"step {next(self._numbers)}"
        self._steps[name] = _IntermediateColumn(expression, needs, 1 + max(depths, default=0))
        self._dtypes[name] = dtype
        return name

    def _lifted(self, expression: pl.Expr) -> pl.Expr:
        names = sorted(_roots([expression]))
        singles = spread(pl.DataFrame(schema={name: self._dtypes[name] for name in names}))
        dtype = pl.List(_dtype(expression, singles.schema))
        each = partial(_value_by_value, expression, names)
        return pl.map_batches(names, each, dtype, is_elementwise=True)


def spread(frame: pl.DataFrame) -> pl.DataFrame:
    """Give a row per value of the list columns, side by side. An empty list counts as one null.

    A list of one value pairs it with all the others', as it would if no record repeated the term.
    """
    lists = [name for name, dtype in frame.schema.items() if isinstance(dtype, pl.List)]
    if len(lists) > 1:
        longest = pl.max_horizontal(1, *(pl.col(name).list.len() for name in lists))
        frame = frame.with_columns(_padded(pl.col(name), longest) for name in lists)
    return frame.explode(lists, empty_as_null=True, keep_nulls=True) if lists else frame


def _padded(values: pl.Expr, length: pl.Expr) -> pl.Expr:
    places = pl.int_ranges(length) * values.list.len().ne_missing(1).cast(pl.Int64)
    return values.fill_null([]).list.gather(places, null_on_oob=True)


def _value_by_value(
    expression: pl.Expr, names: Sequence[str], columns: Sequence[pl.Series]
) -> pl.Series:
    records = pl.DataFrame(dict(zip(names, columns, strict=True))).with_row_index(_OWNER)
    results = spread(records).select(_OWNER, result=expression)
    return results.group_by(_OWNER, maintain_order=True).agg("result")["result"]


def _roots(expressions: Iterable[pl.Expr]) -> set[str]:
    return {name for expression in expressions for name in expression.meta.root_names()}


def _dtype(expression: pl.Expr, schema: Mapping[str, pl.DataType]) -> pl.DataType:
    return pl.LazyFrame(schema=schema).select(expression).collect_schema().dtypes()[0]
