"""A profile, as `fcd profile --json` prints it. Shares are percentages."""

from typing import Any, TypedDict

FORMAT_VERSION = 1


class Frequency(TypedDict):
    text: str
    share: float
    """Of the column's values."""


class ColumnProfile(TypedDict):
    term: str
    repeated: bool
    sensitive: str | None
    """It says what the column holds, if that is sensitive. Its values are then masked."""
    filled: int
    fill_rate: float | None
    distinct: int
    distinct_in_sample: bool
    """Whether `distinct` and the shares are those of the sample, and not of every record."""
    type: str | None
    """A type of the rule file, or `text`; null without a value."""
    range: list[str] | None
    shapes: list[Frequency]
    """`A` is a capital, `a` another letter, `9` a digit, and `+` more of the same."""
    frequent: list[Frequency]
    suggested: dict[str, Any]
    """The checks that its values suggest by themselves, without keys and dependencies."""
    outlier_rate: float
    """The values that fail those checks."""
    outliers: list[str]


class Key(TypedDict):
    terms: list[str]
    duplicate_rate: float
    """The records that repeat an earlier one's values."""
    suggested: bool
    """False where the values may differ by chance, as names and amounts do."""


class Dependency(TypedDict):
    term: str
    determined_by: list[str]
    outlier_rate: float
    """Of the records that share those terms with another."""


class Profile(TypedDict):
    format_version: int
    input: str
    records: int
    sampled: int | None
    """The size of the sample; null if every record was used."""
    reading: dict[str, Any]
    warnings: list[str]
    columns: list[ColumnProfile]
    columns_left_out: list[str]
    """The emptiest columns of a wide table. They have no profile and no rules."""
    columns_not_compared: list[str]
    """Those past the limit of the search for dependencies."""
    keys: list[Key]
    dependencies: list[Dependency]
    rules: dict[str, Any]
    """The rule document."""
