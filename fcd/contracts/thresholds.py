"""The operators of a quality rule, such as `mustBeLessThan`, as a range of counts."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

from fcd.rules.document import Node

# Each operator's lower and upper end: which of its numbers, and whether that is excluded.
_ENDS = {
    "mustBe": ((0, False), (0, False)),
    "mustBeGreaterThan": ((0, True), None),
    "mustBeGreaterOrEqualTo": ((0, False), None),
    "mustBeLessThan": (None, (0, True)),
    "mustBeLessOrEqualTo": (None, (0, False)),
    "mustBeBetween": ((0, True), (1, True)),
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
    if not re.fullmatch(
        r"[-+]?([0-9]{1,38}\.?[0-9]{0,38}|\.[0-9]{1,38})([eE][-+]?[0-9]{1,2})?", text
    ):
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
        numbers = [Fraction(3, 2) if number > 0 else number for number in numbers]
    lower, upper = _ENDS[key]
    least, most = 0, None
    if lower:
        least = math.floor(numbers[0]) + 1 if lower[1] else math.ceil(numbers[0])
    if upper:
        most = math.ceil(numbers[upper[0]]) - 1 if upper[1] else math.floor(numbers[upper[0]])
    if is_share and most is not None and most > 0:
        least = min(least, 1)
    return max(least, 0), most
