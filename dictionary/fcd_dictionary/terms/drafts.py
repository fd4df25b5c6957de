"""The part of a vocabulary that some entries touch, while it is being changed."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field

from sqlmodel import Session, func, select

from fcd.errors import FcdError
from fcd_dictionary.tables import Term, ValueMapping, Vocabulary
from fcd_runtime.storage.bulk import among


@dataclass
class Draft:
    vocabulary: Vocabulary
    terms: dict[str, dict[str, Term]] = field(default_factory=lambda: defaultdict(dict))
    """By folded term, then language."""
    synonyms: dict[tuple[str, str], list[Term]] = field(default_factory=lambda: defaultdict(list))
    values: dict[tuple[str, str], ValueMapping] = field(default_factory=dict)
    last_position: int = 0
    stated: dict[object, object] = field(default_factory=dict)
    """What the entries so far have said, to notice one that contradicts them."""

    def load(self, session: Session, folded: Collection[str], concepts: Collection[str]) -> None:
        """These terms and concepts, with all their synonyms and values."""
        name = self.vocabulary.name
        named = select(Term.identifier).where(among(session, Term.folded, folded))
        wanted = {*concepts, *session.exec(named.filter_by(vocabulary=name))}
        synonyms = select(Term).where(among(session, Term.identifier, wanted))
        for term in session.exec(synonyms.filter_by(vocabulary=name)):
            self.keep(term)
        mappings = select(ValueMapping).where(among(session, ValueMapping.identifier, wanted))
        for each in session.exec(mappings.filter_by(vocabulary=name)):
            self.values[each.identifier, each.value] = each
        last = select(func.max(ValueMapping.position)).filter_by(vocabulary=name)
        self.last_position = session.exec(last).one() or 0

    def keep(self, term: Term) -> None:
        self.terms[term.folded][term.language] = term
        self.synonyms[term.identifier, term.language].append(term)

    def state(self, subject: object, value: object, what: str) -> None:
        if value is not None and self.stated.setdefault(subject, value) != value:
            raise FcdError(f"an earlier line gives another {what}")
