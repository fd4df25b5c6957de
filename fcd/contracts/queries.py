"""A SQL quality rule that counts the wrong records becomes a condition on each record."""

import re
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING, cast

from fcd.contracts.draft import quoted
from fcd.rules.document import Node
from fcd.values.text import name_key

if TYPE_CHECKING:
    from sqlglot import exp

_TABLE = "{object}"
PLACEHOLDERS = ("object", "table", "model", "property", "column", "field")
_PLACEHOLDER = re.compile(rf"""["`]?\$?\{{({"|".join(PLACEHOLDERS)})\}}["`]?""")
_SHAPE = "FCD runs only SELECT COUNT(*) FROM this object WHERE a condition on one record"


def query_of(check: str) -> str:
    return f"SELECT COUNT(*) FROM {_TABLE} WHERE NOT ({check})"


def condition_of(
    query: Node, tables: Collection[str], term: str | None, term_of: Callable[[str], str]
) -> tuple[str, str] | None:
    """Give the condition that the uncounted, right records meet, and a term to report it under.

    Give None if the query counts every record.
    """
    from sqlglot import exp  # slow to load

    select = _parse(query, term)
    clauses = {key for key, value in select.args.items() if value} - {"expressions", "where"}
    sources = list(select.find_all(exp.Table))
    if len(clauses) != 1 or len(sources) != 1 or not _counts_records(select):
        raise query.error(_SHAPE)
    if name_key(sources[0].name) not in (_TABLE, *tables):
        raise query.error(f"it reads {sources[0].name}, which is not this object")
    if not (where := select.args.get("where")):
        return None
    names = []
    for column in list(where.find_all(exp.Column, bfs=False)):
        name = term_of(column.name)
        is_quoted = name != column.name or bool(column.this.args.get("quoted"))
        column.replace(exp.column(name, quoted=is_quoted))
        names.append(name)
    if not (term or names):
        raise query.error("its condition names no property")
    wrong = where.transform(_blank_as_missing).this.unnest()
    right = wrong.this.unnest().sql() if isinstance(wrong, exp.Not) else f"NOT ({wrong.sql()})"
    return right, term or names[0]


def _parse(query: Node, term: str | None) -> "exp.Select":
    import sqlglot

    def fill(placeholder: re.Match[str]) -> str:
        if placeholder[1] in ("object", "table", "model"):
            return quoted(_TABLE)
        if term is None:
            raise query.error(f"{placeholder[0]} stands for a property, but this is an object's")
        return quoted(term)

    try:
        trees = [tree for tree in sqlglot.parse(_PLACEHOLDER.sub(fill, query.text())) if tree]
    except (sqlglot.errors.SqlglotError, ValueError, IndexError, RecursionError) as error:
        raise query.error("FCD cannot parse its SQL") from error
    if len(trees) != 1 or not isinstance(trees[0], sqlglot.exp.Select):
        raise query.error(_SHAPE)
    return trees[0]


def _counts_records(select: "exp.Select") -> bool:
    from sqlglot import exp

    (count, *others) = [each.unalias() for each in select.expressions] or [None]
    if others or not isinstance(count, exp.Count) or len(list(select.find_all(exp.Query))) > 1:
        return False
    return isinstance(count.this, exp.Star | exp.Literal)


def _blank_as_missing(node: "exp.Expr") -> "exp.Expr":
    """Turn `name = ''` into `name IS NULL`, since FCD sees a blank value as NULL."""
    from sqlglot import exp

    if isinstance(node, exp.In) and any(map(_is_blank, node.expressions)):
        is_missing = exp.Is(this=node.this.copy(), expression=exp.Null())
        return exp.paren(exp.or_(is_missing, node))
    if isinstance(node, exp.EQ | exp.NEQ) and (value := _compared_with_blank(node)):
        is_missing = exp.Is(this=value, expression=exp.Null())
        return is_missing if isinstance(node, exp.EQ) else exp.paren(exp.not_(is_missing))
    return node


def _compared_with_blank(comparison: "exp.Binary") -> "exp.Expr | None":
    """Find the `name` of `name = ''` or of `length(name) = 0`."""
    from sqlglot import exp

    sides = comparison.left, comparison.right
    for value, other in (sides, sides[::-1]):
        if _is_blank(other):
            return value
        if isinstance(value, exp.Length) and other.is_int and other.name == "0":
            return cast(exp.Expr, value.this)
    return None


def _is_blank(node: "exp.Expr") -> bool:
    return node.is_string and not node.name.strip()
