"""A lexicon is the part of a vocabulary that a plan needs: terms, concepts and value maps."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from fcd.errors import VocabularyError
from fcd.values.text import name_key

_ATTRIBUTE = "/@"


@dataclass(frozen=True)
class Lexicon:
    vocabulary: str
    version: int = 1
    strict: bool = False
    concepts: Mapping[str, str] = field(default_factory=dict)
    """Each active term, as `name_key` gives it, maps to its concept's identifier."""
    terms: Mapping[str, str] = field(default_factory=dict)
    """Each identifier maps to its preferred term."""
    inactive: Mapping[str, str] = field(default_factory=dict)
    """These are like `concepts`, for the terms that are no longer translated."""
    values: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """Each identifier maps its own values to shared ones. The first own value is preferred."""

    @property
    def edition(self) -> str:
        return f"{self.vocabulary}@{self.version}"

    def concept_of(self, term: str) -> str | None:
        """Find the concept. An attribute without one, as `weight/@unit`, follows its term."""
        if concept := self.concepts.get(name_key(term)):
            return concept
        owner, mark, attribute = name_key(term).rpartition(_ATTRIBUTE)
        concept = self.concepts.get(owner) if mark else None
        return concept and concept + mark + attribute

    def term_for(self, concept: str) -> str | None:
        if term := self.terms.get(concept):
            return term
        owner, mark, attribute = concept.rpartition(_ATTRIBUTE)
        term = self.terms.get(owner) if mark else None
        return term and term + mark + attribute

    def gap_for(self, term: str) -> "Gap":
        """Describe a term that has no concept here."""
        kind = GapKind.INACTIVE if name_key(term) in self.inactive else GapKind.UNKNOWN
        return Gap(self.vocabulary, term, kind)


def term_in(target: Lexicon | None, concept: str | None, own_name: str) -> str:
    """Give the target's term for the concept, or the own name if it has none."""
    return (target.term_for(concept) if target and concept else None) or own_name


def value_map(
    source: Lexicon | None, target: Lexicon | None, concept: str | None
) -> dict[str, str]:
    """Map the values that change on their way from one vocabulary to another."""
    of_source, of_target = _shared_values(source, target, concept)
    preferred: dict[str, str] = {}
    for own, shared in of_target.items():
        preferred.setdefault(shared, own)
    both = preferred | {own: preferred.get(shared, shared) for own, shared in of_source.items()}
    return {before: after for before, after in both.items() if before != after}


def spellings_in(
    source: Lexicon | None, target: Lexicon | None, concept: str | None, value: str
) -> list[str]:
    """List every value of the target that means this value of the source."""
    of_source, of_target = _shared_values(source, target, concept)
    shared = of_source.get(value, value)
    return [own for own, meaning in of_target.items() if meaning == shared] or [shared]


def _shared_values(
    source: Lexicon | None, target: Lexicon | None, concept: str | None
) -> tuple[Mapping[str, str], Mapping[str, str]]:
    """Give each side's map to the shared values. Both are empty where nothing is translated."""
    if source and target and concept and source.vocabulary != target.vocabulary:
        return source.values.get(concept, {}), target.values.get(concept, {})
    return {}, {}


def owner_of(name: str) -> str:
    """Name the term or concept that an attribute belongs to. Any other belongs to itself."""
    return name.rpartition(_ATTRIBUTE)[0] or name


class GapKind(StrEnum):
    UNKNOWN = "unknown"
    INACTIVE = "inactive"
    NAMELESS = "nameless"


@dataclass(frozen=True)
class Gap:
    """A gap is a term that a vocabulary could not translate."""

    vocabulary: str
    term: str
    kind: GapKind
    concept: str | None = None

    def __str__(self) -> str:
        if self.kind is GapKind.NAMELESS:
            return (
                f"the vocabulary '{self.vocabulary}' has no term for '{self.term}' ({self.concept})"
            )
        return f"the term '{self.term}' is {self.kind} in the vocabulary '{self.vocabulary}'"

    @property
    def warning(self) -> str:
        return f"{self}, so it travels under its own name"


class UntranslatedError(VocabularyError):
    """A strict vocabulary refuses the columns. In a file without a header, they are values."""


def refuse_if_strict(gaps: Iterable[Gap], lexicons: Iterable[Lexicon | None]) -> None:
    strict = {lexicon.vocabulary for lexicon in lexicons if lexicon and lexicon.strict}
    if refused := [str(gap) for gap in gaps if gap.vocabulary in strict]:
        raise UntranslatedError(f"a strict vocabulary refuses the message: {'; '.join(refused)}")
