"""A plan: everything that decides a result, apart from the records and the clock."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from fcd.rules.lists import BUILT_IN, ReferenceList, built_in_list
from fcd.rules.model import Party, Role, RuleSet


@dataclass(frozen=True)
class Plan:
    parties: tuple[Party, ...]
    """At least one. The first gives the weight and the terms of the levels shown."""
    built_in: Mapping[str, ReferenceList] = field(default_factory=dict)
    """The built-in lists in use, as they stood when the plan was made."""
    min_completeness: float | None = None
    min_accuracy: float | None = None

    @classmethod
    def of(
        cls,
        parties: Iterable[Party],
        *,
        min_completeness: float | None = None,
        min_accuracy: float | None = None,
    ) -> "Plan":
        ordered = sorted(parties, key=lambda party: list(Role).index(party.role))
        ordered = ordered or [Party("default", Role.FEED, RuleSet())]
        sources = {
            rule.settings["source"].text().strip()
            for party in ordered
            for rule in party.rules.rules
            if "source" in rule.settings
        }
        built_in = {name: built_in_list(name) for name in BUILT_IN if name in sources}
        return cls(tuple(ordered), built_in, min_completeness, min_accuracy)

    @property
    def rules_fingerprint(self) -> str:
        """The rule set's fingerprint; of several, the hash of theirs."""
        each = [party.rules.fingerprint for party in self.parties]
        return each[0] if len(each) == 1 else hashlib.sha256(" ".join(each).encode()).hexdigest()
