"""A plan is everything that decides a result, apart from the records and the clock."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from fcd.checks.parse import parse_rules
from fcd.errors import FcdError, Place
from fcd.lexicon import Lexicon
from fcd.rules.document import Node
from fcd.rules.lists import BUILT_IN, ReferenceList, built_in_list
from fcd.rules.model import Party, Role, RuleSet
from fcd.values.text import name_key

FORMAT_VERSION = 2
_CLEANING_VERSION = 3
"""A plan that cleans is stored in this format, so that a service which cannot clean refuses it."""


@dataclass(frozen=True, eq=False)
class Plan:
    parties: tuple[Party, ...]
    """There is at least one party. The first gives the weight and the terms of the levels shown."""
    built_in: Mapping[str, ReferenceList] = field(default_factory=dict)
    """The built-in lists in use are kept as they stood when the plan was made."""
    min_completeness: float | None = None
    min_accuracy: float | None = None
    sender: Lexicon | None = None
    receiver: Lexicon | None = None
    lexicons: Mapping[str, Lexicon] = field(default_factory=dict)
    """These are the vocabularies that rule sets name."""
    withhold: bool = False
    """If true, the receiver's copy leaves out the quarantined records."""
    format_version: int = FORMAT_VERSION
    cleans: bool = False
    """The records are repaired as they are read, before anything is checked."""

    @property
    def is_literal(self) -> bool:
        """Tell whether this is a stored plan of format 1, which keeps giving the same results.

        It runs only the written checks, and compares and delivers values as they are spelt.
        """
        return self.format_version == 1

    @classmethod
    def of(
        cls,
        parties: Iterable[Party],
        *,
        min_completeness: float | None = None,
        min_accuracy: float | None = None,
        cleans: bool = False,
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
        return cls(tuple(ordered), built_in, min_completeness, min_accuracy, cleans=cleans)

    @property
    def width(self) -> int:
        """Count its checks and the sender's terms, which decide how much memory it takes."""
        terms = len(self.sender.concepts) if self.sender else 0
        return terms + sum(party.rules.check_count for party in self.parties)

    @property
    def cleaning_parties(self) -> list[Party]:
        """Give those whose rules repair the records: the feed's, or else the first party."""
        return [party for party in self.parties if party.role is Role.FEED] or [self.parties[0]]

    def lexicon_of(self, party: Party) -> Lexicon | None:
        return self.lexicons.get(party.rules.vocabulary or "", self.sender)

    @cached_property
    def expected_terms(self) -> frozenset[str]:
        return frozenset(term for party in self.parties for term in party.rules.expected_terms)

    @cached_property
    def rules_fingerprint(self) -> str:
        """Give the rule set's fingerprint, or for several the hash of theirs."""
        each = [party.rules.fingerprint for party in self.parties]
        return each[0] if len(each) == 1 else hashlib.sha256(" ".join(each).encode()).hexdigest()

    def to_json(self) -> bytes:
        document = {
            "format_version": self.format_version,
            "parties": [[each.name, each.role, each.rules.to_document()] for each in self.parties],
            "built_in": {name: each.rows.rows() for name, each in self.built_in.items()},
            "min_completeness": self.min_completeness,
            "min_accuracy": self.min_accuracy,
            "sender": self.sender and asdict(self.sender),
            "receiver": self.receiver and asdict(self.receiver),
            "lexicons": [asdict(each) for each in self.lexicons.values()],
            "withhold": self.withhold,
        }
        if self.cleans:
            document |= {"format_version": _CLEANING_VERSION, "cleans": True}
        return json.dumps(document, separators=(",", ":")).encode()

    @classmethod
    def from_json(cls, content: bytes) -> "Plan":
        document = json.loads(content)
        if document["format_version"] > _CLEANING_VERSION:
            raise FcdError("a plan was made by a newer FCD; upgrade fcd-firewall")
        parties = [
            Party(name, Role(role), parse_rules(Node.of(rules, Place(f"the rules of {name}"))))
            for name, role, rules in document["parties"]
        ]
        return cls(
            tuple(parties),
            {name: ReferenceList.of(rows, 1) for name, rows in document["built_in"].items()},
            document["min_completeness"],
            document["min_accuracy"],
            document["sender"] and _lexicon(document["sender"]),
            document["receiver"] and _lexicon(document["receiver"]),
            {each["vocabulary"]: _lexicon(each) for each in document["lexicons"]},
            document["withhold"],
            min(document["format_version"], FORMAT_VERSION),
            document.get("cleans", False),
        )


def _lexicon(document: dict[str, Any]) -> Lexicon:
    """Read a stored lexicon. Its terms are keyed anew, since their spacing counted in format 1."""
    for part in ("concepts", "inactive"):
        document[part] = {name_key(term): concept for term, concept in document[part].items()}
    return Lexicon(**document)
