"""`fcd case` lists the open cases, and fixes, waives or discards them."""

import io
import re
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from fcd.errors import FcdError, OutputError, Place, count_of
from fcd.readers.source import Source
from fcd.scoring.sensitive import MASK
from fcd_app.cli.case_options import BULK, Check, DecisionOptions, DryRun, Term, Yes, pairs
from fcd_app.cli.installation import managing
from fcd_app.cli.options import ActingAs, FeedName, Limit, Why, with_option_groups
from fcd_app.cli.outcomes import carry_out, group_in_words, make_rule, quoted
from fcd_app.cli.terminal import AsJson, complain, print_json, say, show, show_table
from fcd_manager.history.tables import Cause
from fcd_manager.quarantine import cases, workbook
from fcd_manager.quarantine.cases import CaseFilter
from fcd_manager.quarantine.decisions import (
    Decision,
    Fix,
    Undoing,
    Waiver,
    decide,
    list_decisions,
)
from fcd_manager.quarantine.groups import list_groups
from fcd_manager.quarantine.orders import Only
from fcd_manager.quarantine.outcomes import Outcome
from fcd_manager.rule_fixes.always import RuleFix, fix_always
from fcd_runtime.storage.pages import Page, Paging, every

app = typer.Typer(no_args_is_help=True)


@app.command("list")
def list_cases(
    feed: FeedName,
    check: Check = None,
    term: Term = None,
    closed: Annotated[bool, typer.Option("--closed", help="The closed ones instead.")] = False,
    limit: Limit = 1000,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """List the open cases."""
    with managing(acting_as) as (manager, caller):
        wanted = CaseFilter(check=check, term=term)
        page_of = partial(cases.list_cases, manager.logs, caller, feed, wanted, are_open=not closed)
        found = list(islice(every(page_of), limit + 1 if limit else None))
    fields = ["closed_at", "resolution"] if closed else ["revision", "row"]
    handles = ["handle"] if any(case.key == MASK for case in found) else []
    show_table(
        found[: limit or None], ["key", "opened_at", *fields, "checks", *handles], as_json=as_json
    )
    if limit and found[limit:]:
        complain("warning", f"there are more than {limit:,}; --limit 0 lists them all")


@app.command()
def counts(feed: FeedName, acting_as: ActingAs = None, as_json: AsJson = False) -> None:
    """Count the open cases by check."""
    with managing(acting_as) as (manager, caller):
        counted = cases.open_case_counts(manager.logs, caller, feed).checks
        marks = dict.fromkeys(
            cases.warning_checks(manager.database, manager.store, caller, feed), " (warning only)"
        )
    lines = [f"{count:>9,}  {check}{marks.get(check, '')}" for check, count in counted.items()]
    show(counted, *lines or ["no open cases"], as_json=as_json)


@app.command("values")
def list_values(
    feed: FeedName,
    check: Check = None,
    term: Term = None,
    limit: Limit = 100,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Group the open cases by failing value, the largest group first, with suggestions."""
    with managing(acting_as) as (manager, caller):
        wanted = CaseFilter(check=check, term=term)
        page_of = partial(list_groups, manager.logs, caller, feed, wanted)
        page = page_of(Paging(limit=limit)) if limit else Page(items=list(every(page_of)))
    if as_json:
        print_json([each.model_dump() for each in page.items])
    else:
        say(list(map(group_in_words, page.items)) or ["no open cases"])
    if page.next:
        complain("warning", f"there are more than {limit:,}; --limit 0 lists them all")


@app.command("show")
def show_case(
    key: str, feed: FeedName, acting_as: ActingAs = None, as_json: AsJson = False
) -> None:
    """Show an open case with its record."""
    with managing(acting_as) as (manager, caller):
        case = cases.show_case(manager.logs, caller, feed, key)
    width = max(map(len, case.values), default=0)
    notes = {term: f"  (sent: {quoted(sent)})" for term, sent in case.repaired.items()}
    lines = [
        f"{case.key}: revision {case.revision}, open since {case.opened_at:%Y-%m-%d %H:%M} UTC",
        f"row {case.row} of message {case.message_id}",
        "",
        *(f"  {t:<{width}}  {value or ''}{notes.get(t, '')}" for t, value in case.values.items()),
        "",
        *(f"  {each.check}: {each.message}" for each in case.findings),
        *(f"  {each.kind} of {each.name} by {each.author}" for each in case.rulings),
    ]
    show(case, *lines, as_json=as_json)


@app.command()
@with_option_groups
def fix(
    values: Annotated[
        list[str], typer.Option("--set", metavar="TERM=VALUE", help="'TERM=' empties it.")
    ],
    options: DecisionOptions,
    only: Annotated[
        Only | None, typer.Option(help="Only where the term is empty, or fails a check.")
    ] = None,
    always: Annotated[
        bool,
        typer.Option(
            "--always", help="Also add it to the rules, after a trial.", rich_help_panel=BULK
        ),
    ] = False,
    check: Check = None,
    reason: Why = None,
) -> None:
    """Set values, which hold until the provider's own change. Records that pass are delivered.

    Exits 1 if a record stays quarantined.
    """
    fields: dict[str, Any] = {**options.chosen(check), "values": pairs(values), "only": only}
    if not always:
        return _decide(Cause.FIXED, Fix(**fields), options, reason)
    with managing(options.acting_as, reason) as (manager, caller):
        run = partial(fix_always, manager.logs, caller, options.feed)
        fix = RuleFix(**fields, dry_run=options.dry_run)
        return make_rule(run, fix, options.feed, is_confirmed=options.yes, as_json=options.as_json)


@app.command()
@with_option_groups
def waive(
    until: Annotated[str, typer.Option(help="A date, a time, or a length such as 30d.")],
    reason: Annotated[str, typer.Option(help="For the audit log.")],
    options: DecisionOptions,
    check: Annotated[
        str | None, typer.Option(help="By default, all that it fails, or fails on --term.")
    ] = None,
    any_value: Annotated[
        bool, typer.Option("--any-value", help="Whatever the value becomes, not only this one.")
    ] = False,
) -> None:
    """Let a check not apply to a record's present value, for a time."""
    chosen = options.chosen(check if options.every_case else None)
    waiver = Waiver(**chosen, checks=[check] if check else [], until=until, any_value=any_value)
    _decide(Cause.WAIVED, waiver, options, reason)


@app.command()
@with_option_groups
def discard(options: DecisionOptions, check: Check = None, reason: Why = None) -> None:
    """Close a case. The record stays out until its provider changes it."""
    _decide(Cause.DISCARDED, Decision(**options.chosen(check)), options, reason)


@app.command()
@with_option_groups
def recheck(options: DecisionOptions, check: Check = None, reason: Why = None) -> None:
    """Check records again, as after a change of the rules."""
    _decide(Cause.RECHECKED, Decision(**options.chosen(check)), options, reason)


@app.command()
@with_option_groups
def undo(
    options: DecisionOptions,
    decision: Annotated[
        str | None, typer.Option(metavar="ID", help="Undo this decision as a whole.")
    ] = None,
    check: Check = None,
    reason: Why = None,
) -> None:
    """End records' fixes, waivers and discards, or undo one decision."""
    if decision and (options.keys or options.every_case):
        raise FcdError("--decision names its own records; give no key and no --all")
    if decision and not re.fullmatch("[0-9a-f]{32}", decision):
        raise FcdError(f"'{decision}' is no decision's id; `fcd case decisions` lists them")
    undoing = Undoing(decision=decision) if decision else Undoing(**options.chosen(check))
    _decide(Cause.UNDONE, undoing, options, reason)


@app.command()
def decisions(
    feed: FeedName,
    limit: Limit = 100,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """List the decisions, the newest first."""
    with managing(acting_as) as (manager, caller):
        found = every(partial(list_decisions, manager.logs, caller, feed))
        fields = ["id", "made_at", "author", "records", "in_force", "rulings", "reason"]
        show_table(found, fields, as_json=as_json, limit=limit)


@app.command("export")
def export_cases(
    file: Annotated[Path, typer.Argument(metavar="FILE.xlsx")],
    feed: FeedName,
    check: Check = None,
    term: Term = None,
    acting_as: ActingAs = None,
) -> None:
    """Write the open cases as a workbook, with the failing cells marked, to edit and import."""
    if file.exists():
        raise FcdError(f"{file} exists, and may hold edits; name a new file")
    content, wanted = io.BytesIO(), CaseFilter(check=check, term=term)
    with managing(acting_as) as (manager, caller):
        count = workbook.export_cases(manager.logs, caller, feed, wanted, content)
    try:
        file.write_bytes(content.getvalue())
    except OSError as error:
        raise OutputError(f"cannot be written: {error.strerror}", Place(str(file))) from error
    say([f"{file}: {count_of(count, 'case')}"])


@app.command("import")
def import_cases(
    file: str,
    feed: FeedName,
    reason: Why = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Carry out the edits in an exported workbook: all of them, or none."""
    with managing(acting_as, reason) as (manager, caller):
        run = partial(workbook.import_cases, manager.logs, caller, feed, Source.at(file))
        carry_out(
            lambda dry, _seen: run(dry_run=dry),
            feed,
            asks=not yes,
            dry_run=dry_run,
            as_json=as_json,
        )


def _decide(cause: Cause, decision: Decision, options: DecisionOptions, reason: str | None) -> None:
    with managing(options.acting_as, reason) as (manager, caller):

        def run(dry_run: bool, seen: int | None) -> Outcome:
            first_seen = seen if decision.seen is None else decision.seen
            own = decision.model_copy(update={"dry_run": dry_run, "seen": first_seen})
            return decide(manager.logs, caller, options.feed, cause, own)

        asks = len(decision.records) != 1 and not options.yes
        carry_out(run, options.feed, asks=asks, dry_run=options.dry_run, as_json=options.as_json)
