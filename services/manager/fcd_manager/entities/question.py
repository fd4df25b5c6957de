"""An application asks which entities are like a record, before it creates one. Nothing is stored.

The record is compared as if it had come in a message.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel

from fcd.errors import BusyError, ConflictError, ForbiddenError, InputError, LimitError, some_of
from fcd.lexicon import value_map
from fcd.matching.evidence import Agreement, Outcome, in_words
from fcd.matching.pairs import Comparer, Scored
from fcd.matching.records import forms_of, value_key
from fcd.matching.spelling import folded
from fcd.values.text import clean_text, json_array, name_key
from fcd_manager.access.tables import Application
from fcd_manager.entities.showing.entities import views_of_records
from fcd_manager.entities.showing.masking import SetMasking, shown_to
from fcd_manager.entities.showing.views import EvidenceView, GoldenView
from fcd_manager.entities.storage import records
from fcd_manager.entities.storage.stored_sets import StoredSet
from fcd_manager.entities.storage.terms import Translation
from fcd_manager.entities.updating.questions_first import asking
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import Feed
from fcd_runtime.callers import Caller, Right
from fcd_runtime.storage.database import Database

Value = str | int | float | bool | None
Asked = Mapping[str, Value | list[str]]

_MOST_TERMS, _LONGEST_VALUE = 2000, 10_000
_SURROGATE = re.compile("[\ud800-\udfff]")


class Likeness(GoldenView):
    outcome: Literal["same", "unsure"]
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
    with asking(), shown_to(database, store, caller, name, reveal=reveal) as masking:
        stored = masking.stored
        feeds = _feeds_seen(stored, caller)
        if not stored.is_indexed:
            if stored.state.problem:
                raise ConflictError(f"the set '{name}' cannot match: {stored.state.problem}")
            if stored.state.records or stored.state.edition != stored.state.matched_edition:
                raise BusyError(f"the set '{name}' is being matched; try again", retry_after=5)
            texts = [_SURROGATE.sub("", each) for each in _texts_in(*record.values())]
            _refuse_blank(folded(pl.Series(texts, dtype=pl.String)))
            return Answer(entities=[], ignored={})
        content, ignored = _in_sets_terms(masking, caller, record)
        found = [_within(each, feeds) for each in _likenesses(masking, content, limit)]
        return Answer(entities=found, ignored=ignored)


def _feeds_seen(stored: StoredSet, caller: Caller) -> set[str]:
    """An application without a role sees only the feeds that it sends or gets, and needs one."""
    if caller.right >= Right.VIEWER:
        return set(stored.feeds)
    feeds = (stored.session.get_one(Feed, name) for name in stored.feeds)
    if not (own := {each.name for each in feeds if caller.name in (each.source, each.destination)}):
        cause = f"'{caller.name}' neither sends nor gets the records of any feed in the set"
        raise ForbiddenError(f"{cause}, so it needs a role to ask")
    return own


def _within(found: Likeness, feeds: set[str]) -> Likeness:
    """Of an entity that has records of other feeds, tell neither their keys nor their values."""
    keys = [key for key in found.keys if key.feed in feeds]
    if len(keys) == len(found.keys):
        return found
    left: dict[str, Any] = {"keys": keys, "golden": {}}
    if all(key.number != found.record for key in keys):
        left |= {"evidence": [], "explanation": "it is like a record of another feed"}
    return found.model_copy(update=left)


def _in_sets_terms(
    masking: SetMasking, caller: Caller, record: Asked
) -> tuple[str, dict[str, str]]:
    """Give the record's content, and the terms that are left out of it."""
    stored, terms = masking.stored, masking.stored.terms
    if len(record) > _MOST_TERMS:
        raise LimitError(f"the record has more than {_MOST_TERMS:,} terms")
    if any(map(_SURROGATE.search, record)):
        raise InputError("a term of the record is no valid Unicode")
    is_application = caller.kind == "application"
    own = stored.session.get_one(Application, caller.name).vocabulary if is_application else None
    translation = Translation.of(stored.session, list(record), own, stored.given.vocabulary)
    compared: dict[int, str | None] = {}
    for term in stored.settings.terms:
        keys = set(map(name_key, term.names))
        positions = [at for at, name in enumerate(terms.names) if name_key(name) in keys]
        is_secret = not masking.reveals and any(f"c{at}" in masking.sensitive for at in positions)
        compared |= dict.fromkeys(positions, "it is sensitive" if is_secret else None)
    values: dict[int, str | None] = {}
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
            values[at] = _as_text(name, value, translation, concept)
    if not values:
        names = [terms.names[at] for at, reason in compared.items() if reason is None]
        raise InputError(f"the record has no term that is compared, such as {some_of(names, 5)}")
    return json.dumps({f"c{at}": text for at, text in values.items()}), ignored


def _as_text(
    name: str, value: Value | list[str], translation: Translation, concept: str | None
) -> str | None:
    own = _texts_in(value)
    if len(whole := "".join(own)) > _LONGEST_VALUE:
        raise LimitError(f"the value of '{name}' has more than {_LONGEST_VALUE:,} characters")
    if _SURROGATE.search(whole):
        raise InputError(f"the value of '{name}' is no valid Unicode")
    changes = value_map(translation.source, translation.target, concept)
    own = [changes.get(clean_text(each), each) for each in own]
    return json_array(own) if own[1:] else next(iter(own), None)


def _texts_in(*values: Value | list[str]) -> list[str]:
    flat = (each for value in values for each in (value if isinstance(value, list) else [value]))
    return [e if isinstance(e, str) else json.dumps(e) for e in flat if e is not None]


def _refuse_blank(*spellings: pl.Series) -> None:
    """To answer that no entity is like such a record would have the application create it."""
    if not any(each.count() for each in spellings):
        raise InputError(
            "the record has nothing to compare: each of its compared terms is blank, "
            "or a placeholder such as 'N/A'"
        )


def _likenesses(masking: SetMasking, content: str, limit: int) -> list[Likeness]:
    stored, index = masking.stored, masking.stored.index()
    form = _forms_of(stored, pl.DataFrame({"feed": [""], "key": [""], "content": [content]}))
    _refuse_blank(*(form[value_key(at)] for at in range(len(stored.settings.terms))))
    near = index.candidates(form, is_new=True)["number"].to_list()
    entities = records.entities_with(stored.session, stored.name, near)
    # All of an entity's records are compared, since any of them may rule the record out.
    if (whole := stored.held("entity", entities)).is_empty():
        return []
    rows = whole.unique("form", keep="first", maintain_order=True)
    if whole["slipped"].count() and not masking.reveals:
        in_any = whole.group_by("entity").agg(pl.col("slipped").str.join(" "))
        theirs = _forms_of(stored, rows.update(in_any, on="entity"))
    else:
        theirs = records.forms_in(rows, stored.settings)
    forms = pl.concat([theirs, form], how="diagonal_relaxed", rechunk=True)
    counts = index.counts(forms, stored.state.forms, is_last_new=True)
    comparer = Comparer(forms, stored.settings, counts)
    scored = comparer.score(np.arange(rows.height), np.full(rows.height, rows.height))
    entity, best = rows["entity"].to_list(), dict[int, int]()
    for place in np.lexsort((-scored.total, -scored.score)).tolist():
        if (scored.is_same[place] or scored.is_unsure[place]) and len(best) < limit:
            best.setdefault(entity[place], place)
    if not best:
        return []
    views = views_of_records(masking, whole.filter(pl.col("entity").is_in(list(best))))
    shown = {each.id: each for each in views}
    return [_likeness(shown[each], comparer, scored, at, rows) for each, at in best.items()]


def _forms_of(stored: StoredSet, rows: pl.DataFrame) -> pl.DataFrame:
    """Spell records without the values that have slipped, so that none can be guessed."""
    found = records.as_records(rows, stored.terms_for(stored.settings))
    if "slipped" in rows:
        names = rows["slipped"].fill_null("").str.split(" ")
        columns = filter(None, names.explode().unique())
        blanked = (pl.when(~names.list.contains(name)).then(name).alias(name) for name in columns)
        found = replace(found, frame=found.frame.with_columns(blanked))
    return forms_of(found, stored.settings)


def _likeness(
    entity: GoldenView, comparer: Comparer, scored: Scored, place: int, rows: pl.DataFrame
) -> Likeness:
    evidence = [e for e in comparer.evidence(scored, place) if e.agreement is not Agreement.BLANK]
    is_ruled_out = scored.is_apart[rows["entity"].to_numpy() == entity.id].any()
    return Likeness(
        **vars(entity),
        outcome="same" if scored.outcome(place) is Outcome.SAME and not is_ruled_out else "unsure",
        score=scored.score[place],
        record=rows["number"][place],
        evidence=list(map(EvidenceView.of, evidence)),
        explanation=in_words(evidence),
    )
