"""A number format tells whether a cell is a date, a time, or a code with leading zeros."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

_Condition = tuple[Callable[[float, float], bool], float]

_TOKEN = re.compile(r'"[^"]*"?|\[[^\]]*\]?|[\\_*].?|general|am/pm|a/p|e[+-]|.', re.I | re.S)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=) *(-?[0-9]+(?:\.[0-9]+)?)\]")
_ELAPSED = re.compile(r"\[(?:h+|m+|s+)\]")
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "<>": operator.ne,
}
# By the number of sections, for those that name no condition.
_USUAL_CONDITIONS: list[list[_Condition | None]] = [
    [],
    [None],
    [(operator.ge, 0), None],
    [(operator.gt, 0), (operator.lt, 0), None],
]
_DIGITS = ("0", "#", "?")
_FRACTION = re.compile(r"[^./]*[0#?] */ *[0-9#?][^-./]*")
_LONGEST_CODE = 255

# The formats that a workbook names only by number. Most of these dates are East Asian or Thai.
BUILT_IN = {
    **dict.fromkeys([*range(14, 18), 22, *range(27, 32), *range(34, 37), *range(50, 59)], "y-m-d"),
    **dict.fromkeys([71, 72, 73, 74, 77, 81], "y-m-d"),
    **dict.fromkeys([*range(18, 22), 32, 33, 45, 47, 75, 76, 78, 80], "h:mm"),
    **dict.fromkeys([46, 79], "[h]:mm"),
}


class FormatKind(Enum):
    NUMBER = auto()
    DATE = auto()
    TIME = auto()
    DURATION = auto()


@dataclass(frozen=True)
class Mask:
    """A mask pads a number to a code, as `00000` and `000-00-0000` do."""

    tokens: tuple[str, ...]
    decimals: int

    def fill(self, plain: str) -> str:
        """Put the number into the mask. No digit is rounded away, as it may be on the screen."""
        if plain.strip("-.0123456789"):  # it is endless, or too long to be written out
            return plain
        if plain.startswith("-"):  # it is no code, and its literals would be another sign
            digits_only = tuple(token for token in self.tokens if token in _DIGITS)
            return "-" + Mask(digits_only, self.decimals).fill(plain[1:])
        whole, _, fraction = plain.partition(".")
        digits = list(whole.lstrip("0"))
        places = [at for at, token in enumerate(self.tokens) if token in _DIGITS]
        shown = list(map(_literal, self.tokens))
        for at in reversed(places):
            shown[at] = digits.pop() if digits else "0" * (self.tokens[at] == "0")
        shown[places[0]] = "".join(digits) + shown[places[0]]
        if fraction := fraction.ljust(self.decimals, "0"):
            shown[places[-1]] += f".{fraction}"
        return "".join(shown).strip()


@dataclass(frozen=True)
class Section:
    """A format's section says how the numbers that meet a condition are shown."""

    kind: FormatKind = FormatKind.NUMBER
    mask: Mask | None = None
    condition: _Condition | None = None


PLAIN = Section()


@dataclass(frozen=True)
class NumberFormat:
    sections: tuple[Section, ...] = ()
    """There are no sections if the format says nothing of any value."""

    @property
    def kind(self) -> FormatKind:
        return self.sections[0].kind if self.sections else FormatKind.NUMBER

    def section_for(self, number: float) -> Section:
        for section in self.sections:
            if not section.condition or section.condition[0](number, section.condition[1]):
                return section
        return PLAIN


GENERAL = NumberFormat()


@lru_cache(maxsize=1024)
def number_format(code: str) -> NumberFormat:
    parts: list[list[str]] = [[]]
    for token in _TOKEN.findall(code[:_LONGEST_CODE]):
        if token == ";":
            parts.append([])
        else:
            parts[-1].append("#" if token.lower() == "general" else token)
    parts = [tokens for tokens in parts[:3] if "@" not in tokens]  # the others show text
    sections = tuple(
        Section(_kind(list(map(str.lower, tokens))), _mask(tokens), _condition(tokens) or usual)
        for tokens, usual in zip(parts, _USUAL_CONDITIONS[len(parts)], strict=True)
    )
    if sections and sections[0].kind is not FormatKind.NUMBER and not any(map(_condition, parts)):
        sections = (Section(sections[0].kind),)  # further ones only dress up a sign, or hide a 0
    says_something = any(each.mask or each.kind is not FormatKind.NUMBER for each in sections)
    return NumberFormat(sections) if says_something else GENERAL


def _kind(tokens: list[str]) -> FormatKind:
    if any(map(_ELAPSED.fullmatch, tokens)):
        return FormatKind.DURATION
    if "h" in tokens or "s" in tokens:
        return FormatKind.DATE if "y" in tokens or "d" in tokens else FormatKind.TIME
    # Beside digits these are letters of a unit that nobody quoted, as in `0.00 DM`.
    is_date = {"y", "d", "m"}.intersection(tokens) and not set(_DIGITS).intersection(tokens)
    return FormatKind.DATE if is_date else FormatKind.NUMBER


def _condition(section: list[str]) -> _Condition | None:
    match = next(filter(None, map(_CONDITION.fullmatch, section)), None)
    return (_COMPARISONS[match[1]], float(match[2])) if match else None


def _mask(section: list[str]) -> Mask | None:
    """Give the mask, or None for the format of an amount, which only dresses the number up."""
    unquoted = "".join(token for token in section if len(token) == 1)
    is_amount = {",", "%", "e+", "e-"}.intersection(map(str.lower, section))
    if is_amount or _FRACTION.fullmatch(unquoted):
        return None
    points = [at for at, token in enumerate(section) if token == "."]
    whole, decimals = section, 0
    if len(points) == 1:  # several are punctuation, as in `000.000.000`
        whole, decimals = section[: points[0]], section[points[0] :].count("0")
    if not set(_DIGITS).intersection(whole):
        return None
    is_padded = "0" in [token for token in whole if token in _DIGITS][:-1]
    first_digit = min(at for at, token in enumerate(whole) if token in _DIGITS)
    has_written_zero = "0" in "".join(map(_literal, whole[:first_digit]))
    return Mask(tuple(whole), decimals) if is_padded or has_written_zero else None


def _literal(token: str) -> str:
    if token.startswith(("[", "_", "*")):
        return ""
    return token.strip('"') if token.startswith('"') else token.removeprefix("\\")
