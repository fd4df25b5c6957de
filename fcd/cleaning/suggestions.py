"""A suggestion is a likely repair: the nearest valid value, or what most other records have."""

import re
from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from fcd.checks.determined_by import TRUSTED, is_trusted, voters
from fcd.checks.kind import WrittenCheck
from fcd.checks.parse import check_id
from fcd.cleaning.cleaner import Cleaner
from fcd.cleaning.columns import RULE, SAFETY, Safety, beside
from fcd.cleaning.repair import Repair, holds
from fcd.cleaning.safe import DOUBTFUL, for_distinct, sure_values
from fcd.cleaning.term_rules import TermRules
from fcd.rules.model import Rule
from fcd.tables.table import RECORD, TIDY, Column

WINNER = "winner"

_MOST_ROUNDS = 5
_SEPARATORS = re.compile(r"[\s._,/?!*'\"()-]+")
_SPELT_AT = re.compile(r" at | ?[(\[]at[)\]] ?")
_NUMBER = re.compile(r"[-+]?[0-9]*([.,][0-9]*)+|-[0-9]+")
_VALUE, _VOTES = "value", "votes"


def nearest_values(rules: TermRules, texts: Sequence[str]) -> list[list[str]]:
    """Give for each wrong text the few valid values that it may stand for, in the rules' terms.

    A safe repair stands alone. An empty text stands for no value.
    """
    sure = sure_values(rules, pl.Series(texts, dtype=pl.String)).to_list()
    offered = [
        list(_candidates(rules, text)) if own is None else [own]
        for text, own in zip(texts, sure, strict=True)
    ]
    tried = pl.Series(sorted({value for each in offered for value in each}), dtype=pl.String)
    passing = {"", *tried.filter(rules.pass_for(tried, with_bounds=True))}
    # Tidied spellings are one value, of which the first has changed least.
    found = ([value for value in each if value in passing] for each in offered)
    return [each if rules.listed is not None or "" in each else each[:1] for each in found]


def _candidates(rules: TermRules, wrong: str) -> Iterator[str]:
    if re.match(DOUBTFUL, wrong):
        yield ""
    if rules.listed is not None:
        yield from rules.spellings.nearest(wrong)
    elif rules.first("pattern", "format") and not _NUMBER.fullmatch(wrong):  # 1.5 is not 15
        bare, address = _SEPARATORS.sub("", wrong), _SPELT_AT.sub("@", wrong).replace(",", ".")
        tidied = (wrong, wrong.strip(" .,;:?!*'\"<>"), "".join(wrong.split()), bare, address)
        cases = (each for text in tidied for each in (text, text.upper(), text.lower()))
        yield from (each for each in dict.fromkeys(cases) if each and each != wrong)


class TableSuggestions:
    """These are a whole table's suggestions, ready to be laid over its cleaned batches.

    One suggestion can lead to the next, so the columns that they read are held in memory.
    """

    def __init__(self, cleaner: Cleaner) -> None:
        self._cleaner = cleaner
        columns = list(cleaner.rules.values())
        self._repairs = [
            *(repair for variants in columns for repair in by_majority(variants[0])),
            *(repair for variants in columns for rules in variants for repair in _nearest(rules)),
        ]
        self.inputs = cleaner.inputs_of(cleaner.read_by(self._repairs))
        """`find` needs these columns."""
        self._cells: dict[Column, pl.DataFrame] = {}

    def find(self, batches: Iterable[pl.DataFrame]) -> None:
        """Go through all cleaned batches."""
        if not self._repairs or not (parts := list(batches)):
            return
        table = pl.concat(parts, rechunk=True)
        parts.clear()
        columns = list(dict.fromkeys(repair.column for repair in self._repairs))
        keys = [column.key for column in columns]
        for _ in range(_MOST_ROUNDS):
            before, table = table, self._cleaner.apply(self._cleaner.make(self._repairs, table))
            if table.select(keys).equals(before.select(keys)):
                break
        for column in columns:
            names = [column.key, beside(column, RULE), beside(column, SAFETY)]
            is_suggested = pl.col(beside(column, SAFETY)) == Safety.SUGGESTED
            self._cells[column] = table.filter(is_suggested).select(RECORD, *names)

    def __call__(self, batch: pl.DataFrame) -> pl.DataFrame:
        for column, cells in self._cells.items():
            own = cells.filter(pl.col(RECORD).is_between(batch[RECORD][0], batch[RECORD][-1]))
            if column.key in batch.columns and not own.is_empty():
                marks = [TIDY, *([column.exact_key] if column.has_exact else [])]
                own = own.with_columns(pl.lit(False).alias(mark) for mark in marks)
                batch = batch.update(own, on=RECORD, include_nulls=True, maintain_order="left")
        return batch


def _nearest(rules: TermRules) -> Iterator[Repair]:
    if not rules.first("values", "source", "pattern", "format"):
        return

    def only(wrong: pl.Series) -> pl.Series:
        found = nearest_values(rules, wrong.to_list())
        return pl.Series([each[0] if len(each) == 1 else None for each in found], dtype=pl.String)

    def nearest(texts: pl.Series) -> pl.Series:
        return for_distinct(texts, texts.is_not_null() & ~rules.pass_for(texts), only)

    given = pl.when(holds(rules.scope, [rules.when], rules.term)).then(rules.term.value)
    value = rules.as_sent(given.map_batches(nearest, pl.String, is_elementwise=True))
    name = rules.id_of("values", "source", "pattern", "format")
    yield Repair(rules.column, Safety.SUGGESTED, value, pl.lit(name))


def by_majority(rules: TermRules) -> Iterator[Repair]:
    """Give a record its group's value, unless two groups differ or one bears its own value out."""
    scope, term = rules.scope, rules.term
    key = scope.naming.key(rules.name)
    entries = [
        rule
        for rule in scope.rules.rules
        if "determined_by" in rule.settings and scope.naming.key(rule.names[0]) == key
    ]
    votes = [(rule, found) for rule in entries if (found := _winners(rule, rules)) is not None]
    if not votes:
        return
    winners = [each.struct.field(WINNER) for _, each in votes]
    is_borne_out = pl.any_horizontal(each.struct.field("agrees") for _, each in votes)
    is_clear = pl.min_horizontal(winners) == pl.max_horizontal(winners)
    value = pl.when(is_clear, ~is_borne_out.fill_null(False)).then(pl.coalesce(winners))
    names = (
        pl.when(winner.is_not_null()).then(pl.lit(check_id(rule, "determined_by")))
        for (rule, _), winner in zip(votes, winners, strict=True)
    )
    changed = pl.when(value.ne_missing(term.value)).then(rules.as_sent(value))
    yield Repair(rules.column, Safety.SUGGESTED, changed, pl.coalesce(names))


def _winners(rule: Rule, rules: TermRules) -> pl.Expr | None:
    """Give each record its group's most frequent valid value, and whether it has that itself."""
    scope, setting, term = rules.scope, rule.settings["determined_by"], rules.term
    check = WrittenCheck(rule, setting, [term], scope, {})
    applies = holds(scope, [rule.when], term)
    keys = [pl.when(applies).then(check.comparable(scope.named(each))) for each in setting.items()]
    trusted = is_trusted(check)
    inputs = [term.value, check.comparable(term), *keys, *([] if trusted is None else [trusted])]
    if any(map(scope.steps.is_repeated, inputs)):
        return None

    def vote(given: Sequence[pl.Series]) -> pl.Series:
        texts, compared, *groups = given
        first = None if trusted is None else groups.pop()
        valid = pl.select(pl.when(rules.pass_for(texts, with_bounds=True)).then(texts)).to_series()
        return majority(valid, groups, compared=compared, trusted=first).to_struct()

    result = pl.Struct({WINNER: pl.String, "agrees": pl.Boolean})
    return scope.steps.add_whole(pl.map_batches(inputs, vote, result), result)


def majority(
    texts: pl.Series,
    keys: Sequence[pl.Series],
    *,
    compared: pl.Series | None = None,
    trusted: pl.Series | None = None,
) -> pl.DataFrame:
    """Let the records that agree in the keys vote. One whose text is null has no vote.

    Each record gets the `winner`, unless it has that itself or its group has none. It `agrees` if
    it has the winner and is not alone in that. Texts with one `compared` form are one value.
    """
    group = [f"key{n}" for n in range(len(keys))]
    columns = {"text": texts, _VALUE: texts if compared is None else compared}
    columns |= dict(zip(group, keys, strict=True)) | ({} if trusted is None else {TRUSTED: trusted})
    records = pl.DataFrame(columns)
    votes = voters(group, records.drop_nulls())
    spellings = votes.group_by(*group, _VALUE, "text").len().sort("len", "text")
    counts = spellings.group_by(*group, _VALUE).agg(
        pl.col("text").last().alias(WINNER), pl.col("len").sum().alias(_VOTES)
    )
    leaders = counts.filter(pl.col(_VOTES) == pl.col(_VOTES).max().over(group))
    winners = leaders.unique(group, keep="none").rename({_VALUE: "leading"})
    found = records.join(winners, on=group, how="left", maintain_order="left")
    agrees = pl.col(_VALUE) == pl.col("leading")
    # A record that alone votes for its value says nothing of it.
    winner = pl.when(agrees.is_null() | ~agrees).then(WINNER)
    return found.select(winner, agrees=agrees & (pl.col(_VOTES) > 1))
