"""A value's story tells its origin, what was done to it, and the checks that it met.

Failures are stored. Which checks passed and which did not apply is found by a replay, with the
plan and the clock of that time.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, partial

import polars as pl
from sqlmodel import Session

from fcd.cleaning.columns import RULE, SAFETY, beside
from fcd.errors import FcdError, NotFoundError, suggest
from fcd.lexicon import Lexicon, term_in, value_map
from fcd.rules.model import Party, Role
from fcd.scoring.check import Check
from fcd.scoring.outputs import Output
from fcd.scoring.rulings import RulingKind
from fcd.scoring.sensitive import MASK
from fcd.tables.table import ACCURACY, COMPLETENESS, ROW, Column
from fcd.values.text import clean_text, name_key
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.history.checking.rescoring import BoundRecords
from fcd_manager.history.levels import last_snapshot
from fcd_manager.history.showing.masking import Masking
from fcd_manager.history.showing.versions import RulingView, Version
from fcd_manager.history.storage import stored_rulings, writer
from fcd_manager.history.tables import IN_FORCE, Cause, RecordState, Ruling, ValueBlock
from fcd_manager.reports.explain.explanations import (
    CheckOutcome,
    Judgement,
    Origin,
    RulesUsed,
    ValueStep,
    ValueStory,
)
from fcd_manager.results.identity import (
    KEY,
    MESSAGE,
    before_cleaning,
    key_columns,
    key_parts,
    keys_in,
    shared_key,
    text_of,
)
from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.storage.columns import microseconds, moment_at


class ValueExplainer:
    def __init__(
        self,
        masking: Masking,
        versions: Sequence[Version],
        blocks: Mapping[int, ValueBlock],
        rulings: Sequence[Ruling],
        as_of: datetime,
        plan: str | None = None,
    ) -> None:
        """Explain the latest version under the plan that judged it, or else under this one."""
        store, session, feed = masking.store, masking.session, masking.feed
        self._versions = [each for each in versions if each.facts["state"] != RecordState.VANISHED]
        self._latest = latest = (self._versions or versions)[-1]
        self._sent = [
            (each, {name_key(name): text for name, text in each.sent.items()})
            for each in self._versions or [latest]
        ]
        self._message = cache(partial(_message_with_columns, session))
        block, clock = blocks[latest.facts["block"]], moment_at(latest.facts["at"])
        judged_by, rule_version = block.plan, block.rule_version
        message_id = latest.facts[MESSAGE] if block.cause == Cause.SENT else None
        # A later snapshot that changed nothing has checked the record all the same.
        has_vanished = versions[-1] is not latest
        until = moment_at(versions[-1].facts["at"] - 1) if has_vanished else as_of
        snapshot = last_snapshot(session, feed.name, until)
        if snapshot and snapshot.first_at > clock:
            message_id, clock = snapshot.message_id, snapshot.first_at
            judged_by = self._message(message_id)[1].plan
            rule_version = snapshot.rule_version
        self._waivers = {each.name: each for each in rulings if _waives_at(each, clock)}
        self._program = store.program_as_sent(plan or judged_by, latest.stored.shape)
        scored = self._replayed(clock).scored(store)
        self._frame, self._records = scored.frame, scored.records
        self._uncleaned = before_cleaning(self._frame, self._program.shape)
        self._outcomes = self._frame.row(0, named=True)
        self.judgement = Judgement(
            at=clock,
            message_id=message_id,
            rules=[_rules_used(party, rule_version) for party in self._program.plan.parties],
            completeness=self._records[COMPLETENESS][0],
            accuracy=self._records[ACCURACY][0],
        )
        # A record that has followed its key to another spelling has not been judged again.
        self._key_stories: dict[str, ValueStory] = {}
        keyed_by = None if plan else writer.last_plan(session, feed.name)
        if keyed_by and keyed_by != judged_by and not self._spells_key():
            with suppress(FcdError):  # other rules may not fit these columns
                other = ValueExplainer(masking, versions, blocks, rulings, as_of, keyed_by)
                self._key_stories = other._stories_of_key() if other._spells_key() else {}

    def stories(self, term: str | None) -> list[ValueStory]:
        """Tell of every term, or of one under the sender's name, the receiver's or the rules'."""
        stories = [*map(self._story, self._program.outputs), *self._absent_terms()]
        stories = [self._key_stories.get(story.term, story) for story in stories]
        if term is None:
            return stories
        concepts = {side.scope.naming.concept_of(term) for side in self._program.sides} - {None}
        for story in stories:
            names = {name_key(each) for each in (story.term, *(s.term or "" for s in story.steps))}
            if name_key(term) in names or any(step.term in concepts for step in story.steps):
                return [story]
        known = [story.term for story in stories]
        raise NotFoundError(f"the record has no term '{term}'{suggest(term, known)}")

    def _spells_key(self) -> bool:
        """Tell whether the replay gives the record the key under which history has it."""
        return shared_key(self._latest.key) in keys_in(self._program, self._frame)

    def _stories_of_key(self) -> dict[str, ValueStory]:
        program = self._program
        parts = key_parts(program) | {c.key for c in key_columns(program.plan, program.columns)}
        own = (output for output in program.outputs if output.column.key in parts)
        return {output.column.name: self._story(output) for output in own}

    def _replayed(self, clock: datetime) -> BoundRecords:
        latest, stored = self._latest, self._latest.stored
        own = stored.records.filter(pl.col(KEY) == latest.key, pl.col("number") == latest.number)
        rows = [each.model_dump() for each in (*latest.fixes.values(), *self._waivers.values())]
        in_force = pl.DataFrame(rows, schema=stored_rulings.SCHEMA)
        shape, rulings = stored_rulings.applying(in_force, own, stored.shape, microseconds(clock))
        return BoundRecords.of(self._program, shape, own, rulings, clock)

    def _story(self, output: Output) -> ValueStory:
        column, latest = output.column, self._latest
        value = self._records[column.key].to_frame().select(text_of(column)).item()
        identity: object = column.key
        steps, origin = [], None
        if column in self._program.shape.columns:
            origin = self._origin(column.name)
            frames = self._uncleaned, self._frame
            fixed, given = (each.select(text_of(column)).item() for each in frames)
            shown, before = (latest.masked(column.name, each) for each in (value, given))
            fixed = latest.masked(column.name, fixed)
            if fix := latest.fixes.get(column.name):
                sent = latest.masked(column.name, latest.sent[column.name])
                step = ValueStep(kind="fix", before=sent, after=fixed, author=fix.author)
                step.at, step.reason = moment_at(fix.made_at), fix.reason
                steps.append(step)
            if rule := self._outcomes.get(beside(column, RULE)):
                step = ValueStep(kind="repair", before=fixed, after=before, at=self.judgement.at)
                step.rule, step.safety = rule, self._outcomes[beside(column, SAFETY)]
                steps.append(step)
            if given != value:
                steps.append(ValueStep(kind="normalize", before=before, after=shown))
        else:
            identity, step = self._derivation(output, value)
            steps, shown = [step], step.after
        steps += self._translations(output, shown)
        checks = self._checks_on(identity)
        return ValueStory(term=column.name, value=shown, origin=origin, steps=steps, checks=checks)

    def _origin(self, term: str) -> Origin | None:
        key, (first, sent) = name_key(term), self._sent[-1]
        for earlier, theirs in reversed(self._sent):
            if theirs.get(key) != sent.get(key):
                break
            first = earlier if key in theirs else first
        message, envelope, columns = self._message(first.facts[MESSAGE])
        if (column := columns.get(key)) is None or column.is_added:
            return None
        return Origin(
            sender=message.sender,
            organization=envelope.sender.organization,
            message_id=message.id,
            client_id=message.client_id,
            input=message.intake["input"],
            sha256=envelope.messages[0].sha256,
            at=message.accepted_at,
            row=first.facts[ROW],
            column=column.name,
            column_number=column.position + 1,
            earlier=list(envelope.messages[0].provenance),
        )

    def _derivation(self, output: Output, value: str | None) -> tuple[object, ValueStep]:
        """Give a derived term's identity, and the step that made its value."""
        program, latest = self._program, self._latest
        derived = (
            (side.scope.term(name, formula.place), formula.text())
            for side in program.sides
            for name, formula in side.party.rules.derive.items()
        )
        term, text = next(each for each in derived if each[0].original is output.value)
        sources = [column.name for column in program.shape.columns if column.key in term.sources]
        is_secret = any(map(latest.is_sensitive, sources)) or program.is_sensitive(term)
        shown = MASK if latest.must_mask(bool(value) and is_secret) else value
        return term.identity, ValueStep(kind="derive", after=shown, formula=text, sources=sources)

    def _translations(self, output: Output, value: str | None) -> Iterator[ValueStep]:
        column, receiver = output.column, self._program.plan.receiver
        if column.concept is None:
            return
        yield ValueStep(kind="encode", term=column.concept, vocabulary=_edition(output.lexicon))
        if receiver:
            changes = value_map(output.lexicon, receiver, column.concept)
            yield ValueStep(
                kind="decode",
                term=term_in(receiver, column.concept, column.name),
                vocabulary=_edition(receiver),
                before=value,
                after=value and changes.get(clean_text(value), value),
            )

    def _absent_terms(self) -> Iterator[ValueStory]:
        absent = {
            term.identity: term.label
            for check in self._program.checks
            for term in check.terms
            if term.is_absent
        }
        for identity, label in absent.items():
            checks = self._checks_on(identity)
            yield ValueStory(term=label, value=None, origin=None, steps=[], checks=checks)

    def _checks_on(self, identity: object) -> list[CheckOutcome]:
        checks = self._program.checks
        return [self._outcome(c) for c in checks if any(t.identity == identity for t in c.terms)]

    def _outcome(self, check: Check) -> CheckOutcome:
        party = next(side.party.name for side in self._program.sides if check in side.view.checks)
        told = CheckOutcome(id=check.id, outcome="passed", party=party)
        finding = next((each for each in self._latest.findings if each.check == check.id), None)
        held = self._outcomes[check.column]
        if finding:
            told.outcome, told.reason = "failed", finding.message
        elif check.id in self._waivers and (check.grouping or not held):
            told.outcome, told.waiver = "waived", RulingView.of(self._waivers[check.id])
        elif held is None:
            told.outcome = "not applicable"
        return told


def _rules_used(party: Party, version: int | None) -> RulesUsed:
    return RulesUsed(
        party=party.name,
        role=party.role,
        name=party.rules.name,
        version=version if party.role is Role.FEED else None,
        fingerprint=party.rules.fingerprint,
    )


def _message_with_columns(
    session: Session, message_id: str
) -> tuple[StoredMessage, Envelope, dict[str, Column]]:
    message = session.get_one(StoredMessage, message_id)
    envelope = Envelope.from_json(message.envelope)
    return message, envelope, {name_key(column.name): column for column in envelope.shape.columns}


def _waives_at(ruling: Ruling, clock: datetime) -> bool:
    moment = microseconds(clock)
    has_ended = ruling.ended_at != IN_FORCE and ruling.ended_at <= moment
    is_due = ruling.made_at <= moment < (ruling.until or 0)
    return ruling.kind == RulingKind.WAIVER and is_due and not has_ended


def _edition(lexicon: Lexicon | None) -> str | None:
    return lexicon.edition if lexicon else None
