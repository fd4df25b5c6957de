"""A fix for all the cases with one value is tried as a rule, and on confirmation becomes one.

The cases themselves get an ordinary fix, so that it can be undone like any other.
"""

import hashlib
import json
from dataclasses import replace

from pydantic import BaseModel, Field
from sqlmodel import Session, select

from fcd.errors import ConflictError, FcdError, ForbiddenError
from fcd_dictionary.rule_sets import rule_sets
from fcd_dictionary.rule_sets.tables import LONGEST_NOTE
from fcd_dictionary.rule_sets.texts import DiffLine, difference
from fcd_manager.delivery.deliverer import caught_up_feed
from fcd_manager.feeds.feed_logs import FeedLogs
from fcd_manager.feeds.feeds import FeedSettings, change_feed
from fcd_manager.feeds.tables import Feed
from fcd_manager.history.showing.masking import shown_to
from fcd_manager.history.tables import Cause
from fcd_manager.quarantine.decisions import Fix, decide
from fcd_manager.quarantine.outcomes import Outcome
from fcd_manager.reports.trial import Trial, try_rules
from fcd_manager.rule_fixes.writing import WrittenFix, write_fix
from fcd_runtime.callers import Caller, Right


class RuleFix(Fix):
    """It sets one term in `all` the cases whose `where` has that term's present value."""

    tried: str | None = Field(default=None, max_length=64)
    """Without this, the rule is only tried. To confirm it, send what the trial has given."""


class RuleFixOutcome(BaseModel):
    rule_set: str
    earlier_version: int
    """This version was active. Activating it again rolls the rule back."""
    version: int | None = None
    """This version has the rule, and is active. It is null after a trial."""
    difference: list[DiffLine]
    """These are the changed lines of the rule text, with a few around them."""
    turns_cleaning_on: bool
    trials: list[Trial] = []
    """The feed's comes first, and then those of the other feeds that clean by these rules."""
    tried: str
    warnings: list[str]
    cases: Outcome
    """After a trial, this is a dry run under the present rules."""


def fix_always(logs: FeedLogs, caller: Caller, feed_name: str, fix: RuleFix) -> RuleFixOutcome:
    caller.require(Right.STEWARD)
    feed = caught_up_feed(logs, caller, feed_name)
    name = _rule_set_to_change(caller, feed)
    if fix.records or not (fix.all and fix.all.where) or len(fix.values) != 1:
        raise FcdError("a rule sets one term in all the cases that have a certain value there")
    with shown_to(logs.database, logs.store, caller, feed) as masking:
        written = write_fix(masking, fix.all, *next(iter(fix.values.items())))
        others = _others_that_clean(masking.session, feed)
    agreed = [written.base, written.text, feed.clean, *(each.name for each in others)]
    dry_run = fix.model_copy(update={"dry_run": True})
    outcome = RuleFixOutcome(
        rule_set=name,
        earlier_version=written.base,
        difference=difference(written.before, written.text),
        turns_cleaning_on=not feed.clean,
        tried=hashlib.sha256(json.dumps(agreed).encode()).hexdigest()[:32],
        warnings=list(written.warnings),
        cases=decide(logs, caller, feed.name, Cause.FIXED, dry_run, reveal=False),
    )
    if fix.tried is None or fix.dry_run:
        _try(logs, caller, [feed, *others], written, outcome)
        return outcome
    if fix.tried != outcome.tried:
        raise _overtaken(name)
    outcome.version = _activate(
        logs, replace(caller, reason=fix.reason or caller.reason), feed, written
    )
    # The reason tells this decision from others when its rule is rolled back.
    reason = fix.reason or caller.reason or f"Always, by version {outcome.version} of {name}"
    fix = fix.model_copy(update={"reason": reason})
    try:
        outcome.cases = decide(logs, caller, feed.name, Cause.FIXED, fix, reveal=False)
    except FcdError as error:
        cause = f"version {outcome.version} of '{name}' is active, but the cases are not fixed"
        raise ConflictError(f"{cause}: {error}") from error
    return outcome


def _rule_set_to_change(caller: Caller, feed: Feed) -> str:
    if not caller.may_see(feed.organization):
        raise ForbiddenError(f"only the stewards of '{feed.organization}' change this feed's rules")
    if feed.rule_set is None:
        raise FcdError(f"the feed '{feed.name}' has no rule set to which a fix could be added")
    strangers = [each for each in feed.organizations if not caller.may_see(each)]
    if strangers and not feed.clean:
        cause = f"the feed does not clean, and '{strangers[0]}' must agree to that"
        raise ForbiddenError(f"{cause}; turn it on in the feed's settings first")
    return feed.rule_set


def _others_that_clean(session: Session, feed: Feed) -> list[Feed]:
    sharing = select(Feed).filter_by(organization=feed.organization, rule_set=feed.rule_set)
    found = session.exec(sharing.filter_by(clean=True, is_retired=False).order_by(Feed.name))
    return [each for each in found if each.name != feed.name]


def _try(
    logs: FeedLogs, caller: Caller, feeds: list[Feed], written: WrittenFix, outcome: RuleFixOutcome
) -> None:
    own, *others = feeds
    outcome.trials = [try_rules(logs, caller, own.name, written.document, cleaning=True)]
    for feed in others:
        try:
            outcome.trials.append(try_rules(logs, caller, feed.name, written.document))
        except FcdError as error:
            cause = f"'{feed.name}' cleans by these rules too, and was not tried"
            outcome.warnings.append(f"{cause}: {error}")
    findings = (each for record in outcome.cases.records for each in record.findings)
    if wrong := next((each for each in findings if each.terms == [written.term]), None):
        outcome.warnings.append(f"the new value fails too: {wrong.message}")


def _activate(logs: FeedLogs, caller: Caller, feed: Feed, written: WrittenFix) -> int:
    """Add the version and turn cleaning on: both, or neither."""
    assert feed.rule_set
    owner, name, limits = feed.organization, feed.rule_set, logs.store.limits
    note = f"Always fix {written.term} in {feed.name}. {caller.reason or ''}"
    # What the steward has tried tells whether another came first, and not the age of a page.
    with logs.database.used_by(replace(caller, as_of=None)).write() as session:
        head = rule_sets.locked_head(session, owner, name)
        latest = session.get_one(Feed, feed.name, with_for_update=True)
        is_as_tried = (latest.rule_set, latest.clean) == (feed.rule_set, feed.clean)
        if head.active_version != written.base or not (is_as_tried and latest.is_open):
            raise _overtaken(name)
        if not feed.clean:
            change_feed(session, caller, feed.name, FeedSettings(clean=True))
        rule_sets.register_rules(
            session, caller, name, written.document, limits, organization=owner
        )
        if head.active_version != written.base:
            added = rule_sets.find_version(session, owner, name, head.active_version)
            added.text, added.note = written.text, note[:LONGEST_NOTE].strip()
        return head.active_version


def _overtaken(name: str) -> ConflictError:
    cause = f"the rules '{name}' or their feeds are not as they were tried"
    return ConflictError(f"{cause}; nothing was changed, so try it again")
