"""A lower and an upper limit are refused if no value can meet them together."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from itertools import product

import polars as pl

from fcd.checks import bounds
from fcd.checks.kind import WrittenCheck
from fcd.errors import RuleError
from fcd.expressions.scope import TermScope
from fcd.rules.model import Rule, Severity


def _length(check: WrittenCheck) -> int:
    return check.setting.whole_number()


def _bound(check: WrittenCheck) -> float:
    """Give the bound's value. Any two of one type can be compared, like numbers."""
    value: float = pl.select(bounds.bound_of(check)).item()
    return value


_PAIRS: dict[tuple[str, str], Callable[[WrittenCheck], float]] = {
    ("min", "max"): _bound,
    ("min_length", "max_length"): _length,
}


def refuse_empty_ranges(scope: TermScope) -> None:
    _refuse_in_terms(scope)
    least, most = scope.rules.dataset.min_records, scope.rules.dataset.max_records
    if least is not None and most is not None and most < least:
        cause = f"max_records {most} is below min_records {least}"
        raise RuleError(f"{cause}, so no data set could pass")


def _refuse_in_terms(scope: TermScope) -> None:
    """Compare each term's limits, across entries too unless one is conditional or only warns."""
    for (lower, upper), limit_of in _PAIRS.items():
        found: dict[Hashable, dict[str, list[WrittenCheck]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for rule, key in product(scope.rules.rules, (lower, upper)):
            if setting := rule.settings.get(key):
                with scope.under(rule):
                    check = WrittenCheck(rule, setting, [scope.named(rule.terms[0])], scope, {})
                found[check.term.identity][key].append(check)
        for own in found.values():
            for least, most in product(own[lower], own[upper]):
                is_alike = limit_of is _length or least.value_type() is most.value_type()
                if is_alike and _meet(least.rule, most.rule) and limit_of(most) < limit_of(least):
                    limits = f"{most.setting.text()} is below {lower} {least.setting.text()}"
                    raise most.setting.error(f"{upper} {limits}, so no {most.label} could pass")


def _meet(one: Rule, other: Rule) -> bool:
    return one is other or not any(r.when or r.severity is Severity.WARN for r in (one, other))
