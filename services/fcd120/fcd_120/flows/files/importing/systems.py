"""`systems.csv`."""

from typing import Any

from fcd.errors import FcdError, Place
from fcd.values.text import name_key
from fcd_120.flows.editing import systems
from fcd_120.flows.files.importing.drafts import Draft
from fcd_120.flows.files.rows import Faults, Sheet, one_of
from fcd_120.flows.model import SYSTEM_TYPES, checked_label

_COLTS_WORDS = {"data warehouse": "database", "analytic": "model", "model/analytic": "model"}


def read_systems(sheet: Sheet, stores: Draft, faults: Faults) -> None:
    given: dict[str, tuple[Place, dict[str, Any]]] = {}
    for place, row in sheet.rows():
        with faults.at(place):
            name, kind = checked_label(row["name"], "a system"), name_key(row["type"])
            kind = one_of(
                SYSTEM_TYPES,
                _COLTS_WORDS.get(kind, " ".join(kind.replace("_", " ").split())),
                "type",
            )
            values: dict[str, Any] = {"type": kind}
            if "description" in row:
                values["description"] = row["description"]
            if "aliases" in row:
                aliases = row["aliases"].split(systems.ALIAS_SEPARATOR)
                values["aliases"] = systems.checked_aliases(aliases)
            first, earlier = given.setdefault(name, (place, values))
            if earlier != values:
                raise FcdError(f"line {first.line} describes the system '{name}' otherwise")
            stores.values.setdefault((name,), {}).update(values)
    owners: dict[str, str] = {}
    for (name,) in sorted(stores.values, key=lambda key: key[0] in given):
        for alias in stores.values[name,].get("aliases", ()):
            if owners.setdefault(alias, name) != name:
                faults.add(given[name][0], systems.alias_taken(alias, owners[alias]))
