"""The operators of a quality rule, such as `mustBeLessThan`, as a range of counts."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from fcd.rules.document import Node

_NUMBER = re.compile(r"[-+]?([0-9]{1,38}\.?[0-9]{0,38}|\.[0-9]{1,38})([eE][-+]?[0-9]{1,2})?")
# Only whether a share is above zero counts. This has the count 1 below it, and 2 above.
_SOME_SHARE = Fraction(3, 2)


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
    """The fewest records. For a share, 1 stands for any demand of more than none."""
    most: int | None = None
    """The most records. For a share, 1 stands for any tolerance."""
    written: str = ""


def number_of(node: Node) -> Fraction:
    text = node.text().strip()
    if not _NUMBER.fullmatch(text):
        raise node.error(f"{node.name} takes a number, not '{text}'")
    return Fraction(text)


def threshold_of(parts: dict[str, Node], at: Node) -> Threshold:
    """What all of a rule's operators allow together."""
    operators = {key: node for key, node in parts.items() if key in OPERATORS}
    if not operators:
        raise at.error("it has no operator, such as mustBe")
    unit = parts["unit"].text().strip().lower() if "unit" in parts else "rows"
    if unit not in ("rows", "row", "percent", "%"):
        raise at.error(f"FCD counts rows or percent, not {unit}")
    is_share = unit in ("percent", "%")
    ranges = [_range(key, node, is_share=is_share) for key, node in operators.items()]
    written = " and ".join(f"{key} {', '.join(node.texts())}" for key, node in operators.items())
    least = max(low for low, _ in ranges)
    most = min((high for _, high in ranges if high is not None), default=None)
    if most is not None and most < least:
        raise at.error(f"no count can meet {written}")
    return Threshold(least, most, written + (" percent" if is_share else ""))


def _range(key: str, node: Node, *, is_share: bool) -> tuple[int, int | None]:
    numbers = [number_of(item) for item in node.items()]
    if len(numbers) != (2 if key.endswith("Between") else 1):
        raise node.error(f"{key} takes {'two numbers' if key.endswith('Between') else 'a number'}")
    if key == "mustNotBe" and numbers == [0]:
        return 1, None
    if key not in _ENDS:
        raise node.error(f"FCD has no limit like {key}")
    if is_share:
        numbers = [_SOME_SHARE if number > 0 else number for number in numbers]
    lower, upper = _ENDS[key]
    least = lower(numbers[0]) if lower else 0
    most = upper(numbers[-1]) if upper else None
    if is_share and most is not None and most > 0:
        least = min(least, 1)
    return max(least, 0), most
