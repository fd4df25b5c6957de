"""The rules and levels as the manual states them, record by record, in plain Python.

It shares no code with the engine. It knows only the spellings and conditions that the
generated cases use.
"""

import re
import unicodedata
from collections import Counter
from datetime import date
from fractions import Fraction

ACCURACY = ("pattern", "values", "type", "min", "max", "min_length", "max_length")
KINDS = ("required", *ACCURACY, "unique", "check", "determined_by")

CONDITIONS = {
    "a = 'x'": lambda r: None if r["a"] is None else r["a"] == "x",
    "b IS NULL": lambda r: r["b"] is None,
    "a <> b": lambda r: None if None in (r["a"], r["b"]) else r["a"] != r["b"],
    "c IS NOT NULL OR a IN ('x', '7')": lambda r: (
        True if r["c"] is not None else None if r["a"] is None else r["a"] in ("x", "7")
    ),
}


def judge(records, rules):
    """For each record: completeness, accuracy, whether it passes, and the failed checks."""
    names = list(dict.fromkeys(name for record in records for name in record))
    seen = [{name: _seen(record.get(name), name, rules) for name in "abcd"} for record in records]
    return [_judge_one(index, seen, names, rules) for index in range(len(records))]


def _seen(value, name, rules):
    missing = list(rules.get("missing", ["null", "NULL", "\\N"]))
    for rule in rules["rules"]:
        missing += rule.get("missing", []) if name in _terms(rule) else []
    text = unicodedata.normalize("NFC", (value or "").strip())
    return None if text == "" or text in missing else text


def _terms(rule):
    return rule["term"] if isinstance(rule["term"], list) else [rule["term"]]


def _judge_one(index, seen, names, rules):
    failed, blocked, right, required = [], False, {}, set()
    for rule in rules["rules"]:
        for kind in (key for key in rule if key in KINDS):
            outcome = _outcome(kind, rule, index, seen) if _holds(rule, seen[index]) else None
            severity = rule.get("severity", "score" if kind in ACCURACY else "block")
            if outcome is False:
                failed.append(f"{rule['id']}.{kind}")
                blocked |= severity == "block"
            if outcome is not None and severity != "warn" and kind in ACCURACY:
                right[rule["term"]] = right.get(rule["term"], True) and outcome
            if outcome is not None and severity != "warn" and kind == "required":
                required.add(rule["term"])
    completeness = _completeness(seen[index], names, required, rules)
    accuracy = Fraction(100 * sum(right.values()), len(right)) if right else None
    passes = (
        not blocked
        and completeness >= rules["completeness"]["threshold"]
        and (accuracy is None or accuracy >= rules["accuracy"]["threshold"])
    )
    return completeness, accuracy, passes, failed


def _completeness(record, names, required, rules):
    ever_required = [
        rule["term"]
        for rule in rules["rules"]
        if "required" in rule and rule.get("severity") != "warn"
    ]
    others = {*rules.get("terms", names), *ever_required} - required
    complete = all(record[name] is not None for name in required)
    if not others:
        return 100 if complete else 0
    share = Fraction(sum(record[name] is not None for name in others), len(others))
    weight = rules["completeness"]["weight"]
    return weight * complete + (100 - weight) * share if required else 100 * share


def _holds(rule, record):
    return "when" not in rule or CONDITIONS[rule["when"]](record) is True


def _outcome(kind, rule, index, seen):
    record, setting = seen[index], rule[kind]
    if kind == "required":
        return record[rule["term"]] is not None
    if kind == "check":
        return CONDITIONS[setting](record)
    if kind in ("unique", "determined_by"):
        return _group_outcome(kind, rule, index, seen)
    value = record[rule["term"]]
    if value is None:
        return None
    fold = str.lower if rule.get("ignore_case") else str
    typed = _typed(value, rule.get("type"))
    bound = _typed(str(setting), rule.get("type"))
    outcomes = {
        "pattern": lambda: bool(re.fullmatch(setting, value, re.I * bool(rule.get("ignore_case")))),
        "values": lambda: fold(value) in map(fold, setting),
        "type": lambda: typed is not None,
        "min": lambda: None if typed is None else typed >= bound,
        "max": lambda: None if typed is None else typed <= bound,
        "min_length": lambda: len(value) >= setting,
        "max_length": lambda: len(value) <= setting,
    }
    return outcomes[kind]()


def _typed(text, type_name):
    spellings = {
        "integer": (r"-?\d+", int),
        "number": (r"-?\d+(\.\d)?", Fraction),
        "date": (r"\d{4}-\d\d-\d\d", date.fromisoformat),
    }
    pattern, convert = spellings.get(type_name, ("$^", None))
    return convert(text) if re.fullmatch(pattern, text) else None


def _group_outcome(kind, rule, index, seen):
    names = _terms(rule) if kind == "unique" else [*rule[kind], rule["term"]]
    fold = str.lower if rule.get("ignore_case") else str
    keys = {
        position: tuple(fold(record[name]) for name in names)
        for position, record in enumerate(seen)
        if _holds(rule, record) and all(record[name] is not None for name in names)
    }
    if index not in keys:
        return None
    if kind == "unique":
        copies = [position for position, key in keys.items() if key == keys[index]]
        return copies[0] == index if rule[kind] == "keep_first" else len(copies) == 1
    ranking = Counter(key for key in keys.values() if key[:-1] == keys[index][:-1]).most_common()
    is_tie = len(ranking) > 1 and ranking[0][1] == ranking[1][1]
    return not is_tie and ranking[0][0] == keys[index]
