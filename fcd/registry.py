"""Checks, formats and input formats are found by entry points, FCD's own like a plug-in's.

Looking through every installed distribution would slow each small run. So FCD's own entry points
are read first, and the others only for a name that is not among them, or when all are listed.
"""

import logging
import re
import traceback
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib import metadata
from types import UnionType
from typing import Any, Generic, TypeVar, Union, get_args, get_origin, get_type_hints

import polars as pl

from fcd.errors import NOWHERE, FcdError, Place, suggest

Entry = TypeVar("Entry")

_DISTRIBUTION = "fcd-firewall"
# A name must do as an attribute in XML, which reserves those that start with `xml`.
_NAME = re.compile("(?!xml)[a-z][a-z0-9_]*")


@dataclass(frozen=True)
class PlugIn:
    """A plug-in is blamed by name for its mistakes, in words that quote no value of a record."""

    title: str
    package: str
    error: type[FcdError]
    place: Place = NOWHERE

    def failure(self, cause: str) -> FcdError:
        return self.error(f"{self.title} has failed: {cause}", self.place)

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Blame it for an error in the block, but leave out its text, which may hold a value."""
        try:
            yield
        except (FcdError, MemoryError):
            raise
        except (Exception, pl.exceptions.PanicException) as error:
            own_lines = (
                f" in {frame.f_code.co_name}, line {line}"
                for frame, line in traceback.walk_tb(error.__traceback__)
                if frame.f_globals.get("__name__", "").partition(".")[0] == self.package
            )
            raise self.failure(type(error).__name__ + next(own_lines, "")) from error

    def require(self, what: str, given: object, kind: type | UnionType, wanted: str) -> None:
        if not isinstance(given, kind):
            raise self.failure(f"{what} must be {wanted}, not {type(given).__name__}")

    def require_outcomes(self, outcomes: pl.Series, count: int) -> None:
        """Refuse anything but one true, false or null for each of so many values."""
        if outcomes.dtype != pl.Boolean:
            raise self.failure(f"its outcomes must be Boolean, not {outcomes.dtype.base_type()}")
        if len(outcomes) != count:
            raise self.failure("it must give one outcome for each value, a missing one too")


@dataclass(frozen=True)
class Interface(Generic[Entry]):
    """The entry points of one group must all be of this form."""

    group: str
    noun: str
    """Errors call a name of the group by this word."""
    kind: type[Entry]
    function: str
    """This field of an entry holds the function that FCD calls."""
    call: Callable[..., Any]
    """This calls a plug-in's function and examines the result. FCD's own are called directly.

    It is given the `PlugIn`, the function, and the function's arguments.
    """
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
        self._warnings: set[str] = set()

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

    def warn_of_skipping(self, fault: str) -> None:
        """Log, once for each fault, that the work goes on without a plug-in."""
        if fault not in self._warnings:
            self._warnings.add(fault)
            logging.getLogger("fcd.plugins").warning("%s; it is skipped", fault)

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
                self.warn_of_skipping(fault)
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
        interface, title = self.interface, _title_of(point)

        def unusable(fault: str) -> FcdError:
            return interface.error(f"{title} cannot be used: {fault}", place)

        if fault := self._fault_of_name(point):
            raise unusable(fault)
        try:
            entry: Entry = point.load()
            if isinstance(entry, interface.kind):
                fault = _fault_of_fields(entry) or interface.fault_of(point.name, entry)
            else:
                fault = f"{point.value} is no fcd.plugins.{interface.kind.__name__}"
        except Exception as error:
            cause = f"loading {point.value} raises {type(error).__name__}: {error}"
            raise unusable(cause) from error
        if fault:
            raise unusable(fault)
        plug_in = PlugIn(title, point.module.partition(".")[0], interface.error)

        def guarded(*given: Any) -> Any:
            with plug_in.blamed():
                return interface.call(plug_in, getattr(entry, interface.function), *given)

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


def misspelt_groups(groups: Collection[str]) -> Iterator[str]:
    """Tell of each entry point whose group seems meant for FCD, but is none of these."""
    points = metadata.entry_points()
    for group in sorted(points.groups - set(groups)):
        for point in points.select(group=group) if re.match(r"(?i)fcd[._-]", group) else ():
            fault = f"unknown group '{group}'{suggest(group, groups)}"
            yield f"{_title_of(point)} cannot be used: {fault}"


def _fault_of_fields(entry: object) -> str | None:
    """Hold each field against the outer type of its annotation."""
    for name, hint in get_type_hints(type(entry)).items():
        choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
        kinds = tuple(get_origin(each) or each for each in choices)
        if not isinstance(value := getattr(entry, name), kinds):
            wanted = " or ".join(kind.__name__ for kind in kinds)
            return f"its {name} must be a {wanted}, not {type(value).__name__}"
    return None


@cache
def _own_entry_points() -> metadata.EntryPoints:
    own = next(iter(metadata.distributions(name=_DISTRIBUTION)), None)
    return own.entry_points if own else metadata.EntryPoints()


def _title_of(point: metadata.EntryPoint) -> str:
    return f"the plug-in '{point.name}' of {_distribution_of(point)}"


def _distribution_of(point: metadata.EntryPoint) -> str:
    return f"{point.dist.name} {point.dist.version}" if point.dist else point.module
