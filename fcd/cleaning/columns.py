"""A cleaned batch has further columns beside each one that can change."""

from enum import StrEnum

from fcd.tables.table import Column

SENT = "sent"
"""This holds the cell as it was before cleaning."""
RULE = "rule"
"""This names the rules that have changed the cell, and is null if none has."""
SAFETY = "safety"
FAILURE = "failure"
"""This says why a fix has left the cell alone."""
KEPT = "kept"
"""No repair touches such a cell, as where a steward has put back what was sent."""


class Safety(StrEnum):
    """A change's safety says how sure it is. A cell with several has that of the least sure."""

    SAFE = "safe"
    FIX = "fix"
    SUGGESTED = "suggested"


def beside(column: Column | str, note: str) -> str:
    """Name the column that holds this of a column, which may be given by its key."""
    return f"{column if isinstance(column, str) else column.key}.{note}"
