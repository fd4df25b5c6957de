"""Terms that come in one message mean different things, so they are never offered one concept."""

from collections.abc import Callable, Collection, Sequence
from functools import cache, partial
from typing import NamedTuple

from sqlmodel import Session, col, select

from fcd.values.text import name_key
from fcd_dictionary.tables import Term
from fcd_dictionary.terms.likeness import similarity
from fcd_dictionary.terms.search import LikelyConcept
from fcd_runtime.storage.bulk import among


class SentTogether(NamedTuple):
    """These are the columns of one message, and the vocabularies that give them concepts."""

    names: tuple[str, ...]
    vocabularies: tuple[str, ...]


FindSent = Callable[[Session, str], Collection[SentTogether]]
"""It finds the recent messages that use a vocabulary."""


class Companions:
    """It tells, for one session, which concepts are left for a term by those sent with it."""

    def __init__(self, session: Session, recent: FindSent) -> None:
        self._session = session
        self._recent = cache(partial(recent, session))
        self._meanings = cache(self._find_meanings)

    def taken(self, vocabulary: str, term: str) -> set[str]:
        """Find the concepts that the other columns of the term's messages have."""
        return {
            concept
            for sent in self._holding(vocabulary, term)
            for name, concept in self._meanings(sent).items()
            if name != name_key(term)
        }

    def offered(
        self, vocabulary: str, term: str, likely: Sequence[LikelyConcept]
    ) -> list[LikelyConcept]:
        """Leave out the concepts that are taken, or that another unknown column is more like."""
        taken = self.taken(vocabulary, term) if likely else set()
        free = [each for each in likely if each.identifier not in taken]
        return [each for each in free if self._is_nearest(vocabulary, term, each.identifier)]

    def _is_nearest(self, vocabulary: str, term: str, concept: str) -> bool:
        """Among equals, the first column is."""
        known = self._session.exec(select(Term.term).filter_by(identifier=concept)).all()

        def likeness(name: str) -> float:
            return max(similarity(name, each) for each in known)

        for sent in self._holding(vocabulary, term):
            meanings, own = self._meanings(sent), name_key(term)
            rivals = [n for n in sent.names if name_key(n) == own or name_key(n) not in meanings]
            if name_key(max(rivals, key=likeness)) != own:
                return False
        return True

    def _holding(self, vocabulary: str, term: str) -> list[SentTogether]:
        own = name_key(term)
        return [sent for sent in self._recent(vocabulary) if own in map(name_key, sent.names)]

    def _find_meanings(self, sent: SentTogether) -> dict[str, str]:
        """As in encoding, the first vocabulary that knows a name gives its concept."""
        names = [name_key(name) for name in sent.names if "\0" not in name]
        named = select(Term.folded, Term.identifier).where(
            col(Term.active), among(self._session, Term.folded, names)
        )
        return {
            name: concept
            for vocabulary in reversed(sent.vocabularies)
            for name, concept in self._session.exec(named.filter_by(vocabulary=vocabulary))
        }
