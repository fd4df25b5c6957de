"""The fixes of two versions are compared, since they change values before any check sees them."""

from collections import defaultdict
from typing import NamedTuple

from fcd.rules.fixes import FixKind
from fcd.rules.model import RuleSet
from fcd.values.text import name_key


class _Step(NamedTuple):
    """A step is a fix, or one entry of a map, with all that decides what it does."""

    kind: FixKind
    setting: object
    options: object


def terms_fixed_otherwise(rules: RuleSet, than: RuleSet) -> list[str]:
    ours, theirs = _steps(rules), _steps(than)
    return [term for term in ours | theirs if ours[term] != theirs[term]]


def terms_at_risk(rules: RuleSet, than: RuleSet) -> list[str]:
    """Name the terms whose fixes in `rules` may fail a record that passes with those of `than`.

    A further default or entry of a map does not count: it names the one value that is wrong.
    """
    ours, theirs = _steps(rules), _steps(than)
    named = (FixKind.MAP, FixKind.DEFAULT)
    return [
        term
        for term in terms_fixed_otherwise(rules, than)
        if theirs[term] != [s for s in ours[term] if s.kind not in named or s in theirs[term]]
    ]


def _steps(rules: RuleSet) -> defaultdict[str, list[_Step]]:
    steps = defaultdict[str, list[_Step]](list)
    for rule in rules.rules:
        for fix in rule.fixes:
            options = fix.filler, fix.by, fix.when, rule.when, rule.ignore_case
            is_map = fix.kind is FixKind.MAP
            settings = sorted(fix.setting.entries().items()) if is_map else [fix.setting]
            steps[name_key(rule.names[0])] += [_Step(fix.kind, each, options) for each in settings]
    return steps
