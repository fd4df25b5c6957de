"""Rule documents are written as `data-quality-rules` elements, and read back."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from itertools import compress
from operator import not_
from typing import Any

from lxml import etree

from fcd.errors import Place, RuleError
from fcd.messages.schema import Element, local_name
from fcd.rules.document import MAX_DEPTH, Node, Plain
from fcd.rules.model import Party, checks_in
from fcd.values.text import name_key

_MEASURES = {"measure130": "accuracy", "measure140": "completeness"}
_LISTS_OF_A_RULE = ("term", "values", "determined_by", "missing")
"""The XSD gives each of these an element. Any other list or mapping stands in `settings`."""
_SETTINGS = "settings"
_DEPTH_OF_A_RULE = 2


def rules_element(party: Party) -> Element:
    document: dict[str, Any] = party.rules.to_document()
    root = etree.Element("data-quality-rules", party=party.name, role=party.role.value)
    levels = {tag: document.pop(key) for tag, key in _MEASURES.items()}
    derive, lists = document.pop("derive", {}), document.pop("lists", {})
    dataset, rules = document.pop("dataset"), document.pop("rules")
    match = document.pop("match", None)

    _fill(root, document)
    for term, expression in derive.items():
        etree.SubElement(root, "derive", term=term, expression=expression)
    _fill(etree.SubElement(root, "dataset"), dataset)
    measures = {tag: etree.SubElement(root, tag, levels[tag]) for tag in _MEASURES}
    for position, rule in enumerate(rules, start=1):
        _add_rule(measures, rule, position)
    for name, rows in lists.items():
        _add_texts(etree.SubElement(root, "list", name=name), rows)
    if match:
        _add_nested(etree.SubElement(root, "match"), match)
    return root


def rules_document(
    root: Element, file: str, levels: Mapping[str, Mapping[str, str]], unwanted: Collection[str]
) -> Node:
    """Read the document in a validated element.

    The head gives `levels`, and names the `unwanted` measures, which hold no record back. The
    element's own settings override both.
    """
    document: dict[str, Any] = _parts(root, file, skip=("party", "role"), children=False)
    document |= {key: dict(values) for key, values in levels.items()}
    entries: list[Element] = []
    for child in root.iterchildren(etree.Element):
        tag = str(child.tag)
        if tag in _MEASURES:
            document.setdefault(_MEASURES[tag], {}).update(_parts(child, file, children=False))
            entries += child.iterchildren("set")
        elif tag == "derive":
            expression = _node(child.get("expression"), child, file, "expression")
            _add_once(document.setdefault(tag, {}), child, "term", expression, file)
        elif tag == "list":
            _add_once(document.setdefault("lists", {}), child, "name", _texts(child, file), file)
        elif tag in document:
            raise RuleError(f"the rules have a second <{tag}>", _place(child, file))
        elif tag == "match":
            document[tag] = _nested(child, file, tag, 1)
        else:
            document[tag] = _parts(child, file) if tag == "dataset" else _texts(child, file)
    entries.sort(key=lambda entry: float(entry.get("position") or "inf"))
    off = {tag for tag in unwanted if "threshold" not in document.get(_MEASURES[tag], ())}
    if "measure130" in off:
        document.setdefault("accuracy", {})["threshold"] = "0"
    rules = [_rule(entry, file) for entry in entries]
    # A term is still required where a measure that is wanted says so.
    is_demanded = [not {"measure140", _measure_of(entry)} <= off for entry in entries]
    _require_once([*compress(rules, is_demanded), *compress(rules, map(not_, is_demanded))])
    document["rules"] = [
        each
        for rule, demanded in zip(rules, is_demanded, strict=True)
        for each in ([rule] if demanded else with_required_as_warning(rule))
    ]
    return Node.of(document, _place(root, file))


def with_required_as_warning(rule: Node) -> list[Node]:
    """Give the entries that take the rule's place. A severity of its own stays."""
    parts = dict(rule.entries())
    if "severity" in parts or (required := parts.pop("required", None)) is None:
        return [rule]
    of_checks = (*checks_in(parts), "scope", "fix", "region", "region_term", "trust", "unit_term")
    options = {key: node for key, node in parts.items() if key not in of_checks}
    warning = Node.of({**options, "required": required, "severity": "warn"}, rule.place)
    return [warning] if parts == options else [warning, replace(rule, value=parts)]


def _measure_of(entry: Element) -> str:
    return str(next(entry.iterancestors()).tag)


def _add_once(named: dict[str, Node], element: Element, key: str, node: Node, file: str) -> None:
    """Add the node under the name in the element's attribute `key`, and refuse a second."""
    name = element.get(key, "")
    if name in named:
        cause = f"the rules have a second <{local_name(element)}> for '{name}'"
        raise RuleError(cause, _place(element, file))
    named[name] = node


def _add_rule(measures: Mapping[str, Element], rule: dict[str, Any], position: int) -> None:
    checks = checks_in(rule)
    only_required = checks == ["required"]
    entry = etree.SubElement(measures["measure140" if only_required else "measure130"], "set")
    if only_required and rule["required"] == "true":
        entry.set("dqproperty", "required")
        del rule["required"]
    nested = {k: v for k, v in rule.items() if not isinstance(v, str) and k not in _LISTS_OF_A_RULE}
    _fill(entry, {key: value for key, value in rule.items() if key not in nested})
    if nested:
        _add_nested(etree.SubElement(entry, _SETTINGS), nested)
    entry.set("position", str(position))
    if len(checks) > 1:
        entry.set("order", " ".join(checks))


def _fill(element: Element, parts: Mapping[str, Any]) -> None:
    for key, value in parts.items():
        if isinstance(value, str):
            element.set(key, value)
        else:
            _add_texts(etree.SubElement(element, key), value)


def _add_texts(element: Element, items: list[Any]) -> None:
    for item in items:
        if isinstance(item, str):
            etree.SubElement(element, "value").text = item
        else:
            _add_texts(etree.SubElement(element, "row"), item)


def _add_nested(element: Element, content: Plain) -> None:
    if isinstance(content, str):
        element.text = content
        return
    for key, item in content.items() if isinstance(content, dict) else enumerate(content):
        tag = "value" if isinstance(item, str) else "list" if isinstance(item, list) else "map"
        _add_nested(
            etree.SubElement(element, tag, {"key": key} if isinstance(key, str) else {}), item
        )


def _nested(element: Element, file: str, name: str, depth: int) -> Node:
    """Read what `_add_nested` has written."""
    if depth > MAX_DEPTH:
        raise RuleError(f"'{name}' is nested too deeply", _place(element, file))
    if element.tag == "value":
        return _node(element.text or "", element, file, name)
    children = element.iterchildren(etree.Element)
    if element.tag == "list":
        return _node(
            [_nested(each, file, name, depth + 1) for each in children], element, file, name
        )
    entries: dict[str, Node] = {}
    for child in children:
        _add_once(
            entries, child, "key", _nested(child, file, child.get("key", ""), depth + 1), file
        )
    return _node(entries, element, file, name)


def _rule(entry: Element, file: str) -> Node:
    parts = _parts(entry, file, skip=("position", "order", "dqproperty"))
    if entry.get("dqproperty"):
        parts["required"] = _node("true", entry, file, "required")
    first = {key: parts[key] for key in (entry.get("order") or "").split() if key in parts}
    return Node(first | parts, "the rule", _place(entry, file))


def _require_once(rules: list[Node]) -> None:
    """Keep one check where the paper's messages call a term required under both measures."""
    seen = set()
    for rule in rules:
        parts = rule.entries()
        is_plain = not parts.keys() & {"id", "when", "severity"}
        if is_plain and "term" in parts and "required" in parts and not parts["required"].is_off():
            term = name_key(str(parts["term"].plain()))
            if term in seen:
                del parts["required"]
            seen.add(term)


def _parts(
    element: Element, file: str, *, skip: tuple[str, ...] = (), children: bool = True
) -> dict[str, Node]:
    attributes = {str(key): value for key, value in element.attrib.items() if key not in skip}
    parts = {key: _node(value, element, file, key) for key, value in attributes.items()}
    for child in element.iterchildren(etree.Element) if children else ():
        if child.tag == _SETTINGS:
            found = _nested(child, file, _SETTINGS, _DEPTH_OF_A_RULE).entries()
        else:
            found = {str(child.tag): _texts(child, file)}
        for key, node in found.items():
            if parts.setdefault(key, node) is not node:
                raise node.error(f"'{key}' is given twice, as an attribute and as an element")
    return parts


def _texts(element: Element, file: str) -> Node:
    name = str(element.get("name") or element.tag)
    items = [
        _texts(child, file) if child.tag == "row" else _node(child.text or "", child, file, name)
        for child in element.iterchildren(etree.Element)
    ]
    return _node(items, element, file, name)


def _node(value: Any, element: Element, file: str, key: str) -> Node:
    return Node(value, f"'{key}'", _place(element, file))


def _place(element: Element, file: str) -> Place:
    return Place(file, element.sourceline)
