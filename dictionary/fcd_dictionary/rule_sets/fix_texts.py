"""A fix is added to a rule text, whose comments and layout stay.

Each way to add it is read back, and given up unless the addition is the only change. So anchors and
other rare forms of YAML cannot make it alter another rule.
"""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from fcd.errors import FcdError
from fcd.rules.model import Rule
from fcd.rules.yaml_text import read_yaml
from fcd.rules.yaml_writing import write_yaml_item
from fcd_dictionary.rule_sets.texts import with_rule

_WIDTH = 100

_Path = Sequence[str | int]


@dataclass(frozen=True)
class NewFix:
    """A new fix is one for a term, in the vocabulary of the rules."""

    term: str
    fix: Mapping[str, Any]
    """This is an item of `fix`. A `map` has one entry."""
    when: str | None = None
    """It is to stand in an entry with this condition."""
    entries: Mapping[int, Rule] = field(default_factory=dict)
    """These are the term's own entries, by their places among the rules."""

    @property
    def alike(self) -> list[int]:
        """Give the places of the entries that have its condition."""
        return [
            n for n, each in self.entries.items() if (each.when and each.when.text()) == self.when
        ]


def texts_with_fix(text: str, new: NewFix) -> Iterator[str]:
    """Yield the text with the fix: in a map that is there, after the other fixes, or on its own."""
    before: Any = read_yaml(text, "the rules").plain()
    if not isinstance(before.get("rules"), list):
        return
    if any(new.fix == fix.to_document().plain() for n in new.alike for fix in new.entries[n].fixes):
        yield text
    entry = {"term": new.term, **({"when": new.when} if new.when else {}), "fix": [new.fix]}
    for path, value in [*_places(before["rules"], new), (("rules", len(before["rules"])), entry)]:
        with suppress(FcdError, yaml.YAMLError, LookupError):
            edited = with_rule(text, entry) if value is entry else _with_value(text, path, value)
            if read_yaml(edited, "the rules").plain() == _changed(before, path, value):
                yield edited


def _places(written: Sequence[Any], new: NewFix) -> Iterator[tuple[_Path, Any]]:
    options = {key: value for key, value in new.fix.items() if key != "map"}
    for number in new.alike if "map" in new.fix else ():
        ((key, value),) = new.fix["map"].items()
        fixes = written[number].get("fix") or []
        own = {(): fixes} if isinstance(fixes, dict) else {(n,): f for n, f in enumerate(fixes)}
        for place, fix in own.items():
            if "map" in fix and fix == options | {"map": fix["map"]}:
                yield ("rules", number, "fix", *place, "map", key), value
    last = max((n for n, rule in new.entries.items() if rule.fixes), default=0)
    for number in (each for each in new.alike if each >= last):
        if "fix" not in written[number]:
            yield ("rules", number, "fix"), [new.fix]
        elif isinstance(fixes := written[number]["fix"], list):
            yield ("rules", number, "fix", len(fixes)), new.fix


def _changed(document: Any, path: _Path, value: Any) -> Any:
    inner = changed = copy.deepcopy(document)
    for step in path[:-1]:
        inner = inner[step]
    if isinstance(inner, list):
        inner.append(value)
    else:
        inner[path[-1]] = value
    return changed


def _with_value(text: str, path: _Path, value: Any) -> str:
    """Set a mapping's entry, or add an item at the end of a list."""
    node: Any = yaml.compose(text, Loader=yaml.BaseLoader)
    for step in path[:-1]:
        node = _children(node)[step]
    written, children = _written(value), _children(node)
    if (old := children.get(path[-1])) is not None:
        return text[: old.start_mark.index] + written + text[old.end_mark.index :]
    is_mapping = isinstance(node, yaml.MappingNode)
    item = f"{_written(path[-1])}: {written}" if is_mapping else written
    if not children:
        return _inserted(text, node.start_mark.index + 1, item)
    first = node.value[0][0] if is_mapping else node.value[0]
    end = _end_of([*children.values()][-1])
    line_end = text.find("\n", end.index) % (len(text) + 1)
    if node.flow_style:
        is_full = end.column + len(item) + 4 > _WIDTH and "#" not in text[end.index : line_end]
        gap = "\n" + " " * first.start_mark.column if is_full else " "
        return _inserted(text, end.index, f",{gap}{item}")
    line = " " * (first if is_mapping else node).start_mark.column + ("" if is_mapping else "- ")
    if end.column == 0:  # a block of text ends with its line
        return _inserted(text, end.index, f"{line}{item}\n")
    return _inserted(text, line_end, f"\n{line}{item}")


def _children(node: yaml.Node) -> dict[str | int, yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return {key.value: value for key, value in node.value}
    return dict(enumerate(node.value)) if isinstance(node, yaml.SequenceNode) else {}


def _end_of(node: Any) -> Any:
    """Find where a node's last value ends. A block's own end lies behind the next comments."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = [*_children(node).values()][-1]
    return node.end_mark


def _written(value: Any) -> str:
    return write_yaml_item(value, "").removeprefix(": ")


def _inserted(text: str, place: int, added: str) -> str:
    return text[:place] + added + text[place:]
