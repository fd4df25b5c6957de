"""A stored rule set is written as a text that people edit, and two such texts are compared."""

import difflib
import hashlib
import json
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from pydantic_core import to_json

from fcd.errors import FcdError
from fcd.rules.document import Node
from fcd.rules.model import RuleSet
from fcd.rules.yaml_writing import write_yaml, write_yaml_item, write_yaml_section

_CONTEXT_LINES = 2
_LINES_KEPT = 4096
_MOST_ROWS_SHOWN = 300
_RULES_BLOCK = re.compile(
    r"^rules:(?: *\[ *\])?(?P<comment> +#.*)? *\n(?P<items>(?:(?:#.*\n|\n)*[ -].*\n)*)",
    re.MULTILINE,
)
_DEFAULTS: Mapping[str, Any] = RuleSet().to_document()


class DiffLine(NamedTuple):
    kind: Literal["same", "removed", "added", "skipped"]
    text: str


def text_of(document: Mapping[str, Any]) -> str:
    """Write the rules without their defaults, and with a line for each rule."""
    parts = []
    for key, value in document.items():
        default = _DEFAULTS.get(key)
        if key == "rules" and value:
            items = "\n".join(_line_of(json.dumps(rule)) for rule in value)
            parts.append(f"rules:\n{textwrap.indent(items, '  ')}")
        elif key == "match":
            parts.append(write_yaml_section(_unquoted(value), key))
        elif key == "lists":
            parts += _lists(value)
        elif key == "rules" or value != default:
            if isinstance(default, dict):
                value = _unquoted({n: each for n, each in value.items() if each != default.get(n)})
            parts.append(write_yaml_item(value, key))
    return "\n".join(parts) + "\n"


def with_lists(text: str, lists: Mapping[str, Any]) -> str:
    """Add lists after a text that has none, as `text_of` writes them."""
    return "\n".join([text.rstrip("\n"), *_lists(lists)]) + "\n"


def with_long_lists(document: Node, base: Mapping[str, Any]) -> Node:
    """Put back the lists that `text_of` left out of `base`, if the document still uses them."""
    left_out = long_lists(base)
    if not left_out or not isinstance(document.value, dict):
        return document
    parts = document.entries()
    rules = [each.value for each in parts.get("rules", Node("")).items()]
    used = {r["source"].text().strip() for r in rules if isinstance(r, dict) and "source" in r}
    kept = {name: rows for name, rows in left_out.items() if name in used}
    lists = Node.of(kept | parts.get("lists", Node("")).entries(), document.place, "'lists'")
    return replace(document, value=parts | {"lists": lists})


def long_lists(document: Mapping[str, Any]) -> dict[str, Any]:
    lists = document.get("lists", {})
    return {name: rows for name, rows in lists.items() if len(rows) > _MOST_ROWS_SHOWN}


def with_rule(text: str, rule: Mapping[str, Any]) -> str:
    """Add a rule after the others. The text's comments and layout stay."""
    item = write_yaml_item(_unquoted(rule))
    block = _RULES_BLOCK.search(text.rstrip() + "\n")
    if block is None:
        if re.search(r"^\W*rules\W*:", text, re.MULTILINE):
            raise FcdError("to add a rule here, write the rules as lines that start with '- '")
        return f"{text.rstrip()}\nrules:\n{textwrap.indent(item, '  ')}\n".lstrip()
    first = re.search(r"^( *)- ", block["items"], re.MULTILINE)
    added = textwrap.indent(item, first[1] if first else "  ")
    before, after = block.string[: block.start()], block.string[block.end() :]
    return f"{before}rules:{block['comment'] or ''}\n{block['items']}{added}\n{after}"


def difference(old: str, new: str) -> list[DiffLine]:
    """List the changed lines with a few around them, or nothing if there are none."""
    before, after = old.splitlines(), new.splitlines()
    lines: list[DiffLine] = []
    for group in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT_LINES):
        if lines:
            lines.append(DiffLine("skipped", ""))
        for change, start, end, new_start, new_end in group:
            if change == "equal":
                lines += [DiffLine("same", text) for text in before[start:end]]
            else:
                lines += [DiffLine("removed", text) for text in before[start:end]]
                lines += [DiffLine("added", text) for text in after[new_start:new_end]]
    return lines


@lru_cache(maxsize=_LINES_KEPT)
def _line_of(rule_as_json: str) -> str:
    """Write one rule. It is cached, since YAML is slow to write and versions share most rules."""
    return write_yaml_item(_unquoted(json.loads(rule_as_json)))


def _unquoted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Write `true` and `80` without quotes, as people do, though every value is stored as text."""
    plain = dict(settings)
    for key, value in settings.items():
        if value == "true":
            plain[key] = True
        elif isinstance(value, str) and re.fullmatch("0|-?[1-9][0-9]{0,14}", value):
            plain[key] = int(value)
        elif key in ("min", "max") and _is_plain_decimal(value):
            plain[key] = float(value)
    return plain


def _is_plain_decimal(value: object) -> bool:
    """Tell whether it is a decimal number that would be written back digit for digit."""
    is_decimal = isinstance(value, str) and re.fullmatch(r"-?[0-9]+\.[0-9]+", value)
    return bool(is_decimal) and repr(float(str(value))) == value


def _lists(lists: Mapping[str, Any]) -> Iterator[str]:
    """Write the lists. A long one is only named, with a digest that shows if it has changed."""
    left_out = long_lists({"lists": lists})
    if shown := {name: rows for name, rows in lists.items() if name not in left_out}:
        yield write_yaml({"lists": shown}).rstrip("\n")
    for name, rows in left_out.items():
        digest = hashlib.sha256(to_json(rows)).hexdigest()[:8]
        yield f"# The list {name!r} is kept with the rules ({len(rows):,} rows, {digest})."
