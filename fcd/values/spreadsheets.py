"""In a file for spreadsheets, no text may run as a formula, and none may be too long."""

import re
from typing import IO

import polars as pl

LONGEST_SHEET_NAME = 31

_PART = re.compile(r"(.*) \(dq_part ([0-9]{1,6})\)", re.DOTALL)
# `-5` and `+34 926 295` call nothing, and stay as they are.
_FORMULA = r"'*[\s\p{Cc}\p{Cf}]*(?:[=@\x{ff1d}\x{ff20}]|[+\-\x{ff0b}\x{ff0d}](?s:.)*[\p{L}|!])"
# A spreadsheet that splits at semicolons or tabs starts a cell or a row inside a value.
_INSIDE = r"""([;\t\r\n])('*"?[=+\-@])"""
_CALLS_INSIDE = f"{_INSIDE}(?s:.)*[(!#]"
_MAY_CALL = rf"^{_FORMULA}|[;\t\r\n]"


def write_for_spreadsheets(rows: pl.DataFrame, file: IO[bytes], *, is_first: bool) -> None:
    """Write CSV with a byte order mark, without which Excel would take it for Windows-1252."""
    guarded = (_guarded(each) if each.dtype == pl.String else each for each in rows)
    pl.DataFrame(list(guarded)).write_csv(
        file, include_header=is_first, include_bom=is_first, batch_size=2**15
    )


def _guarded(texts: pl.Series) -> pl.Series:
    # One look at all texts together spares most columns a look at each.
    together = texts.str.join("").cast(pl.Binary)[0]
    if together.isascii() and not any(sign in together for sign in b"=@+-"):
        return texts
    text, places = pl.first(), texts.str.contains(_MAY_CALL).arg_true()
    quoted = pl.when(text.str.contains(f"^{_FORMULA}")).then("'" + text).otherwise(text)
    suspects = texts.gather(places).to_frame().select(quoted).select(guarded_inside(text))
    return texts.clone().scatter(places, suspects.to_series())


def unguarded(text: pl.Expr) -> pl.Expr:
    """Give the text without the quote that `write_for_spreadsheets` gave it."""
    return unguarded_inside(text).str.replace(f"^'({_FORMULA})", "$1")


def guarded_inside(text: pl.Expr) -> pl.Expr:
    guarded = text.str.replace_all(_INSIDE, "$1'$2")
    return pl.when(text.str.contains(_CALLS_INSIDE)).then(guarded).otherwise(text)


def unguarded_inside(text: pl.Expr) -> pl.Expr:
    bare = text.str.replace_all(_INSIDE.replace(")(", ")'("), "$1$2")
    return pl.when(text.str.contains(_CALLS_INSIDE)).then(bare).otherwise(text)


def part_name(whole: str, number: int) -> str:
    """Name a column or a sheet that goes on where a workbook's limit ends another."""
    return f"{whole} (dq_part {number})"


def sheet_part_name(whole: str, number: int) -> str:
    return part_name(whole[: LONGEST_SHEET_NAME - len(part_name("", number))], number)


def whole_of_part(name: str) -> tuple[str, int] | None:
    """Give back what `part_name` was given."""
    match = _PART.fullmatch(name)
    return (match[1], int(match[2])) if match else None
