"""Vocabularies map their own values to shared ones."""

from pydantic import BaseModel
from sqlmodel import Session, col, select

from fcd.errors import NotFoundError
from fcd.values.text import clean_text
from fcd_dictionary.terms.tables import ValueMapping
from fcd_dictionary.terms.terms import find_term, names_of
from fcd_dictionary.terms.vocabularies import find_vocabulary, mark_changed, visible_names
from fcd_runtime.callers import Caller
from fcd_runtime.storage.pages import Page, Paging


class ValueView(BaseModel):
    vocabulary: str
    identifier: str
    term: str
    value: str
    shared_value: str


def list_values(
    session: Session, caller: Caller, /, paging: Paging, **only: str
) -> Page[ValueView]:
    """List the values of the vocabulary or identifier in `only`, each concept's in their order."""
    own = select(ValueMapping).where(col(ValueMapping.vocabulary).in_(visible_names(caller)))
    keys = [ValueMapping.vocabulary, ValueMapping.identifier, ValueMapping.position]
    page = paging.of(session, own.filter_by(**only), keys, lambda row: row)
    names = names_of(session, caller, {row.identifier for row in page.items})
    views = [
        ValueView(
            **row.model_dump(), term=names[row.identifier].get(row.vocabulary, row.identifier)
        )
        for row in page.items
    ]
    return Page(items=views, next=page.next)


def unmap_value(session: Session, caller: Caller, vocabulary: str, text: str, value: str) -> None:
    identifier = find_term(session, caller, vocabulary, text)[0].identifier
    remove_value(session, caller, vocabulary, identifier, value)


def remove_value(
    session: Session, caller: Caller, vocabulary: str, identifier: str, value: str
) -> None:
    find_vocabulary(session, caller, vocabulary)
    mapping = session.get(ValueMapping, (vocabulary, identifier, clean_text(value)))
    if mapping is None:
        raise NotFoundError(f"'{vocabulary}' maps no value '{value}' of {identifier}")
    session.delete(mapping)
    mark_changed(session, [vocabulary])
