"""The fields with which a steward adds a rule without knowing how it is written."""

from typing import Any, NamedTuple

from fcd.errors import InputError
from fcd.rules.model import RuleSet
from fcd.values.text import name_key
from fcd_console.visit import Visit


class Check(NamedTuple):
    title: str
    example: str = ""
    """Of its value. A check without one is only switched on."""


CHECKS = {
    "required": Check("must be filled"),
    "unique": Check("must be unique"),
    "values": Check("is one of", "KG, L, EA"),
    "source": Check("is in the list", "iso3166-1, or a reference list"),
    "format": Check("has the format", "iban, bic, lei, gtin, eu_vat, duns, email or url"),
    "pattern": Check("matches the pattern", r"[A-Z]{2}\d{9}"),
    "type": Check("has the type", "integer, number, date, datetime or boolean"),
    "min": Check("is a number of at least", "0"),
    "max": Check("is a number of at most", "100"),
    "min_length": Check("has a length of at least", "3"),
    "max_length": Check("has a length of at most", "80"),
    "max_age": Check("is a date no older than", "365d"),
    "determined_by": Check("follows from the terms", "country, postcode"),
    "check": Check("meets the condition", "until >= since"),
}

_LISTS = ("values", "determined_by")
_TYPES = {"min": "number", "max": "number", "max_age": "date"}


def rule_in_form(visit: Visit, rules: RuleSet | None) -> dict[str, Any]:
    """It gives the term the type that its check needs, unless the rules have given it one."""
    term, key = visit.required("term"), visit.required("check")
    if key not in CHECKS:
        raise InputError(f"there is no check '{key}'")
    value: Any = visit.required("value") if CHECKS[key].example else True
    if key in _LISTS:
        value = [each.strip() for each in value.split(",") if each.strip()]
    if key not in _TYPES or (rules and _has_type(rules, term)):
        return {"term": term, key: value}
    return {"term": term, "type": _TYPES[key], key: value}


def _has_type(rules: RuleSet, term: str) -> bool:
    typed = (rule for rule in rules.rules if "type" in rule.settings and rule.when is None)
    return any(name_key(rule.names[0]) == name_key(term) for rule in typed)
