"""Each fix of a rule entry is bound to its column as a repair."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import polars as pl

from fcd.checks.parse import check_id
from fcd.cleaning.columns import Safety
from fcd.cleaning.repair import Repair, holds
from fcd.cleaning.safe import PLACEHOLDER
from fcd.cleaning.term_rules import TermRules
from fcd.errors import Place
from fcd.expressions.terms import Term
from fcd.rules.document import Node
from fcd.rules.fixes import Fix, FixKind
from fcd.rules.model import Rule
from fcd.values.patterns import compile_pattern, compile_replacement
from fcd.values.text import caseless, clean_text, cleaned
from fcd.values.types import INTEGER, NUMBER, ValueType

LONGEST_CONSTANT = 1000
_MOST_GROWTH = 2 * LONGEST_CONSTANT
_MOST_REPLACED = 2**20


class _Outcome(NamedTuple):
    value: pl.Expr
    """This is the new text, or null where the fix has none."""
    has_failed: pl.Expr | None = None


def fix_repairs(rule: Rule, rules: TermRules) -> Iterator[Repair]:
    """Yield the entry's fixes in their order."""
    scope, steps = rules.scope, rules.scope.steps
    for fix in rule.fixes:
        with scope.under(rule):
            term = scope.named(rule.terms[0])
            value, has_failed = _BINDERS[fix.kind](fix, rule, rules, term)
        applies = holds(scope, [rule.when, fix.when], term)
        # A result that reads other terms alone is still one for each of the term's values.
        new = steps.add(cleaned(pl.coalesce(value, pl.when(False).then(term.value))))
        old = term.value.fill_null("")
        is_too_long = new.str.len_bytes() > old.str.len_bytes() + _MOST_GROWTH
        failure: pl.Expr = pl.when(applies & is_too_long).then(pl.lit("would make it far too long"))
        if has_failed is not None:
            failure = (
                pl.when(applies & has_failed).then(pl.lit("gives no value")).otherwise(failure)
            )
        changed = pl.when(applies, new != old, ~is_too_long).then(rules.as_sent(new))
        name = f"{check_id(rule, 'fix')}.{fix.kind}"
        yield Repair(rules.column, Safety.FIX, changed, pl.lit(name), f"{name} " + failure)


def _map(fix: Fix, rule: Rule, rules: TermRules, term: Term) -> _Outcome:
    entries = fix.setting.entries()
    if not entries:
        raise fix.setting.error("'map' is empty; write it like {D: DE}")
    fold = caseless if rule.ignore_case else lambda text: text
    keys = pl.Series(list(map(clean_text, entries)), dtype=pl.String)
    keys = keys.to_frame().select(fold(pl.first())).to_series()
    pairs: dict[str, str] = {}
    for key, (written, node) in zip(keys, entries.items(), strict=True):
        value = clean_text(_constant(node))
        if not key:
            raise node.error("a map cannot look up a missing value; 'default' fills it")
        if pairs.setdefault(key, value) != value:
            raise node.error(f"the map gives '{written}' two values")
    looked_up = rules.scope.named(fix.by) if fix.by else term
    _refuse_unlike(fix, rules, term, looked_up.value)
    return _Outcome(
        fold(looked_up.value).replace_strict(pairs, default=None, return_dtype=pl.String)
    )


def _replace(fix: Fix, rule: Rule, _rules: TermRules, term: Term) -> _Outcome:
    assert fix.filler is not None
    written, replacement = _constant(fix.setting), _constant(fix.filler)
    if not written:
        raise fix.setting.error("'replace' is empty")
    try:
        pattern = compile_pattern(written, whole=False, ignore_case=rule.ignore_case)
    except ValueError as error:
        raise fix.setting.error(f"the pattern '{written}' cannot be used: {error}") from error
    compiled = compile_replacement(replacement)
    groups = len(pl.Series([""]).str.extract_groups(pattern).struct.fields)
    for group in range(groups + 1, 10):
        if f"${{{group}}}" in compiled.replace("$$", ""):
            raise fix.filler.error(f"'with' names the group {group}, which the pattern lacks")
    if (dollar := re.search(r"\$\{?([1-9])", replacement)) and int(dollar[1]) <= groups:
        raise fix.filler.error(f"a group is written \\{dollar[1]} in 'with', not ${dollar[1]}")
    # Each character can be a match, so this bounds the result before it is made.
    may_grow = term.value.str.len_bytes().cast(pl.Int64) * (1 + len(replacement)) < _MOST_REPLACED
    replaced = pl.when(may_grow).then(term.value).str.replace_all(pattern, compiled)
    return _Outcome(replaced, ~may_grow & term.value.str.contains(pattern))


def _pad(fix: Fix, _rule: Rule, _rules: TermRules, term: Term) -> _Outcome:
    width, filler = fix.setting.whole_number(), fix.filler or Node("0")
    if width > LONGEST_CONSTANT:
        raise fix.setting.error(f"'pad' is at most {LONGEST_CONSTANT:,}")
    if len(filler.text()) != 1:
        raise filler.error("'with' is one character here")
    is_code = ~term.value.str.contains(PLACEHOLDER)
    return _Outcome(pl.when(is_code).then(term.value.str.pad_start(width, filler.text())))


def _default(fix: Fix, _rule: Rule, _rules: TermRules, term: Term) -> _Outcome:
    fix.setting.text()
    return _Outcome(pl.when(term.value.is_null()).then(pl.lit(_constant(fix.setting))))


def _sql(fix: Fix, _rule: Rule, rules: TermRules, term: Term) -> _Outcome:
    from fcd.expressions.sql import compile_text, meant_null  # sqlglot is slow to load

    scope, steps = rules.scope, rules.scope.steps

    def find_term(name: str, place: Place) -> Term:
        """Give the fix its own term unconverted, since its result stands beside the same unit."""
        found = scope.term(name, place)
        return replace(found, measure=None) if found.identity == term.identity else found

    texts, value_type = compile_text(fix.setting, find_term, steps)
    first, *others = map(steps.add, texts.each)
    _refuse_unlike(fix, rules, term, first)
    value = first
    if others:  # an ambiguous number or date leaves no sure result
        value = pl.when(*(first.eq_missing(other) for other in others)).then(first)
    if value_type is not None:
        spell = partial(_spelt, value_type, term)
        value = pl.map_batches([value], spell, pl.String, is_elementwise=True)
    if (condition := meant_null(fix.setting)) is not None:
        value = pl.coalesce(value, pl.when(holds(scope, [condition], term)).then(pl.lit("")))
    value = steps.add(value)
    return _Outcome(value, value.is_null() & term.value.is_not_null())


def _spelt(computed: ValueType, term: Term, inputs: Sequence[pl.Series]) -> pl.Series:
    """Write a computed number or date so that the term's rules read it as what it is."""
    texts, spelling = inputs[0], term.spellings.get(computed.option or "")
    if spelling is not None:
        return computed.respelt(texts, spelling, texts.is_not_null())
    if computed is NUMBER and term.declared is INTEGER:  # or 1.234 would be read as 1234
        return texts.str.replace(r"^(-?[0-9]{1,3}\.[0-9]{3})$", "${1}0")
    return texts


def _refuse_unlike(fix: Fix, rules: TermRules, term: Term, value: pl.Expr) -> None:
    """Refuse values of a list for a term that has no item beside each of them."""
    steps = rules.scope.steps
    lists = [name for name in steps.inputs_of([value]) if steps.holds_lists(name)]
    parents = {
        each.name.rpartition("/")[0] or each.name
        for each in rules.scope.naming.columns
        if each.key in (*lists, rules.column.key)
    }
    if steps.is_repeated(value) and (len(parents) > 1 or not steps.is_repeated(term.value)):
        cause = f"the fix reads a repeated term whose values do not pair with those of {term.label}"
        raise fix.setting.error(cause)


def _constant(node: Node) -> str:
    """Read a text that may be empty or all spaces."""
    text = node.value if isinstance(node.value, str) else node.text()
    if len(text) > LONGEST_CONSTANT:
        raise node.error(f"{node.name} has more than {LONGEST_CONSTANT:,} characters")
    return text


_BINDERS: dict[FixKind, Callable[[Fix, Rule, TermRules, Term], _Outcome]] = {
    FixKind.MAP: _map,
    FixKind.REPLACE: _replace,
    FixKind.PAD: _pad,
    FixKind.DEFAULT: _default,
    FixKind.SQL: _sql,
}
