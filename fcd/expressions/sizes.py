"""The size of a text that SQL derives is bounded before the text is made.

Each part of an expression knows how many copies of a value it can hold, and batches are cut by
that. Only replacements are measured, since their bound is far from the usual case.
"""

from collections.abc import Iterable
from dataclasses import dataclass

MOST_COPIES = 1000
MOST_CONSTANT_BYTES = 2**20
MOST_STRETCH = 32


@dataclass(frozen=True)
class Size:
    """A text has at most `stretch * (copies * longest + constant)` bytes.

    `longest` is the longest value of the record that its expression reads.
    """

    copies: float = 0
    constant: float = 0
    stretch: float = 1
    """Replacements may lengthen it so many times."""

    def __add__(self, other: "Size") -> "Size":
        """Give the bytes of both together."""
        return Size(
            self.stretch * self.copies + other.stretch * other.copies,
            self.stretch * self.constant + other.stretch * other.constant,
        )


NOTHING = Size()
ONE_VALUE = Size(copies=1)
TYPED = Size(constant=48)
"""No number, date or truth value has a longer text."""


def joined(sizes: Iterable[Size]) -> Size:
    copies, constants, stretches = _fields(sizes)
    return Size(sum(copies), sum(constants), max(stretches))


def largest(sizes: Iterable[Size]) -> Size:
    return Size(*map(max, _fields(sizes)))


def _fields(sizes: Iterable[Size]) -> Iterable[tuple[float, ...]]:
    rows = ((each.copies, each.constant, each.stretch) for each in (NOTHING, *sizes))
    return zip(*rows, strict=True)


@dataclass(frozen=True)
class RecordGrowth:
    """A growth is what expressions over the same columns add to a record, for each item."""

    made: Size = NOTHING
    """This size counts every intermediate value."""
    kept: Size = NOTHING
    """This size counts only the derived terms."""

    def __add__(self, other: "RecordGrowth") -> "RecordGrowth":
        return RecordGrowth(self.made + other.made, self.kept + other.kept)
