"""CSV that people open in a spreadsheet, where a text must not run as a formula."""

from typing import IO

import polars as pl

# `-5` and `+34 926 295` call nothing, and stay as they are.
_FORMULA = r"'*\s*(?:[=@]|[+-](?s:.)*[\p{L}|!])"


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
