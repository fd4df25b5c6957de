"""Cleaning is never stored. A plan repeats it, and these functions tell when two plans differ."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import polars as pl
from cachetools import cached

from fcd.cleaning.columns import RULE, beside
from fcd.expressions.measures import UNIT_ATTRIBUTE
from fcd.expressions.naming import ColumnNaming
from fcd.rules.document import Node
from fcd.rules.fixes import FixKind
from fcd.rules.model import Party, Role, Rule, RuleSet
from fcd.scoring.changes import is_changed
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.values.text import name_key
from fcd_manager.results.identity import digests, text_of

REPAIRS = "repairs"
"""This column has a digest of a record's repaired values, and is null where there are none."""


def repair_digests(program: Program, cleaned: pl.DataFrame) -> list[pl.Series]:
    """Give the column `REPAIRS`, if the program cleans."""
    if program.cleaner is None:
        return []
    found = pl.Series(REPAIRS, dtype=pl.Int64).clear(cleaned.height)
    columns = sorted(program.cleaner.rules, key=lambda column: name_key(column.name))
    if not any(cleaned[beside(column, RULE)].count() for column in columns):
        return [found]

    def build(frame: pl.LazyFrame) -> pl.LazyFrame:
        cells = (
            pl.when(is_changed(each)).then(
                pl.lit(f"{name_key(each.name)}\x1f") + text_of(each).fill_null("")
            )
            for each in columns
        )
        return frame.select(pl.concat_str(cells, separator="\x1f", ignore_nulls=True))

    texts = program.run(REPAIRS, build, cleaned).to_series()
    places = (texts != "").arg_true()
    return [found.scatter(places, digests(texts.gather(places)))]


def without_fixes(party: Party) -> Party:
    entries = tuple(replace(rule, fixes=()) for rule in party.rules.rules)
    return replace(party, rules=replace(party.rules, rules=entries))


def repaired_keys(program: Program) -> list[str]:
    """Name the columns of a batch that cleaning can change."""
    columns = program.cleaner.rules if program.cleaner else ()
    return [key for column in columns for key in column.schema]


@cached(WeakKeyDictionary[Plan, Any](), lambda plan: plan)
def key_cleaning(plan: Plan) -> Hashable:
    """Give all in the rules that would decide how the key is cleaned, whatever the columns are."""
    keyed = (p for p in plan.parties if p.rules.key and p.role is not Role.REQUESTER)
    if (owner := next(keyed, None)) is None:
        return None
    parties = list({id(party): party for party in (owner, *plan.cleaning_parties)}.values())
    needed = {_naming(plan, owner).key(name.text()) for name in owner.rules.key}
    while True:
        parts = [_about(needed, party.rules, _naming(plan, party)) for party in parties]
        read = {
            _naming(plan, party).key(name)
            for party, part in zip(parties, parts, strict=True)
            for name in _names_read(part)
        }
        if read <= needed:
            return tuple(part.fingerprint for part in parts)
        needed |= read


def _naming(plan: Plan, party: Party) -> ColumnNaming:
    return ColumnNaming((), plan.lexicon_of(party), plan.sender, plan.receiver)


def _about(terms: set[str], rules: RuleSet, naming: ColumnNaming) -> RuleSet:
    """Cut the rules down to what they say of each of these terms alone."""
    own = (each for each in rules.rules if not each.terms[1:])
    entries = tuple(each for each in own if naming.key(each.names[0]) in terms)
    lists = {e.settings["source"].text().strip() for e in entries if "source" in e.settings}
    return RuleSet(
        missing=rules.missing,
        derive={name: sql for name, sql in rules.derive.items() if naming.key(name) in terms},
        decimal=rules.decimal,
        date_format=rules.date_format,
        rules=tuple(replace(each, description=None, message=None) for each in entries),
        lists={name: rows for name, rows in rules.lists.items() if name in lists},
    )


def _names_read(rules: RuleSet) -> Iterator[str]:
    for sql in filter(None, (*rules.derive.values(), *_expressions(rules.rules))):
        from fcd.expressions.sql import names_in  # sqlglot is slow to load

        yield from names_in(sql)
    for rule in rules.rules:
        if "unit" in rule.settings:
            yield rule.names[0] + UNIT_ATTRIBUTE
        terms = (rule.region_term, rule.unit_term, *(fix.by for fix in rule.fixes))
        yield from (term.text() for term in terms if term)


def _expressions(entries: tuple[Rule, ...]) -> Iterator[Node | None]:
    for rule in entries:
        yield rule.when
        yield from (fix.when for fix in rule.fixes)
        yield from (fix.setting for fix in rule.fixes if fix.kind is FixKind.SQL)
