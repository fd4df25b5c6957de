"""An operation is a SELECT, UNION, INTERSECT or EXCEPT. Its input rows are found here."""

from collections.abc import Sequence
from functools import partial

from sqlglot import exp

from fcd_120.sql.drill.clauses import SelectBlock
from fcd_120.sql.drill.reader import RowReader, TracingQuery, equal_rows, narrowing_to, positions
from fcd_120.sql.drill.relations import CteScope, Relation, RowOrigins
from fcd_120.sql.drill.rows import (
    MismatchError,
    Row,
    UntraceableError,
    distinct,
    pick,
    refuse_too_many,
)

_SIDES = ("fcd_left", "fcd_right")


def trace_select(
    reader: RowReader, scope: CteScope, select: exp.Select, wanted: Sequence[Row]
) -> RowOrigins:
    """Run FROM and WHERE again, so that they give the inputs' rows beside the result's."""
    block = SelectBlock(reader, scope, select)
    operations = ["join"] if len(block.inputs) > 1 else []
    is_aggregate = block.is_aggregate()
    operations += ["aggregate"] if is_aggregate else []
    if select.args.get("distinct"):
        operations.append("distinct")
        width = len(wanted[0])
        wanted = equal_rows(reader, block.results(), width, wanted)
    joined = _joined_rows(reader, block, wanted, is_aggregate=is_aggregate)
    if block.mark_doubtful_inputs(joined):
        joined = _joined_rows(reader, block, wanted, is_aggregate=is_aggregate)
    origins = RowOrigins(", ".join(operations) or "select", block.rows_by_input(joined))
    origins.tells_copies_apart = block.reads_hidden_columns()
    origins.whole = [entry for each in block.subqueries for entry in scope.entries_in(each)]
    if origins.whole:
        origins.reason = "it has a subquery in a value or a condition"
    return origins


def _joined_rows(
    reader: RowReader, block: SelectBlock, wanted: Sequence[Row], *, is_aggregate: bool
) -> list[Row]:
    """Return the rows of the FROM clause that make the wanted ones."""
    width, beside = len(wanted[0]), block.input_columns()
    choose = partial(pick, wanted, counted=True)
    if not is_aggregate:
        query = block.results(*beside)
        rows = reader.search(query, width + len(beside), narrowing_to(wanted), choose)
        return [row[width:] for row in rows]
    keys = block.group_keys()
    query = block.results(*keys, "COUNT(*)")
    groups = reader.search(query, width + len(keys) + 1, narrowing_to(wanted), choose)
    # A function such as `unnest` makes several rows of one group.
    groups = distinct(group[width:] for group in groups)
    size = sum(int(str(group[-1])) for group in groups)
    refuse_too_many(size)
    aliases = block.aliases_in_conditions()
    query = block.members(*keys, *beside, *aliases)
    total = len(keys) + len(beside) + len(aliases)
    if keys:
        members = equal_rows(reader, query, total, [group[:-1] for group in groups], expected=size)
    else:
        members = reader.search(query, total, {}, list)
    if len(members) != size:
        raise MismatchError
    return [row[len(keys) : len(keys) + len(beside)] for row in members]


def trace_set_operation(
    reader: RowReader, scope: CteScope, operation: exp.SetOperation, wanted: Sequence[Row]
) -> RowOrigins:
    is_distinct = bool(operation.args.get("distinct"))
    name = operation.key if is_distinct else f"{operation.key} all"
    _refuse_untraceable(reader, operation, name)
    width = len(wanted[0])
    branches = (operation.this, operation.expression)
    ctes = [
        f"{side}({', '.join(positions(width))}) AS ({scope.sql(_bare(branch))})"
        for side, branch in zip(_SIDES, branches, strict=True)
    ]
    both, total = _side_by_side(scope, ctes, width), 3 * width + 1
    if is_distinct:
        # SQLite would hand a condition on to each side, which compares by its own collation.
        rows = equal_rows(reader, both, total, wanted, narrow=reader.dialect != "sqlite")
    else:
        rows = reader.search(both, total, narrowing_to(wanted), partial(pick, wanted, counted=True))
    origins = RowOrigins(name, [])
    for number, branch in enumerate(branches):
        start = (number + 1) * width
        pairs = [(row[:width], row[start : start + width]) for row in rows if row[-1] == number]
        if reader.dialect == "sqlite" and any(united != own for united, own in pairs):
            raise UntraceableError("its branches give one column different types")
        every = scope.query(f"SELECT * FROM {_SIDES[number]}", ctes[number])
        relation = Relation(_name_of(operation, number), "branch", every, scope, branch)
        origins.inputs.append((relation, distinct(own for _, own in pairs)))
    if isinstance(operation, exp.Except):
        origins.inputs.pop()
        origins.whole = list(scope.entries_in(operation.expression))
        origins.reason = "a row is there because no row after EXCEPT equals it"
    return origins


def _side_by_side(scope: CteScope, ctes: list[str], width: int) -> TracingQuery:
    """Select each row in the union's types, the left side's and the right's, and its side."""
    own, absent = ", ".join(positions(width)), ", ".join(["NULL"] * width)
    left = f"SELECT {own}, {own}, {absent}, 0 FROM {_SIDES[0]}"
    right = f"SELECT {own}, {absent}, {own}, 1 FROM {_SIDES[1]}"
    return scope.query(f"{left} UNION ALL {right}", *ctes)


def _name_of(operation: exp.SetOperation, side: int) -> str:
    """Name a branch. They count from the left through a chain of operations."""
    before, left = 0, operation.this
    while isinstance(left, exp.SetOperation):
        before, left = before + 1, left.this
    if side:
        return f"branch {before + 2}"
    return f"branches 1 to {before + 1}" if before else "branch 1"


def _bare(branch: exp.Expr) -> exp.Expr:
    has_more = any(branch.args.get(clause) for clause in ("limit", "offset", "with_"))
    return _bare(branch.this) if isinstance(branch, exp.Subquery) and not has_more else branch


def _refuse_untraceable(reader: RowReader, operation: exp.SetOperation, name: str) -> None:
    if name in ("intersect all", "except all"):
        raise UntraceableError(f"{name.upper()} does not say which copies it keeps")
    # sqlglot reads them from left to right, as only SQLite does.
    binds_first = isinstance(operation, exp.Intersect) and reader.dialect != "sqlite"
    if binds_first and isinstance(operation.this, exp.Union | exp.Except):
        raise UntraceableError("it mixes INTERSECT with UNION or EXCEPT without parentheses")
