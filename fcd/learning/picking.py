"""The rows that teach most show each kind of doubtful cell, and frequent kinds several times."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

import polars as pl

from fcd.learning.groups import Groups
from fcd.learning.likeness import is_placeholder, layout_of, resembling
from fcd.learning.rows import Rows, counts_of
from fcd.tables.table import RECORD

_FEW_VALUES, _FEW_LAYOUTS = 30, 25
_AGAIN = 0.5  # what a kind is still worth each time that it has been shown
_USUAL, _PLAIN, _ODD, _SUSPECT = 0.1, 0.3, 1.0, 2.0

Kind = tuple[str, float]
"""A kind has a name, and a weight that says how likely its cells are wrong."""


def pick(rows: Rows, count: int) -> pl.DataFrame:
    """Choose the row that shows most of what is not yet shown, again and again."""
    cells = pl.concat([_NO_CELLS, *_doubtful_cells(rows)])
    worth = pl.col("weight") * pl.len().over("kind").cast(pl.Float64).pow(0.4) * 1000
    # Whole numbers add up to the same in any order.
    cells = cells.select("place", pl.col("kind").rank("dense"), worth=worth.cast(pl.Int64))
    chosen: list[int] = []
    while len(chosen) < count and not cells.is_empty():
        gains = cells.group_by("place").agg(pl.col("worth").sum())
        place = gains.filter(pl.col("worth") == pl.col("worth").max())["place"].sort()[0]
        chosen.append(place)
        is_shown = pl.col("kind").is_in(cells.filter(place=place)["kind"].implode())
        less = pl.when(is_shown).then((pl.col("worth") * _AGAIN).cast(pl.Int64)).otherwise("worth")
        cells = cells.filter(pl.col("place") != place).with_columns(worth=less)
    others = (place for place in range(rows.sent.height) if place not in chosen)
    chosen += [place for place, _ in zip(others, range(count - len(chosen)), strict=False)]
    return rows.sent[chosen].sort(RECORD)


_NO_CELLS = pl.DataFrame(schema={"place": pl.UInt32, "kind": pl.String, "weight": pl.Float64})


def _doubtful_cells(rows: Rows) -> Iterator[pl.DataFrame]:
    if not rows.columns:
        return
    values = rows.values(())
    groups = Groups(values, rows.columns)
    for column in rows.columns:
        cells, key = values[column.key].alias("value"), column.key
        kinds = [
            (value, f"{key} {name}", weight) for value, (name, weight) in _kinds(counts_of(cells))
        ]
        kinds.append(("", f"{key} empty", _ODD))
        named = pl.DataFrame(kinds, schema=["value", "kind", "weight"], orient="row")
        placed = cells.to_frame().with_row_index("place")
        yield placed.join(named, on="value").drop("value")
        untrimmed = placed.filter(cells != rows.sent[key])
        yield untrimmed.select("place", kind=pl.lit(f"{key} spaces"), weight=_ODD)
        for number, (by, purity) in enumerate(groups.determinants(column)[:2]):
            changes = groups.vote(column, by, purity).changes
            kind = f"{key} {number} " + pl.col("kind")
            yield changes.select("place", kind=kind, weight=_SUSPECT * purity**2 / (number + 1))


def _kinds(counts: Mapping[str, int]) -> Iterator[tuple[str, Kind]]:
    """Yield each value with each kind that it is of."""
    total, layouts = sum(counts.values()), {value: _outline(value) for value in counts}
    by_layout = Counter[str]()
    for value, count in counts.items():
        by_layout[layouts[value]] += count
    usual = max(by_layout, key=by_layout.__getitem__, default="")
    is_prose = len(by_layout) > _FEW_LAYOUTS and not re.search("9.*9|^9$", usual)
    widths = Counter(len(value) for value in counts if value.isdigit())
    has_zeros = any(value[0] == "0" and value.isdigit() and value != "0" for value in counts)
    last_words = Counter(value.rpartition(" ")[2] for value in counts if " " in value)
    for value, (_, how) in resembling(counts).items():
        yield value, (how, _SUSPECT)
    for value, count in counts.items():
        if is_placeholder(value) or value in ("\\N", "-1"):
            yield value, (f"placeholder {value}", _SUSPECT if len(value) > 1 else _ODD)
            continue
        if not is_prose:
            yield value, (layouts[value], _USUAL if layouts[value] == usual else _ODD)
        if len(counts) <= _FEW_VALUES and not value.isdigit():
            yield value, (f"value {value}", _PLAIN if count < total / len(counts) else _USUAL)
        if value.isdigit() and has_zeros and len(value) != widths.most_common(1)[0][0]:
            yield value, (f"width {len(value)}", _ODD)
        if last_words[last := value.rpartition(" ")[2]] > 0.01 * len(counts) + 2:
            weight = _ODD if not last.isalnum() else _PLAIN if len(last) <= 4 else 0
            yield value, (f"ends with {last.rstrip('.')} {weight}", weight)
        for mark in _marks(value) if is_prose else ():
            yield value, (f"has {mark}", _PLAIN if len(mark) == 1 and mark.isascii() else _ODD)


def _outline(value: str) -> str:
    """Give the layout, with what else tells spellings apart: a unit, a year's place, odd zeros."""
    if unit := re.fullmatch(r"[-0-9.,]+( ?[^0-9]{1,12})", value):
        return "9" + unit[1]
    layout = layout_of(value)
    if re.fullmatch(r"9(\W9){2}", layout):
        layout += "".join(str(len(part) > 2) for part in re.findall("[0-9]+", value))
    if re.fullmatch("9[.,]9", layout):
        return layout + "".join(re.findall(r"[.,]0$|0{7}|9{7}", value)[:1])
    return layout + (
        " year first" if re.match(r"(1[3-9]|[2-9][0-9]|0[0-9]|[0-9]{4})/", value) else ""
    )


def _marks(value: str) -> set[str]:
    marks = set(re.findall(r"[^\w\s]{1,2}|  |, |[\xc2-\xc5]", value))
    marks |= {"other letters"} if not value.isascii() else set()
    return marks | (
        {"capitals"} if value.isupper() else {"no capitals"} if value.islower() else set()
    )
