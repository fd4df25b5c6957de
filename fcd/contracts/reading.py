"""One schema object of a contract is read as a rule document."""

import re
from collections.abc import Mapping
from typing import Any

from fcd.contracts.draft import RulesDraft, given, listed, own_property
from fcd.contracts.properties import name_terms, read_properties, skip_relationships
from fcd.contracts.quality import read_quality
from fcd.contracts.variables import refuse_variables, with_values
from fcd.errors import suggest
from fcd.rules.document import Node
from fcd.values.text import name_key

_CONTRACT_KEYS = (
    *("apiVersion", "kind", "id", "name", "version", "status", "tenant", "domain", "dataProduct"),
    *("description", "tags", "schema", "servers", "support", "price", "team", "roles", "context"),
    *("slaDefaultElement", "slaProperties", "authoritativeDefinitions", "customProperties"),
    "contractCreatedTs",
)
_OBJECT_KEYS = (
    *("id", "name", "physicalName", "businessName", "logicalType", "physicalType", "description"),
    *("dataGranularityDescription", "authoritativeDefinitions", "tags", "customProperties"),
    *("properties", "relationships", "quality", "deprecated", "context", "synonyms"),
)
_WITH_RULES = ("properties", "quality", "customProperties")
# `ly` and `re` are the standard's short names for latency and retention.
# The other service levels speak of the service, such as its hours, and not of the records.
_LEVELS_OF_DATA = ("latency", "ly", "freshness", "retention", "re")


def rules_of_contract(
    document: Node, chosen: str | None = None, variables: Mapping[str, str] | None = None
) -> Node:
    """Give the rules, with what FCD cannot run under `not_run`. A broken contract is refused."""
    contract = given(document)
    version = _version(document, contract)
    objects = listed(contract, "schema")
    if has_variables := version >= (3, 2):
        objects = [with_values(each, variables or {}) for each in objects]
    parts = given(_choose(document, objects, chosen))
    if has_variables:
        refuse_variables(Node({key: parts[key] for key in _WITH_RULES if key in parts}))
    name = parts["name"].text().strip()
    draft = RulesDraft(version, _names(parts))
    name_terms(draft, parts)
    read_properties(draft, parts)
    _add_key(draft)
    read_quality(draft, parts, name, term=None)
    skip_relationships(draft, parts, name)
    draft.skip_unknown(name, parts, _OBJECT_KEYS)
    draft.skip_unknown("contract", contract, _CONTRACT_KEYS)
    others = {each for other in objects for each in _names(given(other))} - draft.tables
    _skip_service_levels(draft, contract, others)

    own = own_property(parts)
    rules: dict[str, Any] = {"name": name, "description": parts.get("description")}
    rules["key"] = [term for _, term in draft.key] or None
    rules |= own
    rules["sensitive"] = [*draft.sensitive, *listed(own, "sensitive")] or None
    rules["dataset"] = {**(own["dataset"].entries() if "dataset" in own else {}), **draft.dataset}
    rules["rules"] = [*draft.rules(own), *listed(own, "rules")]
    rules["not_run"] = [*draft.not_run, *listed(own, "not_run")] or None
    return Node.of(rules, document.place)


def _version(document: Node, contract: dict[str, Node]) -> tuple[int, int]:
    if "dataContractSpecification" in contract:
        cause = "this follows the Data Contract Specification"
        raise document.error(f"{cause}; FCD reads the Open Data Contract Standard 3")
    if (kind := contract.get("kind")) and kind.text().strip().lower() != "datacontract":
        raise kind.error(f"'kind' is '{kind.text()}', but that of a contract is 'DataContract'")
    if "apiVersion" not in contract:
        raise document.error("the contract has no 'apiVersion', such as v3.1.0")
    written = contract["apiVersion"]
    version = re.fullmatch(r"v?3\.([0-9]{1,4})(\.\S+)?", written.text().strip().lower())
    if version is None:
        raise written.error(f"FCD reads contracts of version 3, not '{written.text()}'")
    return 3, int(version[1])


def _choose(document: Node, objects: list[Node], chosen: str | None) -> Node:
    if not objects:
        raise document.error("the contract has no object under 'schema', so nothing to check")
    for each in objects:
        if "name" not in given(each):
            raise each.error("the object has no 'name'")
    names = [given(each)["name"].text() for each in objects]
    if chosen is None:
        if len(objects) == 1:
            return objects[0]
        advice = f"choose one, as in FILE#{names[0]} (over HTTP, ?object={names[0]})"
        raise document.error(f"the contract has the objects {', '.join(names)}; {advice}")
    for key in ("name", "physicalName", "id"):
        for each in objects:
            if (name := given(each).get(key)) and name_key(name.text()) == name_key(chosen):
                return each
    raise document.error(f"the contract has no object '{chosen}'{suggest(chosen, names)}")


def _names(parts: dict[str, Node]) -> set[str]:
    return {name_key(parts[key].text()) for key in ("name", "physicalName") if key in parts}


def _add_key(draft: RulesDraft) -> None:
    draft.key.sort(key=lambda each: each[0])
    if terms := [term for _, term in draft.key]:
        entry = {"term": terms if terms[1:] else terms[0], "unique": True}
        draft.add("primaryKey", terms[0], entry)


def _skip_service_levels(draft: RulesDraft, contract: dict[str, Node], others: set[str]) -> None:
    for item in listed(contract, "slaProperties"):
        level = given(item)
        name = level["property"].text().strip() if "property" in level else ""
        element = level.get("element", contract.get("slaDefaultElement"))
        elements = element.text().split(",") if element else [""]
        is_anothers = all(name_key(each.partition(".")[0]) in others for each in elements)
        if name.lower() in _LEVELS_OF_DATA and not is_anothers:
            reason = "it is a promise about the stored data; max_age checks each record's age"
            draft.skip(f"slaProperties.{name}", item, reason)
