"""A profile becomes a rule document, and a rule file with the profile in its comments."""

import textwrap
from collections.abc import Iterator
from typing import Any

from fcd.errors import count_of, some_of
from fcd.profiling.categories import LONG_LIST
from fcd.profiling.model import ColumnProfile, Frequency, Key, Profile
from fcd.report.wording import how_it_was_read, percent, visible
from fcd.rules.yaml_writing import write_yaml_item
from fcd.values.text import name_key

_WIDTH = 100
_SHOWN = 3


def rule_document(profile: Profile, name: str) -> dict[str, Any]:
    entries = {column["term"]: dict(column["suggested"]) for column in profile["columns"]}
    for dependency in profile["dependencies"]:
        if all(map(can_be_named, dependency["determined_by"])):
            entry = entries[dependency["term"]]
            entry["determined_by"] = dependency["determined_by"]
            # Such a list names this file's customers or cities, and the next file has others.
            if len(entry.get("values", ())) > LONG_LIST:
                del entry["values"]
    suggested = [key["terms"] for key in profile["keys"] if key["suggested"]]
    keys = [terms for terms in suggested if all(map(can_be_named, terms))]
    pairs = [{"term": terms, "unique": "keep_first"} for terms in keys if len(terms) > 1]
    for terms in keys:
        if len(terms) == 1:
            entries[terms[0]]["unique"] = "keep_first"
    rules = [
        {"term": term, **entry} for term, entry in entries.items() if entry and can_be_named(term)
    ]
    sensitive = [each["term"] for each in profile["columns"] if each["sensitive"]]
    head = {
        "name": visible(name, _WIDTH).strip(),
        "key": keys[0] if keys else None,
        "sensitive": list(filter(can_be_named, sensitive)),
    }
    return {key: value for key, value in head.items() if value} | {"rules": [*rules, *pairs]}


def rule_file(profile: Profile) -> str:
    head = dict(profile["rules"])
    rules = head.pop("rules")
    lines = [line for text in _introduction(profile) for line in comment(text)]
    lines += [write_yaml_item(value, key=key) for key, value in head.items()]
    lines.append("rules:" if rules else "rules: []")
    entries = {rule["term"]: rule for rule in rules if isinstance(rule["term"], str)}
    for column in profile["columns"]:
        lines += ["", *(line for text in _notes(column, profile) for line in comment(text, "  "))]
        if entry := entries.get(column["term"]):
            lines.append(textwrap.indent(write_yaml_item(entry), "  "))
    for key in profile["keys"]:
        if len(key["terms"]) > 1:
            lines += ["", *comment(f"{_names(key['terms'])}: {_key_note(key)}", "  ")]
    for rule in rules:
        if not isinstance(rule["term"], str):
            lines.append(textwrap.indent(write_yaml_item(rule), "  "))
    return "\n".join(lines) + "\n"


def left_out_note(profile: Profile) -> str:
    taken, others = len(profile["columns"]), profile["columns_left_out"]
    return (
        f"only the fullest {taken:,} of {taken + len(others):,} columns are profiled, "
        f"and not {_some(others)}; --max-columns takes more"
    )


def _some(terms: list[str]) -> str:
    return some_of([visible(term, 60) for term in terms], _SHOWN)


def can_be_named(term: str) -> bool:
    """Tell whether a rule can name the term. The parser trims a few control characters."""
    return bool(term.strip()) and name_key(term.strip()) == name_key(term)


def _introduction(profile: Profile) -> Iterator[str]:
    records, reading = count_of(profile["records"], "record"), how_it_was_read(profile["reading"])
    yield f"Suggested for {profile['input']}: {records} ({reading})."
    if profile["sampled"]:
        yield (
            f"Profiled on a random sample of {count_of(profile['sampled'], 'record')}. Fill rates,"
            " keys and columns with few values were counted over all."
        )
    if profile["columns_left_out"]:
        yield f"The table is wide, so {left_out_note(profile)}."
    if profile["columns_not_compared"]:
        yield f"Dependencies were not sought for {_some(profile['columns_not_compared'])}."
    yield "Each rule is what most values obey, so the others will show. Review them before use."
    yield "In shapes, A is a capital, a another letter, 9 a digit, and + more of the same."


def _notes(column: ColumnProfile, profile: Profile) -> Iterator[str]:
    term = column["term"]
    if not column["filled"]:
        yield f"{_names([term])}: empty"
        return
    kind = f"list of {column['type']}" if column["repeated"] else str(column["type"])
    if column["range"]:
        kind += " from {} to {}".format(*(visible(end, 30) for end in column["range"]))
    where = " in the sample" if column["distinct_in_sample"] else ""
    filled = f"{percent(column['fill_rate'])} filled, {column['distinct']:,} distinct{where}"
    yield f"{_names([term])}: {filled}, {kind}"
    if column["sensitive"]:
        yield f"Sensitive, since it seems to hold {column['sensitive']}"
    if column["shapes"]:
        yield f"Shapes: {_frequencies(column['shapes'])}"
    if column["outliers"]:
        # Whoever reviews a list must see what it lacks, to put back what is right.
        shown = column["outliers"][: None if "values" in column["suggested"] else _SHOWN]
        examples = ", ".join(f'"{visible(value, 24)}"' for value in shown)
        such_as = "" if column["sensitive"] else f", such as {examples}"
        yield f"Outliers: {percent(column['outlier_rate'])}{such_as}"
    for key in profile["keys"]:
        if key["terms"] == [term]:
            yield _key_note(key).capitalize()
    for dependency in profile["dependencies"]:
        if dependency["term"] == term:
            rate = dependency["outlier_rate"]
            exceptions = f"but for {percent(rate)}" if rate else "without exception"
            yield f"Follows from {_names(dependency['determined_by'])}, {exceptions}"


def _key_note(key: Key) -> str:
    rate = key["duplicate_rate"]
    note = f"candidate key, with {percent(rate) if rate else 'no'} duplicates"
    return note if key["suggested"] else f"{note}, perhaps by chance"


def _names(terms: list[str]) -> str:
    return " + ".join(visible(term, 60) for term in terms)


def _frequencies(shapes: list[Frequency]) -> str:
    return ", ".join(f'"{each["text"]}" {percent(each["share"])}' for each in shapes[:_SHOWN])


def comment(text: str, indent: str = "") -> list[str]:
    """Wrap a text as comments. A line break would end the comment, so it is spelt out."""
    lead = f"{indent}# "
    return textwrap.wrap(
        visible(text, 1000),
        _WIDTH,
        initial_indent=lead,
        subsequent_indent=f"{lead}  ",
        break_on_hyphens=False,
    )
