"""A steward gets the open cases as a workbook, edits it and hands it back."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import cache
from typing import IO, Any

import polars as pl

from fcd.errors import FcdError, InputError, Place
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.scoring.program import Program
from fcd.tables.cells import ExactText
from fcd.tables.faults import reason_of
from fcd.tables.table import ROW, SURPLUS, Table
from fcd.values.date_formats import read_formatted, write_formatted
from fcd.values.text import clean_text, name_key
from fcd.values.written_times import end_of
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.checking.rescoring import Rescorer
from fcd_manager.history.showing.versions import Version, versions_of
from fcd_manager.history.storage import revisions, writer
from fcd_manager.history.storage.revisions import REVISION
from fcd_manager.history.tables import Cause
from fcd_manager.quarantine.cases import CaseFilter, CaseView, list_cases, repaired_in
from fcd_manager.quarantine.execution import carry_out
from fcd_manager.quarantine.orders import Order
from fcd_manager.quarantine.outcomes import Outcome
from fcd_manager.results.identity import KEY, SURPLUS_TERM, text_of
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.columns import now
from fcd_runtime.storage.pages import every

# The reader would take `dq_surplus` for its own.
_KEY, _SURPLUS, _PROBLEMS = "dq_key", "dq_surplus_cells", "dq_problems"
_DECISION, _REASON, _UNTIL = "dq_decision", "dq_reason", "dq_until"
_FEED, _REVISION = "dq_feed", "dq_revision"
_LAST_COLUMNS = (_PROBLEMS, _DECISION, _REASON, _UNTIL, _FEED, _REVISION)
_OWN = (_KEY, _SURPLUS, *_LAST_COLUMNS)
_DECISIONS = {"waive": Cause.WAIVED, "discard": Cause.DISCARDED}
_HELP = "instructions"
_INSTRUCTIONS = (
    "Correct the marked cells on the first sheet, and hand the workbook back.",
    f"To waive all that a record still fails, write 'waive' under {_DECISION}, "
    f"why under {_REASON}, and a date under {_UNTIL}.",
    f"To discard a record, write 'discard' under {_DECISION}, and why under {_REASON}.",
    f"To undo a repair that {_PROBLEMS} names, put back what was sent.",
    f"Rows may be sorted or deleted. Leave {_KEY}, {_FEED} and {_REVISION} as they are.",
)

_TYPED_CELLS = {
    "decimal": re.compile(r"-?[0-9]+\.[0-9]+(?:e[+-]?[0-9]+)?"),
    "date_format": re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9:.]+)?"),
}

Row = dict[str, Any]


def export_cases(
    logs: FeedLogs, caller: Caller, feed_name: str, wanted: CaseFilter, file: IO[bytes]
) -> int:
    """Write the workbook, and return how many cases it holds."""
    from fcd.writers.workbook import (
        CellMark,
        TextSheet,
        write_workbook,  # XlsxWriter loads slowly
    )

    caller.require(Right.STEWARD)
    cases = list(every(lambda paging: list_cases(logs, caller, feed_name, wanted, paging)))
    terms = {name_key(term): term for case in cases for term in case.values}
    for term in (term for case in cases for each in case.findings for term in each.terms):
        terms.setdefault(name_key(term), term)  # one that was not sent at all needs a cell too
    titles = {key: _SURPLUS if term == SURPLUS_TERM else term for key, term in terms.items()}
    names = [_KEY, *titles.values(), *_LAST_COLUMNS]
    marks = [
        CellMark(row, title, f"{finding.message} ({finding.check})", finding.severity == "warn")
        for row, case in enumerate(cases)
        for finding in case.findings
        for title in [titles[name_key(term)] for term in finding.terms] or [_PROBLEMS]
    ]
    sheet, instructions = TextSheet("cases", names), TextSheet(_HELP, [_HELP])
    rows = [_row_of(case, titles) for case in cases]
    sheet.add(pl.DataFrame(rows, schema=dict.fromkeys(names, pl.String)), marks)
    instructions.add(pl.DataFrame({_HELP: _INSTRUCTIONS}))
    write_workbook(file, [sheet, instructions])
    return len(cases)


def import_cases(
    logs: FeedLogs,
    caller: Caller,
    feed_name: str,
    source: Source,
    *,
    dry_run: bool = False,
    reveal: bool = True,
) -> Outcome:
    """Carry out the edits. A cell is edited if it differs from the revision that its row names."""
    caller.require(Right.STEWARD)
    feed = caught_up_feed(logs, caller, feed_name)
    options = ReadOptions(expected_terms=frozenset(_OWN), limits=logs.store.limits)
    table = read_table(source, options)
    rows = list(_rows_in(table, source, feed))
    with logs.database.snapshot() as session:
        named = [(row[_KEY], row[_REVISION]) for _, row in rows]
        theirs = revisions.of_numbers(session, feed.name, named)
        seen = {(v.key, v.number): v for v in versions_of(logs.store, session, feed, theirs)}
        latest = dict(writer.heads(session, feed.name, set(theirs[KEY]))[REVISION].iter_rows())
        rescorer = Rescorer(logs.store, session, feed)
        program_of = cache(lambda plan, shape: rescorer.bound_plan(plan, shape).program)
        orders = []
        for place, row in rows:
            if (version := seen.get((row[_KEY], row[_REVISION]))) is None:
                raise InputError(f"'{row[_KEY]}' has no revision {row[_REVISION]}", place)
            program = program_of(version.stored.plan, version.stored.shape)
            order = _order_of(row, version, program, place, caller.reason)
            # A row that was left alone must not stand in the way, though its record has moved on.
            if order.cause is not Cause.RECHECKED or latest.get(order.key) == order.revision:
                orders.append(order)
    outcome = carry_out(logs, caller, feed, orders, dry_run=dry_run, reveal=reveal)
    outcome.warnings += [each for each in table.warnings if f"'{_HELP}'" not in each]
    return outcome


def _row_of(case: CaseView, titles: dict[str, str]) -> Row:
    repairs = (
        f"{term} is repaired; sent: {sent or 'empty'}" for term, sent in case.repaired.items()
    )
    problems = "\n".join([*(finding.message for finding in case.findings), *repairs])
    own = {_KEY: case.key, _PROBLEMS: problems, _FEED: case.feed, _REVISION: str(case.revision)}
    return {titles[name_key(term)]: value for term, value in case.values.items()} | own


def _rows_in(table: Table, source: Source, feed: Feed) -> Iterator[tuple[Place, Row]]:
    columns = table.shape.columns
    names = [name_key(c.name) if name_key(c.name) in _OWN else c.name for c in columns]
    for name in (_KEY, _REVISION):
        if name not in names:
            cause = f"the column '{name}' is absent; start from the workbook of `fcd case export`"
            raise InputError(cause, source.place)
    for batch in table.batches():
        surplus = pl.col(SURPLUS) if table.shape.has_surplus else pl.lit(None).alias(SURPLUS)
        texts = batch.select(ROW, surplus, *(text_of(c).alias(c.key) for c in columns))
        typed = {
            name: batch[c.exact_key].to_list()
            for name, c in zip(names, columns, strict=True)
            if c.has_exact
        }
        for index, (number, misfit, *cells) in enumerate(texts.iter_rows()):
            place, row = Place(source.name, number), dict(zip(names, cells, strict=True))
            row |= {name: ExactText(row[name]) for name, own in typed.items() if own[index]}
            yield place, _checked(row, feed, place, misfit)


def _checked(row: Row, feed: Feed, place: Place, surplus: str | None) -> Row:
    key, revision = (clean_text(row[name] or "") for name in (_KEY, _REVISION))
    if surplus:
        raise InputError(reason_of(surplus, "a cell is filled beyond the last column"), place)
    if not (key and revision.isascii() and revision.isdigit() and len(revision) < 10):
        raise InputError(f"a row needs its {_KEY} and its {_REVISION}; none can be added", place)
    if clean_text(row.get(_FEED) or feed.name) != feed.name:
        raise InputError(f"the row is of the feed '{row[_FEED]}', not '{feed.name}'", place)
    return row | {_KEY: key, _REVISION: int(revision)}


def _order_of(
    row: Row, version: Version, program: Program, place: Place, reason: str | None
) -> Order:
    before = {name_key(term): value for term, value in version.values.items()}
    cells = {
        SURPLUS_TERM if name == _SURPLUS else name: value
        for name, value in row.items()
        if name not in (_KEY, *_LAST_COLUMNS)
    }
    repaired = {name_key(term): sent for term, sent in repaired_in(version).items()}
    values = {}
    for term, cell in cells.items():
        value = _as_feed_spells(cell, term, program, place) if type(cell) is ExactText else cell
        if _plain(before.get(name_key(term))) in (_plain(cell), _plain(value)):
            continue
        own = repaired.get(name_key(term), value)
        values[term] = own if _plain(own) == _plain(value) else value
    decision = name_key(row.get(_DECISION) or "")
    if decision not in ("", "fix", *_DECISIONS):
        raise InputError(f"{_DECISION} is 'waive', 'discard' or empty, not '{decision}'", place)
    cause = _DECISIONS.get(decision, Cause.FIXED if values else Cause.RECHECKED)
    try:
        until = end_of(row[_UNTIL], now()) if row.get(_UNTIL) else None
    except FcdError as error:
        raise InputError(str(error), place) from error
    why = row.get(_REASON) or reason
    return Order(row[_KEY], cause, row[_REVISION], values, until=until, reason=why, place=place)


def _plain(text: str | None) -> str:
    """Undo what a spreadsheet may change and no check sees: line ends and outer spaces."""
    return clean_text((text or "").replace("\r\n", "\n"))


def _as_feed_spells(typed: str, term: str, program: Program, place: Place) -> str:
    """Write a cell that the spreadsheet holds as a number or a date as the feed writes those."""
    option = next((name for name, form in _TYPED_CELLS.items() if form.fullmatch(typed)), None)
    spellings = _spellings(term, program, option) if option else set()
    if len(spellings) > 1:
        cause = f"the rules give '{term}' more than one '{option}'"
        raise InputError(f"{cause}; type its value as text, with a ' in front", place)
    if not spellings:
        return str(typed)
    (spelling,) = spellings
    if option == "decimal":
        return typed.replace(".", spelling)
    moment = datetime.fromisoformat(typed).replace(tzinfo=UTC)
    text = write_formatted(spelling, moment)
    if not (read := read_formatted(spelling, text)) or read.replace(tzinfo=UTC) != moment:
        cause = f"the date in '{term}' cannot be written as {spelling} without loss"
        raise InputError(cause, place)
    return text


def _spellings(term: str, program: Program, option: str) -> set[str]:
    """Collect a term's settings of the option, from each party and each entry under a condition."""
    found: set[str] = set()
    column = next((c for c in program.shape.columns if name_key(c.name) == name_key(term)), None)
    for side in program.sides:
        naming, rules = side.scope.naming, side.party.rules
        key = naming.key(naming.name_of(column) if column else term)
        entries = [rule for rule in rules.rules if key in map(naming.key, rule.names)]
        own = {getattr(rule, option) for rule in entries if rule.when is None} - {None}
        conditional = {getattr(rule, option) for rule in entries if rule.when is not None}
        found |= (own or {getattr(rules, option)}) | conditional
    return found - {None}
