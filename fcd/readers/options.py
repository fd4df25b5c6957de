"""The read options are what a user can tell a reader that it would otherwise detect."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from fcd.checks.parse import FindList
from fcd.limits import NO_LIMITS, Limits


@dataclass(frozen=True)
class ReadOptions:
    format: str | None = None
    encoding: str | None = None
    delimiter: str | None = None
    """An empty delimiter stands for a file of one column."""
    quote: str | None = None
    """The quote is one character, or empty for a file in which nothing is quoted."""
    escape: str | None = None
    """This character makes the next one plain text."""
    short_rows: bool | None = None
    """The writer leaves out empty last cells, so no short row is a piece of a record."""
    header_row: int | None = None
    columns: tuple[str, ...] = ()
    """These name the columns of a file that has no header."""
    record: str | None = None
    """The records of an XML or JSON document stand at this path."""
    sheet: str | None = None
    """A sheet is given by its name or its number from 1; `*` stands for all with records."""
    expected_terms: frozenset[str] = frozenset()
    """Detection prefers a choice that holds these, the rules' terms as `name_key` gives them."""
    limits: Limits = NO_LIMITS
    small_batches: bool = False
    """A server asks for small batches, since it holds one in every stage at once."""
    keeps_deletions: bool = False
    """Rows that delete a record stay among the others, with their mark as a column."""
    skip_result_rules: bool = False
    """A RES that is passed on brings rules that no longer apply, perhaps without their lists."""
    find_list: FindList | None = None
    """This finds the lists that a message's rules name. A message can never name a file."""
    known_heads: dict[Hashable, Any] | None = None
    """Messages that are read at one go share this, so that equal heads and rules are read once."""

    @property
    def has_header(self) -> bool:
        return not self.columns or self.header_row is not None
