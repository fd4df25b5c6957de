"""Text is brought into the form in which checks see it, and in which names are compared."""

import json
import re
import unicodedata
from collections.abc import Callable, Sequence

import polars as pl

FEW_VALUES = 32
"""For so few, a loop in Python takes less time than starting an operation in Polars."""

# Unicode's White_Space, which Polars trims.
SPACES = (
    "\t\n\v\f\r \x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)


_TRIMMED = SPACES + "".join(map(chr, range(0x20)))

PLAIN = r"\t\n\r\x20-\x7f\xa0-\xac\xae-\u02ff"
"""These characters are visible or spaces, and neither combine nor decompose."""

# These only hint at line breaks and writing direction, or fill a place.
_INVISIBLE = (
    r"[\xad\u034f\u061c\u115f\u1160\u180e\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\u3164"
    r"\ufeff\uffa0]+"
)
# Joiners and variation selectors are part of the spelling in Persian, Indic and East Asian text.
_JOINERS = r"[\u200c\u200d\ufe00-\ufe0f]+"
_IDLE_JOINERS = rf"(^|[\x00-\u036f{SPACES}]){_JOINERS}"
_MAY_BE_DROPPED = rf"{_INVISIBLE}|{_JOINERS}|[\x00-\x1f]"
_NOT_PLAIN = re.compile(f"[^{PLAIN}]")
_INNER_SPACES = re.compile(f"[{SPACES}]+")


def clean_text(text: str) -> str:
    """Give the text as checks see it: without invisible characters, trimmed, and in NFC."""
    if not _NOT_PLAIN.search(text):
        return text.strip()
    visible = re.sub(_IDLE_JOINERS, r"\1", re.sub(_INVISIBLE, "", text))
    return unicodedata.normalize("NFC", visible.strip(_TRIMMED))


def name_key(name: str) -> str:
    """Give what two spellings of one term have in common. Case and spacing do not count."""
    if name.isascii() and name.isidentifier():
        return name.lower()
    return _INNER_SPACES.sub(" ", clean_text(name)).casefold()


def words_of_name(name: str) -> str:
    """Give a term's words in lower case, as `zip code` for `zipCode` and `ZIP_CODE`."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+", parted.casefold()))


def cleaned(text: pl.Expr, known_clean: pl.Expr | None = None) -> pl.Expr:
    """Apply `clean_text` to a column. A batch that is all `known_clean` is passed through."""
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
    is_suspect = texts.str.contains(_NOT_PLAIN.pattern)
    if not is_suspect.any():
        return texts
    suspects = pl.select(pl.when(is_suspect).then(texts)).to_series()
    if suspects.str.contains(_MAY_BE_DROPPED).any():
        visible = suspects.str.replace_all(_INVISIBLE, "").str.replace_all(_IDLE_JOINERS, "${1}")
        suspects = visible.str.strip_chars(_TRIMMED)
    return suspects.str.normalize("NFC").fill_null(texts).alias(texts.name)


def is_filled(text: pl.Expr, missing: Sequence[str]) -> pl.Expr:
    """Tell whether clean text is neither blank nor a spelling of "missing". Null stays null."""
    return ~text.is_in(["", *missing])


def caseless(text: pl.Expr) -> pl.Expr:
    """Fold the case, by way of upper case so that `Straße` equals `STRASSE`."""
    return text.str.to_uppercase().str.to_lowercase()


def json_array(values: Sequence[str | None]) -> str:
    return json.dumps(list(values), ensure_ascii=False, separators=(",", ":"))


def as_json_array(values: pl.Expr) -> pl.Expr:
    """Write a list of texts as one text, the way `json_array` writes it."""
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


def map_where(
    texts: pl.Series, where: pl.Series, change: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Change the texts in these places, and give null elsewhere."""
    changed, places = texts.clear(len(texts)), where.arg_true()
    return changed.scatter(places, change(texts.gather(places))) if len(places) else changed
