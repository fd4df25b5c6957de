"""Tells whether a formula of an xlsx or ods file adds up the cells above its own."""

import re

from fcd.readers.workbook.book import column_position

# An ods file writes `of:=SUM([.C2:.C9])`.
_SUM = re.compile(
    r"(?:\w+:)?=?\+?(?:ROUND\()?(?:SUM\(|SUBTOTAL\([0-9]+[,;]|(?:[\w.]+\.)?AGGREGATE\([0-9]+[,;][0-9][,;])"
    r"\[?\.?([A-Z]{1,3})([0-9]{1,9}):\.?\1([0-9]{1,9})\]?\)(?:[,;][0-9]\))?",
    re.IGNORECASE,
)


def adds_up_column(formula: str, row: int, column: int) -> bool:
    """The row counts from 1, and the column from 0."""
    match = _SUM.fullmatch(formula.replace("$", "").replace(" ", "")) if ":" in formula else None
    if match is None:
        return False
    return column_position(match[1]) == column and int(match[2]) <= int(match[3]) < row
