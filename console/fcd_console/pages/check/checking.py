"""Reads a steward's file and scores it, under the rules that were chosen."""

from dataclasses import replace

from sqlmodel import Session

from fcd.errors import ForbiddenError
from fcd.profiling import profile_table, rule_file
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.rule_files import read_document
from fcd.rules.model import Party, Role, RuleSet
from fcd.scoring.plan import Plan
from fcd.tables.table import Table
from fcd_console.host import Host
from fcd_console.pages.check.drafts import Checked, Choices
from fcd_console.visit import Visit
from fcd_dictionary.lexicons import Speaker, with_lexicons
from fcd_dictionary.reference_lists import list_finder
from fcd_dictionary.rule_sets import active_rules, checked_rules
from fcd_dictionary.vocabularies import find_vocabulary
from fcd_manager.feeds.feeds import find_feed
from fcd_manager.feeds.routing import Route, route_of_feed


def check(visit: Visit, host: Host, source: Source, choices: Choices) -> Checked:
    kind, _, name = choices.rules.partition(":")
    reading = choices.reader.model_dump(exclude_none=True)
    rules = sender = None
    with visit.db.read() as session:
        if kind == "feed":
            route = own_route(visit, session, name)
            feed, sender = route.feed, route.sender
            reading = feed.reader | reading
            if feed.rule_set:
                rules = active_rules(session, feed.organization, feed.rule_set)
        elif kind == "set":
            rules = active_rules(session, visit.caller.owner(), name)
        elif choices.text:
            rules = _written(visit, session, choices.text)
        if choices.vocabulary:
            sender = Speaker(find_vocabulary(session, visit.caller, choices.vocabulary).name)

        table = _read(visit, session, source, rules, ReadOptions(**reading))
        if not kind and rules is None:
            suggested = _suggested(table, source)
            choices, rules = replace(choices, text=suggested), _written(visit, session, suggested)
        plan = Plan.of([Party(name or "rules", Role.FEED, rules)] if rules else [])
        if sender:
            terms = [column.name for column in table.shape.columns]
            plan = with_lexicons(session, plan, terms, sender, None)
    return Checked(choices, table, plan, host.check(source, table, plan, None))


def own_route(visit: Visit, session: Session, name: str) -> Route:
    feed = find_feed(session, visit.caller, name)
    if not visit.caller.may_see(feed.source_organization) or not feed.is_agreed:
        raise ForbiddenError(f"only its provider's stewards send on '{name}', once it is agreed")
    return route_of_feed(session, feed)


def _suggested(table: Table, source: Source) -> str:
    """Without a name, since the steward gives one on accepting them."""
    profile = profile_table(table, source.name)
    profile["rules"].pop("name", None)
    return rule_file(profile)


def _written(visit: Visit, session: Session, text: str) -> RuleSet:
    caller, limits = visit.caller, visit.manager.limits
    with visit.about("text"):
        document = read_document(Source("the rules", text.encode()))
        return checked_rules(session, caller, caller.owner(), document, limits)


def _read(
    visit: Visit, session: Session, source: Source, rules: RuleSet | None, options: ReadOptions
) -> Table:
    limits = visit.manager.limits
    options = replace(
        options,
        expected_terms=frozenset(rules.expected_terms if rules else ()),
        limits=limits,
        skip_result_rules=True,
        find_list=list_finder(session, visit.caller.owner()),
    )
    table = read_table(source.unpacked(limits), options)
    limits.enforce("terms", len(table.shape.columns), source.place)
    return table
