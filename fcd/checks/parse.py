"""The parser turns a rule document into a rule set, and refuses every mistake with its place."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from fcd.checks import KINDS
from fcd.checks.kind import Dimension
from fcd.errors import suggest
from fcd.rules.document import Node
from fcd.rules.fixes import parse_fixes
from fcd.rules.lists import BUILT_IN, ReferenceList
from fcd.rules.match import parse_match
from fcd.rules.model import (
    FORMAT_VERSION,
    RULE_OPTIONS,
    DatasetLimits,
    NotRun,
    Rule,
    RuleSet,
    Severity,
    UniqueScope,
    checks_in,
)
from fcd.tables.table import DELETE, OWN_COLUMNS
from fcd.values.date_formats import check_date_format
from fcd.values.phones import is_region
from fcd.values.text import name_key

FindList = Callable[[Node, Rule], ReferenceList | None]
"""Such a function finds a `source` that is neither built in nor inline, or gives None."""

FILE_KEYS = (
    *("format_version", "name", "description", "vocabulary", "key", "terms", "missing"),
    *("sensitive", "derive", "decimal", "date_format", "completeness", "accuracy", "dataset"),
    *("optional", "rules", "lists", "not_run", "match"),
)
SECTION_KEYS = {
    "completeness": ("weight", "threshold"),
    "accuracy": ("threshold",),
    "dataset": ("min_records", "max_records", "max_quarantined", "max_vanished", "columns"),
}

_NOTHING = Node("")
_FOR_PEOPLE = ("name", "description", "message")


def parse_rules(document: Node, find_list: FindList | None = None) -> RuleSet:
    if isinstance(document.value, list):
        raise document.error("the list of rules belongs under the key 'rules:'")
    parts = document.entries(FILE_KEYS)
    _refuse_newer_format(parts.get("format_version"))
    completeness = parts.get("completeness", _NOTHING).entries(SECTION_KEYS["completeness"])
    accuracy = parts.get("accuracy", _NOTHING).entries(SECTION_KEYS["accuracy"])
    rules = tuple(map(_rule, parts.get("rules", _NOTHING).items()))
    _refuse_colliding_ids(rules)
    _refuse_scope_without_key(rules, parts)
    defaults = RuleSet()
    return RuleSet(
        name=_text(parts, "name"),
        description=_text(parts, "description"),
        vocabulary=_text(parts, "vocabulary"),
        key=_names(parts.get("key", _NOTHING)),
        terms=_names(parts["terms"]) if "terms" in parts else None,
        missing=_spellings(parts["missing"]) if "missing" in parts else defaults.missing,
        sensitive=_names(parts.get("sensitive", _NOTHING)),
        optional=_names(parts.get("optional", _NOTHING)),
        derive=_derived_terms(parts.get("derive", _NOTHING)),
        decimal=_decimal(parts),
        date_format=_date_format(parts),
        completeness_weight=_level(completeness, "weight", defaults.completeness_weight),
        completeness_threshold=_level(completeness, "threshold", defaults.completeness_threshold),
        accuracy_threshold=_level(accuracy, "threshold", defaults.accuracy_threshold),
        dataset=_dataset(parts.get("dataset", _NOTHING)),
        rules=rules,
        lists=_lists(rules, parts.get("lists", _NOTHING), find_list),
        not_run=tuple(map(_not_run, parts.get("not_run", _NOTHING).items())),
        match=parse_match(parts["match"]) if "match" in parts else None,
    )


def check_id(rule: Rule, key: str) -> str:
    return f"{rule.id or '+'.join(rule.names)}.{key}"


def _refuse_newer_format(version: Node | None) -> None:
    if version is not None and version.whole_number() > FORMAT_VERSION:
        cause = f"these rules have format {version.text()}, and this FCD reads {FORMAT_VERSION}"
        raise version.error(f"{cause}; upgrade fcd-firewall")


def _rule(entry: Node) -> Rule:
    if not isinstance(entry.value, dict):
        raise entry.error("a rule is written like {term: name, required: true}")
    parts = entry.entries()
    kinds = {key: KINDS.find(key, parts[key].place, RULE_OPTIONS) for key in checks_in(parts)}
    terms = _names(parts.get("term", _NOTHING))
    if not terms:
        raise entry.error("the rule names no 'term'")
    severity = parts.get("severity")
    off = tuple(key for key, kind in kinds.items() if kind.is_switch and parts[key].is_off())
    rule = Rule(
        terms,
        settings={key: parts[key] for key in kinds if key not in off},
        switched_off=off,
        allow_formula="allow_formula" in parts and parts["allow_formula"].flag(),
        id=_text(parts, "id"),
        severity=Severity(severity.choice(list(Severity), "severity")) if severity else None,
        when=parts.get("when"),
        message=_text(parts, "message"),
        missing=_spellings(parts.get("missing", _NOTHING)),
        ignore_case="ignore_case" in parts and parts["ignore_case"].flag(),
        scope=_scope(parts),
        decimal=_decimal(parts),
        date_format=_date_format(parts),
        description=_text(parts, "description"),
        max_failed=_max_failed(parts["max_failed"]) if "max_failed" in parts else None,
        fixes=parse_fixes(parts.get("fix", _NOTHING)),
        region=_region(parts),
        region_term=parts.get("region_term"),
        trust=parts.get("trust"),
        unit_term=parts.get("unit_term"),
    )
    if rule.unit_term and "unit" not in parts:
        raise rule.unit_term.error("'unit_term' goes with 'unit', the unit of the bounds")
    if rule.trust and "determined_by" not in parts:
        raise rule.trust.error("'trust' goes with 'determined_by'")
    if rule.fixes and len(terms) > 1:
        raise parts["fix"].error("'fix' takes one term")
    for key, node in rule.settings.items():
        if len(terms) > 1 and not kinds[key].takes_several_terms:
            raise node.error(f"'{key}' takes one term; only 'unique' and 'source' take several")
        if rule.severity is Severity.SCORE and kinds[key].dimension is not Dimension.ACCURACY:
            raise node.error(f"'{key}' is no accuracy check, so its severity is block or warn")
    return rule


def _refuse_colliding_ids(rules: tuple[Rule, ...]) -> None:
    seen: dict[str, Node] = {}
    for rule in rules:
        for key, node in rule.settings.items():
            name = check_id(rule, key)
            if earlier := seen.get(name_key(name)):
                where = f" on line {earlier.place.line}" if earlier.place.line else ""
                raise node.error(f"the check '{name}' is already defined{where}; give one an 'id'")
            seen[name_key(name)] = node


def _region(parts: Mapping[str, Node]) -> str | None:
    for key in filter(parts.__contains__, ("region", "region_term")):
        if (_text(parts, "format") or "").lower() != "phone":
            raise parts[key].error(f"'{key}' goes with 'format: phone'")
    region = _text(parts, "region")
    if region and not is_region(region.upper()):
        raise parts["region"].error(f"'region' is a country's code such as DE, not '{region}'")
    return region and region.upper()


def _scope(parts: Mapping[str, Node]) -> UniqueScope | None:
    node = parts.get("scope")
    if node is None:
        return None
    if "unique" not in parts:
        raise node.error("'scope' goes with 'unique'")
    reach = UniqueScope(node.choice(list(UniqueScope), "scope"))
    return None if reach is UniqueScope.MESSAGE else reach


def _refuse_scope_without_key(rules: tuple[Rule, ...], parts: Mapping[str, Node]) -> None:
    for rule in rules:
        if rule.scope and not parts.get("key", _NOTHING).items():
            cause = "'scope' needs a 'key', or a record sent again would be its own duplicate"
            raise rule.terms[0].error(cause)


def _text(parts: Mapping[str, Node], key: str) -> str | None:
    if key not in parts or (key in _FOR_PEOPLE and parts[key] == _NOTHING):
        return None
    return parts[key].text().strip()


def _names(node: Node) -> tuple[Node, ...]:
    return tuple(replace(item, value=item.text().strip()) for item in node.items())


def _spellings(node: Node) -> tuple[str, ...]:
    """Read the spellings of "no value". Blank is always missing, so naming it changes nothing."""
    filled = [
        item for item in node.items() if not isinstance(item.value, str) or item.value.strip()
    ]
    return tuple(item.text() for item in filled)


def _level(parts: Mapping[str, Node], key: str, default: float) -> float:
    return parts[key].percentage() if key in parts else default


def _decimal(parts: Mapping[str, Node]) -> str | None:
    node = parts.get("decimal")
    if node is not None and node.value not in (".", ","):
        raise node.error("'decimal' is '.' or ',', in quotes")
    return node.text() if node else None


def _date_format(parts: Mapping[str, Node]) -> str | None:
    node = parts.get("date_format")
    if node is None:
        return None
    try:
        check_date_format(node.text())
    except ValueError as error:
        raise node.error(f"'date_format' cannot be used: {error}") from error
    return node.text()


def _derived_terms(node: Node) -> dict[str, Node]:
    derived: dict[str, Node] = {}
    for name, formula in node.entries().items():
        if name_key(name) in ("", DELETE, *OWN_COLUMNS, *map(name_key, derived)):
            raise formula.error(f"the name '{name}' is taken; give the derived term another")
        derived[name.strip()] = formula
    return derived


def _dataset(node: Node) -> DatasetLimits:
    parts = node.entries(SECTION_KEYS["dataset"])
    limits: dict[str, Any] = {"columns": parts.get("columns", _NOTHING).texts()}
    for key in filter(parts.__contains__, ("min_records", "max_records")):
        limits[key] = parts[key].whole_number()
    for key in filter(parts.__contains__, ("max_quarantined", "max_vanished")):
        limits[key] = _share_or_count(parts[key], key)
    return DatasetLimits(**limits)


def _share_or_count(node: Node, key: str) -> str:
    written = node.text().strip()
    if written.endswith("%"):
        node.percentage()
    elif not re.fullmatch("[0-9]{1,18}", written):
        raise node.error(f"'{key}' is a share (10%) or a count (25), not '{written}'")
    return written


def _max_failed(node: Node) -> str:
    """Read the limit. A `<` in front excludes the limit itself."""
    written = node.text().strip()
    limit = _share_or_count(replace(node, value=written.removeprefix("<")), "max_failed")
    if not written.startswith("<"):
        return limit
    if not float(limit.removesuffix("%")):
        raise node.error(f"no data set can meet 'max_failed: {written}'; write 0")
    return f"<{limit}"


def _not_run(item: Node) -> NotRun:
    texts = item.texts()
    if len(texts) != 2:
        raise item.error("an item of 'not_run' is a pair: [id, reason]")
    return NotRun(texts[0], texts[1], item.place)


def _lists(
    rules: tuple[Rule, ...], inline: Node, find_list: FindList | None
) -> dict[str, ReferenceList]:
    lists = {name.strip(): _inline_list(node) for name, node in inline.entries().items()}
    written = list(lists)
    for rule in rules:
        source = rule.settings.get("source")
        if source is None or (name := source.text().strip()) in (*written, *BUILT_IN):
            continue
        found = find_list(source, rule) if find_list else None
        if found is None:
            raise source.error(f"unknown list '{name}'{suggest(name, [*BUILT_IN, *written])}")
        if lists.setdefault(name, found) != found:
            raise source.error(f"'{name}' is used for different columns; name them after a #")
    return lists


def _inline_list(node: Node) -> ReferenceList:
    if node.codes:
        return ReferenceList.of_codes(node.codes)
    rows = [(item, item.texts()) for item in node.items()]
    if not rows:
        raise node.error(f"the list {node.name} is empty, so nothing could pass")
    width = len(rows[0][1])
    for item, row in rows:
        if len(row) != width or not row:
            raise item.error(f"the rows of the list {node.name} must be equally long, and filled")
    return ReferenceList.of([row for _, row in rows], width)
