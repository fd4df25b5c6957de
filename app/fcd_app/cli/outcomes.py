"""A command shows what a decision changes, and at a terminal asks before one on many records."""

import sys
from collections.abc import Callable, Iterator

import typer

from fcd.errors import FcdError, count_of, some_of
from fcd.scoring.sensitive import MASK
from fcd_app.cli.terminal import Exit, complain, say, show
from fcd_manager.quarantine.groups import ValueGroup
from fcd_manager.quarantine.outcomes import Outcome
from fcd_manager.reports.trial import Trial
from fcd_manager.rule_fixes.always import RuleFix, RuleFixOutcome

_RECORDS_SHOWN, _EXAMPLES_SHOWN = 20, 10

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


def make_rule(
    run: Callable[[RuleFix], RuleFixOutcome],
    fix: RuleFix,
    feed: str,
    *,
    is_confirmed: bool,
    as_json: bool,
) -> None:
    """Try a fix as a rule, and add it once that is confirmed."""
    trial = run(fix)
    for warning in [*trial.warnings, *(each for own in trial.trials for each in own.warnings)]:
        complain("warning", warning)
    if fix.dry_run or not (as_json and is_confirmed):
        show(trial, *_rule_tried(trial), as_json=as_json)
    if fix.dry_run:
        return
    if not (is_confirmed or (not as_json and _is_terminal() and typer.confirm("Go on?"))):
        raise FcdError("nothing was changed; --yes confirms the rule")
    seen = trial.cases.seen if fix.seen is None else fix.seen
    made = run(fix.model_copy(update={"tried": trial.tried, "seen": seen}))
    lines = [*_skipped(made.cases), _counts(made.cases)]
    lines.append(f"Version {made.version} of {made.rule_set} is active, and {feed} cleans by it.")
    lines += _after_rule(made, feed)
    show(made.model_copy(update={"trials": trial.trials}), *lines, as_json=as_json)
    raise typer.Exit(Exit.QUARANTINED if made.cases.quarantined else Exit.PASSED)


def _after_rule(made: RuleFixOutcome, feed: str) -> Iterator[str]:
    if made.turns_cleaning_on:
        yield f"To clean the other open cases too: fcd case recheck --feed {feed} --all"
    yield "To take it back:"
    if made.version != made.earlier_version:
        yield f"  fcd rules rollback {made.rule_set} --version {made.earlier_version}"
    if made.turns_cleaning_on:
        yield f"  fcd feed set {feed} --no-clean"
    if made.cases.decision:
        yield f"  fcd case undo --feed {feed} --decision {made.cases.decision}"


def _rule_tried(outcome: RuleFixOutcome) -> Iterator[str]:
    yield from _changes(outcome.cases)
    marks = {"added": "+", "removed": "-"}
    yield from (f"{marks[kind]} {text}" for kind, text in outcome.difference if kind in marks)
    if outcome.turns_cleaning_on:
        yield "The feed does not clean yet. This turns that on, with all its safe repairs."
    for trial in outcome.trials:
        yield from ("", f"On {trial.feed}:", *trial_in_words(trial))


def trial_in_words(trial: Trial) -> Iterator[str]:
    total = count_of(trial.records, "stored record")
    yield f"Of {total}, {trial.passed_now:,} pass now and {trial.passed_then:,} would."
    for turn, verb in ((trial.newly_failing, "fail"), (trial.newly_passing, "pass")):
        yield from ("", f"{count_of(turn.records, 'record')} would newly {verb}")
        yield from (f"{count:>9,}  {check}" for check, count in turn.checks.items())
        for example in turn.examples[:_EXAMPLES_SHOWN]:
            yield f"  {example.key}: {'; '.join(each.message for each in example.findings)}"
    for term, count in trial.changed_terms.items():
        yield from ("", f"{count_of(count, 'value')} of {term} would change, such as")
        for each in (each for each in trial.changes if each.term == term):
            yield f"{each.records:>9,}  {quoted(each.before)} to {quoted(each.after)}"


def group_in_words(group: ValueGroup) -> str:
    values = " ".join(f"{term}={value or ''}" for term, value in group.where.items())
    offered = " or ".join(quoted(each or None) for each in group.suggestions)
    parts = [group.check, MASK if group.is_masked else values, offered and f"suggested: {offered}"]
    return f"{group.cases:>9,}  " + "  ".join(filter(None, parts))


def _is_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def _changes(outcome: Outcome) -> Iterator[str]:
    for change in outcome.changes:
        good = (
            f"; {change.good_values:,} of these values fail no check" if change.good_values else ""
        )
        yield f"{change.title}: {count_of(change.records, 'record')}{good}"
        for each in change.values:
            new = f" to {quoted(each.after)}" if change.kind == "fix" else ""
            yield f"{each.records:>9,}  {quoted(each.before)}{new}"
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


def quoted(value: str | None) -> str:
    return "empty" if value is None else f"'{value}'"
