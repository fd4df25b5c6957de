"""A command shows what a decision changes, and at a terminal asks before one on many records."""

import sys
from collections.abc import Callable, Iterator

import typer

from fcd.errors import FcdError, count_of, some_of
from fcd_app.cli.terminal import Exit, complain, say, show
from fcd_manager.quarantine.outcomes import Outcome

_RECORDS_SHOWN = 20

Run = Callable[[bool, int | None], Outcome]
"""Such a function runs a decision, given whether it is a dry run and the last one's `seen`."""


def carry_out(run: Run, feed: str, *, asks: bool, dry_run: bool, as_json: bool) -> None:
    preview = None
    if asks and not (dry_run or as_json) and _is_terminal():
        preview = run(True, None)
        say([*_changes(preview), *_skipped(preview), f"This would come to {_counts(preview)}"])
        if preview.records and not typer.confirm("Go on?"):
            raise FcdError("nothing was changed")
    outcome = run(dry_run, preview.seen if preview else None)
    for warning in outcome.warnings:
        complain("warning", warning)
    held = [record for record in outcome.records if record.state == "quarantined"]
    is_bulk = len(outcome.records) + len(outcome.skipped) > 1
    lines = list(_changes(outcome)) if (is_bulk or dry_run) and not preview else []
    lines += _skipped(outcome) if not preview or preview.skipped != outcome.skipped else []
    lines += [f"{r.key}: {each.message}" for r in held[:_RECORDS_SHOWN] for each in r.findings]
    lines.append(_counts(outcome) + (" (a dry run; nothing was changed)" if dry_run else ""))
    if is_bulk and dry_run:
        lines.append(f"With --all, --seen {outcome.seen} skips what comes or changes after now.")
    elif is_bulk and outcome.decision:
        lines.append(f"To undo it: fcd case undo --feed {feed} --decision {outcome.decision}")
    show(outcome, *lines, as_json=as_json)
    raise typer.Exit(Exit.QUARANTINED if held else Exit.PASSED)


def _is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _changes(outcome: Outcome) -> Iterator[str]:
    for change in outcome.changes:
        good = (
            f"; {change.good_values:,} of these values fail no check" if change.good_values else ""
        )
        yield f"{change.title}: {count_of(change.records, 'record')}{good}"
        for each in change.values:
            new = f" to {_quoted(each.after)}" if change.kind == "fix" else ""
            yield f"{each.records:>9,}  {_quoted(each.before)}{new}"
        if change.further_values:
            yield f"{'':>9}  and {count_of(change.further_values, 'further value')}"


def _skipped(outcome: Outcome) -> Iterator[str]:
    for reason, own in outcome.skipped_by_reason.items():
        yield f"skipped, since {reason}: {some_of([each.key for each in own], _RECORDS_SHOWN)}"


def _counts(outcome: Outcome) -> str:
    counts = f"{outcome.released:,} released, {outcome.quarantined:,} quarantined"
    counts += f", {outcome.discarded:,} discarded" if outcome.discarded else ""
    counts += f"; the receiver is told to drop {outcome.removed:,}" if outcome.removed else ""
    return f"{count_of(len(outcome.records), 'record')}: {counts}"


def _quoted(value: str | None) -> str:
    return "empty" if value is None else f"'{value}'"
