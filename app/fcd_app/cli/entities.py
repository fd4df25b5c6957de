"""`fcd entity` keeps the entity sets, their feeds and their settings."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from fcd.errors import FcdError, Place, count_of
from fcd.readers.source import Source
from fcd.rule_files import read_document
from fcd.rules.match import parse_match
from fcd_app.cli import entity_records, golden_feeds
from fcd_app.cli.installation import as_steward, managing
from fcd_app.cli.options import ActingAs, Organization, SetName, Why
from fcd_app.cli.terminal import AsJson, complain, print_text, show, show_table
from fcd_manager.entities import members, sets
from fcd_manager.entities.sets import NewSet, SetSettings, SetView
from fcd_runtime.callers import OPERATOR
from fcd_runtime.storage.pages import every

app = typer.Typer(no_args_is_help=True)
feed_app = typer.Typer(no_args_is_help=True)

_MEMBER = ("entity_set", "organization", "feed", "is_agreed", "awaited")

Rules = Annotated[
    Path | None, typer.Option(metavar="R.yaml", help="A rule file, whose 'match' is taken.")
]
RuleSet = Annotated[str | None, typer.Option(help="Take the 'match' of this registered rule set.")]
Feed = Annotated[str, typer.Argument(metavar="FEED")]


@app.command()
def add(
    name: SetName,
    feeds: Annotated[list[str] | None, typer.Option("--feed", metavar="F")] = None,
    rules: Rules = None,
    rule_set: RuleSet = None,
    vocabulary: Annotated[str | None, typer.Option(help="By default the first feed's.")] = None,
    organization: Organization = None,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Add a set of entities, and match what its feeds have passed so far."""
    new = NewSet(
        name=name,
        organization=organization,
        vocabulary=vocabulary,
        feeds=feeds or [],
        match=_match_in(rules),
        rule_set=rule_set,
    )
    as_steward(acting_as, None, sets.add_set, new)
    status(name, acting_as, as_json)


@app.command("set")
def change(
    name: SetName,
    rules: Rules = None,
    rule_set: RuleSet = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Forget the settings, and learn all from the records.")
    ] = False,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Replace a set's settings, and match all its records again."""
    if [bool(rules), bool(rule_set), learn].count(True) != 1:
        raise FcdError("give one of --rules, --rule-set and --learn")
    given = SetSettings(match=_match_in(rules), rule_set=rule_set)
    as_steward(acting_as, None, sets.change_settings, name, given)
    status(name, acting_as, as_json)


@app.command()
def settings(name: SetName, acting_as: ActingAs = None) -> None:
    """Print a set's settings with all that was learnt, as a rule file that can be given again."""
    print_text(_view_of(name, acting_as).settings)


@app.command("match")
def match_again(name: SetName, acting_as: ActingAs = None, as_json: AsJson = False) -> None:
    """Match all a set's records at once, and learn anew what its settings leave open."""
    as_steward(acting_as, None, sets.match_again, name)
    status(name, acting_as, as_json)


@app.command()
def status(name: SetName, acting_as: ActingAs = None, as_json: AsJson = False) -> None:
    """Bring a set up to date, and tell its counts and its feeds."""
    view = _view_of(name, acting_as)
    if view.problem:
        complain("warning", f"the set cannot match: {view.problem}")
    show(view, *_in_words(view), as_json=as_json)


@app.command("sets")
def list_sets(acting_as: ActingAs = None, as_json: AsJson = False) -> None:
    """List the sets."""
    fields = ("name", "organization", "records", "entities", "unsure_pairs", "is_behind")
    with managing(acting_as) as (manager, caller), manager.database.read() as session:
        show_table(every(partial(sets.list_sets, session, caller)), fields, as_json=as_json)


@app.command()
def remove(
    name: SetName,
    yes: Annotated[bool, typer.Option("--yes", help="It cannot be undone.")] = False,
    reason: Why = None,
    acting_as: ActingAs = None,
) -> None:
    """Remove a set with its entities and decisions. The feeds keep their records."""
    if not yes:
        raise FcdError("the set's ids and decisions cannot be brought back; give --yes to go on")
    as_steward(acting_as, reason, sets.remove_set, name)


@feed_app.command("add")
def add_feed(
    name: SetName,
    feed: Feed,
    organization: Annotated[
        str | None, typer.Option(help="With --as: the feed's, if it is another one.")
    ] = None,
    acting_as: ActingAs = None,
    as_json: AsJson = False,
) -> None:
    """Put a feed into a set. Without --as you act for every organization, so it is agreed."""
    as_steward(acting_as, None, members.add_member, name, feed, organization)
    status(name, acting_as, as_json)


@feed_app.command("remove")
def remove_feed(
    name: SetName, feed: Feed, acting_as: ActingAs = None, as_json: AsJson = False
) -> None:
    """Take a feed out of a set, with its records and the decisions on them."""
    as_steward(acting_as, None, members.remove_member, name, feed)
    status(name, acting_as, as_json)


@feed_app.command("list")
def list_feeds(acting_as: ActingAs = None, as_json: AsJson = False) -> None:
    """List the feeds that are in a set, or that a set has asked for."""
    with managing(acting_as) as (manager, caller), manager.database.read() as session:
        show_table(members.memberships(session, caller), _MEMBER, as_json=as_json)


@feed_app.command()
def agree(name: SetName, feed: Feed, acting_as: ActingAs = None, as_json: AsJson = False) -> None:
    """Let another organization's set have what a feed passes."""
    show_table([as_steward(acting_as, None, members.agree, name, feed)], _MEMBER, as_json=as_json)


@feed_app.command()
def withdraw(
    name: SetName, feed: Feed, acting_as: ActingAs = None, as_json: AsJson = False
) -> None:
    """Take that agreement back. The feed's records leave the set."""
    member = as_steward(acting_as, None, members.withdraw, name, feed)
    show_table([member], _MEMBER, as_json=as_json)


def _view_of(name: str, person: str | None) -> SetView:
    with entity_records.reading_set(name, person) as masking:
        return sets.show_set(masking.stored.session, OPERATOR, name)


def _match_in(rules: Path | None) -> Any:
    """Read the settings here, so that an error names the file and its line."""
    if rules is None:
        return None
    document = read_document(Source.at(rules))
    if (match := document.entries().get("match")) is None:
        raise FcdError("it has no 'match'", Place(str(rules)))
    return parse_match(match).to_document()


def _in_words(view: SetView) -> Iterator[str]:
    entities = f"{view.entities:,} {'entity' if view.entities == 1 else 'entities'}"
    unsure = count_of(view.unsure_pairs, "unsure pair")
    yield f"{view.name}: {count_of(view.records, 'record')}, {entities}, {unsure}"
    for member in view.feeds:
        state = (
            f"awaits the agreement of {', '.join(member.awaited)}" if member.awaited else "is in"
        )
        yield f"  the feed {member.feed} {state}"


app.add_typer(entity_records.app)
app.add_typer(feed_app, name="feed", help="The feeds whose records are in a set.")
app.add_typer(golden_feeds.app, name="golden", help="The feeds that deliver golden records.")
