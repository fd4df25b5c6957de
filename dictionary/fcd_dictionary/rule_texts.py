"""A stored rule set as a text that people edit, and the difference between two such texts."""

import difflib
import textwrap
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from fcd.rules.model import RuleSet
from fcd.rules.yaml_writing import write_yaml, write_yaml_item

_CONTEXT_LINES = 2
_DEFAULTS: Mapping[str, Any] = RuleSet().to_document()


class DiffLine(NamedTuple):
    kind: Literal["same", "removed", "added", "skipped"]
    text: str


def text_of(document: Mapping[str, Any]) -> str:
    """Without what goes without saying, and with a line for each rule."""
    parts = []
    for key, value in document.items():
        default = _DEFAULTS.get(key)
        if key == "rules" and value:
            items = "\n".join(map(write_yaml_item, value))
            parts.append(f"rules:\n{textwrap.indent(items, '  ')}")
        elif key == "lists":
            parts.append(write_yaml({key: value}).rstrip("\n"))
        elif key == "rules" or value != default:
            if isinstance(default, dict):
                value = {name: each for name, each in value.items() if each != default.get(name)}
            parts.append(write_yaml_item(value, key))
    return "\n".join(parts) + "\n"


def difference(old: str, new: str) -> list[DiffLine]:
    """The changed lines with a few around them. It is empty if there are none."""
    before, after = old.splitlines(), new.splitlines()
    lines: list[DiffLine] = []
    for group in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES):
        if lines:
            lines.append(DiffLine("skipped", ""))
        for change, start, end, new_start, new_end in group:
            lines += _lines(change, before[start:end], after[new_start:new_end])
    return lines


def _lines(change: str, before: list[str], after: list[str]) -> Iterator[DiffLine]:
    if change == "equal":
        yield from (DiffLine("same", text) for text in before)
    else:
        yield from (DiffLine("removed", text) for text in before)
        yield from (DiffLine("added", text) for text in after)
