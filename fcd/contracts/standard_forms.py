"""A check that the standard can say is written in a form that reads back as the same check."""

import re
from collections.abc import Collection
from typing import Any

from fcd.contracts.draft import Entry
from fcd.contracts.logical_types import BOUNDS, LENGTHS, TYPE_NAMES
from fcd.contracts.patterns import anchored_pattern
from fcd.contracts.queries import condition_of, query_of
from fcd.errors import RuleError
from fcd.rules.document import Node
from fcd.values.text import name_key

_LOGICAL_TYPES = {ours: theirs for theirs, ours in TYPE_NAMES.items()}
_OPTIONS = {ours: theirs for theirs, ours in (LENGTHS | BOUNDS).items()}
_ISO_TIME = r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(Z|[+-]\d\d:\d\d)?)?"


def as_field(owner: Entry, key: str, setting: Any) -> bool:
    """Write a check into its property, if that has a field for it."""
    if key in ("required", "unique") and setting == "true":
        owner[key] = True
        return True
    logical = owner.get("logicalType")
    if key == "type" and setting in _LOGICAL_TYPES and logical is None:
        owner["logicalType"] = _LOGICAL_TYPES[setting]
        return True
    value = None
    if key in BOUNDS.values():
        value = _bound(logical, setting)
    elif logical in (None, "string"):
        value = _of_text(key, setting)
    if value is None:
        return False
    owner.setdefault("logicalType", "string")
    owner.setdefault("logicalTypeOptions", {})[_OPTIONS.get(key, key)] = value
    return True


def as_quality_rule(
    terms: list[str], key: str, setting: Any, derived: Collection[str], max_failed: str | None
) -> Entry | None:
    operator = _operator(max_failed) if max_failed else {"mustBe": 0}
    if operator is None:
        return None
    if key == "check":
        is_plain = _reads_back(setting, terms[0], derived)
        return {"type": "sql", "query": query_of(setting), **operator} if is_plain else None
    metric = None
    arguments: Entry = {}
    if key == "required" and setting == "true":
        metric = "nullValues"
    elif key == "unique" and setting == ("keep_first" if max_failed else "true"):
        metric, arguments = "duplicateValues", {"properties": terms} if terms[1:] else {}
    elif key == "values" and isinstance(setting, list) and "" not in setting:
        metric, arguments = "invalidValues", {"validValues": setting}
    elif key == "pattern" and (pattern := anchored_pattern(setting)):
        metric, arguments = "invalidValues", {"pattern": pattern}
    if metric is None:
        return None
    return {"metric": metric, **({"arguments": arguments} if arguments else {}), **operator}


def _operator(max_failed: str) -> Entry | None:
    """Write `max_failed` as an operator, or give None if that would read back otherwise."""
    is_share, is_exclusive = max_failed.endswith("%"), max_failed.startswith("<")
    number = _bound("number", max_failed.strip("<%"))
    if not number or (is_exclusive and not is_share) or max_failed.endswith(".0%"):
        return None
    operator = "mustBeLessThan" if is_exclusive else "mustBeLessOrEqualTo"
    return {operator: number, **({"unit": "percent"} if is_share else {})}


def _of_text(key: str, setting: Any) -> int | str | None:
    if key in LENGTHS.values():
        return int(setting) if re.fullmatch("0|[1-9][0-9]*", setting) else None
    if key == "pattern":
        return anchored_pattern(setting)
    return "email" if (key, setting) == ("format", "email") else None


def _bound(logical: str | None, setting: str) -> int | float | str | None:
    if logical in ("date", "timestamp"):
        return setting if re.fullmatch(_ISO_TIME, setting) else None
    if logical not in ("integer", "number") or not re.fullmatch(r"-?[0-9]+(\.[0-9]+)?", setting):
        return None
    number = float(setting) if "." in setting else int(setting)
    return number if str(number) == setting else None


def _reads_back(check: str, term: str, derived: Collection[str]) -> bool:
    from fcd.expressions.sql import names_in  # sqlglot is slow to load

    if any(name_key(name) in derived for name in names_in(Node(check))):
        return False
    try:
        return condition_of(Node(query_of(check)), (), term, str) == (check, term)
    except RuleError:
        return False
