"""SQL's text functions are translated into Polars expressions."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import polars as pl
from sqlglot import exp

from fcd.errors import LimitError
from fcd.expressions.sizes import MOST_STRETCH, NOTHING, Size, joined
from fcd.expressions.sql.operand import Operand, Operator
from fcd.expressions.sql.translator import Handlers, SqlTranslator
from fcd.rules.document import Node
from fcd.tables.table import ROW
from fcd.values.patterns import compile_pattern, compile_replacement, like_pattern
from fcd.values.types import BOOLEAN, INTEGER

_LONGEST_PADDING = 1000


def _text(sql: SqlTranslator, node: exp.Expr, name: str = "this") -> pl.Expr:
    return sql.text(sql.part(node, name))


def _count(sql: SqlTranslator, node: exp.Expr, name: str) -> pl.Expr:
    return sql.convert(sql.part(node, name), INTEGER).clip(-(2**31), 2**31).cast(pl.Int64)


def _mapped(apply: Callable[[pl.Expr], pl.Expr], sql: SqlTranslator, node: exp.Expr) -> Operand:
    return Operand(apply(_text(sql, node)))


def _length(sql: SqlTranslator, node: exp.Expr) -> Operand:
    return Operand(_text(sql, node).str.len_chars().cast(INTEGER.dtype), INTEGER)


def _joined(sql: SqlTranslator, node: exp.Expr) -> Operand:
    parts = list(map(sql.operand, node.flatten()))
    return Operand(pl.concat_str(map(sql.text, parts)), size=joined(map(_size, parts)))


def _size(operand: Operand) -> Size:
    return operand.size or NOTHING


def _concat(sql: SqlTranslator, node: exp.Expr) -> Operand:
    """Join texts and, unlike `||`, skip what is missing."""
    parts = [sql.operand(part) for part in node.expressions]
    separator = parts.pop(0).literal if isinstance(node, exp.ConcatWs) else ""
    if separator is None or not parts:
        raise sql.error("CONCAT_WS takes a constant separator, then the texts")
    text = pl.concat_str(map(sql.text, parts), separator=separator, ignore_nulls=True)
    separators = Size(constant=len(separator.encode()) * len(parts))
    return Operand(text, size=joined([separators, *map(_size, parts)]))


def _substring(sql: SqlTranslator, node: exp.Expr) -> Operand:
    start = _count(sql, node, "start")
    rest = _text(sql, node).str.slice(pl.when(start > 0).then(start - 1).otherwise(start))
    if node.args.get("length") is None:
        return Operand(rest)
    return Operand(rest.str.head(_count(sql, node, "length").clip(lower_bound=0)))


def _end(take: Operator, sql: SqlTranslator, node: exp.Expr) -> Operand:
    return Operand(take(_text(sql, node), _count(sql, node, "expression")))


def _trim(sql: SqlTranslator, node: exp.Expr) -> Operand:
    subject = sql.part(node, "this")
    text = sql.text(subject).str
    ends = {"LEADING": text.strip_chars_start, "TRAILING": text.strip_chars_end}
    strip = ends.get(str(node.args.get("position")).upper(), text.strip_chars)
    trimmed = strip(sql.constant(node, "expression", default="") or None)
    return Operand(trimmed, is_cast_to_text=subject.is_cast_to_text, origins=subject.origins)


def _pad(sql: SqlTranslator, node: exp.Expr) -> Operand:
    width = sql.whole_constant(node, "expression")
    filler = sql.constant(node, "fill_pattern", default=" ")
    if len(filler) != 1 or not 0 <= width <= _LONGEST_PADDING:
        raise sql.error(f"padding takes one character and a width up to {_LONGEST_PADDING}")
    text = _text(sql, node).str
    pad = text.pad_start if node.args.get("is_left") else text.pad_end
    return Operand(pad(width, filler).str.slice(0, width), size=Size(constant=4 * width))


def _replace(sql: SqlTranslator, node: exp.Expr) -> Operand:
    old, new = sql.constant(node, "expression"), sql.constant(node, "replacement", default="")
    subject = sql.part(node, "this")
    if not old:
        return Operand(sql.text(subject))
    taken, given = len(old.encode()), len(new.encode())

    def length(text: pl.Expr) -> pl.Expr:
        return _bytes(text) + _matches(text, pl.escape_regex(old)) * (given - taken)

    text, size = _bounded(sql, subject, given / taken, given, length)
    return Operand(text.str.replace_many([old], [new]), size=size)


def _bounded(
    sql: SqlTranslator,
    subject: Operand,
    factor: float,
    added: int,
    length: Callable[[pl.Expr], pl.Expr],
) -> tuple[pl.Expr, Size]:
    """Give the text in which to replace, and the size of the result.

    That is at most `factor` times the text and `added`, but nearly always far less. So where the
    factors multiply past the limit, each value's `length` is worked out first.
    """
    text, size = sql.text(subject), _size(subject)
    if factor <= 1:
        return text, size
    size = Size(size.copies, size.constant + added, size.stretch * factor)
    if size.stretch <= MOST_STRETCH:
        return text, size
    steps, text = sql.steps, sql.steps.add(text)
    longest = steps.add_whole(steps.longest(steps.texts_behind([text])))
    is_too_long = length(text) > MOST_STRETCH * (size.copies * longest + size.constant)
    refuse = partial(_refuse_rows, sql.source)
    rows = pl.when(is_too_long).then(ROW)
    sql.guards.append(guard := steps.add(rows.map_batches(refuse, pl.Int64, is_elementwise=True)))
    return pl.when(guard.is_null()).then(text), replace(size, stretch=MOST_STRETCH)


def _refuse_rows(source: Node, rows: pl.Series) -> pl.Series:
    if rows.count():
        cause = f"replacing would make a value in row {rows.drop_nulls()[0]} more than"
        limit = f"{MOST_STRETCH} times as long (the limit on derived values)"
        raise LimitError(f"{source.name}: {cause} {limit}", source.place)
    return rows


def _bytes(text: pl.Expr) -> pl.Expr:
    return text.str.len_bytes().cast(pl.Int64)


def _matches(text: pl.Expr, pattern: str) -> pl.Expr:
    return text.str.count_matches(pattern).cast(pl.Int64)


def _split_part(sql: SqlTranslator, node: exp.Expr) -> Operand:
    index = sql.whole_constant(node, "part_index")
    delimiter = sql.constant(node, "delimiter")
    if not delimiter or index == 0:
        raise sql.error("SPLIT_PART takes a delimiter that is not empty, and counts from 1 or -1")
    parts = _text(sql, node).str.split(delimiter)
    return Operand(parts.list.get(index - 1 if index > 0 else index, null_on_oob=True))


def _position(sql: SqlTranslator, node: exp.Expr) -> Operand:
    text, wanted = _text(sql, node), _text(sql, node, "substr")
    before = text.str.split(wanted).list.first().str.len_chars()
    before = pl.when(wanted == "").then(0).otherwise(before)
    position = text.str.contains(wanted, literal=True).cast(pl.Int64) * (before + 1)
    return Operand(position.cast(INTEGER.dtype), INTEGER)


def _has_at_end(has: Operator, sql: SqlTranslator, node: exp.Expr) -> Operand:
    return Operand(has(_text(sql, node), _text(sql, node, "expression")), BOOLEAN)


def _like(sql: SqlTranslator, node: exp.Expr) -> Operand:
    escape = sql.constant(node, "expression") if isinstance(node, exp.Escape) else None
    like = node.this if isinstance(node, exp.Escape) else node
    if not isinstance(like, exp.Like | exp.ILike):
        raise sql.unsupported(like.sql())
    pattern = like_pattern(
        sql.constant(like, "expression"), ignore_case=isinstance(like, exp.ILike), escape=escape
    )
    matches = _text(sql, like).str.contains(pattern)
    return Operand(~matches if like.args.get("negate") else matches, BOOLEAN)


def _regular_expression(sql: SqlTranslator, node: exp.Expr, flags_argument: str) -> str:
    """Compile the pattern. The flag `g` changes nothing, since every match is replaced anyway."""
    flags = sql.constant(node, flags_argument, default="")
    if flags.strip("gi"):
        raise sql.error(f"a pattern takes the flags 'i' and 'g', not '{flags}'")
    try:
        pattern = sql.constant(node, "expression")
        return compile_pattern(pattern, whole=False, ignore_case="i" in flags)
    except ValueError as error:
        raise sql.error(f"the pattern cannot be used: {error}") from error


def _regexp_like(sql: SqlTranslator, node: exp.Expr) -> Operand:
    pattern = _regular_expression(sql, node, "flag")
    return Operand(_text(sql, node).str.contains(pattern), BOOLEAN)


def _regexp_replace(sql: SqlTranslator, node: exp.Expr) -> Operand:
    replacement = compile_replacement(sql.constant(node, "replacement", default=""))
    # PostgreSQL has its flags where sqlglot expects a position.
    pattern = _regular_expression(sql, node, "position")
    # Without the group, Polars takes a plain word for a literal, and its replacement too.
    pattern = f"(?:{pattern})"
    constant, groups = re.subn(r"\$\{[0-9]\}", "", replacement)
    given, copies = len(constant.encode()), max(groups, 1)

    def length(text: pl.Expr) -> pl.Expr:
        matched = _bytes(text) - _bytes(text.str.replace_all(pattern, ""))
        return _bytes(text) + matched * (groups - 1) + _matches(text, pattern) * given

    text, size = _bounded(sql, sql.part(node, "this"), copies + given, given, length)
    return Operand(text.str.replace_all(pattern, replacement), size=size)


HANDLERS: Handlers = {
    exp.Upper: partial(_mapped, lambda text: text.str.to_uppercase()),
    exp.Lower: partial(_mapped, lambda text: text.str.to_lowercase()),
    exp.Initcap: partial(_mapped, lambda text: text.str.to_titlecase()),
    exp.Length: _length,
    exp.DPipe: _joined,
    exp.Concat: _concat,
    exp.ConcatWs: _concat,
    exp.Substring: _substring,
    exp.Left: partial(_end, lambda text, count: text.str.head(count)),
    exp.Right: partial(_end, lambda text, count: text.str.tail(count)),
    exp.Trim: _trim,
    exp.Pad: _pad,
    exp.Replace: _replace,
    exp.SplitPart: _split_part,
    exp.StrPosition: _position,
    exp.StartsWith: partial(_has_at_end, lambda text, start: text.str.starts_with(start)),
    exp.EndsWith: partial(_has_at_end, lambda text, end: text.str.ends_with(end)),
    exp.Like: _like,
    exp.ILike: _like,
    exp.Escape: _like,
    exp.RegexpLike: _regexp_like,
    exp.RegexpReplace: _regexp_replace,
}
