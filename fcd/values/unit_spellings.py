"""A unit's spelling is read into the units that it may mean.

Only FCD's own tables are asked, so no text of a user reaches Pint's parser, which evaluates.
"""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cache, lru_cache
from itertools import islice, product

from fcd.values.unit_codes import CODES
from fcd.values.unit_names import OTHER_MEANINGS, PREFIXES, UNITS

LONGEST = 40
_MOST_FACTORS, _MOST_MEANINGS = 5, 32

# These go before NFKC, which would make a letter of the ordinal sign.
_SIGNS = str.maketrans(
    dict.fromkeys("º˚", "°")
    | dict.fromkeys("\u2033“”", '"')
    | dict.fromkeys("\u2032\u2019\xb4", "'")
    | dict.fromkeys("⋅*\xd7•", "·")
)
_AFTER_NFKC = {"μ": "µ", "\u2212": "-", "''": '"', "··": "", "^": "", "° ": "°", " per ": "/"}
_POWER_WORD = re.compile(r"(?i)\b(?:(square |sq[. ]+|quadrat)|cubic |cu[. ]+|kubik)([^\W\d]+)")
_FACTOR = re.compile(r"([1-9][0-9]{0,3} ?)?([^-\d .·()]+)(-[1-4]|[2-4])?(?:[-.· ]+|$|(?<=\d))")


@dataclass(frozen=True)
class Unit:
    """A unit is a multiple of a product of Pint's units, and of kinds in square brackets."""

    scale: Fraction
    powers: tuple[tuple[str, int], ...]
    name: str = field(default="", compare=False)


@dataclass(frozen=True)
class _Tables:
    symbols: dict[str, Unit] = field(default_factory=dict)
    caseless: dict[str, list[Unit]] = field(default_factory=lambda: defaultdict(list))
    words: list[str] = field(default_factory=list)
    """These have no prefix, or a usual one."""
    words_in_full: set[str] = field(default_factory=set)


@lru_cache(maxsize=4096)
def meanings_of(text: str) -> tuple[tuple[Unit, ...], ...]:
    """Give what a spelling may mean, in ranks. A later rank counts only if no earlier one fits."""
    if len(text) > LONGEST:
        return ()
    text = _normal(text)
    exact = [*_as_written(text), *([_of_code(text)] if text in CODES else [])]
    # Capitals throughout say nothing of the case that was meant. Any other case does.
    caseless = _in_any_case(text) if text.isupper() or not exact else []
    ranks = [exact, caseless]
    if not (exact or caseless):
        ranks.append(_products(text, any_case=False))
        ranks.append(_products(text, any_case=True) if text.isupper() else [])
    if not any(ranks) and len(text) == 3 and text.upper() in CODES:
        ranks.append([_of_code(text.upper())])
    return tuple(tuple(dict.fromkeys(rank)) for rank in ranks if rank)


def plain_meanings(text: str) -> tuple[Unit, ...]:
    """Give what a spelling means where no dimension is known, as in a rule."""
    text, ranks = _normal(text), meanings_of(text)
    if text in _tables().symbols:
        return (_tables().symbols[text],)
    if text in CODES and len(text) == 2:  # `KW` is a code, but seldom meant as one
        return tuple(dict.fromkeys(unit for rank in ranks[:2] for unit in rank))
    if text in CODES:
        return (_of_code(text),)
    if not ranks:
        return ()
    # Beside a word's own meaning, the others need a dimension that asks for them.
    return ranks[0][:1] if text.lower() in _tables().words_in_full else ranks[0]


def code_of(unit: Unit) -> str | None:
    return next((code for code in CODES if _of_code(code) == unit), None)


@cache
def usual_spellings() -> list[str]:
    """List the spellings that are offered in place of an unknown one."""
    return list(dict.fromkeys([*_tables().symbols, *_tables().words, *CODES.values(), *CODES]))


def _normal(text: str) -> str:
    text = " ".join(unicodedata.normalize("NFKC", text.translate(_SIGNS)).split())
    for written, normal in _AFTER_NFKC.items():
        text = text.replace(written, normal)
    return text.removesuffix(".")


def _folded(text: str) -> str:
    """Drop case, dots and spaces, but for those that multiply: `m s` is not `ms`."""
    is_product = re.fullmatch(r"\w{1,2}[ .]\w", text)
    return text if is_product else re.sub("[ .()]", "", text).lower()


def _as_written(text: str) -> list[Unit]:
    own = [_tables().symbols[text]] if text in _tables().symbols else []
    if text in OTHER_MEANINGS and text in _tables().words_in_full:
        own = _own_in_any_case(text)
    return [*own, *map(_of_own, OTHER_MEANINGS.get(text, ()))]


def _own_in_any_case(text: str) -> list[Unit]:
    return list(dict.fromkeys(_tables().caseless.get(_folded(text), ())))


def _in_any_case(text: str) -> list[Unit]:
    return [*_own_in_any_case(text), *map(_of_own, OTHER_MEANINGS.get(_folded(text), ()))]


def _of_code(code: str) -> Unit:
    return _of_own(CODES[code])


@cache
def _of_own(spelling: str) -> Unit:
    """Read a spelling of FCD's own tables, which has one meaning."""
    text = _normal(spelling)
    found = [_tables().symbols[text]] if text in _tables().symbols else _own_in_any_case(text)
    return replace((found or _products(text, any_case=False))[0], name=spelling)


def _products(text: str, *, any_case: bool) -> list[Unit]:
    """Read a text such as `W/(m2·K)` or `kg/100 m`. All that follows a slash divides."""
    text = _POWER_WORD.sub(lambda found: found[2] + ("2" if found[1] else "3"), text)
    choices: list[list[Unit]] = []
    for sign, group in _groups(text):
        if whole := _single(group, any_case=any_case):  # as in `US gal/min`
            choices.append([_raised(each, sign) for each in whole])
            continue
        factors = list(_FACTOR.finditer(group))
        if not group or "".join(each[0] for each in factors) != group:
            return []
        for count, name, power in (each.groups() for each in factors):
            if count and sign > 0:
                return []
            units = (_raised(each, int(power or 1)) for each in _single(name, any_case=any_case))
            scaled = (replace(each, scale=each.scale * int(count or 1)) for each in units)
            choices.append([_raised(each, sign) for each in scaled])
    if not 0 < len(choices) <= _MOST_FACTORS:
        return []
    return list(map(_multiplied, islice(product(*choices), _MOST_MEANINGS)))


def _groups(text: str) -> Iterator[tuple[int, str]]:
    """Yield the parts between slashes, each with 1 if it multiplies and -1 if it divides."""
    for place, part in enumerate(re.split(r"/(?![^(]*\))", text)):
        part, sign = part.strip(), -1 if place else 1
        if part.startswith("(") and part.endswith(")"):
            above, slash, below = part[1:-1].partition("/")
            yield from [(sign, above), (-sign, below)] if slash else [(sign, above)]
        elif place or part not in ("", "1"):
            yield sign, part


def _single(name: str, *, any_case: bool) -> list[Unit]:
    return ([] if any_case else _as_written(name)) or _in_any_case(name)


def _raised(unit: Unit, power: int) -> Unit:
    powers = tuple((name, own * power) for name, own in unit.powers)
    ending = "" if abs(power) == 1 else str(abs(power))
    return Unit(unit.scale**power, powers, ("/" if power < 0 else "") + unit.name + ending)


def _multiplied(units: Sequence[Unit]) -> Unit:
    scale, powers = Fraction(1), Counter[str]()
    for unit in units:
        scale *= unit.scale
        powers.update(dict(unit.powers))
    name = "·".join(each.name for each in units).replace("·/", "/")
    return Unit(scale, tuple(sorted(each for each in powers.items() if each[1])), name)


def _meaning(parts: Iterable[str]) -> Unit:
    def factor(part: str) -> Unit:
        name, _, power = part.partition("^")
        if part[0].isdigit():
            return Unit(Fraction(part), ())
        return Unit(Fraction(1), ((name, int(power or 1)),))

    return _multiplied(list(map(factor, parts)))


@cache
def _tables() -> _Tables:
    tables = _Tables()
    for line in UNITS.strip().splitlines():
        meaning, prefixes, symbols, words = (part.split() for part in line.split("|"))
        unit = _meaning(meaning)
        for prefix, (word, power) in [("", ("", 0)), *PREFIXES.items()]:
            if prefix and not prefixes:
                continue
            scale = unit.scale * Fraction(10) ** power
            for symbol in symbols if not prefix or prefix in prefixes else ():
                name = prefix + symbol.replace("_", " ")
                tables.symbols[name] = Unit(scale, unit.powers, name)
                tables.caseless[_folded(name)].append(tables.symbols[name])
            for name in (word + each for each in words):
                for spelling in (name, f"{name}s"):
                    tables.caseless[spelling].append(Unit(scale, unit.powers, name))
                    tables.words_in_full.add(spelling)
                tables.words.extend([name] if not prefix or prefix in prefixes else [])
    return tables
