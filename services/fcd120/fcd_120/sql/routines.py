"""The functions and operators through which a query may read tables that it does not name."""

import re
from collections.abc import Iterable
from typing import NamedTuple

# The databases' own, which take a query, a table or a file as a value.
_BUILT_IN = frozenset(
    {f"{subject}_to_xml" for subject in ("query", "table", "cursor", "schema", "database")}
    | {f"{subject}_to_xml_and_xmlschema" for subject in ("query", "table", "schema", "database")}
    | {"ts_stat", "ts_rewrite", "lo_get", "pg_read_file", "pg_read_binary_file", "load_file"}
)
_NAME = re.compile(r"\w+|[-+*/<>=~!@#%^&|?]+")


class Routine(NamedTuple):
    name: str
    """An operator's is its symbol."""
    is_declared_pure: bool
    source: str
    """Its body, or the functions that an aggregate or an operator is made of."""


def names_in(sql: str) -> set[str]:
    """Its words and its operators."""
    return set(_NAME.findall(sql.lower()))


def reading(routines: Iterable[Routine], tables: Iterable[str]) -> frozenset[str]:
    """No database checks IMMUTABLE, so it is believed only of a body that shows no way to read."""
    pure, found = [], set(_BUILT_IN)
    for routine in routines:
        if routine.is_declared_pure:
            pure.append((routine.name.lower(), names_in(routine.source)))
        else:
            found.add(routine.name.lower())
    suspects = found | {"execute"} | {word for table in tables for word in names_in(table)}
    while more := {name for name, used in pure if name not in found and used & suspects}:
        found |= more
        suspects = more
    return frozenset(found)
