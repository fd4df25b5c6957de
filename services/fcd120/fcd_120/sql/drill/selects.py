"""Traces a SELECT: its FROM and WHERE run again, and give the inputs' rows beside the result's."""

from collections.abc import Sequence
from functools import partial

from sqlglot import exp

from fcd_120.sql.drill.clauses import Block
from fcd_120.sql.drill.equals import equal_rows
from fcd_120.sql.drill.reader import Reader, narrowing_to
from fcd_120.sql.drill.relations import Scope, Split
from fcd_120.sql.drill.rows import MismatchError, Row, distinct, pick, refuse_too_many


def split_select(reader: Reader, scope: Scope, select: exp.Select, wanted: Sequence[Row]) -> Split:
    block = Block(reader, scope, select)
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
    split = Split(", ".join(operations) or "select", block.rows_by_input(joined))
    split.tells_copies_apart = block.reads_hidden_columns()
    split.whole = [entry for each in block.subqueries for entry in scope.entries_in(each)]
    if split.whole:
        split.reason = "it has a subquery in a value or a condition"
    return split


def _joined_rows(
    reader: Reader, block: Block, wanted: Sequence[Row], *, is_aggregate: bool
) -> list[Row]:
    """The rows of the FROM clause that make the wanted ones."""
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
