"""A threshold is the count or share that a rule's operators allow, such as `mustBeLessThan`."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

from fcd.rules.document import Node

_NUMBER = re.compile(r"[-+]?([0-9]{1,38}\.?[0-9]{0,38}|\.[0-9]{1,38})([eE][-+]?[0-9]{1,2})?")


def _count_above(number: Fraction) -> int:
    return math.floor(number) + 1


def _count_below(number: Fraction) -> int:
    return math.ceil(number) - 1


_End = Callable[[Fraction], int]
# For each operator: the least count from its first number, and the most from its last.
_ENDS: dict[str, tuple[_End | None, _End | None]] = {
    "mustBe": (math.ceil, math.floor),
    "mustBeGreaterThan": (_count_above, None),
    "mustBeGreaterOrEqualTo": (math.ceil, None),
    "mustBeLessThan": (None, _count_below),
    "mustBeLessOrEqualTo": (None, math.floor),
    "mustBeBetween": (_count_above, _count_below),
}
OPERATORS = (*_ENDS, "mustNotBe", "mustNotBeBetween")


@dataclass(frozen=True)
class Threshold:
    least: int = 0
    """The rule asks for at least so many records. For a share, 1 stands for more than none."""
    most: int | str | None = None
    """The rule allows so many records, or this share as `max_failed` spells it. No share is 0."""
    written: str = ""


def number_of(node: Node) -> Fraction:
    text = node.text().strip()
    if not _NUMBER.fullmatch(text):
        raise node.error(f"{node.name} takes a number, not '{text}'")
    return Fraction(text)


def threshold_of(parts: dict[str, Node], at: Node) -> Threshold:
    """Work out what all of a rule's operators allow together."""
    operators = {key: node for key, node in parts.items() if key in OPERATORS}
    if not operators:
        raise at.error("it has no operator, such as mustBe")
    unit = parts["unit"].text().strip().lower() if "unit" in parts else "rows"
    if unit not in ("rows", "row", "percent", "%"):
        raise at.error(f"FCD counts rows or percent, not {unit}")
    written = " and ".join(f"{key} {', '.join(node.texts())}" for key, node in operators.items())
    numbers = {key: _numbers(key, node) for key, node in operators.items()}
    if numbers.pop("mustNotBe", None):
        numbers["mustBeGreaterThan"] = max([Fraction(0)], numbers.get("mustBeGreaterThan", []))
    lows = [(each[0], end) for key, each in numbers.items() if (end := _ENDS[key][0])]
    highs = [(each[-1], end) for key, each in numbers.items() if (end := _ENDS[key][1])]
    least = max([0, *(end(number) for number, end in lows)])
    most = min((end(number) for number, end in highs), default=None)
    if unit in ("percent", "%"):
        written, least = f"{written} percent", min(least, 1)
        if highs and min(number for number, _ in highs) > 0:
            return Threshold(least, _share(highs), written)
    if most is not None and most < least:
        raise at.error(f"no count can meet {written}")
    return Threshold(least, most, written)


def _numbers(key: str, node: Node) -> list[Fraction]:
    numbers = [number_of(item) for item in node.items()]
    if len(numbers) != (2 if key.endswith("Between") else 1):
        raise node.error(f"{key} takes {'two numbers' if key.endswith('Between') else 'a number'}")
    if key not in _ENDS and (key != "mustNotBe" or any(numbers)):
        raise node.error(f"FCD has no limit like {key}")
    return numbers


def _share(highs: list[tuple[Fraction, _End]]) -> str:
    """Give the lowest of these upper ends."""
    ends = [(number, end is not _count_below) for number, end in highs]
    share, is_included = min([*ends, (Fraction(100), True)])
    return f"{'' if is_included else '<'}{Decimal(share.numerator) / share.denominator:f}%"
