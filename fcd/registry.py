"""Checks, formats and input formats are found by entry points, FCD's own like a plug-in's.

Looking through every installed distribution would slow each small run. So FCD's own entry points
are read first, and the others only for a name that is not among them, or when all are listed.
"""

import logging
import re
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from importlib import metadata
from types import UnionType
from typing import Any, Generic, TypeVar

from fcd.errors import NOWHERE, FcdError, Place, suggest

Entry = TypeVar("Entry")

_DISTRIBUTION = "fcd-firewall"
# A name must do as an attribute in XML, which reserves those that start with `xml`.
_NAME = re.compile("(?!xml)[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class Interface(Generic[Entry]):
    """The entry points of one group must all be of this form."""

    group: str
    noun: str
    """Errors call a name of the group by this word."""
    kind: type[Entry]
    function: str
    """This field of an entry holds the function that FCD calls."""
    returns: type | UnionType
    error: type[FcdError]
    fault_of: Callable[[str, Entry], str | None] = lambda _name, _entry: None
    """Say what else is wrong with a plug-in's entry of this name, if anything is."""


class Registry(Mapping[str, Entry]):
    """A registry holds the entries of one group by their names, and loads each on first use.

    Asking for one that is unknown or broken raises the interface's error, not a KeyError.
    Iterating leaves the broken ones out, with a warning in the log.
    """

    def __init__(self, interface: Interface[Entry]) -> None:
        self.interface = interface
        self._loaded: dict[str, Entry] = {}

    def __getitem__(self, name: str) -> Entry:
        return self.find(name)

    def __contains__(self, name: object) -> bool:
        return name in self.built_in or any(point.name == name for point in self._plug_ins)

    def __iter__(self) -> Iterator[str]:
        return iter(self._usable)

    def __len__(self) -> int:
        return len(self._usable)

    @cached_property
    def built_in(self) -> dict[str, metadata.EntryPoint]:
        points = _own_entry_points().select(group=self.interface.group)
        if not points:
            raise FcdError(f"{_DISTRIBUTION} is not installed, or not whole; install it with pip")
        return {point.name: point for point in points}

    def find(self, name: str, place: Place = NOWHERE, others: Collection[str] = ()) -> Entry:
        """Give the entry, or refuse its name at this place. The name may be meant as `others`."""
        if name not in self._loaded:
            own = self.built_in.get(name)
            entry = own.load() if own else self._load(self._plug_in(name, place, others), place)
            self._loaded.setdefault(name, entry)
        return self._loaded[name]

    def plug_ins(self) -> Iterator[tuple[str, str, str | None]]:
        """Give each plug-in's name, its distribution, and why it cannot be used if it cannot."""
        for point in self._plug_ins:
            try:
                self._load(point, NOWHERE)
            except FcdError as error:
                yield point.name, _distribution_of(point), error.cause
            else:
                yield point.name, _distribution_of(point), None

    @cached_property
    def _plug_ins(self) -> list[metadata.EntryPoint]:
        points = metadata.entry_points(group=self.interface.group)
        others = set(points) - set(self.built_in.values())
        return sorted(others, key=lambda point: (point.name, _distribution_of(point)))

    @cached_property
    def _usable(self) -> list[str]:
        names = list(self.built_in)
        for name, _distribution, fault in self.plug_ins():
            if fault:
                logging.getLogger("fcd.plugins").warning(fault)
            else:
                names.append(name)
        return names

    def _plug_in(self, name: str, place: Place, others: Collection[str]) -> metadata.EntryPoint:
        for kept in ("_plug_ins", "_usable"):  # it may have been installed since the last look
            vars(self).pop(kept, None)
        points = {point.name: point for point in self._plug_ins}
        if name in points:
            return points[name]
        known = [*self.built_in, *points]
        cause = f"unknown {self.interface.noun} '{name}'{suggest(name, [*known, *others])}"
        cause += "" if others else f" (of {', '.join(known)})"
        advice = f"if it is a plug-in's, install the package that adds it to {self.interface.group}"
        raise self.interface.error(f"{cause}; {advice}", place)

    def _load(self, point: metadata.EntryPoint, place: Place) -> Entry:
        interface = self.interface
        title = f"the plug-in '{point.name}' of {_distribution_of(point)}"

        def unusable(fault: str) -> FcdError:
            return interface.error(f"{title} cannot be used: {fault}", place)

        if fault := self._fault_of_name(point):
            raise unusable(fault)
        try:
            entry = point.load()
        except Exception as error:
            cause = f"loading {point.value} raises {type(error).__name__}: {error}"
            raise unusable(cause) from error
        if not isinstance(entry, interface.kind):
            raise unusable(f"{point.value} is no fcd.plugins.{interface.kind.__name__}")
        if fault := interface.fault_of(point.name, entry):
            raise unusable(fault)
        guarded = partial(_call, interface, title, getattr(entry, interface.function))
        return replace(entry, **{interface.function: guarded})  # type: ignore[type-var]

    def _fault_of_name(self, point: metadata.EntryPoint) -> str | None:
        if point.name in self.built_in:
            return f"FCD has a '{point.name}' of its own, which is used instead"
        for other in self._plug_ins:
            if other.name == point.name and _distribution_of(other) != _distribution_of(point):
                return f"{_distribution_of(other)} has a '{point.name}' too; uninstall one of them"
        if not _NAME.fullmatch(point.name):
            return "a name has small letters, digits and _, and starts with a letter but not 'xml'"
        return None


def _call(interface: Interface[Any], title: str, function: Callable[..., Any], *given: Any) -> Any:
    """Blame a plug-in's failure on it. The error's own text is left out: it may quote a value."""
    try:
        result = function(*given)
    except (FcdError, MemoryError):
        raise
    except Exception as error:
        calls = traceback.extract_tb(error.__traceback__)
        call = calls[1] if calls[1:] else calls[0]
        cause = f"{type(error).__name__} in {call.name}, line {call.lineno}"
        raise interface.error(f"{title} has failed: {cause}") from error
    if not isinstance(result, interface.returns):
        raise interface.error(f"{title} has failed: it returns a {type(result).__name__}")
    return result


@cache
def _own_entry_points() -> metadata.EntryPoints:
    own = next(iter(metadata.distributions(name=_DISTRIBUTION)), None)
    return own.entry_points if own else metadata.EntryPoints()


def _distribution_of(point: metadata.EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.module
