"""A rule document is exported as a contract. What ODCS cannot say is kept for FCD's engine."""

import uuid
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from fcd.contracts.draft import ENGINE, Entry
from fcd.contracts.properties import CONFIDENTIAL
from fcd.contracts.standard_forms import as_field, as_quality_rule
from fcd.rules.model import RuleSet, checks_in
from fcd.values.text import name_key

_API_VERSION = "v3.1.0"
_ELSEWHERE = ("name", "description", "rules", "sensitive", "dataset")
_IN_A_QUALITY_RULE = ("id", "description", "severity", "message", "max_failed")
_OF_A_FIX = ("term", "id", "severity", "message", "when", "ignore_case", "decimal", "date_format")


@dataclass
class ContractExport:
    contract: dict[str, Any]
    warnings: list[str]
    """These say what other tools will not run, and what nothing runs."""


def contract_of(document: dict[str, Any], name: str, version: int = 1) -> ContractExport:
    """Export a document of `RuleSet.to_document`. `name` serves if it has none."""
    name = document.get("name", name)
    schema = _Object({name_key(term) for term in document.get("derive", ())})
    entries = document["rules"]
    typed = Counter(name_key(str(entry["term"])) for entry in entries if "type" in entry)
    schema.retyped = {term for term, count in typed.items() if count > 1}
    schema.retyped |= {name_key(str(entry["term"])) for entry in entries if "unit" in entry}
    schema.numbers = {name_key(str(e["term"])) for e in entries if e.get("type") == "number"}
    for entry in entries:
        schema.add(entry)
    settings = schema.settings(document)
    head = {"name": name, "logicalType": "object", "description": document.get("description")}
    parts = {
        "properties": list(schema.properties.values()),
        "quality": schema.quality,
        "customProperties": [{"property": ENGINE, "value": settings}] if settings else None,
    }
    contract = {
        "apiVersion": _API_VERSION,
        "kind": "DataContract",
        "id": str(uuid.uuid5(uuid.NAMESPACE_URL, f"urn:fcd:rules:{name}")),
        "name": name,
        "version": f"{version}.0.0",
        "status": "active",
        "schema": [{key: value for key, value in (head | parts).items() if value}],
    }
    return ContractExport(contract, _warnings(schema.own_checks, settings))


def _warnings(own_checks: list[str], settings: dict[str, Any]) -> list[str]:
    limits = [f"dataset.{key}" for key in settings.get("dataset", ())]
    limits += [
        f"{level}.threshold"
        for level, default in (("completeness", "0"), ("accuracy", "100"))
        if settings.get(level, {}).get("threshold", default) != default
    ]
    ours = "has no form in the standard: it is kept for FCD, and other tools will not run it"
    warnings = [f"the rule '{check}' {ours}" for check in dict.fromkeys(own_checks + limits)]
    if "match" in settings:
        warnings.append(f"'match' {ours}")
    for rule, reason in settings.get("not_run", ()):
        warnings.append(f"the rule '{rule}' is not run: {reason}")
    return warnings


@dataclass
class _Object:
    derived: set[str]
    retyped: set[str] = field(default_factory=set)
    """These terms have several types, or a unit, so their checks mean what no other tool reads."""
    numbers: set[str] = field(default_factory=set)
    properties: dict[str, dict[str, Any]] = field(default_factory=dict)
    quality: list[Entry] = field(default_factory=list)
    own_checks: list[str] = field(default_factory=list)
    unique: list[list[str]] = field(default_factory=list)
    """These terms are plainly unique, and so may be a primary key."""

    def add(self, entry: Entry) -> None:
        terms = entry["term"] if isinstance(entry["term"], list) else [entry["term"]]
        checks = {key: entry[key] for key in checks_in(entry)}
        if "fix" in entry and checks:  # so that the checks can still take the standard's forms
            self.add({key: value for key, value in entry.items() if key != "fix"})
            self.add({key: value for key, value in entry.items() if key in (*_OF_A_FIX, "fix")})
            return
        options = {key: value for key, value in entry.items() if key not in (*checks, "term")}
        keys = set(map(name_key, terms))
        owners = [self._property(term) for term in terms if name_key(term) not in self.derived]
        owner = owners[0] if len(terms) == len(owners) == 1 else None
        has_plain_terms = keys.isdisjoint(self.derived | self.retyped)
        is_standard = has_plain_terms and options.keys() <= set(_IN_A_QUALITY_RULE)
        if is_standard:
            checks = {
                key: setting
                for key, setting in checks.items()
                if not self._add_standard(owner, terms, key, setting, options)
            }
        if checks or not is_standard:
            own = {"term": entry["term"], **checks, **options}
            # Fixes run in their order, which only the object's own list keeps.
            rules = self._rules_of(None if "fix" in entry else owner)
            rules.append({"type": "custom", "engine": ENGINE, "implementation": own})
            named = ["fix"] if "fix" in entry else checks
            self.own_checks += [f"{entry.get('id', '+'.join(terms))}.{key}" for key in named]

    def settings(self, document: dict[str, Any]) -> dict[str, Any]:
        """Give the file's keys that find no place in the object, and are not the defaults."""
        defaults: dict[str, Any] = RuleSet().to_document()
        settings = {
            key: value
            for key, value in document.items()
            if key not in _ELSEWHERE and value != defaults.get(key)
        }
        limits = {k: v for k, v in document["dataset"].items() if v != defaults["dataset"].get(k)}
        if least := limits.pop("min_records", None):
            self.quality.append({"metric": "rowCount", "mustBeGreaterOrEqualTo": int(least)})
        if most := limits.pop("max_records", None):
            self.quality.append({"metric": "rowCount", "mustBeLessOrEqualTo": int(most)})
        if limits:
            settings["dataset"] = limits
        for term in document.get("sensitive", ()):
            if name_key(term) in self.properties:
                self._property(term)["classification"] = CONFIDENTIAL
            else:
                settings.setdefault("sensitive", []).append(term)
        key = document.get("key", [])
        if key in self.unique and all(self._property(term).get("required") for term in key):
            del settings["key"]
            for position, term in enumerate(key, start=1):
                self._property(term).update(primaryKey=True, primaryKeyPosition=position)
        return settings

    def _add_standard(
        self, owner: Entry | None, terms: list[str], key: str, setting: Any, options: Entry
    ) -> bool:
        if any(self._property(term)["name"] != term for term in terms):
            return False  # the check's id spells the term otherwise than the property
        if key == "unique" and setting == "true" and not options:
            self.unique.append(terms)
        if owner is not None and not options and as_field(owner, key, setting):
            return True
        if key == "values" and name_key(terms[0]) in self.numbers:
            return False  # the standard would compare numbers, and FCD compares texts
        if (limit := options.get("max_failed")) and options.get("severity") != "warn":
            return False  # under the standard's tolerance, a failing record is not held back
        rule = as_quality_rule(terms, key, setting, self.derived, limit)
        if rule is not None:
            self._rules_of(owner).append(rule | _described(options))
        return rule is not None

    def _property(self, term: str) -> dict[str, Any]:
        return self.properties.setdefault(name_key(term), {"name": term})

    def _rules_of(self, owner: Entry | None) -> list[Entry]:
        return self.quality if owner is None else owner.setdefault("quality", [])


def _described(options: Entry) -> Entry:
    """Write a rule's options. Its id is custom, since several checks may share one of FCD's."""
    own = dict(options)
    rule: Entry = {}
    if own.pop("max_failed", None):
        del own["severity"]  # a tolerance implies it
    if own.get("severity") == "warn":
        rule["severity"] = "warning"
        del own["severity"]
    if "description" in own:
        rule["description"] = own.pop("description")
    if own:
        rule["customProperties"] = [{"property": ENGINE, "value": own}]
    return rule
