"""A plan gets its lexicons here: the parts of the vocabularies that its message touches."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from sqlmodel import Session, col, select

from fcd.lexicon import Lexicon, owner_of
from fcd.scoring.plan import Plan
from fcd.scoring.program import terms_of
from fcd.values.text import clean_text, name_key
from fcd_dictionary.terms.tables import Concept, Term, ValueMapping, Vocabulary

_KEYS_IN_A_QUERY = 5000


@dataclass(frozen=True)
class VocabularyChoice:
    """An application chooses a vocabulary, and the language in which it wants the terms."""

    vocabulary: str
    language: str | None = None


def with_lexicons(
    session: Session,
    plan: Plan,
    names: Collection[str],
    sender: VocabularyChoice | None,
    receiver: VocabularyChoice | None,
    receivers_names: Collection[str] = (),
) -> Plan:
    """Add the lexicons for the sender's `names`. Every vocabulary, the rules' too, must exist."""
    used: dict[str, set[str]] = defaultdict(set)
    if sender:
        used[sender.vocabulary].update(names)
    if receiver:
        used[receiver.vocabulary].update(names, receivers_names)
    for party in plan.parties:
        own = party.rules.vocabulary or (sender.vocabulary if sender else None)
        for vocabulary in filter(None, [own, receiver.vocabulary if receiver else None]):
            used[vocabulary].update(terms_of(party))
    concepts = {each for name, terms in used.items() for each in _concepts(session, name, terms)}
    # A column may be named by its concept's identifier itself.
    by_identifier = select(Concept.identifier).where(col(Concept.active))
    identifiers = [
        identifier
        for chunk in _chunks(map(clean_text, names))
        for identifier in session.exec(by_identifier.where(col(Concept.identifier).in_(chunk)))
    ]

    def lexicon(speaker: VocabularyChoice) -> Lexicon:
        return _lexicon(session, speaker, {*concepts, *identifiers}, identifiers)

    named = sorted({party.rules.vocabulary for party in plan.parties if party.rules.vocabulary})
    return replace(
        plan,
        sender=lexicon(sender) if sender else None,
        receiver=lexicon(receiver) if receiver else None,
        lexicons={name: lexicon(VocabularyChoice(name)) for name in named},
    )


def _concepts(session: Session, vocabulary: str, terms: Iterable[str]) -> list[str]:
    query = select(Term.identifier).where(Term.vocabulary == vocabulary)
    with_owners = (name for term in terms for name in (term, owner_of(term)))
    return [
        identifier
        for chunk in _chunks(map(name_key, with_owners))
        for identifier in session.exec(query.where(col(Term.folded).in_(chunk)))
    ]


def _lexicon(
    session: Session,
    speaker: VocabularyChoice,
    concepts: Collection[str],
    identifiers: Sequence[str],
) -> Lexicon:
    vocabulary = session.get_one(Vocabulary, speaker.vocabulary)
    terms = select(Term, Concept.active).join(Concept).where(Term.vocabulary == vocabulary.name)
    mappings = select(ValueMapping).where(ValueMapping.vocabulary == vocabulary.name)
    active: list[Term] = []
    inactive: dict[str, str] = {}
    values: dict[str, dict[str, str]] = {}
    for chunk in _chunks(concepts):
        for term, concept_is_active in session.exec(terms.where(col(Term.identifier).in_(chunk))):
            if term.active and concept_is_active:
                active.append(term)
            else:
                inactive[term.folded] = term.identifier
        chosen = mappings.where(col(ValueMapping.identifier).in_(chunk))
        for each in session.exec(chosen.order_by(col(ValueMapping.position))):
            values.setdefault(each.identifier, {})[each.value] = each.shared_value

    def rank(term: Term) -> tuple[bool, bool, bool, str, str]:
        is_foreign = term.language != speaker.language, term.language != vocabulary.language
        return *is_foreign, not term.preferred, term.language, term.folded

    active.sort(key=rank)
    return Lexicon(
        vocabulary.name,
        vocabulary.version,
        vocabulary.strict,
        concepts={name_key(each): each for each in identifiers}
        | {term.folded: term.identifier for term in active},
        terms={term.identifier: term.term for term in reversed(active)},
        inactive=dict(sorted(inactive.items())),
        values=values,
    )


def _chunks(keys: Iterable[str]) -> list[list[str]]:
    ordered = sorted(set(keys))
    return [ordered[at : at + _KEYS_IN_A_QUERY] for at in range(0, len(ordered), _KEYS_IN_A_QUERY)]
