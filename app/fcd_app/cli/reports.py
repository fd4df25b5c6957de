"""`fcd find`, `explain`, `trial` and `levels` answer questions about a feed's history."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from fcd.errors import FcdError, count_of
from fcd.report.wording import percent
from fcd.values.written_times import moment_of
from fcd_app.cli.installation import managing
from fcd_app.cli.options import ActingAs, FeedName, Limit, Reveal
from fcd_app.cli.outcomes import trial_in_words
from fcd_app.cli.rules import Version, document_of
from fcd_app.cli.terminal import AsJson, complain, print_json, print_text, say, show, show_table
from fcd_manager.delivery.deliverer import catch_up
from fcd_manager.feeds.feeds import find_feed
from fcd_manager.history.levels import list_levels
from fcd_manager.reports.explain import explain as history
from fcd_manager.reports.explain.explanations import (
    CheckOutcome,
    EntityStory,
    Explanation,
    ValueStep,
    ValueStory,
)
from fcd_manager.reports.explain.prov import as_prov
from fcd_manager.reports.search import find_records
from fcd_manager.reports.trial import try_rules
from fcd_runtime.storage.pages import every


def find(text: str, feed: FeedName, acting_as: ActingAs = None, as_json: AsJson = False) -> None:
    """Find records by a part of their key or of a value, whatever its case."""
    with managing(acting_as) as (manager, caller):
        found = find_records(manager.logs, caller, feed, text)
    show_table(found.records, ["key", "state", "term", "value", "handle"], as_json=as_json)
    if found.has_more:
        complain("warning", f"there are more than {len(found.records)}; give a longer text")


def explain(
    key: Annotated[str, typer.Argument(help="Of several terms: their values, joined by ' + '.")],
    feed: FeedName,
    term: Annotated[str | None, typer.Option(help="Only this value.")] = None,
    at: Annotated[
        str | None, typer.Option(metavar="DATE", help="As of this time, or this day's end in UTC.")
    ] = None,
    prov: Annotated[bool, typer.Option("--prov", help="Print it as W3C PROV-JSON.")] = False,
    reveal: Reveal = False,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Tell where each value of a record came from, what was done to it, and what it met."""
    with managing(acting_as) as (manager, caller):
        moment = moment_of(at) if at else None
        told = history.explain(manager.logs, caller, feed, key, term, moment, reveal=reveal)
    if prov or as_json:
        print_json(as_prov(told) if prov else told.model_dump(mode="json"))
    else:
        say(_in_words(told))
        if told.drill:  # in full, however long
            print_text(f"\nTo drill on to the rows that it comes from:\n  {told.drill}\n")


def _in_words(told: Explanation) -> Iterator[str]:
    revision = f", revision {told.revision}" if told.revision else ""
    yield f"{told.key} in {told.feed}: {told.state}{revision}"
    if told.erased:
        yield f"erased on {_time(told.erased.at)} by {told.erased.author}"
    if not (judgement := told.judgement):
        return
    rules = [
        f"{each.name or each.party} "
        + (f"version {each.version}" if each.version else f"({each.fingerprint[:12]})")
        for each in judgement.rules
    ]
    yield f"checked on {_time(judgement.at)} under {' and '.join(rules)}"
    yield f"completeness {percent(judgement.completeness)}, accuracy {percent(judgement.accuracy)}"
    yield from (f"{each.check}: {each.message}" for each in told.other_findings)
    if told.copies:
        yield f"sent under the same key: {', '.join(told.copies)}"
    for story in told.values:
        yield ""
        yield from _story(story)
    for entity in told.entities:
        yield ""
        yield from _entity(entity)
    yield from ("", "History")
    for each in told.revisions:
        failed = ", ".join(found.check for found in each.findings)
        verdict = f"{each.state} ({failed})" if failed else each.state
        yield f"  {each.number}. {_time(each.at)}, {each.cause}, by {each.author}: {verdict}"
        for change in each.changes:
            yield f"     {change.term}: {_quoted(change.before)} to {_quoted(change.after)}"


def _story(story: ValueStory) -> Iterator[str]:
    yield f"{story.term} = {_quoted(story.value)}"
    if golden := story.golden:
        source = f" from {golden.feed}/{golden.key}" if golden.feed else ""
        yield f"  taken{source}: {golden.sentence}"
    if origin := story.origin:
        place = f"{origin.input}, row {origin.row}, column {origin.column_number}"
        yield f"  sent by {origin.sender} on {_time(origin.at)} in message {origin.message_id}"
        yield f"  from {place}"
    yield from (f"  {_step(step)}" for step in story.steps)
    yield from (f"  {_check(check)}" for check in story.checks)


def _entity(entity: EntityStory) -> Iterator[str]:
    yield f"Entity {entity.id} of {entity.entity_set}, with {count_of(entity.records, 'record')}"
    for link in entity.links:
        verb = "may be one with" if link.kind == "unsure" else "one with"
        score = "" if link.score is None else f", score {link.score:.1f}"
        yield f"  {verb} {link.feed}/{link.key}{score}: {link.why}"
    if entity.golden_terms:
        yield f"  gives the golden record its {', '.join(entity.golden_terms)}"


def _step(step: ValueStep) -> str:
    match step.kind:
        case "fix":
            why = f": {step.reason}" if step.reason else ""
            return f"fixed from {_quoted(step.before)} by {step.author} on {_time(step.at)}{why}"
        case "repair":
            change = f"from {_quoted(step.before)} to {_quoted(step.after)}"
            return f"repaired {change} by {step.rule} ({step.safety})"
        case "normalize":
            return f"checked and passed in this form, and not as {_quoted(step.before)}"
        case "derive":
            return f"derived as {step.formula}"
        case "encode":
            return f"encoded as {step.term} by {step.vocabulary}"
        case _:
            return f"decoded to {step.term} = {_quoted(step.after)} by {step.vocabulary}"


def _check(check: CheckOutcome) -> str:
    if waiver := check.waiver:
        waived = "waived for any value" if waiver.any_value else "waived"
        return (
            f"{check.id} {waived} by {waiver.author} until {_time(waiver.until)}: {waiver.reason}"
        )
    return f"{check.id} {check.outcome}" + (f": {check.reason}" if check.reason else "")


def _quoted(value: str | None) -> str:
    return "empty" if value is None else f"'{value}'"


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S} UTC"


def trial(
    feed: FeedName,
    rules: Annotated[Path | None, typer.Option(metavar="R.yaml")] = None,
    version: Version = None,
    clean: Annotated[
        bool, typer.Option("--clean", help="As if the feed cleaned its records.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Try a rule file, or another version of the feed's rules, on the feed's stored records.

    Nothing is changed. Exits 1 if a record would newly fail.
    """
    if (rules and version) or not (rules or version or clean):
        raise FcdError("give either --rules or --version")
    with managing() as (manager, caller):
        with manager.database.read() as session:
            owner = find_feed(session, caller, feed).organization
            tried = document_of(session, rules, owner) if rules else version
        found = try_rules(manager.logs, caller, feed, tried, cleaning=clean)
    for warning in found.warnings:
        complain("warning", warning)
    show(found, *trial_in_words(found), as_json=as_json)
    raise typer.Exit(int(bool(found.newly_failing.records)))


_LEVELS = (
    *("first_at", "rule_version", "records", "passed", "completeness", "accuracy"),
    *("added", "changed", "vanished", "is_rejected"),
)


def levels(feed: FeedName, limit: Limit = 30, as_json: AsJson = False) -> None:
    """List a feed's levels and volume over time, the newest first."""
    with managing() as (manager, caller):
        catch_up(manager.logs, feed)
        with manager.database.read() as session:
            found = every(partial(list_levels, session, caller, feed))
            show_table(found, _LEVELS, as_json=as_json, limit=limit)
