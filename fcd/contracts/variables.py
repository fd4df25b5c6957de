"""A contract's variables, `${NAME}` and `${NAME:-default}`, are resolved. They came with 3.2."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from fcd.contracts.draft import ENGINE
from fcd.contracts.queries import PLACEHOLDERS
from fcd.rules.document import Node

_DEFAULT = r"(?:[^}$]|\$(?!\{)|(?!))*+"
_REFERENCE = re.compile(rf"\$\{{(?P<name>[^\W\d][\w.-]*+)(?::-(?P<default>{_DEFAULT}))?\}}")
# No check comes from these, and so they need no value and must not show one.
_ONLY_DESCRIBING = {
    *("description", "businessName", "dataGranularityDescription", "businessImpact", "examples"),
    *("tags", "authoritativeDefinitions", "context", "synonyms", "schedule", "scheduler"),
    *("transformLogic", "transformDescription", "transformSourceObjects", "encryptedName"),
    "relationships",
}


def with_values(node: Node, variables: Mapping[str, str]) -> Node:
    """Replace each reference that has a value or a default, and leave the others."""

    def resolve(text: Node, is_query: bool) -> Node:
        def value_of(reference: re.Match[str]) -> str:
            if _is_placeholder(reference, is_query):
                return reference[0]
            default = reference[0] if reference["default"] is None else reference["default"]
            return variables.get(reference["name"]) or default

        resolved = _REFERENCE.sub(value_of, str(text.value))
        return text if resolved == text.value else replace(text, value=resolved, is_bare=False)

    return _each_text(node, resolve)


def refuse_variables(node: Node) -> None:
    """Refuse a reference that is left, since a check would take it for a text."""

    def refuse(text: Node, is_query: bool) -> Node:
        for reference in _REFERENCE.finditer(str(text.value)):
            if not _is_placeholder(reference, is_query):
                name = reference["name"]
                advice = f"write ${{{name}:-default}}, or set it where the contract's file is read"
                raise text.error(f"the variable '{name}' has no value; {advice}")
        return text

    _each_text(node, refuse)


def _is_placeholder(reference: re.Match[str], is_query: bool) -> bool:
    return is_query and reference["default"] is None and reference["name"] in PLACEHOLDERS


def _each_text(node: Node, change: Callable[[Node, bool], Node], key: str = "") -> Node:
    if isinstance(node.value, str):
        return change(node, key == "query")
    if isinstance(node.value, list):
        return replace(node, value=[_each_text(item, change, key) for item in node.value])
    owner = node.value.get("engine", node.value.get("property", Node(ENGINE)))
    if owner != Node(ENGINE):  # another tool's rule or custom property
        return node
    entries = {
        name: inner if name in _ONLY_DESCRIBING else _each_text(inner, change, name)
        for name, inner in node.value.items()
    }
    return replace(node, value=entries)
