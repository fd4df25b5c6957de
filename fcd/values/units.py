"""Units are told apart by their dimensions, and converted, by Pint's definitions.

Pint is slow to start. So it is loaded only when two different units meet, and is asked once for
each of its units. Its factors are exact fractions.
"""

import re
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import cache, lru_cache
from importlib import resources
from typing import Any, NamedTuple

from fcd.values.unit_names import PACKAGES
from fcd.values.unit_spellings import LONGEST, Unit, meanings_of, plain_meanings, usual_spellings

_PINT = threading.Lock()
_FORCES, _LENGTHS = {"newton", "force_kilogram", "force_pound"}, {"meter", "foot", "inch"}


class UnitFault(StrEnum):
    UNKNOWN = "unknown"
    AMBIGUOUS = "ambiguous"
    DIMENSION = "dimension"
    PACKAGE = "package"
    """Nothing says how much a box holds."""
    CONTRADICTION = "contradiction"


@dataclass(frozen=True)
class Conversion:
    """A number times `factor`, plus `offset`, is in the wanted unit, unless there is a fault."""

    factor: Fraction = Fraction(1)
    offset: Fraction = Fraction(0)
    fault: UnitFault | None = None


class _Size(NamedTuple):
    """A size gives a unit in Pint's root units, which keep angles and bits apart from ratios."""

    factor: Fraction
    offset: Fraction
    dimension: frozenset[tuple[str, int]]


def unit_named(text: str) -> Unit:
    """Read the unit of a rule or a model. Raise a ValueError unless it has one meaning."""
    found = plain_meanings(text)
    if not found:
        raise ValueError(f"unknown unit '{text}'; the nearest is '{_nearest(text, None)}'")
    if found[1:]:
        names = " or ".join(f"'{each.name}'" for each in found)
        raise ValueError(f"the unit '{text}' is ambiguous; write {names}")
    return found[0]


@lru_cache(maxsize=4096)
def conversion(spellings: tuple[str, ...], wanted: Unit) -> Conversion:
    """Convert from the unit that all these spellings name. Without any, it is the wanted one."""
    if not all(map(meanings_of, spellings)):
        return Conversion(fault=UnitFault.UNKNOWN)
    if all(meanings_of(each)[0] == (wanted,) for each in spellings):
        return Conversion()
    fitting = [_fitting(each, wanted).keys() for each in spellings]
    if not any(fitting):
        units = [wanted, *(unit for each in spellings for unit in meanings_of(each)[0])]
        is_packed = any(name in PACKAGES for unit in units for name, _ in unit.powers)
        return Conversion(fault=UnitFault.PACKAGE if is_packed else UnitFault.DIMENSION)
    shared = set(fitting[0]).intersection(*fitting)
    if len(shared) != 1:
        return Conversion(fault=UnitFault.AMBIGUOUS if shared else UnitFault.CONTRADICTION)
    given, target = shared.pop(), _size(wanted)
    return Conversion(given.factor / target.factor, (given.offset - target.offset) / target.factor)


@lru_cache(maxsize=4096)
def better_spellings(spellings: tuple[str, ...], wanted: Unit) -> Sequence[str]:
    """Offer the nearest spelling for an unknown one, or each meaning of an ambiguous one."""
    fault = conversion(spellings, wanted).fault
    if fault is UnitFault.UNKNOWN:
        return [_nearest(next(each for each in spellings if not meanings_of(each)), wanted)]
    if fault is UnitFault.AMBIGUOUS:
        return [unit.name for unit in _fitting(spellings[0], wanted).values()]
    return []


def _fitting(spelling: str, wanted: Unit) -> dict[_Size, Unit]:
    """Give the spelling's best meanings among those of the wanted dimension."""
    dimension = _size(wanted).dimension
    for rank in meanings_of(spelling):
        if found := {_size(each): each for each in rank if _size(each).dimension == dimension}:
            return found
    return {}


def _nearest(text: str, wanted: Unit | None) -> str:
    from rapidfuzz import fuzz, process

    known = usual_spellings() if wanted is None else _spellings_for(wanted)
    found = process.extractOne(text[:LONGEST], known, scorer=fuzz.ratio, processor=str.lower)
    return found[0] if found else ""


@lru_cache(maxsize=256)
def _spellings_for(wanted: Unit) -> list[str]:
    usual = (each for each in usual_spellings() if len(plain_meanings(each)) == 1)
    dimension = _size(wanted).dimension
    own = (each for each in usual if _size(plain_meanings(each)[0]).dimension == dimension)
    return [wanted.name, *own]


@lru_cache(maxsize=4096)
def _size(unit: Unit) -> _Size:
    factor, dimension = unit.scale, Counter[str]()
    for name, power in unit.powers:
        own = _size_by_pint(name)
        factor *= own.factor**power
        dimension.update({root: power * each for root, each in own.dimension})
    names = {name for name, power in unit.powers if power == 1}
    if len(unit.powers) == 2 and names & _FORCES and names & _LENGTHS:
        dimension["[torque]"] = 1  # a newton metre is no joule
    # In a product, as in W/°C, a degree is a difference.
    offset = _size_by_pint(*names).offset if len(unit.powers) == len(names) == 1 else Fraction(0)
    return _Size(factor, offset, frozenset(each for each in dimension.items() if each[1]))


@cache
def _size_by_pint(name: str) -> _Size:
    if name.startswith("["):
        return _Size(Fraction(1), Fraction(0), frozenset([(name, 1)]))
    with _PINT:
        _define(name)
        zero, one = (_registry().Quantity(Fraction(n), name).to_root_units() for n in (0, 1))
    dimension = frozenset((root, int(power)) for root, power in one.unit_items())
    return _Size(Fraction(one.magnitude - zero.magnitude), Fraction(zero.magnitude), dimension)


@cache
def _registry() -> Any:
    """Give an empty registry. Reading all of Pint's definitions would double its start."""
    import pint

    return pint.UnitRegistry(None, non_int_type=Fraction)


def _define(word: str) -> None:
    """Give the registry Pint's own definition of a name, after those that it builds on."""
    lines = _definitions()
    if word in lines:
        _define_line(lines[word])
        return
    prefixed = ((f"{word[:at]}-", word[at:]) for at in range(len(word), 0, -1))
    for part in next(parts for parts in prefixed if all(each in lines for each in parts)):
        _define(part)


@cache
def _define_line(line: str) -> None:
    meaning = re.sub(r"\[\w*\]|offset:", "", line.split("=")[1])
    for word in re.findall(r"(?<![\w.])[^\W\d]\w*", meaning):
        _define(word)
    _registry().define(line)


@cache
def _definitions() -> dict[str, str]:
    """Find the line of Pint's files that defines each name or symbol."""
    found: dict[str, str] = {}
    for file in ("default_en.txt", "constants_en.txt"):
        text = (resources.files("pint") / file).read_text(encoding="utf-8")
        for line in re.findall(r"(?m)^ *([\w-]+ +=[^#\n]+)", text):
            name, _, *others = map(str.strip, line.split("="))
            found |= dict.fromkeys([name, *others], line.strip())
    return found
