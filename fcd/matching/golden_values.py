"""Each value of an entity's records is measured against the others of the same term."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
import polars as pl
from numpy.typing import NDArray

from fcd.matching.kinds import TREATMENTS
from fcd.matching.records import Records
from fcd.matching.spelling import folded
from fcd.rules.match import Kind, MatchSettings, MatchTerm
from fcd.values.dates import read_moments
from fcd.values.identifiers import FORMATS
from fcd.values.text import clean_texts, name_key

Numbers = NDArray[np.int64]
Hashes = NDArray[np.uint64]

_SHORTEST_CUT = 10
"""No system cuts its values off before so many characters."""
_GARBLED = r"\x{FFFD}|[ÃÂ][\x{80}-\x{BF}ŸœŒ„–‰]|â€|\p{L}\?\p{L}|&(?:amp|#[0-9]+);"  # noqa: RUF001
_REMARK = (
    r"(?i)\*\*|##|^z{2,}[ _-]|[(\[](?:old|alt)[)\]]"
    r"|(?-u:\b)(?:do not use|nicht verwenden|obsolete|duplicate|dublette|blocked|gesperrt)(?-u:\b)"
)
_UNTIDY = r"^\s|\s$|\s\s|\s,|[,;]$|^[0-9]+\.0$"
_IN_CAPITALS = (Kind.IDENTIFIER, Kind.CODE, Kind.ACCOUNT, Kind.POSTCODE, Kind.COUNTRY)
_IN_SMALL_LETTERS = (Kind.EMAIL, Kind.WEBSITE)


class Fill(IntEnum):
    BLANK = 0
    PLACEHOLDER = 1
    VALUE = 2


@dataclass(frozen=True)
class Measures:
    """Each matrix has a row for each term and a column for each record."""

    fill: Numbers
    is_valid: Numbers
    text: Hashes
    meaning: Hashes
    """The spellings of one value share this, and so does its beginning if that was cut off."""
    votes: Numbers
    """So many of the entity's records have the meaning."""
    exact_votes: Numbers
    length: Numbers
    """This is the length of the plain spelling."""
    exact_length: Numbers
    flaws: Numbers
    """A spelling gets these for being cut off, garbled, shouted or untidy."""


def measure(records: Records, entity: Numbers, settings: MatchSettings) -> Measures:
    """Measure the values of records whose entities are numbered from 0."""
    count, height = len(records.terms), records.frame.height
    terms = {name_key(name): term for term in settings.terms for name in term.names}
    texts = pl.concat([records.frame[f"c{at}"] for at in range(count)]).rechunk()
    plain = folded(texts)
    spelt = [
        _spelt(plain.slice(at * height, height), entity, terms.get(name_key(name)))
        for at, name in enumerate(records.terms)
    ]
    slot = (np.arange(count)[:, None] * height + entity).ravel()
    cells = pl.concat(spelt, rechunk=True).with_columns(text=texts, plain=plain, slot=slot)
    is_value = cells["meaning"].is_not_null().to_numpy()
    is_filled = (clean_texts(texts) != "").fill_null(False).to_numpy()
    whole = _uncut(cells, is_value)
    is_cut = whole != np.arange(len(whole))
    found = cells.select(
        "is_valid",
        text=pl.col("text").hash(),
        meaning=pl.col("meaning").hash(),
        length=pl.col("meaning").str.len_chars() + 3 * pl.col("is_qualified"),
        exact_length=pl.col("text").str.len_chars(),
        flaws=_flaws(),
        is_spoilt=pl.col("text").str.contains(f"{_GARBLED}|{_REMARK}"),
    )
    column = {each.name: each.fill_null(strategy="zero").to_numpy() for each in found}
    meaning = column["meaning"][whole] * is_value
    counted = {
        "fill": is_filled.astype(np.int64) + is_value,
        "is_valid": column["is_valid"] * is_value,
        "votes": shared_by(slot, meaning) * is_value,
        "exact_votes": shared_by(slot, column["text"]) * is_value,
        "length": column["length"] * ~column["is_spoilt"],
        "exact_length": column["exact_length"] * is_value,
        "flaws": (column["flaws"] + 16 * (is_cut | column["is_spoilt"])) * is_value,
    }
    return Measures(
        text=(column["text"] * is_value).reshape(count, height),
        meaning=meaning.reshape(count, height),
        **{name: each.astype(np.int64).reshape(count, height) for name, each in counted.items()},
    )


def classes(group: Numbers, keys: Hashes) -> Numbers:
    """Number the distinct keys of each group."""
    mixed = keys + group.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.unique(mixed, return_inverse=True)[1]


def shared_by(group: Numbers, keys: Hashes) -> Numbers:
    numbers = classes(group, keys)
    return np.bincount(numbers)[numbers]


def moments(texts: pl.Series, entity: Numbers, *, month_first: bool) -> NDArray[np.float64]:
    """Read times, or else numbers such as versions. An entity's own dates may settle the order."""
    texts = clean_texts(texts).set(folded(texts).is_null(), None)
    usual, other = read_moments(texts, None)[:: -1 if month_first else 1]
    is_other = np.bincount(entity, (usual.is_null() & other.is_not_null()).to_numpy()) > 0
    read = other.zip_with(pl.Series(is_other[entity]), usual).fill_null(usual).fill_null(other)
    numbers = texts.cast(pl.Float64, strict=False).fill_nan(None)
    return read.dt.epoch("us").cast(pl.Float64).fill_null(numbers).fill_null(-np.inf).to_numpy()


def _spelt(plain: pl.Series, entity: Numbers, term: MatchTerm | None) -> pl.DataFrame:
    meaning, qualifier = TREATMENTS[term.kind].spell(plain) if term else (plain, None)
    never = pl.repeat(False, len(plain), eager=True)
    is_valid, kind = never, term.kind if term else None
    if term and term.format:
        # The test is slow, and decides nothing where an entity's records agree.
        is_filled = meaning.is_not_null().to_numpy()
        filled = np.bincount(entity, is_filled)[entity]
        numbers = meaning.str.replace("^[a-z]{2}0*", "")  # a country's prefix changes nothing
        is_open = is_filled & (shared_by(entity, numbers.hash().to_numpy()) < filled)
        codes = plain.str.to_uppercase().str.replace_all(r"[ .\-/]", "")
        is_valid = FORMATS.find(term.format, term.place).test(codes.set(pl.Series(~is_open), None))
    if kind in (Kind.NUMBER, Kind.CATEGORY, Kind.TEXT):
        # Zero is no evidence for a link, but it is a value.
        meaning = meaning.fill_null(plain)
    case = 1 if kind in _IN_CAPITALS else -1 if kind in _IN_SMALL_LETTERS else 0
    columns = {
        "meaning": meaning,
        "is_qualified": never if qualifier is None else qualifier.is_not_null(),
        "is_valid": is_valid,
        "case": pl.repeat(case, len(plain), dtype=pl.Int8, eager=True),
    }
    return pl.DataFrame(columns)


def _flaws() -> pl.Expr:
    text = pl.col("text")
    has_small, has_capital = text.str.contains(r"\p{Ll}"), text.str.contains(r"\p{Lu}")
    is_miscased = (
        pl.when(pl.col("case") == 1)
        .then(has_small)
        .when((pl.col("case") == -1) | text.str.contains("@", literal=True))
        .then(has_capital)
        .otherwise(has_small != has_capital)
    )
    return (
        4 * ~pl.col("is_qualified")
        + 3 * is_miscased
        + 1 * text.str.contains(_UNTIDY)
        + 1 * ~text.str.contains(r"[\p{L}&&[^\x00-\x7F]]")
    )


def _uncut(cells: pl.DataFrame, is_value: NDArray[np.bool_]) -> Numbers:
    """Give each cell its own place, or that of the value which it is the cut-off beginning of."""
    plain, after = pl.col("plain"), pl.col("plain").shift(-1)
    is_long = pl.lit(pl.Series(is_value)) & (plain.str.len_bytes() >= _SHORTEST_CUT)
    long = cells.select("slot", "plain").with_row_index("at").filter(is_long)
    long = long.with_columns(key=plain.hash(), start=plain.str.head(_SHORTEST_CUT).hash())
    numbers = classes(long["slot"].to_numpy(), long["start"].to_numpy())
    equal = shared_by(long["slot"].to_numpy(), long["key"].to_numpy())
    long = long.filter(np.bincount(numbers)[numbers] > equal)
    whole = np.arange(cells.height)
    if long.height:
        # One more character is as likely a slip, and a further word is no sign of a cut.
        is_cut = (
            (pl.col("slot") == pl.col("slot").shift(-1))
            & after.str.starts_with(plain)
            & after.str.slice(plain.str.len_chars()).str.contains(r"^\p{L}.")
        )
        distinct = long.unique(["slot", "plain"]).sort("slot", "plain")
        to = pl.when(~is_cut.fill_null(False)).then("at").backward_fill()
        cut = distinct.with_columns(to=to).filter(pl.col("to") != pl.col("at"))
        cut = long.join(cut.select("slot", "plain", "to"), on=["slot", "plain"])
        whole[cut["at"].to_numpy()] = cut["to"].to_numpy()
    return whole
