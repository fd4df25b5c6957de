"""The form in which checks see text, and in which names are compared."""

import json
import unicodedata
from collections.abc import Callable, Sequence

import polars as pl

# Below U+0300 nothing combines or decomposes, so most values can skip normalization.
_MAY_CHANGE_UNDER_NFC = r"[^\x00-\x{2FF}]"

FEW_VALUES = 32
"""For so few, a loop in Python takes less time than starting an operation in Polars."""

# Unicode's White_Space, which Polars trims. Python's own strip() takes U+001C to U+001F too.
SPACES = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)


def clean_text(text: str) -> str:
    """Text trimmed of Unicode spaces and in NFC."""
    return unicodedata.normalize("NFC", text.strip(SPACES))


def name_key(name: str) -> str:
    """What two spellings of one term have in common: case and outer spaces do not count."""
    return clean_text(name).casefold()


def cleaned(text: pl.Expr, known_clean: pl.Expr | None = None) -> pl.Expr:
    """`clean_text` for a column. A batch that is all `known_clean` is passed through."""
    inputs = [text, pl.lit(False) if known_clean is None else known_clean]
    return pl.map_batches(inputs, _clean, pl.String, is_elementwise=True)


def _clean(inputs: Sequence[pl.Series]) -> pl.Series:
    texts, known_clean = inputs
    is_clean = len(texts) > FEW_VALUES and known_clean.sum() == len(known_clean)
    return texts if is_clean else clean_texts(texts)


def clean_texts(texts: pl.Series) -> pl.Series:
    """Apply `clean_text` to a series."""
    if len(texts) <= FEW_VALUES:
        clean = [text and clean_text(text) for text in texts.to_list()]
        return texts if clean == texts.to_list() else pl.Series(texts.name, clean, pl.String)
    texts = texts.str.strip_chars()
    beyond_ascii = texts.filter(texts.str.len_bytes() != texts.str.len_chars())
    if not beyond_ascii.str.contains(_MAY_CHANGE_UNDER_NFC).any():
        return texts
    suspects = pl.when(texts.str.contains(_MAY_CHANGE_UNDER_NFC)).then(texts)
    return pl.select(pl.coalesce(suspects.str.normalize("NFC"), texts)).to_series()


def is_filled(text: pl.Expr, missing: Sequence[str]) -> pl.Expr:
    """Whether clean text is neither blank nor a spelling of "missing"; null stays null."""
    return ~text.is_in(["", *missing])


def caseless(text: pl.Expr) -> pl.Expr:
    """Upper case first, so that `Straße` equals `STRASSE`."""
    return text.str.to_uppercase().str.to_lowercase()


def json_array(values: Sequence[str | None]) -> str:
    return json.dumps(list(values), ensure_ascii=False, separators=(",", ":"))


def as_json_array(values: pl.Expr) -> pl.Expr:
    """A list of texts as one text, the way `json_array` writes it."""
    wrapped = pl.struct(v=values).struct.json_encode()
    bare = wrapped.str.strip_prefix('{"v":').str.strip_suffix("}")
    return pl.when(values.is_not_null()).then(bare)


def map_distinct(texts: pl.Series, read: Callable[[str], object], dtype: pl.DataType) -> pl.Series:
    """Apply a Python function to each text; among many, once per distinct one. Nulls stay null."""
    if len(texts) <= FEW_VALUES:
        few = [None if text is None else read(text) for text in texts.to_list()]
        return pl.Series(texts.name, few, dtype)
    distinct = texts.drop_nulls().unique()
    if distinct.is_empty():
        return pl.repeat(None, len(texts), dtype=dtype, eager=True)
    results = pl.Series([read(text) for text in distinct.to_list()], dtype=dtype)
    return texts.replace_strict(distinct, results, default=None, return_dtype=dtype)
