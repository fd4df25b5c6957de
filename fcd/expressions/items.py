"""Repeated terms, item by item. The values of one item stand at one position of their lists."""

from collections.abc import Sequence
from itertools import takewhile

import polars as pl

from fcd.expressions.steps import Steps
from fcd.expressions.terms import Term
from fcd.tables.table import Column
from fcd.values.text import name_key


def is_missing(term: Term, steps: Steps) -> pl.Expr:
    """Tell this of each item. Where a longer list goes on, tell whether the term has no value."""
    if not steps.is_repeated(term.value):
        return ~term.present
    gaps = steps.add(term.value.is_null(), key=(term.value.meta.output_name(), "gaps"))
    return pl.coalesce(gaps, ~term.present)


def are_of_one_list(
    terms: Sequence[Term], columns: Sequence[Column], steps: Steps
) -> pl.Expr | None:
    """Tell in which records the repeated ones of these terms have the same items. None is never.

    They do if all the terms under their common path have equally many places. So `bank/iban` and
    `bank/country` have, but not `supplier/roles` and `supplier/emails` beside `supplier/name`.
    """
    repeated = [term for term in terms if steps.is_repeated(term.value)]
    used = {each for term in repeated for each in (term.identity, *term.sources)}
    paths = [name_key(each.name) for each in columns if each.repeated and each.key in used]
    if len(paths) < 2:
        return pl.lit(True) if paths else None
    levels = zip(*(path.split("/") for path in paths), strict=False)
    parent = "/".join(names[0] for names in takewhile(lambda each: len(set(each)) == 1, levels))
    if not parent:
        return None
    members = [each for each in columns if f"{name_key(each.name)}/".startswith(f"{parent}/")]
    places = list(map(_places, members))
    return steps.add_whole(pl.min_horizontal(places).eq_missing(pl.max_horizontal(places)))


def _places(column: Column) -> pl.Expr:
    values = pl.col(column.key)
    places = values.list.len() if column.repeated else values.is_not_null().cast(pl.UInt32)
    return pl.when(places > 0).then(places)
