"""What spreadsheets ask of a file: no text that runs as a formula, and none that is too long."""

import re
from typing import IO

import polars as pl

LONGEST_SHEET_NAME = 31

_PART = re.compile(r"(.*) \(dq_part ([0-9]{1,6})\)", re.DOTALL)
# `-5` and `+34 926 295` call nothing, and stay as they are.
_FORMULA = r"'*[\s\p{Cc}\p{Cf}]*(?:[=@\x{ff1d}\x{ff20}]|[+\-\x{ff0b}\x{ff0d}](?s:.)*[\p{L}|!])"


def write_for_spreadsheets(rows: pl.DataFrame, file: IO[bytes], *, is_first: bool) -> None:
    """Without the byte order mark, Excel would take the file for Windows-1252."""
    texts = [pl.col(name) for name, dtype in rows.schema.items() if dtype == pl.String]
    rows.with_columns(
        pl.when(text.str.contains(f"^{_FORMULA}")).then("'" + text).otherwise(text).name.keep()
        for text in texts
    ).write_csv(file, include_header=is_first, include_bom=is_first)


def unguarded(text: pl.Expr) -> pl.Expr:
    """The text without the quote that `write_for_spreadsheets` gave it."""
    return text.str.replace(f"^'({_FORMULA})", "$1")


def part_name(whole: str, number: int) -> str:
    """Of a column or a sheet that goes on where a workbook's limit ends another."""
    return f"{whole} (dq_part {number})"


def sheet_part_name(whole: str, number: int) -> str:
    return part_name(whole[: LONGEST_SHEET_NAME - len(part_name("", number))], number)


def whole_of_part(name: str) -> tuple[str, int] | None:
    """What `part_name` was given."""
    match = _PART.fullmatch(name)
    return (match[1], int(match[2])) if match else None
