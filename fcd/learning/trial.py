"""A draft is tried with the cleaner itself, and loses whatever changes an example wrongly."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime

import polars as pl

from fcd.checks.parse import parse_rules
from fcd.cleaning.columns import RULE, SENT, beside
from fcd.cleaning.safe import sure_values
from fcd.cleaning.suggestions import TableSuggestions
from fcd.learning.draft import Draft
from fcd.learning.groups import Vote
from fcd.learning.study import LearntFix, sql_among
from fcd.progress import Progress, silent
from fcd.rules.model import Party, Role
from fcd.rules.yaml_text import read_yaml
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.scoring.scorer import Batches
from fcd.tables.table import RECORD, Column, Table
from fcd.values.dates import read_dates
from fcd.values.text import clean_text

SPELLING = ("type", "decimal", "date_format", "min", "max", "pattern", "format", "values", "source")
"""These settings make safe repairs or suggestions, or lean on those that do."""

_NOW = datetime(2000, 1, 1, tzinfo=UTC)  # no learnt rule reads the clock


def batches_under(draft: Draft, table: Table, progress: Progress = silent) -> Batches:
    rules = parse_rules(read_yaml(draft.text(), "the learnt rules"))
    plan = Plan.of([Party("learnt", Role.FEED, rules)], cleans=True)
    return Batches(Program(plan, table.shape), table, _NOW, progress)


def fixed_table(draft: Draft, table: Table) -> Table:
    """Give the table as the draft's fixes and safe repairs leave it."""
    batches = batches_under(draft, table)
    return replace(table, parts=lambda keys: batches.plain(set(keys)), cells=None)


def settle(
    draft: Draft,
    table: Table,
    records: Sequence[int],
    right: dict[Column, list[str]],
    progress: Progress,
) -> int:
    """Narrow the draft until it contradicts no example. Count the examples' cells that it mends.

    The examples are these `records` of the table, and `right` has their cells as they were written.
    """
    while True:
        batches = batches_under(draft, table, progress)
        if [column for column in right if _drop_refusing(draft, column, batches.program)]:
            continue
        sent, cleaned = _run(batches, draft, records)
        draft.mended, mended, is_settled = defaultdict(list), 0, True
        for column in (each for each in right if beside(each, RULE) in cleaned.columns):
            texts = (each[column.key].fill_null("") for each in (sent, cleaned))
            cells = zip(*texts, right[column], cleaned[beside(column, RULE)], strict=True)
            wrong = []
            for number, (was, now, meant, rules) in enumerate(cells):
                if was != now == meant:
                    mended += 1
                    for rule in set(rules.split("; ")):
                        draft.mended[rule].append(number)
                # Trimming a value that is wrong in other ways too says nothing against the example.
                elif was != now and (now != clean_text(was) or meant != clean_text(meant)):
                    wrong.append((number, rules))
            for number, rules in wrong[:1]:
                _narrow(draft, column, number, rules, cleaned)
            is_settled &= not wrong and not _drop_unfounded(draft, column)
        if is_settled:
            return mended


def _run(
    batches: Batches, draft: Draft, records: Sequence[int]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Clean with suggestions, count changes, and give the examples before and after."""
    cleaner = batches.program.possible_cleaner
    suggestions = TableSuggestions(cleaner)
    suggestions.find(batches.plain(suggestions.inputs, "Trying the rules"))
    batches.suggested, draft.changes, parts = suggestions, Counter(), []
    for batch in batches.plain(task="Trying the rules"):
        parts.append(batch.filter(pl.col(RECORD).is_in(list(records))))
        for column in cleaner.rules:
            changed = batch[beside(column, RULE)].drop_nulls().alias("rules").value_counts()
            for rules, count in changed.iter_rows():
                draft.changes.update(dict.fromkeys(rules.split("; "), count))
    order = pl.DataFrame({RECORD: records}, schema={RECORD: pl.Int64})
    cleaned = order.join(pl.concat(parts), on=RECORD, how="left", maintain_order="left")
    return cleaned.select(pl.col(beside(c, SENT)).alias(c.key) for c in cleaner.rules), cleaned


def _narrow(draft: Draft, column: Column, number: int, rules: str, cleaned: pl.DataFrame) -> None:
    """Take away or narrow the rule that is to blame for this example's cell."""
    study, checks, name = draft.study, draft.checks[column], column.name.strip()
    votes = [each for each in draft.votes if each.column == column]
    fixes = [each for each in study.fixes if each.column == column]
    voted = [each for each in votes if f"{draft.id_of(each)}.determined_by" in rules]
    is_respelt = any(f"{name}.{key}" in rules.split("; ") for key in (*SPELLING, "missing"))
    is_misled = any(number in each.examples for each in fixes)
    is_misled &= study.now(column)[number] != study.right[column][number]
    if voted:
        for vote in voted:
            _leave_out(draft, vote, cleaned[vote.by[0].key][number])
    elif not is_misled and is_respelt and _drop_spelling(checks):
        return
    elif fixes and f"{name}.fix." in rules:
        for fix in [each for each in fixes if number in each.examples] or fixes:
            if not _spare(draft, fix, number):
                _drop(draft, fix)
    else:  # any entry would trim the term's values
        checks.clear()
        draft.votes = [each for each in draft.votes if each not in votes]
        for fix in fixes:
            _drop(draft, fix)
        if column.name in draft.head.get("key", ()):
            del draft.head["key"]


def _leave_out(draft: Draft, vote: Vote, group: str | None) -> None:
    """Keep a vote from one group, or else drop it."""
    group = clean_text(group or "")
    if group and group not in vote.left_out and draft.study.may_quote(vote.by[0], [group]):
        vote.left_out.add(group)
    else:
        draft.votes.remove(vote)


def _spare(draft: Draft, fix: LearntFix, number: int) -> bool:
    """Keep a fix that several examples bear out from one value, which has another fault too."""
    was, _ = fix.examples.pop(number, ("", ""))
    day_first, month_first = read_dates(pl.Series([was]), None)
    # If one ambiguous date is meant in the other order, any of them may be.
    is_plain = not fix.joins and not fix.further and not (day_first != month_first).any()
    if (
        not was
        or len(fix.examples) < 2
        or not is_plain
        or not draft.study.may_quote(fix.column, [was])
    ):
        return False
    conditions = (fix.document.get("when"), sql_among(fix.column, [was], negated=True))
    fix.document = {**fix.document, "when": " AND ".join(filter(None, conditions))}
    return True


def _drop(draft: Draft, fix: LearntFix) -> None:
    """Drop a fix, and with one that moves a value the others that take part in that."""
    pair = {fix.column, fix.joins}
    draft.study.fixes = [
        each
        for each in draft.study.fixes
        if each is not fix and not (fix.joins and {each.column, each.joins} == pair)
    ]


def _drop_spelling(checks: dict[str, object]) -> bool:
    return bool([checks.pop(key) for key in (*SPELLING, "missing") if key in checks])


def _drop_refusing(draft: Draft, column: Column, program: Program) -> bool:
    """Drop the checks that refuse an example's right value, or would respell it."""
    if not draft.checks[column].keys() & set(SPELLING):
        return False
    own = program.possible_cleaner.rules[column][0]
    filled = pl.Series([text for text in draft.study.right[column] if text], dtype=pl.String)
    is_right = own.pass_for(filled, with_bounds=True).all()
    is_right = is_right and not (sure_values(own, filled) != filled).any()
    return not is_right and _drop_spelling(draft.checks[column])


def _drop_unfounded(draft: Draft, column: Column) -> bool:
    """Drop the checks that repair values in a way that no example shows."""
    rules = (f"{column.name.strip()}.{key}" for key in (*SPELLING, "missing"))
    is_unfounded = any(draft.changes[rule] and not draft.mended[rule] for rule in rules)
    return is_unfounded and _drop_spelling(draft.checks[column])
