"""An outcome tells which checks and values a decision changes, and what becomes of each record."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from pydantic import BaseModel

from fcd_manager.history.showing.versions import FindingView, Version

Kind = Literal["fix", "waiver", "discard", "undo", "recheck"]

_VALUES_LISTED = 10
_TITLES = {
    "fix": "set {}",
    "waiver": "waive {}",
    "discard": "discard, failing {}",
    "undo": "undo the {}",
    "recheck": "no longer failing {}",
}


class Effect(NamedTuple):
    """A decision has an effect on each term or check of a record. Its values are masked already."""

    kind: Kind
    name: str
    before: str | None = None
    after: str | None = None
    was_good: bool = False

    @classmethod
    def on(cls, kind: Kind, check: str, version: Version, terms: Sequence[str]) -> "Effect":
        values = version.values
        shown = [version.masked(term, values.get(term)) for term in terms]
        return cls(kind, check, " + ".join(each or "" for each in shown) if any(shown) else None)


class ChangedValue(BaseModel):
    before: str | None
    after: str | None
    """Only a fix has a value afterwards."""
    records: int


class Change(BaseModel):
    kind: Kind
    name: str
    """This names the term of a fix, the ruling that is undone, or else the check."""
    records: int
    good_values: int
    """So many of the values that it replaces fail no check."""
    values: list[ChangedValue]
    """Only the ten most frequent are listed."""
    further_values: int

    @property
    def title(self) -> str:
        return _TITLES[self.kind].format(self.name) if self.name else "discard"


class RecordOutcome(BaseModel):
    key: str
    handle: str
    revision: int
    state: str
    is_released: bool = False
    findings: list[FindingView] = []


class Skipped(BaseModel):
    key: str
    handle: str
    reason: str


class Outcome(BaseModel):
    released: int
    """So many records now pass, and are delivered."""
    quarantined: int
    discarded: int
    removed: int = 0
    """The receiver is told to drop so many records. A dry run does not count them."""
    decision: str | None = None
    """By this id the decision can be undone. It is null if no ruling was made or ended."""
    seen: int
    """This is history's version. A decision that names it skips all that has changed since."""
    changes: list[Change]
    skipped: list[Skipped]
    messages: list[str] = []
    """The receiver hears of the decision under these ids."""
    warnings: list[str] = []
    records: list[RecordOutcome]

    @property
    def skipped_by_reason(self) -> dict[str, list[Skipped]]:
        found = defaultdict(list)
        for each in self.skipped:
            found[each.reason].append(each)
        return found


def changes_of(effects: Iterable[Effect]) -> list[Change]:
    alike = defaultdict(list)
    for effect in effects:
        alike[effect.kind, effect.name].append(effect)
    changes = []
    for (kind, name), own in alike.items():
        counts = Counter((each.before, each.after) for each in own if kind != "undo" and name)
        values = [
            ChangedValue(before=before, after=after, records=count)
            for (before, after), count in counts.most_common(_VALUES_LISTED)
        ]
        changes.append(
            Change(
                kind=kind,
                name=name,
                records=len(own),
                good_values=sum(each.was_good for each in own),
                values=values,
                further_values=len(counts) - len(values),
            )
        )
    return sorted(changes, key=lambda change: -change.records)
