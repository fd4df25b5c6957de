"""A value may have slipped into another column, or two columns may be swapped."""

import re
from collections.abc import Sequence
from itertools import permutations

import polars as pl

from fcd.learning.study import Study, sql_name, sql_text
from fcd.profiling.patterns import literal
from fcd.profiling.sensitivity import SECRET
from fcd.tables.table import Column

_KNOWN = 0.8
_JOINT = " <> "


def learn_moves(study: Study) -> None:
    plain = [each for each in study.right if study.maskings[each].kind != SECRET]
    for source, target in permutations(filter(study.wrong, plain), 2):
        _slipped(study, source, target)
        if source.position < target.position:
            _swapped(study, source, target)


def _pattern_of(values: Sequence[str], *, is_exact: bool = True) -> str | None:
    """Give a pattern for the layouts of these values, if they have few."""

    def run(match: re.Match[str]) -> str:
        text = match[0]
        if not text.isalnum():
            return literal(text)
        kind = r"\d" if text.isdigit() else "[A-Z]" if text.isupper() else "[a-z]"
        return kind + (f"{{{len(text)}}}" if is_exact and kind != "[a-z]" else "+")

    layouts = {re.sub("[0-9]+|[A-Z]+|[a-z]+|[^0-9A-Za-z]", run, each) for each in values if each}
    widths = {len(each) for each in values if each}
    if len(layouts) > 1 and len(widths) == 1 and re.fullmatch("[A-Z0-9]+", "".join(values)):
        return f"[A-Z0-9]{{{widths.pop()}}}"
    if len(layouts) > 2 and is_exact:
        return _pattern_of(values, is_exact=False)
    is_telling = all(each.isascii() for each in values)
    return (
        "|".join(sorted(layouts)).replace("{1}", "")
        if 0 < len(layouts) <= 3 and is_telling
        else None
    )


def _slipped(study: Study, source: Column, target: Column) -> None:
    """Learn that the target's value stands behind or before the source's, or in its place."""
    cells = zip(study.pairs(source), study.pairs(target), strict=True)
    gaps = [(was, rest, moved) for (was, rest), (now, moved) in cells if not now]
    seen = [
        (was, rest, moved) for was, rest, moved in gaps if moved and was != rest and moved in was
    ]
    if not seen:
        return
    was, rest, moved = seen[0]
    inner = _pattern_of(study.right[target])
    behind = re.fullmatch(rf"{re.escape(rest)}(\W+){re.escape(moved)}(\W*)", was)
    before = re.fullmatch(rf"{re.escape(moved)}(\W+){re.escape(rest)}", was)
    if inner and behind:
        pattern, kept, taken = rf"^(.+?){literal(behind[1])}({inner}){literal(behind[2])}$", 1, 2
    elif inner and before:
        pattern, kept, taken = rf"^({inner}){literal(before[1])}(.+)$", 2, 1
    elif was == moved and not rest and (inner or len(seen) > 1):
        pattern, kept, taken = f"^()({inner or '.+'})$", 1, 2
    elif len(seen) > 1 and behind and behind[1].strip() and not behind[2]:
        pattern, kept, taken = rf"^(.+){literal(behind[1])}(.+)$", 1, 2
    else:
        return
    matches = [(re.match(pattern, was), rest, moved) for was, rest, moved in gaps]
    if any(match and match[taken] != moved for match, _, moved in matches):
        return
    own, other = pl.col(source.key), pl.col(target.key)
    part, name, into = own.str.extract(pattern, taken), sql_name(source), sql_name(target)
    sql = rf"regexp_replace({name}, {sql_text(pattern)}, '\{taken}')"
    fits = f"regexp_like({name}, {sql_text(pattern)})"
    fill = pl.when(other == "").then(pl.coalesce(part, other)).otherwise(other)
    document = {"sql": sql, "when": f"{into} IS NULL AND {fits}"}
    study.add(target, document, "Takes back a value that slipped into another column", fill, source)
    cut = pl.when(part == other).then(own.str.extract(pattern, kept)).otherwise(own)
    document = {"replace": pattern, "with": rf"\{kept}", "when": f"{into} = {sql}"}
    study.add(source, document, "Drops what belongs to another column", cut, target)


def _swapped(study: Study, first: Column, second: Column) -> None:
    """Learn to swap two values back, where each has the layout of the other's column."""
    cells = list(zip(study.pairs(first), study.pairs(second), strict=True))
    swapped = [
        (a, b) for (a, right_a), (b, right_b) in cells if (a, b) == (right_b, right_a) != (b, a)
    ]
    if not any(a and b for a, b in swapped):
        return
    for own, other in ((first, second), (second, first)):
        if (inner := _pattern_of(study.right[own])) is None:
            continue
        pattern, a, b = f"^({inner})$", pl.col(own.key), pl.col(other.key)
        is_swapped = b.str.contains(pattern) & ~a.str.contains(pattern) & (a != "")
        if any(re.match(pattern, text) for text in study.right[other]):
            continue
        if study.values.select(a.str.contains(_JOINT, literal=True).any()).item():
            continue
        name, into, joint = sql_name(own), sql_name(other), sql_text(_JOINT)
        fits = "regexp_like({}, " + sql_text(pattern).replace("{", "{{").replace("}", "}}") + ")"
        # Fixes run one by one, so one column holds both values for a moment.
        when = f"{fits.format(into)} AND NOT {fits.format(name)}"
        document = {"sql": f"{name} || {joint} || {into}", "when": when}
        both = pl.when(is_swapped).then(a + _JOINT + b).otherwise(a)
        study.add(own, document, "Joins two swapped values", both, other)
        for column, part in ((other, 1), (own, 2)):
            when = f"{name} LIKE {sql_text(f'%{_JOINT}%')}"
            document = {"sql": f"split_part({name}, {joint}, {part})", "when": when}
            value = a.str.split(_JOINT).list.get(part - 1, null_on_oob=True)
            change = pl.when(a.str.contains(_JOINT, literal=True)).then(value).otherwise(column.key)
            joins = own if column is other else other
            study.add(column, document, "Takes its own of the two", change, joins)
        return
