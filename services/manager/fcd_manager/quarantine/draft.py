"""A draft gathers the rulings that stewards' orders make and end, before any is stored."""

import json
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import datetime
from functools import cache, partial
from typing import Any

import polars as pl

from fcd.errors import FcdError, ForbiddenError, suggest
from fcd.scoring.findings import TOO_INCOMPLETE
from fcd.scoring.program import Program
from fcd.scoring.rulings import RulingKind
from fcd.scoring.sensitive import MASK
from fcd.values.text import clean_text, name_key
from fcd_manager.feeds.tables import Feed, new_id
from fcd_manager.history.showing.versions import Version
from fcd_manager.history.storage import stored_rulings
from fcd_manager.history.tables import IN_FORCE, Cause, Ruling
from fcd_manager.quarantine.case_values import TodaysRepairs
from fcd_manager.quarantine.cases import has_failed_fix, repaired_in
from fcd_manager.quarantine.orders import NotApplicableError, Order, owner_of, term_meant
from fcd_manager.quarantine.outcomes import Effect
from fcd_manager.results.identity import DIGEST, KEY, SURPLUS_TERM, digests
from fcd_runtime.callers import Caller
from fcd_runtime.storage.columns import microseconds

Row = dict[str, Any]


class RulingDraft:
    def __init__(
        self,
        caller: Caller,
        feed: Feed,
        clock: datetime,
        in_force: pl.DataFrame,
        replaced: Iterable[Ruling],
    ) -> None:
        """Begin a draft. The `replaced` rulings were ended by a decision that is to be undone."""
        self._caller, self._feed, self._now = caller, feed, microseconds(clock)
        self._in_force = _by_key(in_force.iter_rows(named=True))
        self._replaced = _by_key(each.model_dump() for each in replaced)
        self._repairs = TodaysRepairs(clock)
        self._digest_of = cache(lambda sent: digests(pl.Series([clean_text(sent or "")]))[0])
        self.id = new_id()
        self.made: list[Row] = []
        self.ended: list[str] = []
        self.effects: list[Effect] = []
        self.still_repaired: set[str] = set()
        """The rules give these terms the very values whose fixes are undone."""
        self.audit_details: dict[str, tuple[Row, Row]] = {}
        """The audit log is to say this of before and after, by key."""

    def take(self, order: Order, version: Version, program: Program, *, has_copies: bool) -> None:
        """Add an order's rulings. One that does not apply leaves nothing behind."""
        made, ended, effects = len(self.made), len(self.ended), len(self.effects)
        try:
            order.refuse_unless_meant(version, program)
            self.audit_details[order.key] = self._rule(order, version, program)
        except NotApplicableError:
            del self.made[made:], self.ended[ended:], self.effects[effects:]
            raise
        for ruling in self.made[made:]:
            ruling.setdefault("whole", version.facts[DIGEST] if has_copies else None)

    def end_for_vanished(self, order: Order) -> None:
        """End an undone decision for a vanished record, which must not meet it if it comes back."""
        if order.decision is not None:
            self._end(order.key, lambda ruling: ruling["decision"] == order.decision)

    def bind_waivers(self, found: Mapping[str, int]) -> None:
        """Give the new waivers their values' digests, by id. They take the place of like ones."""
        for new in (each for each in self.made if each["id"] in found):
            new["sent"] = found[new["id"]]
            self._end(new[KEY], partial(_is_like, new))

    def _rule(self, order: Order, version: Version, program: Program) -> tuple[Row, Row]:
        before: Row = {}
        after: Row = {}
        if order.values:
            before["values"], after["values"] = self._fix(order, version, program)
        match order.cause:
            case Cause.WAIVED:
                waived = self._waive(order, version, program, after.get("values", ()))
                after |= {"waived": waived, "until": order.until}
                after |= {"any_value": True} if order.any_value else {}
            case Cause.DISCARDED:
                self._require_feeds_steward("discard")
                self._end(order.key, partial(_is, RulingKind.DISCARD, ""))
                self._make(order, RulingKind.DISCARD, "", sent=version.facts[DIGEST])
                failing = {each.check: each.terms for each in version.findings} or {"": []}
                self.effects += [Effect.on("discard", c, version, t) for c, t in failing.items()]
            case Cause.UNDONE:
                before["rulings"] = self._undo(order, version, program)
            case Cause.DISCARD_ENDED:
                self._end(order.key, partial(_is, RulingKind.DISCARD, ""))
            case Cause.WAIVER_ENDED:
                ended = self._end(order.key, lambda ruling: 0 < (ruling["until"] or 0) <= self._now)
                before["waived"] = [ruling["name"] for ruling in ended]
        return before, after

    def _fix(self, order: Order, version: Version, program: Program) -> tuple[Row, Row]:
        self._require_fixer()
        before, after, spared, made = {}, {}, [], len(self.made)
        failing = {name_key(term) for finding in version.findings for term in finding.terms}
        for written, given in order.values.items():
            term, value = term_meant(written, version.values, program), given or None
            current, fails = version.values.get(term), name_key(term) in failing
            if "\0" in (value or ""):
                raise FcdError(f"the value of '{term}' holds a NUL")
            if term == SURPLUS_TERM and value is not None:
                raise FcdError(f"'{SURPLUS_TERM}' can only be emptied")
            is_filled = not _is_blank(current, term, program)
            keeps = value == version.sent.get(term) and self._would_repair(version, term, program)
            has_seen = bool(order.where) and order.has_seen(term, version, program)
            if order.only and (is_filled if order.only == "empty" else not fails):
                spared.append(f"its {term} is not {order.only}")
            elif keeps and order.may_skip and not (fails or has_seen):
                spared.append(f"its {term} is repaired from that value")
            elif value == current and not (keeps and has_failed_fix(version, term)):
                spared += [f"its {term} has that value already"] if order.may_skip else []
            else:
                if order.revision is None and not has_seen:
                    _refuse_if_fixed(order, version, term)
                self._replace_fix(order, version, term, value, keeps=keeps)
                old, new = (version.masked(term, each) for each in (current, value))
                self.effects.append(Effect("fix", term, old, new, is_filled and not fails))
                before[term], after[term] = current, value
                if version.is_sensitive(term):
                    before[term], after[term] = current and MASK, value and MASK
        if spared and not after:
            raise NotApplicableError(spared[0])
        self._keep_units(order, version, program, after.keys(), made)
        return before, after

    def _keep_units(
        self, order: Order, version: Version, program: Program, fixed: Collection[str], made: int
    ) -> None:
        """Let a new value be in the unit that the steward sees, and not in the one that was sent.

        The terms that were converted with it are fixed as they are shown. These fixes are right
        only together, so they hold for this very record alone.
        """
        for terms in _converted_together(version, program):
            new = [each for each in self.made[made:] if each["name"] in terms]
            if all(each["value"] == version.sent.get(each["name"]) for each in new):
                continue  # nothing is set, or the conversion is undone
            for term in (each for each in terms if each not in fixed):
                self._replace_fix(order, version, term, version.values.get(term), keeps=False)
            for ruling in (each for each in self.made[made:] if each["name"] in terms):
                ruling["whole"] = version.facts[DIGEST]

    def _would_repair(self, version: Version, term: str, program: Program) -> bool:
        """Tell whether cleaning touches what was sent. Only then does it take a fix to keep it."""
        if program.cleaner is None:
            return False
        if term in repaired_in(version) or has_failed_fix(version, term):
            return True
        return self._repairs.value_of(version, term, program) != version.sent.get(term)

    def _replace_fix(
        self, order: Order, version: Version, term: str, value: str | None, *, keeps: bool
    ) -> None:
        self._end(order.key, partial(_is, RulingKind.FIX, term))
        if value != (sent := version.sent.get(term)) or keeps:
            self._make(order, RulingKind.FIX, term, sent=self._digest_of(sent), value=value)

    def _waive(
        self, order: Order, version: Version, program: Program, fixed: Collection[str]
    ) -> list[str]:
        self._require_feeds_steward("waive")
        if order.until is None or (until := microseconds(order.until)) <= self._now:
            raise FcdError("a waiver needs an end that lies in the future")
        blocking = [each for each in version.findings if each.severity != "warn"]
        failing = [each for each in blocking if each.column not in fixed]
        earlier = [each["name"] for each in self._in_force[order.key] if each["until"]]
        known = {name_key(each): each for each in (*(each.check for each in failing), *earlier)}
        by_id, waived = {check.id: check for check in program.checks}, []
        wanted = order.checks or [each.check for each in failing if order.is_on_term(each, program)]
        if order.term and not wanted:
            raise NotApplicableError(f"no check on {order.term} holds it back")
        for written in dict.fromkeys(wanted):
            if (name := known.get(name_key(written))) is None:
                cause = f"it does not fail '{written}'"
                if order.may_skip:
                    raise NotApplicableError(cause)
                raise FcdError(cause + suggest(written, known.values()))
            if name == TOO_INCOMPLETE:
                cause = "too few of its terms are filled, which is no check to waive"
                raise NotApplicableError(cause)
            if name not in by_id:
                raise NotApplicableError(f"today's rules have no check '{name}'; recheck it")
            self._refuse_anothers_check(name, program)
            terms = stored_rulings.terms_text(by_id[name], program)
            value = stored_rulings.ANY_VALUE if order.any_value else terms
            self._make(order, RulingKind.WAIVER, name, until=until, value=value)
            self.effects.append(Effect.on("waiver", name, version, json.loads(terms)))
            waived.append(name)
        return waived

    def _refuse_anothers_check(self, check: str, program: Program) -> None:
        if self._feed.source_organization == self._feed.destination_organization:
            return
        for side in program.sides:
            is_theirs = any(each.id == check for each in side.view.checks)
            owner = owner_of(self._feed, side.party.role)
            if is_theirs and not self._caller.may_see(owner):
                raise ForbiddenError(f"'{check}' is a check of '{owner}', so you cannot waive it")

    def _undo(self, order: Order, version: Version, program: Program) -> list[str]:
        """End rulings, and restore those that they replaced, unless a later one has their place."""
        ended = self._end(order.key, lambda ruling: order.decision in (None, ruling["decision"]))
        staying = [each for each in self._in_force[order.key] if each not in ended]
        restored = [
            old
            for old in self._replaced[order.key]
            if not any(_is_like(old, each) for each in staying)
            and (old["until"] or math.inf) > self._now
        ]
        touched = dict.fromkeys((each["kind"], each["name"]) for each in (*ended, *restored))
        if order.decision and all(kind == RulingKind.FIX for kind, _ in touched):
            self._require_fixer()
        else:
            self._require_feeds_steward("undo")
        if not touched:
            if order.decision:
                raise NotApplicableError("the decision is no longer in force for it")
            raise NotApplicableError("no fix, waiver or discard is in force for it")
        own = {"author": self._caller.title, "made_at": self._now, "decision": self.id}
        for old in restored:
            self.made.append({**old, **own, "id": new_id(), "ended_at": IN_FORCE, "ended_by": None})
        for kind, name in touched:
            if kind != RulingKind.FIX:
                self.effects.append(Effect("undo", f"{kind} {name}".strip()))
                continue
            unfixed = self._repairs.value_of(version, name, program)
            earlier = (old["value"] for old in restored if _is(RulingKind.FIX, name, old))
            values = version.values.get(name), next(earlier, unfixed)
            if values[0] == values[1] == unfixed != version.sent.get(name):
                self.still_repaired.add(name)
            before, after = (version.masked(name, each) for each in values)
            self.effects.append(Effect("fix", name, before, after))
        return [f"{ruling['kind']} {ruling['name']}".strip() for ruling in ended]

    def _require_fixer(self) -> None:
        if not self._caller.may_see(self._feed.source_organization):
            self._require_feeds_steward("fix")

    def _require_feeds_steward(self, verb: str) -> None:
        feed = self._feed
        if not self._caller.may_see(feed.organization):
            raise ForbiddenError(f"only the stewards of '{feed.organization}' {verb} in this feed")

    def _end(self, key: str, is_meant: Callable[[Row], bool]) -> list[Row]:
        ended = list(filter(is_meant, self._in_force[key]))
        self.ended += [ruling["id"] for ruling in ended]
        return ended

    def _make(self, order: Order, kind: RulingKind, name: str, **facts: Any) -> None:
        if kind is not RulingKind.FIX and not (order.reason or "").strip():
            raise FcdError(f"a {kind} needs a reason")
        ruling = {"id": new_id(), "feed": self._feed.name, KEY: order.key, "kind": kind.value}
        ruling |= {"name": name, "author": self._caller.title, "decision": self.id}
        times = {"made_at": self._now, "until": None, "ended_at": IN_FORCE, "ended_by": None}
        blank = {"reason": order.reason, "sent": None, "value": None, "is_duplicate": False}
        self.made.append(ruling | times | blank | facts)


def _converted_together(version: Version, program: Program) -> Iterator[list[str]]:
    """Yield the terms that share a unit term, where that is shown otherwise than it was sent."""
    if (cleaner := program.cleaner) is None:
        return
    for columns in cleaner.converted:
        units = (c.name for c in columns if not any(r.term.measure for r in cleaner.rules[c]))
        if any(version.sent.get(each) not in (None, version.values.get(each)) for each in units):
            yield [column.name for column in columns]


def _refuse_if_fixed(order: Order, version: Version, term: str) -> None:
    if earlier := version.fixes.get(term):
        cause = f"{earlier.author} has fixed '{term}' already"
        how = "choose its case" if order.may_skip else f"give revision {version.number}"
        raise NotApplicableError(f"{cause}; to replace that, {how}")


def _by_key(rulings: Iterable[Row]) -> dict[str, list[Row]]:
    found = defaultdict(list)
    for ruling in rulings:
        found[ruling[KEY]].append(ruling)
    return found


def _is(kind: RulingKind, name: str, ruling: Row) -> bool:
    return bool(ruling["kind"] == kind and name_key(ruling["name"]) == name_key(name))


def _is_like(one: Row, other: Row) -> bool:
    """Tell whether only one of the two can be in force. Waivers of two values both can."""
    if not _is(one["kind"], one["name"], other):
        return False
    is_for_any = stored_rulings.ANY_VALUE in (one["value"], other["value"])
    return one["kind"] != RulingKind.WAIVER or is_for_any or one["sent"] == other["sent"]


def _is_blank(value: str | None, term: str, program: Program) -> bool:
    """Tell whether a value is empty, or one of the rules' spellings of "no value"."""
    if not (text := clean_text(value or "")):
        return True
    columns = [column for column in program.shape.columns if column.name == term]
    scopes = [side.scope for side in program.sides]
    return any(text in s.missing_of(s.naming.name_of(c)) for s in scopes for c in columns)
