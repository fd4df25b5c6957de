"""A profile's model is what `fcd profile --json` prints. Shares are percentages."""

from typing import Any, TypedDict

FORMAT_VERSION = 1


class Frequency(TypedDict):
    text: str
    share: float
    """So many percent of the column's values have this text."""


class ColumnProfile(TypedDict):
    term: str
    repeated: bool
    sensitive: str | None
    """This says what the column holds, if that is sensitive. Its values are then masked."""
    filled: int
    fill_rate: float | None
    distinct: int
    distinct_in_sample: bool
    """If true, `distinct` and the shares are the sample's, and not those of every record."""
    type: str | None
    """This is a type of the rule file, or `text`. It is null for an empty column."""
    range: list[str] | None
    shapes: list[Frequency]
    """`A` is a capital, `a` another letter, `9` a digit, and `+` more of the same."""
    frequent: list[Frequency]
    suggested: dict[str, Any]
    """The values alone suggest these checks, without keys and dependencies."""
    outlier_rate: float
    """So many percent of the values fail those checks."""
    outliers: list[str]


class Key(TypedDict):
    terms: list[str]
    duplicate_rate: float
    """So many percent of the records repeat an earlier one's values."""
    suggested: bool
    """This is false where the values may differ by chance, as names and amounts do."""


class Dependency(TypedDict):
    term: str
    determined_by: list[str]
    outlier_rate: float
    """So many percent differ, of the records that share those terms with another."""


class Profile(TypedDict):
    format_version: int
    input: str
    records: int
    sampled: int | None
    """The sample has so many records. This is null if every record was used."""
    reading: dict[str, Any]
    warnings: list[str]
    columns: list[ColumnProfile]
    columns_left_out: list[str]
    """These are the emptiest columns of a wide table. They have no profile and no rules."""
    columns_not_compared: list[str]
    """These columns lie past the limit of the search for dependencies."""
    keys: list[Key]
    dependencies: list[Dependency]
    rules: dict[str, Any]
    """The suggested rules stand here as a rule document."""
