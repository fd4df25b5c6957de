"""The JSON Schema of a rule file, for editors. Its keys and choices are the parser's own."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from fcd.checks import KINDS
from fcd.checks.kind import Dimension, Keeps
from fcd.checks.parse import FILE_KEYS, SECTION_KEYS
from fcd.rules.document import FLAGS
from fcd.rules.lists import BUILT_IN
from fcd.rules.model import FORMAT_VERSION, RULE_OPTIONS, Severity, UniqueScope
from fcd.values.identifiers import FORMATS
from fcd.values.types import TYPES
from fcd.values.written_times import DURATION

Schema = dict[str, Any]


def _choice(names: Iterable[str], *others: Schema) -> Schema:
    """The editor offers the names; the parser takes them in any case."""
    names = [str(name) for name in names]
    caseless = re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", "|".join(names))
    return {"anyOf": [{"enum": names}, {"type": "string", "pattern": f"^({caseless})$"}, *others]}


def _digits(pattern: str, **limits: int) -> Schema:
    """A number, which may be in quotes."""
    kind = "number" if "." in pattern else "integer"
    return {"type": [kind, "string"], "pattern": f"^{pattern}$", "minimum": 0, **limits}


# FCD reads `0042`, `NO` and `null` as text, but an editor's YAML does not.
_SCALAR: Schema = {"type": ["string", "number", "boolean", "null"]}
_TEXT: Schema = {"type": ["string", "number", "boolean"], "minLength": 1}
_TEXTS: Schema = {"type": [*_SCALAR["type"], "array"], "items": _SCALAR}
_SOME_TEXTS: Schema = {**_TEXTS, "minItems": 1}
_BOOLEAN: Schema = {"type": "boolean"}
_FLAG = _choice(FLAGS, _BOOLEAN)
_COUNT = _digits("[0-9]+")
_LEVEL = _digits(r"(100(\.0*)?|[0-9]{0,2}(\.[0-9]*)?) ?%?", maximum=100)
_ROWS: Schema = {**_SOME_TEXTS, "items": _SOME_TEXTS}
_PAIR: Schema = {"type": "array", "items": _TEXT, "minItems": 2, "maxItems": 2}
_LIST_NAME: Schema = {"anyOf": [{"enum": list(BUILT_IN)}, _TEXT]}

# Each key's form and meaning. A key of the parser that is missing here stops `rule_schema`.
_SHARED = {
    "description": (_SCALAR, "For people."),
    "decimal": ({"enum": [".", ","]}, "The decimal mark of numbers. By default both are read."),
    "date_format": (
        {"type": "string", "pattern": "%|M"},
        "The spelling of dates: %d.%m.%Y, or exactly dd.MM.yyyy. By default the usual ones.",
    ),
}
_IN_A_RULE = {
    **_SHARED,
    "term": (_SOME_TEXTS, "The column. Only unique and source take several."),
    "id": (_TEXT, "Replaces the term in the ids of these checks."),
    "severity": (_choice(Severity), "score lowers the accuracy, block quarantines, warn reports."),
    "when": (_TEXT, "A SQL condition. Where it is false or unknown, the entry does not apply."),
    "message": (_SCALAR, "Replaces the reason in findings."),
    "missing": (_TEXTS, "More spellings of 'no value', for this term in every entry."),
    "ignore_case": (_FLAG, "For pattern, values, source, unique and determined_by."),
    "scope": (_choice(UniqueScope), "Among which records a value is unique, in a feed."),
    "max_failed": (
        {**_digits(r"(< ?)?([0-9]+|[0-9.]+ ?%)"), "type": ["integer", "string"]},
        "If more records fail one of these checks, the data set is held back: 25, 5% or <5%.",
    ),
    "allow_formula": (_FLAG, "A value may be a formula that a spreadsheet would run."),
    "required": (_FLAG, "There is a value."),
    "pattern": (_TEXT, "The whole value matches this regular expression. Use single quotes."),
    "values": (_SOME_TEXTS, "The value is one of these."),
    "source": (_LIST_NAME, "The value is in this list: built in, named, or FILE#COLUMN."),
    "format": (_choice(FORMATS), "The value is such an identifier, check digits included."),
    "type": (_choice(TYPES), "The value can be read as this type."),
    "min": (_TEXT, "The least value, inclusive. The term needs a type."),
    "max": (_TEXT, "The greatest value, inclusive. The term needs a type."),
    "min_length": (_COUNT, "The fewest characters."),
    "max_length": (_COUNT, "The most characters."),
    "unique": (
        _choice([*Keeps, *FLAGS], _BOOLEAN),
        "No other record has the value. keep_first lets the first pass, and keep_last the last.",
    ),
    "check": (_TEXT, "This SQL condition is true. If it is unknown, the check does not apply."),
    "determined_by": (_SOME_TEXTS, "Records that agree in these terms agree in this one."),
    "max_age": (
        {"type": "string", "pattern": f"^{DURATION}$"},
        "The date is at most this old: 365d.",
    ),
}
_SHARE_OR_COUNT = {**_digits(r"([0-9]+|[0-9.]+ ?%)"), "type": ["integer", "string"]}
_IN_A_SECTION = {
    "weight": (_LEVEL, "The part of the level that the required terms give. Default 80."),
    "threshold": (_LEVEL, "The level that a record must reach to pass."),
    "min_records": (_COUNT, "The fewest records. Default 1."),
    "max_records": (_COUNT, "The most records. By default any number."),
    "max_quarantined": (_SHARE_OR_COUNT, "A share (10%) or a count (25). Default 100%."),
    "max_vanished": (
        _SHARE_OR_COUNT,
        "The share or count of a feed's records that a snapshot may lack. "
        "Default 20%, from ten records on.",
    ),
    "columns": (_TEXTS, "The columns that must be there."),
}


def _object(keys: Iterable[str], known: Mapping[str, tuple[Schema, str]]) -> Schema:
    properties = {key: {"description": known[key][1], **known[key][0]} for key in keys}
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def _mapping(values: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": values}


def _rule() -> Schema:
    def only_off(keys: Iterable[str]) -> Schema:
        off = _choice((flag for flag, is_on in FLAGS.items() if not is_on), {"const": False})
        return {"properties": {key: off if KINDS[key].is_switch else False for key in keys}}

    several = {"properties": {"term": {"type": "array", "minItems": 2}}}
    scored = {"properties": {"severity": {"const": Severity.SCORE.value}}, "required": ["severity"]}
    for_one_term = [key for key, kind in KINDS.items() if not kind.takes_several_terms]
    unscored = [key for key, kind in KINDS.items() if kind.dimension is not Dimension.ACCURACY]
    return {
        **_object([*RULE_OPTIONS, *KINDS], _IN_A_RULE),
        "type": "object",
        "required": ["term"],
        "allOf": [
            {"if": several, "then": only_off(for_one_term)},
            {"if": scored, "then": only_off(unscored)},
        ],
    }


def rule_schema() -> Schema:
    """Draft 7, which editors know best."""
    sections = {name: _object(keys, _IN_A_SECTION) for name, keys in SECTION_KEYS.items()}
    in_the_file = {
        **_SHARED,
        "format_version": (_digits("[0-9]+", maximum=FORMAT_VERSION), "This format's version."),
        "name": (_SCALAR, "For people."),
        "vocabulary": (_TEXT, "Whose terms these are. By default the sender's."),
        "key": (_TEXTS, "The terms that name a record. They are present and unique."),
        "terms": (_TEXTS, "What completeness counts. By default the columns."),
        "missing": (_TEXTS, "The spellings of 'no value', in place of null, NULL and \\N."),
        "sensitive": (_TEXTS, "The terms that are masked in reports."),
        "optional": (_TEXTS, "The terms whose columns may be absent."),
        "derive": (_mapping(_TEXT), "New terms, each a SQL expression."),
        "completeness": (sections["completeness"], "How much of a record must be filled."),
        "accuracy": (sections["accuracy"], "How many of a record's checked values must be right."),
        "dataset": (sections["dataset"], "Limits that hold the whole data set back."),
        "rules": (
            {"type": ["array", "null"], "items": _rule()},
            "Each key of an entry is a check.",
        ),
        "lists": (_mapping(_ROWS), "Reference lists by name, for source."),
        "not_run": (
            {"type": ["array", "null"], "items": _PAIR},
            "Demands that no check stands for, each [id, reason]. Every report lists them.",
        ),
    }
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "FCD rule file"}
    return {**head, **_object(FILE_KEYS, in_the_file), "type": "object"}
