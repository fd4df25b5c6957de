"""Two versions of a rule set are compatible if the records that pass one also pass the other.

This is reasoned from the rules alone, and errs on the safe side: two different patterns or
conditions count as a break, even if they happen to accept the same values.
"""

import itertools
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

import polars as pl

from fcd.checks import KINDS
from fcd.checks.kind import Dimension, Keeps
from fcd.checks.max_age import age_of
from fcd.checks.parse import check_id
from fcd.expressions.measures import unit_of
from fcd.rules.document import Node
from fcd.rules.lists import BUILT_IN, ReferenceList, built_in_list
from fcd.rules.model import Rule, RuleSet, Severity, UniqueScope
from fcd.values.text import name_key
from fcd.values.types import DATE, DATETIME, NUMBER
from fcd_dictionary.rule_sets.fix_changes import terms_at_risk


class Compatibility(StrEnum):
    BACKWARD = "backward"
    """What passed the old version passes the new."""
    FORWARD = "forward"
    """What passes the new version passed the old."""
    FULL = "full"
    NONE = "none"


def breaks(old: RuleSet, new: RuleSet, wanted: Compatibility) -> list[str]:
    found = []
    if wanted in (Compatibility.BACKWARD, Compatibility.FULL):
        found += [f"backward: the new version {cause}" for cause in _stricter(new, than=old)]
    if wanted in (Compatibility.FORWARD, Compatibility.FULL):
        found += [f"forward: the old version {cause}" for cause in _stricter(old, than=new)]
    return found


@dataclass(frozen=True)
class _Demand:
    """A demand is a check that counts toward the verdict."""

    rules: RuleSet
    rule: Rule
    key: str

    @property
    def setting(self) -> Node:
        return self.rule.settings[self.key]

    @property
    def subject(self) -> tuple[object, ...]:
        kind = "source" if self.key == "values" else self.key
        return kind, *map(name_key, self.rule.names)

    @property
    def blocks(self) -> bool:
        is_scored = KINDS[self.key].dimension is Dimension.ACCURACY
        is_scored &= self.rule.severity is not Severity.BLOCK
        return not is_scored or self.rules.accuracy_threshold == 100

    @property
    def spelling(self) -> tuple[str | None, ...]:
        rule, rules = self.rule, self.rules
        return rule.decimal or rules.decimal, rule.date_format or rules.date_format


def _stricter(rules: RuleSet, than: RuleSet) -> Iterator[str]:
    """Give the ways in which `rules` may quarantine a record that `than` passes."""
    ours, theirs = _demands(rules), _demands(than)
    by_subject = defaultdict(list)
    for each in theirs:
        by_subject[each.subject].append(each)
    for demand in ours:
        alike = by_subject[demand.subject]
        if not any(_implies(each, demand) for each in alike):
            how = "a stricter or different" if alike else "the extra"
            yield f"has {how} check '{check_id(demand.rule, demand.key)}'"
    yield from _stricter_levels(rules, than, same_checks=_written(ours) == _written(theirs))
    yield from _stricter_limits(rules, than)
    if ours or rules.completeness_threshold:
        for what in ("vocabulary", "derive"):
            if getattr(rules, what) != getattr(than, what):
                yield f"has another '{what}'"
        if _missing(rules) != _missing(than):
            yield "takes other values for missing"
        for term in terms_at_risk(rules, than):
            yield f"fixes '{term}' otherwise, so where records are cleaned its values may differ"
    yield from _other_readings(rules, than, ours)


def _other_readings(rules: RuleSet, than: RuleSet, ours: list[_Demand]) -> Iterator[str]:
    if ours and _units(rules) != _units(than):
        yield "reads numbers in other units"
    has_sql = any(demand.rule.when or demand.key == "check" for demand in ours)
    if has_sql and _types(rules) != _types(than):
        yield "reads the terms of its conditions in other types"


def _demands(rules: RuleSet) -> list[_Demand]:
    counted = [rule for rule in rules.rules if rule.severity is not Severity.WARN]
    return [_Demand(rules, rule, key) for rule in counted for key in rule.settings]


def _written(demands: list[_Demand]) -> set[str]:
    return {
        repr((d.subject, d.setting.plain(), d.rule.when and d.rule.when.value)) for d in demands
    }


def _missing(rules: RuleSet) -> set[tuple[str | None, str]]:
    spellings: set[tuple[str | None, str]] = {(None, each) for each in rules.missing}
    for rule in rules.rules:
        spellings.update(itertools.product(map(name_key, rule.names), rule.missing))
    return spellings


def _types(rules: RuleSet) -> set[tuple[str, str]]:
    typed = [rule for rule in rules.rules if "type" in rule.settings]
    return {(name_key(rule.names[0]), rule.settings["type"].text()) for rule in typed}


def _units(rules: RuleSet) -> set[tuple[object, ...]]:
    """Give what decides the unit in which each term's bounds and conditions see its values."""
    typed = {name for name, _ in _types(rules)}
    return {
        (
            name := name_key(rule.names[0]),
            unit_of(rule),
            rule.unit_term and name_key(rule.unit_term.text()),
            rule.when and rule.when.text(),
            name in typed,  # without a type, `unit` also refuses what is no number
        )
        for rule in rules.rules
        if "unit" in rule.settings
    }


def _stricter_levels(rules: RuleSet, than: RuleSet, *, same_checks: bool) -> Iterator[str]:
    for level in ("accuracy", "completeness"):
        ours, theirs = (getattr(each, f"{level}_threshold") for each in (rules, than))
        if ours > theirs:
            yield f"wants more {level}: {ours:g}, not {theirs:g}"
    # Between the extremes, even a check less can lower a record's level.
    if 0 < rules.accuracy_threshold <= than.accuracy_threshold < 100 and not same_checks:
        yield "measures accuracy over other checks"
    basis = [(each.completeness_weight, each.terms) for each in (rules, than)]
    if rules.completeness_threshold and (basis[0] != basis[1] or not same_checks):
        yield "may measure completeness differently"


def _stricter_limits(rules: RuleSet, than: RuleSet) -> Iterator[str]:
    ours, theirs = rules.dataset, than.dataset
    if ours.min_records > theirs.min_records:
        yield f"wants at least {ours.min_records} records"
    if ours.max_records is not None and (
        theirs.max_records is None or ours.max_records < theirs.max_records
    ):
        yield f"allows at most {ours.max_records} records"
    for name in ours.columns:
        if name_key(name) not in map(name_key, theirs.columns):
            yield f"wants the column '{name}'"
    if not _is_as_wide(ours.max_quarantined, theirs.max_quarantined):
        yield f"allows at most {ours.max_quarantined} quarantined"
    limited = _limited(than)
    for demand in _limited(rules):
        most = str(demand.rule.max_failed)
        alike = (each for each in limited if each.subject == demand.subject)
        wider = (each for each in alike if _is_as_wide(most, str(each.rule.max_failed)))
        if not any(_implies(each, demand) for each in wider):
            yield f"allows only {most} to fail '{check_id(demand.rule, demand.key)}'"


def _limited(rules: RuleSet) -> list[_Demand]:
    """List the checks with a `max_failed`. Even one that only warns can hold a data set back."""
    limited = [rule for rule in rules.rules if rule.max_failed not in (None, "100%")]
    return [_Demand(rules, rule, key) for rule in limited for key in rule.settings]


def _is_as_wide(limit: str, other: str) -> bool:
    """Tell whether a share or a count allows all that the other does."""
    ours, theirs = ((float(each.strip("<%")), each[0] != "<") for each in (limit, other))
    return limit == "100%" or (limit.endswith("%") == other.endswith("%") and ours >= theirs)


def _implies(given: _Demand, wanted: _Demand) -> bool:
    """Tell whether a record that passes the first check passes the second."""
    covers = given.rule.when == wanted.rule.when
    # Among fewer records, another value may be the most frequent.
    covers |= given.rule.when is None and given.key != "determined_by"
    covers &= given.key != "determined_by" or given.rule.trust == wanted.rule.trust
    if not covers or (wanted.blocks and not given.blocks):
        return False
    regions = [(each.rule.region, each.rule.region_term) for each in (given, wanted)]
    if given.key == "format" and regions[0] not in (regions[1], (None, None)):
        return False
    if given.key == "unique" and _width(given.rule.scope) < _width(wanted.rule.scope):
        return False
    if given.rule.ignore_case != wanted.rule.ignore_case:
        # Ignoring case lets more values match, but makes more of them duplicates.
        looser = given if given.key == "unique" else wanted
        if not looser.rule.ignore_case or given.key == "determined_by":
            return False
    if given.key in ("values", "source"):
        allowed = _allowed(given).rows
        if allowed.equals(_allowed(wanted).rows):
            return True
        return allowed.join(_allowed(wanted).rows, on=allowed.columns, how="anti").is_empty()
    if (
        given.key in ("type", "min", "max", "max_age", "check", "unit")
        and given.spelling != wanted.spelling
    ):
        return False
    compare = _SETTINGS.get(given.key)
    return given.setting == wanted.setting or bool(
        compare and compare(given.setting, wanted.setting)
    )


def _width(scope: UniqueScope | None) -> int:
    return list(UniqueScope).index(scope or UniqueScope.MESSAGE)


def _allowed(demand: _Demand) -> ReferenceList:
    if demand.key == "values":
        return ReferenceList.of([[str(item.value)] for item in demand.setting.items()], 1)
    name = demand.setting.text().strip()
    return (
        built_in_list(name)
        if name in BUILT_IN.keys() - demand.rules.lists
        else demand.rules.lists[name]
    )


def _bound(holds: Callable[[Any, Any], Any]) -> Callable[[Node, Node], bool]:
    def compare(given: Node, wanted: Node) -> bool:
        texts = given.text().strip(), wanted.text().strip()
        if all(re.fullmatch("-?[0-9]{1,15}", text) for text in texts):  # a query takes far longer
            return bool(holds(*map(int, texts)))
        for value_type in (NUMBER, DATE, DATETIME):
            first, second = (value_type.constant(text) for text in texts)
            if first is not None and second is not None:
                return bool(pl.select(holds(first, second)).item())
        return False

    return compare


_SETTINGS: dict[str, Callable[[Node, Node], bool]] = {
    "required": lambda _given, _wanted: True,
    "unit": lambda _given, _wanted: True,  # `_units` compares them
    "unique": lambda given, wanted: given.value not in list(Keeps) or given.value == wanted.value,
    "type": lambda given, wanted: (
        (given.value, wanted.value) in (("integer", "number"), ("date", "datetime"))
    ),
    "min": _bound(operator.ge),
    "max": _bound(operator.le),
    "min_length": _bound(operator.ge),
    "max_length": _bound(operator.le),
    "max_age": lambda given, wanted: age_of(given) <= age_of(wanted),
}
