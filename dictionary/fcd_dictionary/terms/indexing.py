"""Keeps what search and suggestions read in step with the terms."""

from collections.abc import Collection

from sqlmodel import Session, col, select

from fcd_dictionary.tables import Term, TermPage, Vocabulary
from fcd_dictionary.terms.likeness import file_terms
from fcd_dictionary.terms.term_pages import write_pages


def index_terms(session: Session, vocabulary: Vocabulary, terms: Collection[Term]) -> None:
    """For new and changed terms. The vocabulary's row must be locked."""
    write_pages(session, vocabulary.name, terms)
    file_terms(session, vocabulary.organization, (term.term for term in terms))


def index_older_terms(session: Session) -> None:
    """For a database from before there was an index."""
    unindexed = select(Vocabulary).where(col(Vocabulary.name).not_in(select(TermPage.vocabulary)))
    for vocabulary in session.exec(unindexed).all():
        terms = session.exec(select(Term).filter_by(vocabulary=vocabulary.name)).all()
        index_terms(session, vocabulary, terms)
    session.flush()
