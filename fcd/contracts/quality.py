"""The `quality` rules of an object or a property are read as checks."""

from dataclasses import dataclass

from fcd.contracts.draft import (
    ENGINE,
    Entry,
    RulesDraft,
    given,
    is_null,
    listed,
    literal,
    own_property,
    quoted,
)
from fcd.contracts.patterns import whole_value_pattern
from fcd.contracts.queries import condition_of
from fcd.contracts.thresholds import OPERATORS, Threshold, number_of, threshold_of
from fcd.rules.document import Node

_ROW_COUNT = "rowCount"
# The names of 3.0's `rule`, and what 3.1's `metric` calls them.
_METRICS = {
    "nullCount": "nullValues",
    "nullCheck": "nullValues",
    "missingCount": "missingValues",
    "duplicateCount": "duplicateValues",
    "invalidCount": "invalidValues",
    "validValues": "invalidValues",
}
_ARGUMENTS = {
    "nullValues": (),
    "missingValues": ("missingValues",),
    "invalidValues": ("validValues", "pattern"),
    "duplicateValues": ("properties",),
    _ROW_COUNT: (),
}
_RULE_KEYS = (
    *("id", "name", "description", "type", "metric", "rule", "arguments", "unit", "query"),
    *("dimension", "method", "severity", "businessImpact", "schedule", "scheduler", "tags"),
    *("authoritativeDefinitions", "customProperties", *OPERATORS),
)
_WARNINGS = ("warning", "warn", "info")
_ONLY_WARNS = "it is a warning, but FCD's limits hold the whole data set back"


def read_quality(draft: RulesDraft, owner: dict[str, Node], name: str, term: str | None) -> None:
    """Read the rules of a term, or with None those of the object as a whole."""
    for item in listed(owner, "quality"):
        parts = given(item)
        kind = parts["type"].text().strip() if "type" in parts else "library"
        if kind == "custom" and parts.get("engine") == Node(ENGINE):
            draft.add_own(_own_entry(item, term))
            continue
        called = parts.get("metric", parts.get("rule", Node(kind))).text()
        label = parts["id"].text() if "id" in parts else f"{name}.{called}"
        with draft.trying(label, item):
            _read_rule(draft, _QualityRule(item, parts, label, term, owner), kind)


def allowed_values(term: str, items: list[Node], owner: dict[str, Node]) -> Entry:
    values = [item for item in items if not is_null(item)]
    if owner.get("logicalType") != Node("number") or not values:
        return {"values": values}
    for value in values:  # 1.0 is 1
        number_of(value)
    numbers = ", ".join(value.text().removeprefix("+") for value in values)
    return {"check": f"{quoted(term)} IN ({numbers})", "message": f"{term} is not one of {numbers}"}


def _own_entry(item: Node, term: str | None) -> Node:
    implementation = item.entries().get("implementation")
    if implementation is None or not isinstance(implementation.value, dict):
        raise item.error("for the engine fcd, 'implementation' is an entry such as {format: iban}")
    return Node.of({"term": term, **implementation.value}, implementation.place)


@dataclass(frozen=True)
class _QualityRule:
    at: Node
    parts: dict[str, Node]
    label: str
    term: str | None
    owner: dict[str, Node]
    """The rule is written in this property or object."""

    @property
    def only_warns(self) -> bool:
        severity = self.parts.get("severity")
        return severity is not None and severity.text().strip().lower() in _WARNINGS

    def arguments(self, known: tuple[str, ...]) -> dict[str, Node]:
        """Give the arguments, also 3.0's beside the name. An unknown one may narrow the rule."""
        beside = {key: node for key, node in self.parts.items() if key not in _RULE_KEYS}
        arguments = beside | given(self.parts.get("arguments"))
        if unknown := [key for key in arguments if key not in known]:
            raise self.at.error(f"FCD does not know its '{unknown[0]}'")
        return arguments

    def threshold(self, metric: str | None = None) -> Threshold:
        """Read the operators. 3.0's `validValues` needs none; with one, its count is unclear."""
        name = self.parts.get("rule", Node("")).value
        if name in ("validValues", "nullCheck") and not self.parts.keys() & set(OPERATORS):
            return Threshold(most=0)
        threshold = threshold_of(self.parts, self.at)
        if metric == _ROW_COUNT and threshold.written.endswith("percent"):
            raise self.at.error("a row count is no percentage")
        return threshold


def _read_rule(draft: RulesDraft, rule: _QualityRule, kind: str) -> None:
    parts = rule.parts
    if kind == "sql":
        return _read_query(draft, rule)
    if kind == "custom":
        engine = parts["engine"].text() if "engine" in parts else "another engine"
        raise rule.at.error(f"it is written for {engine}")
    named = parts.get("metric", parts.get("rule"))
    if kind != "library" or named is None:
        words = f": {parts['description'].text()}" if "description" in parts else ""
        raise rule.at.error(f"it is a text for people{words}")
    metric = _METRICS.get(named.text().strip(), named.text().strip())
    if metric not in _ARGUMENTS:
        raise rule.at.error(f"the standard has no metric '{metric}'")
    arguments, threshold = rule.arguments(_ARGUMENTS[metric]), rule.threshold(metric)
    if metric == _ROW_COUNT:
        return _limit_records(draft, rule, threshold)
    if metric == "duplicateValues":
        entries = [_uniqueness(draft, rule, arguments, threshold)]
    elif rule.term is None:
        raise rule.at.error(f"{metric} belongs to a property, not to an object")
    elif metric == "invalidValues":
        entries = _validity(rule, rule.term, arguments)
        if threshold.most and entries[1:]:
            entries = [_listed_and_matching(rule.term, *entries)]
    else:
        is_lenient = rule.only_warns or threshold.most != 0
        entries = [_presence(rule.term, arguments, is_lenient=is_lenient)]
    return _add(draft, rule, threshold, entries)


def _uniqueness(
    draft: RulesDraft, rule: _QualityRule, arguments: dict[str, Node], threshold: Threshold
) -> Entry:
    terms = [draft.term_of(name.text()) for name in listed(arguments, "properties")]
    if not terms:
        if rule.term is None:
            raise rule.at.error("it names no 'properties' that must differ")
        terms = [rule.term]
    unique = True if threshold.most == 0 else "keep_first"
    return {"term": terms if len(terms) > 1 else terms[0], "unique": unique}


def _validity(rule: _QualityRule, term: str, arguments: dict[str, Node]) -> list[Entry]:
    entries = []
    if values := arguments.get("validValues"):
        entries.append(allowed_values(term, values.items(), rule.owner))
    if pattern := arguments.get("pattern"):
        entries.append({"pattern": whole_value_pattern(pattern.text())})
    if not entries:
        raise rule.at.error("it has neither 'validValues' nor a 'pattern'")
    return entries


def _listed_and_matching(term: str, listing: Entry, matching: Entry) -> Entry:
    """Make one check of both, because a tolerance counts the records that fail either."""
    text = f"CAST({quoted(term)} AS TEXT)"
    texts = ", ".join(literal(item.text()) for item in listing.get("values", ()))
    is_listed = listing.get("check") or f"{text} IN ({texts})"
    pattern = literal(f"^(?:{matching['pattern']})$")
    check = f"{is_listed} AND regexp_like({text}, {pattern})"
    return {"check": check, "message": f"{term} is not a valid value"}


def _presence(term: str, arguments: dict[str, Node], *, is_lenient: bool) -> Entry:
    spellings = [item for item in listed(arguments, "missingValues") if not is_null(item)]
    if not spellings or not is_lenient:
        return {"required": True, "missing": spellings or None}
    # `missing` would hold for the term's other checks too, and make a warning block.
    texts = ", ".join(literal(item.text()) for item in spellings)
    check = f"{quoted(term)} IS NOT NULL AND NOT CAST({quoted(term)} AS TEXT) IN ({texts})"
    return {"check": check, "message": f"{term} is missing"}


def _read_query(draft: RulesDraft, rule: _QualityRule) -> None:
    if "query" not in rule.parts:
        raise rule.at.error("it has no 'query'")
    rule.arguments(())
    found = condition_of(rule.parts["query"], draft.tables, rule.term, draft.term_of)
    if found is None:
        return _limit_records(draft, rule, rule.threshold(_ROW_COUNT))
    check, term = found
    return _add(draft, rule, rule.threshold(), [{"term": term, "check": check}])


def _add(draft: RulesDraft, rule: _QualityRule, threshold: Threshold, entries: list[Entry]) -> None:
    if threshold.least or threshold.most is None:
        cause = f"{threshold.written} asks for such records; FCD can only refuse them"
        if threshold.most is None:
            raise rule.at.error(cause)
        draft.skip(rule.label, rule.at, f"{cause}, so only its upper limit holds")
    options: Entry = {key: rule.parts.get(key) for key in ("id", "description")}
    if rule.only_warns or threshold.most:
        options["severity"] = "warn"
    if threshold.most and not rule.only_warns:
        options["max_failed"] = threshold.most
    elif threshold.most:
        draft.skip(rule.label, rule.at, f"{_ONLY_WARNS}; each failing record gets the warning")
    own = own_property(rule.parts)
    for entry in entries:
        draft.add(rule.label, rule.at, {"term": rule.term, **entry, **options, **own})


def _limit_records(draft: RulesDraft, rule: _QualityRule, threshold: Threshold) -> None:
    if rule.only_warns:
        raise rule.at.error(_ONLY_WARNS)
    if threshold.least or threshold.most in (None, 0):
        draft.dataset["min_records"] = max(threshold.least, draft.dataset.get("min_records", 0))
    if isinstance(threshold.most, int):
        most = draft.dataset.get("max_records", threshold.most)
        draft.dataset["max_records"] = min(threshold.most, most)
