"""A `RuleSet` holds parsed rules, and can write them down again as a document."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from fcd.errors import NOWHERE, Place
from fcd.rules.document import Node, Plain
from fcd.rules.fixes import Fix, FixKind
from fcd.rules.lists import ReferenceList
from fcd.rules.match import MatchSettings
from fcd.values.text import name_key

FORMAT_VERSION = 1
DEFAULT_MISSING = ("null", "NULL", "\\N")
RULE_OPTIONS = (
    *("term", "id", "description", "severity", "when", "message", "missing", "ignore_case"),
    *("decimal", "date_format", "scope", "max_failed", "allow_formula", "fix"),
    *("region", "region_term", "trust", "unit_term"),
)
"""Every other key of a rule is a check."""


class Severity(StrEnum):
    SCORE = "score"
    BLOCK = "block"
    WARN = "warn"


class UniqueScope(StrEnum):
    """The `scope` of `unique` says among which records a value must be the only one."""

    MESSAGE = "message"
    FEED = "feed"
    ORGANIZATION = "organization"


@dataclass(frozen=True)
class Rule:
    """A rule is one entry of `rules:`. Each of its `settings` is one check."""

    terms: tuple[Node, ...]
    settings: Mapping[str, Node]
    id: str | None = None
    severity: Severity | None = None
    when: Node | None = None
    message: str | None = None
    missing: tuple[str, ...] = ()
    ignore_case: bool = False
    scope: UniqueScope | None = None
    decimal: str | None = None
    date_format: str | None = None
    description: str | None = None
    max_failed: str | None = None
    """If more records fail one of the checks, the data set is held: `25`, `5%` or `<5%`."""
    allow_formula: bool = False
    switched_off: tuple[str, ...] = ()
    """These checks are `false`, which matters for the terms of a key."""
    fixes: tuple[Fix, ...] = ()
    region: str | None = None
    """A phone number without a country code is from this country."""
    region_term: Node | None = None
    """This term holds that country, and goes before `region`."""
    trust: Node | None = None
    """Under `determined_by`, the records that meet this condition decide for their group."""
    unit_term: Node | None = None
    """This term holds the unit of the value."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(term.text().strip() for term in self.terms)

    @property
    def may_fill(self) -> bool:
        """Tell whether one of its fixes can give a value where there is none."""
        return any(fix.by or fix.kind in (FixKind.DEFAULT, FixKind.SQL) for fix in self.fixes)

    def to_document(self) -> Plain:
        options = {
            "id": self.id,
            "severity": self.severity,
            "when": self.when,
            "message": self.message,
            "missing": self.missing or None,
            "ignore_case": self.ignore_case or None,
            "scope": self.scope,
            "max_failed": self.max_failed,
            "decimal": self.decimal,
            "date_format": self.date_format,
            "description": self.description,
            "allow_formula": self.allow_formula or None,
            "region": self.region,
            "region_term": self.region_term,
            "trust": self.trust,
            "unit_term": self.unit_term,
            "fix": [fix.to_document() for fix in self.fixes] or None,
            **dict.fromkeys(self.switched_off, "false"),
        }
        term = self.terms[0] if len(self.terms) == 1 else self.terms
        return Node.of({"term": term, **self.settings, **options}).plain()


@dataclass(frozen=True)
class DatasetLimits:
    min_records: int = 1
    max_quarantined: str = "100%"
    """This is a share such as `10%`, or a number of records."""
    columns: tuple[str, ...] = ()
    max_records: int | None = None
    max_vanished: str | None = None
    """A snapshot may lack so many of a feed's records, as a share or a number."""


@dataclass(frozen=True)
class NotRun:
    """No check stands for this demand of a data contract, so every report names it."""

    id: str
    reason: str
    place: Place = field(default=NOWHERE, compare=False)

    @property
    def warning(self) -> str:
        return self.place.describe(f"the rule '{self.id}' is not run: {self.reason}")


@dataclass(frozen=True)
class RuleSet:
    """A rule set is complete in itself: `lists` holds every reference list that is not built in."""

    name: str | None = None
    description: str | None = None
    vocabulary: str | None = None
    key: tuple[Node, ...] = ()
    terms: tuple[Node, ...] | None = None
    missing: tuple[str, ...] = DEFAULT_MISSING
    sensitive: tuple[Node, ...] = ()
    optional: tuple[Node, ...] = ()
    """An input need not have these columns."""
    derive: Mapping[str, Node] = field(default_factory=dict)
    decimal: str | None = None
    date_format: str | None = None
    completeness_weight: float = 80
    completeness_threshold: float = 0
    accuracy_threshold: float = 100
    dataset: DatasetLimits = DatasetLimits()
    rules: tuple[Rule, ...] = ()
    lists: Mapping[str, ReferenceList] = field(default_factory=dict)
    not_run: tuple[NotRun, ...] = ()
    match: MatchSettings | None = None
    warnings: tuple[str, ...] = field(default=(), compare=False)
    """Reading the lists has turned these up."""

    @property
    def check_count(self) -> int:
        """Count the checks. A derived term or a fix costs as much as one, and counts as one."""
        return len(self.derive) + sum(len(rule.settings) + len(rule.fixes) for rule in self.rules)

    @property
    def key_entries(self) -> list[Rule]:
        """Give what `key` stands for: it is present and unique, unless an entry says otherwise."""
        said = {
            (key, frozenset(map(name_key, rule.names)))
            for rule in self.rules
            for key in (*rule.settings, *rule.switched_off)
        }
        key = tuple({name_key(node.text()): node for node in self.key}.values())
        implied = [*(("required", (node,)) for node in key), *([("unique", key)] if key else [])]
        return [
            Rule(terms, {check: replace(terms[0], value="true")})
            for check, terms in implied
            if (check, frozenset(name_key(node.text()) for node in terms)) not in said
        ]

    @property
    def expected_terms(self) -> frozenset[str]:
        """Name the columns that these rules expect of an input, as `name_key` gives them."""
        nodes = [*self.key, *(self.terms or ()), *(t for rule in self.rules for t in rule.terms)]
        names = [*(node.text() for node in nodes), *self.dataset.columns]
        return frozenset(map(name_key, names)) - set(map(name_key, self.derive))

    def to_document(self, *, with_lists: bool = True) -> dict[str, Plain]:
        """Write what `parse_rules` reads back as an equal rule set."""
        parts: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "name": self.name,
            "description": self.description,
            "vocabulary": self.vocabulary,
            "key": self.key or None,
            "terms": self.terms,
            "missing": self.missing,
            "sensitive": self.sensitive or None,
            "optional": self.optional or None,
            "derive": self.derive or None,
            "decimal": self.decimal,
            "date_format": self.date_format,
            "completeness": {
                "weight": number_text(self.completeness_weight),
                "threshold": number_text(self.completeness_threshold),
            },
            "accuracy": {"threshold": number_text(self.accuracy_threshold)},
            "dataset": vars(self.dataset),
            "rules": [rule.to_document() for rule in self.rules],
            "not_run": [[each.id, each.reason] for each in self.not_run] or None,
            "match": self.match and self.match.to_document(),
        }
        document = {key: node.plain() for key, node in Node.of(parts).entries().items()}
        if with_lists and self.lists:
            document["lists"] = {name: _rows_of(each) for name, each in self.lists.items()}
        return document

    @cached_property
    def fingerprint(self) -> str:
        """Give the SHA-256 of its content, lists included. Layout and comments do not count."""
        content = self.to_document(with_lists=False)
        content["lists"] = {name: each.digest for name, each in self.lists.items()}
        return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


class Role(StrEnum):
    """A role says whose rules these are. The first with rules gives the weight of the levels."""

    FEED = "feed"
    PROVIDER = "provider"
    REQUESTER = "requester"


@dataclass(frozen=True)
class Party:
    """A party has a say in a verdict, through its rules."""

    name: str
    role: Role
    rules: RuleSet

    @property
    def reaches_beyond_message(self) -> bool:
        return self.role is Role.FEED and any(rule.scope for rule in self.rules.rules)


def checks_in(entry: Iterable[str]) -> list[str]:
    """Pick the checks among the keys of a rule, whether or not this process knows them."""
    return [key for key in entry if key not in RULE_OPTIONS]


def number_text(number: float) -> str:
    """Write `80` and not `80.0`, but every digit of `66.667`."""
    return repr(float(number)).removesuffix(".0")


def _rows_of(reference: ReferenceList) -> Plain:
    if reference.rows.width == 1:
        return reference.rows.to_series().to_list()
    return [list(row) for row in reference.rows.iter_rows()]
