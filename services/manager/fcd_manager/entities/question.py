"""An application asks which entities are like a record, before it creates one. Nothing is stored.

The record is compared as if it had come in a message.
"""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from pydantic import BaseModel

from fcd.errors import BusyError, ConflictError, ForbiddenError, InputError, LimitError, some_of
from fcd.matching.evidence import Agreement, Outcome, in_words
from fcd.matching.pairs import Comparer, Scored
from fcd.matching.records import Records, forms_of
from fcd_manager.access.tables import Application
from fcd_manager.entities.showing.entities import golden_views
from fcd_manager.entities.showing.masking import SetMasking, shown_to
from fcd_manager.entities.showing.views import EvidenceView, GoldenView
from fcd_manager.entities.storage import records
from fcd_manager.entities.storage.index import FormIndex
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.storage.terms import Translation
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.database import Database

Value = str | int | float | bool | None
Asked = Mapping[str, Value | list[str]]

_MOST_TERMS, _LONGEST_VALUE = 2000, 10_000
_UNSTORED = 2**32 - 1
"""The record has this number in the index, for as long as the question takes."""


class Likeness(GoldenView):
    outcome: Outcome
    score: float
    record: int
    """The evidence is about this record of the entity, which is the most alike."""
    evidence: list[EvidenceView]
    explanation: str


class Answer(BaseModel):
    entities: list[Likeness]
    """The likeliest comes first. Those that are different are left out."""
    ignored: dict[str, str]
    """These terms of the record were not compared, each for this reason."""


def entities_like(
    database: Database,
    store: RecordStore,
    caller: Caller,
    name: str,
    record: Asked,
    *,
    limit: int = 10,
    reveal: bool = False,
) -> Answer:
    """Answer from the set as it stands. Sensitive terms count only if a steward reveals them."""
    with shown_to(database, store, caller, name, reveal=reveal) as masking:
        stored = masking.stored
        _refuse_outsider(stored, caller)
        if not stored.is_indexed:
            if stored.state.problem:
                raise ConflictError(f"the set '{name}' cannot match: {stored.state.problem}")
            if stored.state.records or stored.state.edition != stored.state.matched_edition:
                raise BusyError(f"the set '{name}' is being matched; try again", retry_after=5)
            return Answer(entities=[], ignored={})
        content, ignored = _in_sets_terms(masking, caller, record)
        return Answer(entities=_Question(masking, content).likenesses(limit), ignored=ignored)


def _refuse_outsider(stored: StoredSet, caller: Caller) -> None:
    """Let an application without a role ask only if it sends or gets all the set's records."""
    for name in stored.feeds if caller.right < Right.VIEWER else ():
        feed = stored.session.get_one(Feed, name)
        if caller.name not in (feed.source, feed.destination):
            cause = f"'{caller.name}' neither sends nor gets the records of every feed in the set"
            raise ForbiddenError(f"{cause}, so it needs a role to see them")


def _in_sets_terms(
    masking: SetMasking, caller: Caller, record: Asked
) -> tuple[str, dict[str, str]]:
    """Give the record's content, and the terms that are left out of it."""
    stored, terms = masking.stored, masking.stored.terms
    if len(record) > _MOST_TERMS:
        raise LimitError(f"the record has more than {_MOST_TERMS:,} terms")
    is_application = caller.kind == "application"
    own = stored.session.get_one(Application, caller.name).vocabulary if is_application else None
    translation = Translation.of(stored.session, list(record), own, stored.given.vocabulary)
    compared: dict[int, str | None] = {}
    for term in stored.settings.terms:
        positions = [at for at, name in enumerate(terms.names) if name in term.names]
        is_secret = not masking.reveals and any(f"c{at}" in masking.sensitive for at in positions)
        compared |= dict.fromkeys(positions, "it is sensitive" if is_secret else None)
    values: dict[int, pl.Series] = {}
    ignored = {}
    for name, value in record.items():
        concept = translation.concept_of(name)
        if (at := terms.find(name, concept, translation)) is None:
            ignored[name] = "the set has no such term"
        elif at in values:
            raise InputError(f"the record has two terms that mean '{terms.names[at]}'")
        elif reason := compared.get(at, "it is not compared"):
            ignored[name] = reason
        else:
            values[at] = translation.texts(_as_cell(name, value), concept).alias(f"c{at}")
    if not values:
        names = [terms.names[at] for at, reason in compared.items() if reason is None]
        raise InputError(f"the record has no term that is compared, such as {some_of(names, 5)}")
    return records.as_content(pl.DataFrame(list(values.values())))[0], ignored


def _as_cell(name: str, value: Value | list[str]) -> pl.Series:
    if len(str(value)) > _LONGEST_VALUE:
        raise LimitError(f"the value of '{name}' has more than {_LONGEST_VALUE:,} characters")
    try:
        if isinstance(value, list):
            return pl.Series([value], dtype=pl.List(pl.String))
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return pl.Series([None if value is None else text], dtype=pl.String)
    except (UnicodeError, TypeError) as error:
        raise InputError(f"the value of '{name}' is no valid text") from error


class _Question:
    def __init__(self, masking: SetMasking, content: str) -> None:
        self._masking, self._stored = masking, masking.stored
        self._index: FormIndex = self._stored.index()
        own = {"number": _UNSTORED, "feed": "", "key": "", "content": content, "slipped": None}
        self._form = self._forms_of(pl.DataFrame([own]))
        self._index.change(self._form, pl.Series([_UNSTORED]), pl.Series([1]))

    def likenesses(self, limit: int) -> list[Likeness]:
        stored = self._stored
        near = stored.held("number", self._index.candidates(self._form)["number"].to_list())
        # All of an entity's records are compared, since any of them may rule the record out.
        rows = stored.held("entity", near["entity"].to_list())
        if (rows := rows.unique(["entity", "form"], keep="first", maintain_order=True)).is_empty():
            return []
        forms = pl.concat([self._forms_of(rows), self._form], how="vertical_relaxed")
        counts = self._index.counts(forms, stored.state.forms + 1)
        comparer = Comparer(forms, stored.settings, counts)
        scored = comparer.score(np.arange(rows.height), np.full(rows.height, rows.height))
        entity, best = rows["entity"].to_numpy(), dict[int, int]()
        for place in np.argsort(-scored.total, kind="stable").tolist():
            if (scored.is_same[place] or scored.is_unsure[place]) and len(best) < limit:
                best.setdefault(int(entity[place]), place)
        shown = {each.id: each for each in golden_views(self._masking, best)} if best else {}
        return [
            _likeness(shown[each], comparer, scored, place, rows) for each, place in best.items()
        ]

    def _forms_of(self, rows: pl.DataFrame) -> pl.DataFrame:
        stored = self._stored
        found = records.as_records(rows, stored.terms_for(stored.settings))
        if rows["slipped"].count() and not self._masking.reveals:
            found = _without_slipped(found, rows["slipped"])
        return forms_of(found, stored.settings)


def _without_slipped(found: Records, slipped: pl.Series) -> Records:
    names = slipped.fill_null("").str.split(" ")
    columns = (name for name in names.explode().unique() if name)
    blanked = (pl.when(~names.list.contains(name)).then(name).alias(name) for name in columns)
    return replace(found, frame=found.frame.with_columns(blanked))


def _likeness(
    entity: GoldenView, comparer: Comparer, scored: Scored, place: int, rows: pl.DataFrame
) -> Likeness:
    evidence = [e for e in comparer.evidence(scored, place) if e.agreement is not Agreement.BLANK]
    is_ruled_out = scored.is_apart[rows["entity"].to_numpy() == entity.id].any()
    return Likeness(
        **vars(entity),
        outcome=Outcome.UNSURE if is_ruled_out else scored.outcome(place),
        score=scored.score[place],
        record=rows["number"][place],
        evidence=list(map(EvidenceView.of, evidence)),
        explanation=in_words(evidence),
    )
