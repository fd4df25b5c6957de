"""Evidence is data: how a term's two values agree, and the points for that. It holds no value."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum, StrEnum


class Outcome(StrEnum):
    SAME = "same"
    UNSURE = "unsure"
    DIFFERENT = "different"


class Agreement(IntEnum):
    """Two values of a term stand to each other in one of these ways. Stored evidence has names."""

    BLANK = 0
    EQUAL = 1
    COMMON = 2
    ALIKE = 3
    CONTAINED = 4
    PARTLY = 5
    DIFFERENT = 6
    OTHER_QUALIFIER = 7
    DOUBTFUL = 8
    """The values differ in a way that leaves the pair to a steward."""
    EXCLUSIVE = 9
    """The values prove that the records are two things."""
    LIMIT = 10
    """This is no term's: it takes back what the circumstances have earned past their limit."""
    ONE_SOURCE = 11
    ONE_DOMAIN = 12
    NEAR = 13
    """Two codes or dates differ by what may be a slip of the finger."""


_WORDS = {
    Agreement.BLANK: "blank in one or both",
    Agreement.EQUAL: "equal",
    Agreement.COMMON: "equal, but too many records have this value",
    Agreement.ALIKE: "equal but for spelling",
    Agreement.NEAR: "nearly equal, as after a typing error",
    Agreement.CONTAINED: "one has more words than the other",
    Agreement.PARTLY: "partly equal",
    Agreement.ONE_DOMAIN: "at one domain, which few records have",
    Agreement.DIFFERENT: "different",
    Agreement.OTHER_QUALIFIER: "alike, but of another legal form, generation or type of street",
    Agreement.DOUBTFUL: "different, so these may be two",
    Agreement.EXCLUSIVE: "both valid and different, so these are two",
    Agreement.LIMIT: "address, contacts and details together count only so far",
    Agreement.ONE_SOURCE: "both are from a source that is free of duplicates",
}


@dataclass(frozen=True)
class Evidence:
    terms: tuple[str, ...]
    agreement: Agreement
    points: float
    shared_by: int = 0
    """So many distinct records have the value, if it is equal."""

    @property
    def sentence(self) -> str:
        said = _WORDS[self.agreement]
        if self.agreement is Agreement.EQUAL and self.shared_by > 2:
            said += f", as in {self.shared_by:,} records"
        if self.points:
            said += f" ({self.points:+.1f})"
        return f"{' + '.join(self.terms)}: {said}" if self.terms else said


def in_words(evidence: Iterable[Evidence]) -> str:
    """Tell the evidence in one line, without the terms that are blank."""
    return "; ".join(each.sentence for each in evidence if each.agreement is not Agreement.BLANK)
