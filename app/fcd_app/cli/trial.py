"""`fcd trial`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from fcd.errors import FcdError, count_of
from fcd_app.cli.rules import Version, document_of
from fcd_app.cli.state import FeedName, managing, show
from fcd_app.cli.terminal import AsJson, complain
from fcd_manager.feeds.feeds import find_feed
from fcd_manager.reports.trial import Turn, try_rules

_EXAMPLES_SHOWN = 10


def trial(
    feed: FeedName,
    rules: Annotated[Path | None, typer.Option(metavar="R.yaml")] = None,
    version: Version = None,
    as_json: AsJson = False,
) -> None:
    """Try a rule file, or another version of the feed's rules, on the feed's stored records.

    Nothing is changed. Exits 1 if a record would newly fail.
    """
    if (rules is None) == (version is None):
        raise FcdError("give either --rules or --version")
    with managing() as (manager, caller):
        with manager.database.read() as session:
            owner = find_feed(session, caller, feed).organization
            tried = document_of(session, rules, owner) if rules else version
        assert tried is not None
        found = try_rules(manager.logs, caller, feed, tried)
    for warning in found.warnings:
        complain("warning", warning)
    total = count_of(found.records, "stored record")
    lead = f"Of {total}, {found.passed_now:,} pass now and {found.passed_then:,} would."
    turns = *_turn(found.newly_failing, "fail"), *_turn(found.newly_passing, "pass")
    show(found, lead, *turns, as_json=as_json)
    raise typer.Exit(int(bool(found.newly_failing.records)))


def _turn(turn: Turn, verb: str) -> Iterator[str]:
    yield from ("", f"{count_of(turn.records, 'record')} would newly {verb}")
    yield from (f"{count:>9,}  {check}" for check, count in turn.checks.items())
    for example in turn.examples[:_EXAMPLES_SHOWN]:
        yield f"  {example.key}: {'; '.join(each.message for each in example.findings)}"
