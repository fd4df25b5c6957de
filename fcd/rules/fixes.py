"""A rule entry's `fix` lists its own repairs, which run in order when records are cleaned."""

from dataclasses import dataclass, replace
from enum import StrEnum

from fcd.rules.document import Node


class FixKind(StrEnum):
    MAP = "map"
    REPLACE = "replace"
    PAD = "pad"
    DEFAULT = "default"
    SQL = "sql"


FIX_OPTIONS = {"with": (FixKind.REPLACE, FixKind.PAD), "by": (FixKind.MAP,), "when": (*FixKind,)}
"""Each option goes with these kinds."""


@dataclass(frozen=True)
class Fix:
    """A fix is one item of an entry's `fix`."""

    kind: FixKind
    setting: Node
    filler: Node | None = None
    """The key `with` gives this replacement or padding."""
    by: Node | None = None
    """The map is looked up by this term's value, and not by the term's own."""
    when: Node | None = None

    def to_document(self) -> Node:
        parts = {self.kind: self.setting, "with": self.filler, "by": self.by, "when": self.when}
        return Node.of(parts)


def parse_fixes(node: Node) -> tuple[Fix, ...]:
    """Read a list of fixes, or a single one."""
    return tuple(map(_fix, [node] if isinstance(node.value, dict) else node.items()))


def _fix(item: Node) -> Fix:
    kinds = ", ".join(FixKind)
    is_bare_map = isinstance(item.value, dict) and not any(map(str.islower, item.value))
    if not isinstance(item.value, dict) or is_bare_map:
        raise item.error(f"a fix is written like {{map: {{D: DE}}}}, with one of {kinds}")
    parts = item.entries([*FixKind, *FIX_OPTIONS])
    named = [FixKind(key) for key in parts if key not in FIX_OPTIONS]
    if len(named) != 1:
        raise item.error(f"a fix has exactly one of {kinds}; start each with '- '")
    (kind,) = named
    for option, takers in FIX_OPTIONS.items():
        if option in parts and kind not in takers:
            raise parts[option].error(f"'{option}' goes with {' or '.join(takers)}, not {kind}")
    if kind is FixKind.REPLACE and "with" not in parts:
        raise item.error("'replace' needs 'with'; write with: '' to remove the match")
    setting = parts[kind]
    if kind is FixKind.MAP:  # a stored document could not tell a bare null from the text 'null'
        pairs = {old: _without_null(new) for old, new in setting.entries().items()}
        setting = replace(setting, value=pairs)
    return Fix(kind, setting, parts.get("with"), parts.get("by"), parts.get("when"))


def _without_null(node: Node) -> Node:
    return replace(node, value="") if node.is_bare and node.value == "null" else node
