"""`systems.csv`."""

from typing import Any

from fcd.errors import FcdError, Place
from fcd.values.text import name_key
from fcd_120.flows.editing.systems import ALIAS_SEPARATOR, alias_taken, checked_aliases
from fcd_120.flows.files.importing.drafts import _TableDraft
from fcd_120.flows.files.rows import ImportFaults, NetworkSheet, one_of
from fcd_120.flows.model import SYSTEM_TYPES, checked_label

_COLTS_WORDS = {"data warehouse": "database", "analytic": "model", "model/analytic": "model"}


def read_systems(sheet: NetworkSheet, systems: _TableDraft, faults: ImportFaults) -> None:
    given: dict[str, tuple[Place, dict[str, Any]]] = {}
    for place, row in sheet.rows():
        with faults.at(place):
            name = checked_label(row["name"], "a system")
            values: dict[str, Any] = {"type": _type_of(row["type"])}
            if "description" in row:
                values["description"] = row["description"]
            if "aliases" in row:
                aliases = row["aliases"].split(ALIAS_SEPARATOR)
                values["aliases"] = checked_aliases(aliases)
            first, earlier = given.setdefault(name, (place, values))
            if earlier != values:
                raise FcdError(f"line {first.line} describes the system '{name}' otherwise")
            systems.values.setdefault((name,), {}).update(values)
    owners: dict[str, str] = {}
    # The stored ones come first, so that a clash is the fault of a line in the file.
    for (name,) in sorted(systems.values, key=lambda key: key[0] in given):
        for alias in systems.values[name,].get("aliases", ()):
            if owners.setdefault(alias, name) != name:
                faults.add(given[name][0], alias_taken(alias, owners[alias]))


def _type_of(written: str) -> str:
    key = name_key(written)
    spaced = " ".join(key.replace("_", " ").split())
    return one_of(SYSTEM_TYPES, _COLTS_WORDS.get(key, spaced), "type")
