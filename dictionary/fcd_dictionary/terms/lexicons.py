"""A plan gets its lexicons here: the parts of the vocabularies that its message touches."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from sqlmodel import Session, col, select

from fcd.lexicon import Lexicon, owner_of
from fcd.scoring.plan import Plan
from fcd.scoring.program import terms_of
from fcd.values.text import clean_text, name_key
from fcd_dictionary.terms.tables import Concept, Term, ValueMapping, Vocabulary, without_nul
from fcd_runtime.storage.bulk import among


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
        match = party.rules.match
        for vocabulary in filter(None, [own, receiver.vocabulary if receiver else None]):
            used[vocabulary].update(terms_of(party), match.names if match else ())
    concepts = {each for name, terms in used.items() for each in _concepts(session, name, terms)}
    # A column may be named by its concept's identifier itself.
    is_named = among(session, Concept.identifier, without_nul(map(clean_text, names)))
    by_identifier = select(Concept.identifier).where(col(Concept.active), is_named)
    identifiers = session.exec(by_identifier).all()

    def lexicon(choice: VocabularyChoice) -> Lexicon:
        return _lexicon(session, choice, {*concepts, *identifiers}, identifiers)

    named = sorted({party.rules.vocabulary for party in plan.parties if party.rules.vocabulary})
    return replace(
        plan,
        sender=lexicon(sender) if sender else None,
        receiver=lexicon(receiver) if receiver else None,
        lexicons={name: lexicon(VocabularyChoice(name)) for name in named},
    )


def _concepts(session: Session, vocabulary: str, terms: Iterable[str]) -> Sequence[str]:
    folded = without_nul(name_key(name) for term in terms for name in (term, owner_of(term)))
    named = select(Term.identifier).where(among(session, Term.folded, folded))
    return session.exec(named.filter_by(vocabulary=vocabulary)).all()


def _lexicon(
    session: Session,
    choice: VocabularyChoice,
    concepts: Collection[str],
    identifiers: Sequence[str],
) -> Lexicon:
    vocabulary = session.get_one(Vocabulary, choice.vocabulary)
    terms = select(Term, Concept.active).join(Concept).where(Term.vocabulary == vocabulary.name)
    mappings = select(ValueMapping).where(ValueMapping.vocabulary == vocabulary.name)
    active: list[Term] = []
    inactive: dict[str, str] = {}
    values: dict[str, dict[str, str]] = {}
    for term, is_active in session.exec(terms.where(among(session, Term.identifier, concepts))):
        if term.active and is_active:
            active.append(term)
        else:
            inactive[term.folded] = term.identifier
    chosen = mappings.where(among(session, ValueMapping.identifier, concepts))
    for each in session.exec(chosen.order_by(col(ValueMapping.position))):
        values.setdefault(each.identifier, {})[each.value] = each.shared_value

    def rank(term: Term) -> tuple[bool, bool, bool, str, str]:
        is_foreign = term.language != choice.language, term.language != vocabulary.language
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
