"""Which system an application, a data set or a job lies in."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fcd_120.exchanges import names as own_names
from fcd_120.flows.analysis.graph import Network
from fcd_120.flows.model import SystemType
from fcd_120.flows.tables import LONGEST_NAME
from fcd_runtime.exchanges import ExchangeSetup

_STEP = re.compile(r"[./]")


class Place(NamedTuple):
    system: str
    """If there is none of this name, it is the one that accepting a flow would add."""
    seen_as: str
    type: SystemType


class Placing:
    def __init__(
        self, organization: str, network: Network, passages: Iterable[ExchangeSetup]
    ) -> None:
        self._organization, self._aliases = organization, network.systems_by_alias
        self._own: dict[tuple[str, str], Place] = {}
        for passage in passages:
            ends = (own_names.sent, passage.sender), (own_names.delivered, passage.receiver)
            for name_of, end in ends:
                self._own[name_of(passage)] = self.application(end.application, end.organization)
        self._own_namespaces = {namespace for namespace, _ in self._own}

    def agrees_with(self, other: "Placing") -> bool:
        return self._aliases == other._aliases and self._own == other._own

    def application(self, name: str, organization: str) -> Place:
        is_own = organization == self._organization
        kind: SystemType = "application" if is_own else "external source"
        return Place(self._aliases.get(name) or _as_name(name), name, kind)

    def dataset(self, namespace: str, name: str) -> Place | None:
        """FCD's own data sets lie in the applications of their feeds."""
        if namespace in self._own_namespaces:
            return self._own.get((namespace, name))
        return Place(self.claimant(namespace, name) or _as_name(namespace), namespace, "database")

    def is_a_feed(self, namespace: str) -> bool:
        """FCD's own jobs are its feeds again."""
        return namespace in self._own_namespaces

    def claimant(self, namespace: str, name: str) -> str | None:
        """The system with the longest alias that `NAMESPACE/NAME` starts with, in whole steps."""
        path = f"{namespace.rstrip('/')}/{name.lstrip('/')}"
        steps = [path[: step.start()] for step in _STEP.finditer(path, len(namespace))]
        return next(filter(None, map(self._aliases.get, [path, *reversed(steps), namespace])), None)


def _as_name(seen_as: str) -> str:
    """One that a system may have, whatever an event has called its namespace."""
    if not seen_as.isprintable():
        seen_as = "".join(each if each.isprintable() else " " for each in seen_as)
    name = " ".join(seen_as.split())[:LONGEST_NAME].strip()
    return name if name.strip(".") else f"({name[: LONGEST_NAME - 2]})"
