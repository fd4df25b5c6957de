"""Learning picks the rows that teach most, and makes rules of them once they are corrected."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from rapidfuzz.distance import OSA

from fcd.errors import count_of
from fcd.learning.draft import Draft
from fcd.learning.examples import Examples, corrections, places_of, read_examples
from fcd.learning.groups import Groups, Vote, learn_votes
from fcd.learning.likeness import Likeness, likeness
from fcd.learning.neighbours import learn_moves
from fcd.learning.picking import pick
from fcd.learning.respelling import learn_rewrites
from fcd.learning.rows import Rows, take_rows
from fcd.learning.study import Study
from fcd.learning.trial import SPELLING, fixed_table, settle
from fcd.learning.value_maps import learn_default, learn_placeholders, learn_variants
from fcd.profiling import profile_table
from fcd.profiling.categories import LONG_LIST
from fcd.profiling.sample import take_sample
from fcd.profiling.sensitivity import maskings_of
from fcd.progress import Progress, silent, tracked
from fcd.rules.model import DEFAULT_MISSING
from fcd.tables.table import RECORD, Column, Table
from fcd.values.formulas import with_guard
from fcd.values.text import clean_text

__all__ = ["Learnt", "learn_rules", "pick_rows", "read_examples"]

_SHORTEST_SECRET = 4


@dataclass(frozen=True)
class Learnt:
    rule_file: str
    warnings: list[str]


def pick_rows(
    table: Table,
    count: int,
    *,
    sample_size: int | None = None,
    max_columns: int | None = None,
    progress: Progress = silent,
) -> str:
    """Give so many rows as CSV, each with its `dq_record`. The same table gives the same rows."""
    picked = pick(take_rows(table, sample_size, max_columns, progress), count)
    columns = [column for column in table.shape.columns if not column.repeated]
    names = with_guard(pl.Series([column.name for column in columns], dtype=pl.String))
    cells = (with_guard(picked[c.key]).alias(n) for c, n in zip(columns, names, strict=True))
    return pl.DataFrame([picked[RECORD].alias("dq_record"), *cells]).write_csv()


def learn_rules(
    table: Table,
    name: str,
    examples: Examples,
    *,
    sample_size: int | None = None,
    max_columns: int | None = None,
    progress: Progress = silent,
) -> Learnt:
    """Learn rules for the table called `name`, under which no example's cell changes wrongly."""
    rows = take_rows(table, sample_size, max_columns, progress, examples.records)
    places = places_of(examples, rows)
    right, warnings = corrections(examples, rows, places)
    sent = {c: rows.sent[c.key].gather(places).fill_null("").to_list() for c in right}
    cells = [pair for column in right for pair in zip(sent[column], right[column], strict=True)]
    # Cleaning would empty such a cell, where an example keeps it or has a value.
    missing = [each for each in DEFAULT_MISSING if not any(w == each and r for w, r in cells)]
    sample = rows.as_table(table)
    study = _study(rows, sample, places, right, missing)
    settings, votes = _learn(study, progress)

    head: dict[str, Any] = {} if len(missing) == len(DEFAULT_MISSING) else {"missing": missing}
    scale = rows.total / rows.sent.height if rows.is_partial else 1
    draft = Draft(study, examples.records, scale, head, {c: settings.get(c, {}) for c in right}, [])
    _add_checks(draft, fixed_table(draft, table), name, sample_size, max_columns, progress)
    draft.votes = votes
    for column, checks in draft.checks.items():
        pairs = zip(sent[column], right[column], strict=True)
        is_tidied = any(
            w != r and r in (clean_text(w), "" if w in missing else w) for w, r in pairs
        )
        if is_tidied and not checks:  # only a term with an entry is cleaned
            checks["description"] = "Cleaning trims its values, and empties those like NULL."
    if rows.is_partial:  # most of what has to go shows in the sample already
        settle(
            draft, sample, rows.sent[RECORD].rank("ordinal").gather(places).to_list(), right, silent
        )
    mended = settle(draft, table, examples.records, right, progress)
    corrected = count_of(sum(was != meant for was, meant in cells), "cell")
    draft.notes = [
        f"Learnt for {name} ({count_of(rows.total, 'record')}) from "
        f"{count_of(len(places), 'example')} with {corrected} corrected.",
        f"With --suggestions, fcd clean mends {mended:,} of these and changes no example wrongly.",
    ]
    return Learnt(draft.text(), warnings)


def _study(
    rows: Rows, sample: Table, places: list[int], right: dict[Column, list[str]], missing: list[str]
) -> Study:
    found = maskings_of(rows.columns, take_sample(sample, rows.columns, None, silent))
    maskings, values = dict(zip(rows.columns, found, strict=True)), rows.values(missing)
    meant = {column: list(map(clean_text, texts)) for column, texts in right.items()}
    secrets = frozenset(
        text
        for column in rows.columns
        if maskings[column].kind
        for text in (*values[column.key].gather(places), *meant.get(column, ()))
        if len(text) >= _SHORTEST_SECRET
    )
    return Study(values, places, meant, maskings, secrets)


def _learn(study: Study, progress: Progress) -> tuple[dict[Column, dict[str, Any]], list[Vote]]:
    """Learn the fixes, from the most general kind to the least, and give the settings and votes."""
    learn_moves(study)
    settings: dict[Column, dict[str, Any]] = {}
    for column in tracked(study.right, len(study.right), "Learning", progress):
        learn_placeholders(study, column)
        settings[column] = learn_rewrites(study, column)
    wrong = (pair for column in study.right for pair in study.wrong(column))
    typos = [OSA.distance(*pair) for pair in wrong if likeness(*pair) is Likeness.TYPO]
    # Where some typos have several wrong letters, others may have more.
    farthest = 1 if sum(each > 1 for each in typos) <= len(typos) / 5 else 2 * max(typos)
    groups, votes = Groups(study.values, list(study.right)), list[Vote]()
    for column in study.right:
        own = learn_votes(study, groups, column, has_slips=len(typos) > 1)
        places = [place for vote in own for place in vote.changes["place"]]
        is_voted = pl.int_range(study.values.height, eager=True).is_in(places)
        learn_variants(study, column, is_voted, farthest)
        if not own:
            learn_default(study, column)
        votes += own
    return settings, votes


def _add_checks(
    draft: Draft, fixed: Table, name: str, size: int | None, most: int | None, progress: Progress
) -> None:
    """Add the checks that the values obey once they are fixed. The trial drops harmful ones."""
    profile = profile_table(
        fixed, name, sample_size=size, max_columns=most, progress=progress, compares=False
    )
    document = profile["rules"]
    entries = {
        rule["term"]: rule for rule in document.pop("rules") if isinstance(rule["term"], str)
    }
    sensitive = [column.name for column, masking in draft.study.maskings.items() if masking.kind]
    sensitive = list(dict.fromkeys([*document.get("sensitive", ()), *sensitive]))
    draft.head = document | ({"sensitive": sensitive} if sensitive else {}) | draft.head
    for column, own in draft.checks.items():
        checks = {
            key: value for key, value in entries.get(column.name, {}).items() if key != "term"
        }
        listed = checks.get("values", ())
        if len(listed) > LONG_LIST or not draft.study.may_quote(column, listed):
            checks.pop("values", None)
        if "" in draft.study.right[column]:
            checks.pop("required", None)
        kept = {key: value for key, value in checks.items() if not own or key not in SPELLING}
        draft.checks[column] = kept | own
