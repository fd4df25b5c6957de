"""`fcd entity golden` adds golden feeds, and agrees to them. `fcd feed` does the rest."""

from collections.abc import Iterator
from typing import Annotated

import typer

from fcd_app.cli.feeds import (
    FeedOptions,
    KeepHistory,
    KeepPayloads,
    RuleFile,
    RuleSetName,
    Vocabulary,
    Withhold,
    apply_options,
)
from fcd_app.cli.installation import as_steward, managing, writing
from fcd_app.cli.options import ActingAs, SetName, Why
from fcd_app.cli.terminal import AsJson, print_json, say, show
from fcd_manager.entities.golden import feeds
from fcd_manager.entities.golden.feeds import GoldenFeedView, NewGoldenFeed
from fcd_manager.feeds.tables import Feed
from fcd_runtime.callers import OPERATOR

app = typer.Typer(no_args_is_help=True)

FeedName = Annotated[str, typer.Argument(metavar="FEED", help="The golden feed's name.")]


@app.command()
def add(
    name: SetName,
    feed: FeedName,
    destination: Annotated[str, typer.Option("--to", metavar="APP")],
    rules: RuleFile = None,
    rule_set: RuleSetName = None,
    withhold: Withhold = None,
    to_vocabulary: Vocabulary = None,
    keep_payloads: KeepPayloads = None,
    keep_history: KeepHistory = None,
    as_json: AsJson = False,
) -> None:
    """Add a feed that brings a set's golden records to a receiver: all, and then their changes.

    On the server's machine you act for all organizations, so the set's present feeds are agreed.
    """
    options = FeedOptions(
        rules,
        rule_set,
        withhold,
        to_vocabulary=to_vocabulary,
        keep_payloads=keep_payloads,
        keep_history=keep_history,
    )
    with writing() as session:
        new = NewGoldenFeed(name=feed, destination=destination)
        view = feeds.add_golden_feed(session, OPERATOR, name, new)
        apply_options(session, session.get_one(Feed, feed), options, {}, None)
    show(view, *_in_words(view), as_json=as_json)


@app.command("list")
def list_golden_feeds(acting_as: ActingAs = None, as_json: AsJson = False) -> None:
    """List the golden feeds, and what holds them up."""
    with managing(acting_as) as (manager, caller), manager.database.read() as session:
        views = feeds.list_golden_feeds(session, caller)
    if as_json:
        print_json([each.model_dump(mode="json") for each in views])
    else:
        say(line for each in views for line in _in_words(each))


@app.command()
def agree(
    feed: FeedName, reason: Why = None, acting_as: ActingAs = None, as_json: AsJson = False
) -> None:
    """Let the records that your organization has in the set go to the feed's receiver."""
    view = as_steward(acting_as, reason, feeds.agree, feed)
    show(view, *_in_words(view), as_json=as_json)


@app.command()
def withdraw(
    feed: FeedName, reason: Why = None, acting_as: ActingAs = None, as_json: AsJson = False
) -> None:
    """Take that agreement back, which takes those records out of the receiver's table."""
    view = as_steward(acting_as, reason, feeds.withdraw, feed)
    show(view, *_in_words(view), as_json=as_json)


def _in_words(view: GoldenFeedView) -> Iterator[str]:
    state = "" if view.is_open else " (closed)"
    yield f"{view.name}: the set {view.entity_set} to {view.destination}{state}"
    yield from (f"  with the records of {feed}" for feed in view.feeds)
    for feed, organizations in view.awaited.items():
        yield f"  without those of {feed}, which awaits agreement by {', '.join(organizations)}"
    if view.problem:
        yield f"  it refuses the golden records: {view.problem}"
