"""A property's `logicalType` and its options are read as checks."""

import re
from collections.abc import Callable

from fcd.contracts.draft import Entry, RulesDraft, given, literal, quoted
from fcd.contracts.patterns import whole_value_pattern
from fcd.contracts.thresholds import number_of
from fcd.rules.document import Node
from fcd.values.date_formats import check_date_format, has_time, time_pattern
from fcd.values.identifiers import FORMATS

TYPE_NAMES = {
    "integer": "integer",
    "number": "number",
    "boolean": "boolean",
    "date": "date",
    "timestamp": "datetime",
}
LENGTHS = {"minLength": "min_length", "maxLength": "max_length"}
BOUNDS = {"minimum": "min", "maximum": "max"}

_UNTYPED = ("string", "object", "array")
_EXCLUSIVE = {"exclusiveMinimum": ("minimum", ">"), "exclusiveMaximum": ("maximum", "<")}
_WORDS_FOR_NUMBERS = {">": "above", "<": "below"}
_WORDS_FOR_TIMES = {">": "after", "<": "before"}
_TIME = r"([01]\d|2[0-3]):[0-5]\d(:[0-5]\d(\.\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?"
_WITH_A_ZONE = r"(.*[T ](\d{6}|\d\d?:\d\d)|\d\d:\d\d)(:\d\d)?([.,]\d+)? ?(Z|UTC|[+-][\d:]+)"
_OCTET = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)"
_FORMAT_PATTERNS = {
    "uuid": r"[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}",
    "ipv4": rf"({_OCTET}\.){{3}}{_OCTET}",
    "uri": r"[A-Za-z][A-Za-z0-9+.-]*:\S*",
}
# These demand nothing of a value.
_HARMLESS = {
    "format": ("password", "f32", "f64", "i128"),
    "minItems": ("0",),
    "minProperties": ("0",),
    "uniqueItems": ("false",),
    "timezone": ("false",),
    "defaultTimezone": ("utc", "etc/utc", "z"),
}


def read_type(draft: RulesDraft, term: str, parts: dict[str, Node]) -> None:
    options = given(parts.get("logicalTypeOptions"))
    logical = parts.get("logicalType", Node("string"))
    value_type = None
    with draft.trying(f"{term}.logicalType", logical):
        entry = _type(draft, logical, options, parts.get("physicalType"))
        if entry:
            draft.add(f"{term}.logicalType", logical, {"term": term, **entry})
        value_type = entry.get("type")
    for key, node in options.items():
        if key == "required" or str(node.value).strip().lower() in _HARMLESS.get(key, ()):
            continue
        with draft.trying(f"{term}.{key}", node):
            if entry := _option(term, value_type, key, options):
                draft.add(f"{term}.{key}", node, {"term": term, **entry})


def _type(
    draft: RulesDraft, logical: Node, options: dict[str, Node], physical: Node | None
) -> Entry:
    name = logical.text().strip().lower()
    if name in _UNTYPED:
        return {}
    if name == "time":
        if "format" not in options:
            return {"pattern": _TIME, "message": "this is not a time of day, such as 14:30:00"}
        letters = _letters(options.pop("format"), time_pattern)
        return {"pattern": time_pattern(letters), "message": f"this is not a time as {letters}"}
    if name not in TYPE_NAMES:
        raise logical.error(f"FCD has no type '{logical.text()}'")
    if name not in ("date", "timestamp"):
        return {"type": TYPE_NAMES[name]}
    date_format = None
    if "format" in options:
        date_format = _letters(options.pop("format"), check_date_format)
        with_time = has_time(date_format)
    else:  # before 3.1 there was no `timestamp`, and `date` stood for both
        is_date = physical is not None and physical.text().strip().lower() == "date"
        with_time = draft.version < (3, 1) and not is_date
    return {"type": "datetime" if with_time else TYPE_NAMES[name], "date_format": date_format}


def _letters(node: Node, check: Callable[[str], object]) -> str:
    """Give a format in Java's letters, which `check` accepts."""
    letters = node.text().strip()
    if "%" in letters:
        raise node.error(f"FCD cannot read {letters}: write it in Java's letters, as dd.MM.yyyy")
    try:
        check(letters)
    except ValueError as error:
        raise node.error(f"FCD cannot read {letters}: {error}") from error
    return letters


def _option(term: str, value_type: str | None, key: str, options: dict[str, Node]) -> Entry:
    node = options[key]
    if key in LENGTHS:
        return {LENGTHS[key]: node}
    if key == "pattern":
        return {"pattern": whole_value_pattern(node.text())}
    if key == "format":
        return _format(term, value_type, node)
    if key == "timezone" and node.flag():
        message = f"{term} has no time zone"
        return {"id": f"{term}.timezone", "pattern": _WITH_A_ZONE, "message": message}
    if key not in (*BOUNDS, *_EXCLUSIVE, "multipleOf"):
        raise node.error("FCD has no such check")
    if value_type is None:
        raise node.error("it needs the logicalType integer, number, date or timestamp")
    if key == "multipleOf":
        step, name = _number(node), quoted(term)
        check = f"round({name} / {step}) * {step} = {name}"
        return _condition(term, key, check, f"is not a multiple of {step}")
    return _bound(term, value_type, key, options)


def _bound(term: str, value_type: str, key: str, options: dict[str, Node]) -> Entry:
    """Read a bound. `exclusiveMinimum` is a flag in 3.0, and the bound itself since 3.1."""
    if key in BOUNDS:
        flag = options.get(f"exclusive{key.capitalize()}")
        is_exclusive = flag is not None and _is_flag(flag) and flag.flag()
        return {} if is_exclusive else {BOUNDS[key]: options[key]}
    bound, (inclusive, operator) = options[key], _EXCLUSIVE[key]
    if _is_flag(bound):
        if not bound.flag() or inclusive not in options:
            return {}
        bound = options[inclusive]
    is_time = value_type in ("date", "datetime")
    limit = literal(bound.text().strip()) if is_time else _number(bound)
    words = (_WORDS_FOR_TIMES if is_time else _WORDS_FOR_NUMBERS)[operator]
    check = f"{quoted(term)} {operator} {limit}"
    return _condition(term, key, check, f"is not {words} {bound.text().strip()}")


def _format(term: str, value_type: str | None, node: Node) -> Entry:
    name = node.text().strip().lower()
    if value_type == "integer" and (width := re.fullmatch("([iu])(8|16|32|64|128)", name)):
        bits, signed = int(width[2]), width[1] == "i"
        low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
        # FCD's integers end before a u128 does.
        limits = f"BETWEEN {low} AND {high}" if bits < 128 else ">= 0"
        return _condition(term, "format", f"{quoted(term)} {limits}", f"does not fit {name}")
    if name in FORMATS:
        return {"format": name}
    if name in _FORMAT_PATTERNS:
        message = f"{term} does not have the format {name}"
        return {"id": f"{term}.format", "pattern": _FORMAT_PATTERNS[name], "message": message}
    raise node.error(f"FCD has no format '{node.text()}'")


def _condition(term: str, key: str, check: str, fault: str) -> Entry:
    return {"id": f"{term}.{key}", "check": check, "message": f"{term} {fault}"}


def _is_flag(node: Node) -> bool:
    return node.text().strip().lower() in ("true", "false")


def _number(node: Node) -> str:
    """Spell a number as SQL does, and refuse anything else."""
    number_of(node)
    return node.text().strip().removeprefix("+")
