"""What a user can tell a reader that it would otherwise detect."""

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
    """Empty stands for a file of one column."""
    quote: str | None = None
    """One character; empty for a file in which nothing is quoted."""
    escape: str | None = None
    """This character makes the next one plain text."""
    short_rows: bool | None = None
    """The writer leaves out empty last cells, so no short row is a piece of a record."""
    header_row: int | None = None
    columns: tuple[str, ...] = ()
    """The names of the columns of a file that has no header."""
    record: str | None = None
    """The path of the records in an XML or JSON document."""
    sheet: str | None = None
    """A workbook's sheet, by its name or its number from 1; `*` stands for all with records."""
    expected_terms: frozenset[str] = frozenset()
    """The rules' terms as `name_key` gives them. Detection prefers the choice that holds them."""
    limits: Limits = NO_LIMITS
    small_batches: bool = False
    """For a server, which holds a batch in every stage at once."""
    skip_result_rules: bool = False
    """A RES that is passed on brings rules that no longer apply, perhaps without their lists."""
    find_list: FindList | None = None
    """Finds the lists that a message's rules name. A message can never name a file."""
    known_heads: dict[Hashable, Any] | None = None
    """Shared by messages that are read at one go, so that equal heads and rules are read once."""
