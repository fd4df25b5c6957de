"""The properties of a schema object are read as checks. A nested property is a path term."""

from collections.abc import Iterator
from dataclasses import replace

from fcd.contracts.draft import RulesDraft, given, is_set, listed, quoted
from fcd.contracts.logical_types import read_type
from fcd.contracts.quality import allowed_values, read_quality
from fcd.rules.document import Node
from fcd.values.text import name_key

CONFIDENTIAL = "confidential"

_SENSITIVE = (CONFIDENTIAL, "restricted", "secret", "sensitive", "pii")
_PROPERTY_KEYS = (
    *("id", "name", "physicalName", "businessName", "description", "physicalType", "examples"),
    *("authoritativeDefinitions", "tags", "customProperties", "partitioned", "encryptedName"),
    *("partitionKeyPosition", "transformSourceObjects", "transformLogic", "transformDescription"),
    *("criticalDataElement", "deprecated", "semanticType", "synonyms", "context"),
    *("primaryKey", "primaryKeyPosition", "logicalType", "logicalTypeOptions", "required"),
    *("unique", "classification", "relationships", "quality", "properties", "items", "enum"),
)
_UNPLACED = 10**6


def name_terms(draft: RulesDraft, parent: dict[str, Node]) -> None:
    for term, parts in _children(parent, ""):
        draft.terms[name_key(parts["name"].text())] = term.text()


def read_properties(draft: RulesDraft, parent: dict[str, Node]) -> None:
    for term, parts in _children(parent, ""):
        _read(draft, term, parts, None, in_array=False)


def skip_relationships(draft: RulesDraft, parts: dict[str, Node], label: str) -> None:
    for item in listed(parts, "relationships"):
        targets = " + ".join(target.text() for target in listed(given(item), "to"))
        reason = f"it needs the records of {targets or 'another object'}; 'source' checks a list"
        draft.skip(f"{label}.relationships", item, reason)


def _children(parent: dict[str, Node], path: str) -> Iterator[tuple[Node, dict[str, Node]]]:
    for item in listed(parent, "properties"):
        parts = given(item)
        if "name" not in parts:
            raise item.error("the property has no 'name'")
        name = parts.get("physicalName", parts["name"])
        yield replace(name, value=path + name.text().strip()), parts


def _leaves(term: Node, parts: dict[str, Node]) -> list[str]:
    """Name the terms that hold a property's values."""
    if "items" in parts:
        return _leaves(term, given(parts["items"]))
    children = _children(parts, f"{term.text()}/")
    return [leaf for child in children for leaf in _leaves(*child)] or [term.text()]


def _holds_an_array(parts: dict[str, Node]) -> bool:
    is_array = "items" in parts or parts.get("logicalType") == Node("array")
    return is_array or any(_holds_an_array(inner) for _, inner in _children(parts, ""))


def _has_a_value(terms: list[str]) -> str:
    return " OR ".join(f"{quoted(term)} IS NOT NULL" for term in terms)


def _read(
    draft: RulesDraft, term: Node, parts: dict[str, Node], when: str | None, *, in_array: bool
) -> None:
    """Read a property. `when` holds where its parent is there, and may be None in an array."""
    name = term.text()
    if is_set(parts, "primaryKey"):
        written = parts.get("primaryKeyPosition", Node("")).value
        position = int(written) if isinstance(written, str) and written.isdecimal() else _UNPLACED
        draft.key.append((position, term))
    if is_set(parts, "required" if "required" in parts else "primaryKey"):
        _require(draft, term, parts, when, in_array=in_array)
    elif is_set(parts, "primaryKey"):  # or `key` would demand a value
        draft.add(f"{name}.required", term, {"term": name, "required": False})
    read_type(draft, name, parts)
    if is_set(parts, "unique"):
        draft.add(f"{name}.unique", parts["unique"], {"term": name, "unique": True})
    if enum := parts.get("enum"):
        with draft.trying(f"{name}.enum", enum):
            items = [_enum_value(item) for item in enum.items()]
            draft.add(f"{name}.enum", enum, {"term": name, **allowed_values(name, items, parts)})
    if (level := parts.get("classification")) and level.text().strip().lower() in _SENSITIVE:
        draft.sensitive.append(term)
    read_quality(draft, parts, name, term=name)
    skip_relationships(draft, parts, name)
    draft.skip_unknown(name, parts, _PROPERTY_KEYS)
    _read_inner(draft, term, parts, in_array=in_array)


def _read_inner(draft: RulesDraft, term: Node, parts: dict[str, Node], *, in_array: bool) -> None:
    if "items" in parts:
        _read(draft, term, given(parts["items"]), None, in_array=True)
    # Beside an inner array, a gap cannot be told from a missing value.
    present = None if in_array and _holds_an_array(parts) else _has_a_value(_leaves(term, parts))
    wanted = listed(given(parts.get("logicalTypeOptions")), "required")
    required = {name_key(name.text()): name for name in wanted}
    for child, inner in _children(parts, f"{term.text()}/"):
        if demand := required.pop(name_key(inner["name"].text()), None):
            inner["required"] = replace(demand, value="true")
        _read(draft, child, inner, present, in_array=in_array)
    for name in required.values():
        label = f"{term.text()}/{name.text()}.required"
        draft.skip(label, name, f"'{name.text()}' is not among the object's properties")


def _require(
    draft: RulesDraft, term: Node, parts: dict[str, Node], when: str | None, *, in_array: bool
) -> None:
    name, leaves, at = term.text(), _leaves(term, parts), parts.get("required", term)
    label = f"{name}.required"
    if in_array and when is None:
        draft.skip(label, at, "FCD demands a value of each item only in an array of flat objects")
    elif leaves != [name]:
        entry = {"term": leaves[0], "id": label, "check": _has_a_value(leaves)}
        draft.add(label, at, {**entry, "when": when, "message": f"{name} is missing"})
    elif parts.get("logicalType") == Node("object"):
        draft.skip(label, at, "the object lists no properties, so no term stands for it")
    else:
        draft.add(label, at, {"term": name, "required": True, "when": when})


def _enum_value(item: Node) -> Node:
    return item.value.get("value", item) if isinstance(item.value, dict) else item
