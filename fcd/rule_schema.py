"""Editors get a rule file's JSON Schema, which is built from the parser's keys and choices."""

from collections.abc import Iterable, Mapping

from fcd.checks import KINDS
from fcd.checks.kind import Dimension
from fcd.checks.parse import FILE_KEYS, SECTION_KEYS
from fcd.rules import match
from fcd.rules.document import FLAGS
from fcd.rules.fixes import FIX_OPTIONS, FixKind
from fcd.rules.model import FORMAT_VERSION, RULE_OPTIONS, Severity, UniqueScope
from fcd.rules.schemas import COUNT, FLAG, SCALAR, SOME_TEXTS, TEXT, TEXTS, Schema, choice, digits

_LEVEL = digits(r"(100(\.0*)?|[0-9]{0,2}(\.[0-9]*)?) ?%?", maximum=100)
_ROWS: Schema = {**SOME_TEXTS, "items": SOME_TEXTS}
_PAIR: Schema = {"type": "array", "items": TEXT, "minItems": 2, "maxItems": 2}

# Each key's form and meaning. A key of the parser that is missing here stops `rule_schema`.
_SHARED = {
    "description": (SCALAR, "For people."),
    "decimal": ({"enum": [".", ","]}, "The decimal mark of numbers. By default both are read."),
    "date_format": (
        {"type": "string", "pattern": "%|M"},
        "The spelling of dates: %d.%m.%Y, or exactly dd.MM.yyyy. By default the usual ones.",
    ),
}
_IN_A_RULE = {
    **_SHARED,
    "term": (SOME_TEXTS, "The column. Only unique and source take several."),
    "id": (TEXT, "Replaces the term in the ids of these checks."),
    "severity": (choice(Severity), "score lowers the accuracy, block quarantines, warn reports."),
    "when": (TEXT, "A SQL condition. Where it is false or unknown, the entry does not apply."),
    "message": (SCALAR, "Replaces the reason in findings."),
    "missing": (TEXTS, "More spellings of 'no value', for this term in every entry."),
    "ignore_case": (FLAG, "For pattern, values, source, unique and determined_by."),
    "scope": (choice(UniqueScope), "Among which records a value is unique, in a feed."),
    "max_failed": (
        {**digits(r"(< ?)?([0-9]+|[0-9.]+ ?%)"), "type": ["integer", "string"]},
        "If more records fail one of these checks, the data set is held back: 25, 5% or <5%.",
    ),
    "allow_formula": (FLAG, "A value may be a formula that a spreadsheet would run."),
    "region": (TEXT, "The country of phone numbers without a country code, such as DE."),
    "region_term": (TEXT, "The term that holds that country."),
    "unit_term": (TEXT, "The term that holds the value's unit."),
    "trust": (TEXT, "A SQL condition. Under determined_by, the records that meet it decide."),
}
_IN_A_FIX: dict[str, tuple[Schema, str]] = {
    "map": (
        {"type": "object", "additionalProperties": SCALAR},
        "Each wrong value with the right one. An empty one stands for no value.",
    ),
    "by": (TEXT, "The map is looked up by this term's value."),
    "replace": (TEXT, "Each match of this regular expression is replaced. Use single quotes."),
    "pad": (COUNT, "A shorter value is filled on the left to this length."),
    "with": (SCALAR, "The replacement, where \\1 is a group; or the padding, by default 0."),
    "default": (TEXT, "A missing value becomes this."),
    "sql": (TEXT, "The value becomes this SQL expression."),
    "when": (TEXT, "A SQL condition. The fix runs only where it is true."),
}
_SHARE_OR_COUNT = {**digits(r"([0-9]+|[0-9.]+ ?%)"), "type": ["integer", "string"]}
_IN_A_SECTION = {
    "weight": (_LEVEL, "The part of the level that the required terms give. Default 80."),
    "threshold": (_LEVEL, "The level that a record must reach to pass."),
    "min_records": (COUNT, "The fewest records. Default 1."),
    "max_records": (COUNT, "The most records. By default any number."),
    "max_quarantined": (_SHARE_OR_COUNT, "A share (10%) or a count (25). Default 100%."),
    "max_vanished": (
        _SHARE_OR_COUNT,
        "The share or count of a feed's records that a snapshot may lack. "
        "Default 20%, from ten records on.",
    ),
    "columns": (TEXTS, "The columns that must be there."),
}
_IN_MATCH: dict[str, tuple[Schema, str]] = {
    "same": (_LEVEL, "From this score on, two records are the same. Default 90."),
    "unsure": (_LEVEL, "From this score on, a steward is asked. Default 50."),
    "ignore": (TEXTS, "The terms that are not compared."),
    "duplicate_free": (TEXTS, "The files or feeds that have each thing only once."),
    "term": (SOME_TEXTS, "The column, or several that belong together."),
    "kind": (choice(match.Kind), "The kind decides how values are compared."),
    "format": (TEXT, "Two different identifiers that are valid in this format are two things."),
    "bonus": (COUNT, "Equal values get these points beside their rarity."),
    "penalty": (COUNT, "Different values lose these points."),
    "strict": (FLAG, "With false, a difference only costs points, and raises no doubt."),
    "equal": (TEXTS, "The two records are equal in these terms."),
    "word": (TEXTS, "They share a word of this term."),
    "two_words": (TEXTS, "They share two words of this term."),
    "start": (TEXTS, "This term starts alike."),
    "end": (TEXTS, "This term ends alike."),
    "at_most": (COUNT, "If more records have this in common, none is paired by it. Default 100."),
    "sources": (TEXTS, "The files or feeds, the most trusted first."),
    "recency_term": (TEXT, "The term that says when a record was last changed."),
}


def _object(keys: Iterable[str], known: Mapping[str, tuple[Schema, str]]) -> Schema:
    properties = {key: {"description": known[key][1], **known[key][0]} for key in keys}
    return {"type": ["object", "null"], "properties": properties, "additionalProperties": False}


def _mapping(values: Schema) -> Schema:
    return {"type": ["object", "null"], "additionalProperties": values}


def _rule() -> Schema:
    def only_off(keys: Iterable[str]) -> Schema:
        off = choice((flag for flag, is_on in FLAGS.items() if not is_on), {"const": False})
        return {"properties": {key: off if KINDS[key].is_switch else False for key in keys}}

    several = {"properties": {"term": {"type": "array", "minItems": 2}}}
    scored = {"properties": {"severity": {"const": Severity.SCORE.value}}, "required": ["severity"]}
    for_one_term = [key for key, kind in KINDS.items() if not kind.takes_several_terms]
    unscored = [key for key, kind in KINDS.items() if kind.dimension is not Dimension.ACCURACY]
    checks = {
        key: (kind.schema() if callable(kind.schema) else kind.schema, kind.description)
        for key, kind in KINDS.items()
    }
    fix = {
        **_object([*FixKind, *FIX_OPTIONS], _IN_A_FIX),
        "type": "object",
        "oneOf": [{"required": [kind.value]} for kind in FixKind],
        "dependencies": {
            "replace": ["with"],
            **{
                option: {"anyOf": [{"required": [kind.value]} for kind in kinds]}
                for option, kinds in FIX_OPTIONS.items()
            },
        },
    }
    fixes: Schema = {"anyOf": [fix, {"type": ["array", "null"], "items": fix}]}
    phone = {"properties": {"format": choice(["phone"])}, "required": ["format"]}
    known = _IN_A_RULE | checks | {"fix": (fixes, "This term's own repairs, in order.")}
    return {
        **_object([*RULE_OPTIONS, *checks], known),
        "type": "object",
        "required": ["term"],
        "dependencies": {
            "region": phone,
            "region_term": phone,
            "trust": ["determined_by"],
            "unit_term": ["unit"],
        },
        "allOf": [
            {"if": several, "then": only_off(for_one_term)},
            {"if": scored, "then": only_off(unscored)},
        ],
    }


def _match() -> Schema:
    def entries(keys: Iterable[str], *required: str) -> Schema:
        entry = {**_object(keys, known), "type": "object", "required": list(required)}
        return {"type": ["array", "null"], "items": entry}

    way = choice(match.Preference)
    known: dict[str, tuple[Schema, str]] = {
        **_IN_MATCH,
        "by": ({"anyOf": [way, {"type": "array", "items": way}]}, "How a value is chosen."),
    }
    known["terms"] = entries(match.CHOICE_KEYS, "term"), "Terms that come from one record."
    known["golden"] = _object(match.GOLDEN_KEYS, known), "How golden records are made."
    known["terms"] = entries(match.TERM_KEYS, "term", "kind"), "What is compared, and how."
    known["candidates"] = entries(match.CANDIDATE_KEYS), "Which pairs of records are compared."
    columns = {"type": ["object", "null"], "additionalProperties": known["ignore"][0]}
    by_source = {"type": ["object", "null"], "additionalProperties": columns}
    known["columns"] = by_source, "For each source, the columns that each term is made of."
    return _object(match.MATCH_KEYS, known)


def rule_schema() -> Schema:
    """Give the schema in draft 7, which editors know best. It has the plug-ins' keys too."""
    sections = {name: _object(keys, _IN_A_SECTION) for name, keys in SECTION_KEYS.items()}
    in_the_file = {
        **_SHARED,
        "format_version": (digits("[0-9]+", maximum=FORMAT_VERSION), "This format's version."),
        "name": (SCALAR, "For people."),
        "vocabulary": (TEXT, "Whose terms these are. By default the sender's."),
        "key": (TEXTS, "The terms that name a record. They are present and unique."),
        "terms": (TEXTS, "What completeness counts. By default the columns."),
        "missing": (TEXTS, "The spellings of 'no value', in place of null, NULL and \\N."),
        "sensitive": (TEXTS, "The terms that are masked in reports."),
        "optional": (TEXTS, "The terms whose columns may be absent."),
        "derive": (_mapping(TEXT), "New terms, each a SQL expression."),
        "completeness": (sections["completeness"], "How much of a record must be filled."),
        "accuracy": (sections["accuracy"], "How many of a record's checked values must be right."),
        "dataset": (sections["dataset"], "Limits that hold the whole data set back."),
        "rules": (
            {"type": ["array", "null"], "items": _rule()},
            "Each key of an entry is a check.",
        ),
        "lists": (_mapping(_ROWS), "Reference lists by name, for source."),
        "match": (_match(), "How duplicates are found, and golden records made."),
        "not_run": (
            {"type": ["array", "null"], "items": _PAIR},
            "Demands that no check stands for, each [id, reason]. Every report lists them.",
        ),
    }
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": "FCD rule file"}
    return {**head, **_object(FILE_KEYS, in_the_file), "type": "object"}
