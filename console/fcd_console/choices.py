"""The names that forms offer."""

from functools import partial

from sqlmodel import Session

from fcd_dictionary.rule_sets.rule_sets import list_rule_sets
from fcd_dictionary.terms.vocabularies import list_vocabularies
from fcd_manager.access.applications import list_applications
from fcd_manager.feeds.feeds import list_feeds
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import every


def application_names(session: Session, caller: Caller) -> list[str]:
    return [each.name for each in every(partial(list_applications, session, caller))]


def feed_names(session: Session, caller: Caller) -> list[str]:
    return [each.name for each in every(partial(list_feeds, session, caller))]


def rule_set_names(session: Session, caller: Caller) -> list[str]:
    return [each.name for each in every(partial(list_rule_sets, session, caller))]


def vocabulary_names(session: Session, caller: Caller) -> list[str]:
    return [each.name for each in every(partial(list_vocabularies, session, caller))]
