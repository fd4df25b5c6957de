"""A rule file's `match` says how records are compared, and how a golden record is made."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from fcd.errors import NOWHERE, Place
from fcd.rules.document import Node, Plain
from fcd.values.text import name_key

MOST_TERMS, MOST_CANDIDATE_RULES = 50, 50
USUAL_GROUP, LARGEST_GROUP = 100, 1000
"""So many records may share a candidate rule's values: by default, and at most."""

MATCH_KEYS = (
    "same",
    "unsure",
    "columns",
    "terms",
    "ignore",
    "candidates",
    "duplicate_free",
    "golden",
)
TERM_KEYS = ("term", "kind", "format", "bonus", "penalty", "strict")
GOLDEN_KEYS = ("by", "sources", "recency_term", "terms")
CHOICE_KEYS = ("term", "by", "sources")

_NOTHING = Node("")
_MOST_POINTS = 100


class Kind(StrEnum):
    """A term's kind decides how its values are compared."""

    ORGANIZATION = "organization"
    PERSON = "person"
    TITLE = "title"
    IDENTIFIER = "identifier"
    CODE = "code"
    BIRTH_DATE = "birth_date"
    ACCOUNT = "account"
    EMAIL = "email"
    WEBSITE = "website"
    PHONE = "phone"
    ADDRESS = "address"
    EMPLOYER = "employer"
    POSTCODE = "postcode"
    CITY = "city"
    COUNTRY = "country"
    DATE = "date"
    NUMBER = "number"
    FEATURE = "feature"
    CATEGORY = "category"
    TEXT = "text"


class Part(StrEnum):
    """A candidate rule asks that two records have this part of a value in common."""

    EQUAL = "equal"
    WORD = "word"
    TWO_WORDS = "two_words"
    START = "start"
    END = "end"


class Preference(StrEnum):
    """A golden value is chosen by these, each among the values that those before it leave."""

    SOURCE = "source"
    RECENCY = "recency"
    FREQUENCY = "frequency"
    COMPLETENESS = "completeness"


CANDIDATE_KEYS = (*Part, "at_most")


@dataclass(frozen=True)
class MatchTerm:
    """One term is compared by its kind, or several that are read as one text."""

    names: tuple[str, ...]
    kind: Kind
    format: str | None = None
    bonus: int | None = None
    """Equal values get these points beside their rarity, in place of the kind's."""
    penalty: int | None = None
    """Different values lose these points, in place of the kind's."""
    strict: bool = True
    """A difference may leave a pair to a steward, whatever its points."""
    place: Place = field(default=NOWHERE, compare=False)


@dataclass(frozen=True)
class CandidateRule:
    """Two records are compared if they have all these parts in common."""

    parts: tuple[tuple[Part, str], ...]
    at_most: int = USUAL_GROUP
    """If more records than these have them in common, the rule pairs none of them."""
    place: Place = field(default=NOWHERE, compare=False)


@dataclass(frozen=True)
class GoldenChoice:
    """These terms come from one record. What is empty here is as for all other terms."""

    names: tuple[str, ...]
    by: tuple[Preference, ...] = ()
    sources: tuple[str, ...] = ()
    place: Place = field(default=NOWHERE, compare=False)


@dataclass(frozen=True)
class GoldenSettings:
    by: tuple[Preference, ...] = (
        Preference.SOURCE,
        Preference.FREQUENCY,
        Preference.RECENCY,
        Preference.COMPLETENESS,
    )
    sources: tuple[str, ...] = ()
    """The first has the highest priority. Those that are not named come last, as equals."""
    recency_term: str | None = None
    choices: tuple[GoldenChoice, ...] = ()


@dataclass(frozen=True)
class LinedColumns:
    """A source has each of these terms in a column of another name, or split into several."""

    source: str
    terms: tuple[tuple[str, tuple[str, ...]], ...]
    place: Place = field(default=NOWHERE, compare=False)


@dataclass(frozen=True)
class MatchSettings:
    """What these settings leave empty is worked out from the records."""

    same: float = 90
    unsure: float = 50
    terms: tuple[MatchTerm, ...] = ()
    ignore: tuple[str, ...] = ()
    candidates: tuple[CandidateRule, ...] = ()
    duplicate_free: tuple[str, ...] = ()
    golden: GoldenSettings = GoldenSettings()
    columns: tuple[LinedColumns, ...] = ()
    place: Place = field(default=NOWHERE, compare=False)

    @property
    def names(self) -> list[str]:
        """List every term that the settings compare, ignore or choose by."""
        names = [name for each in self.terms for name in each.names]
        names += [name for each in self.golden.choices for name in each.names]
        names += [name for rule in self.candidates for _, name in rule.parts]
        return list(dict.fromkeys(filter(None, [*names, *self.ignore, self.golden.recency_term])))

    def renamed(self, new: Callable[[str], str]) -> "MatchSettings":
        """Give the terms other names. The sources' own columns keep theirs."""
        golden = self.golden
        return replace(
            self,
            terms=tuple(replace(t, names=tuple(map(new, t.names))) for t in self.terms),
            ignore=tuple(map(new, self.ignore)),
            candidates=tuple(
                replace(rule, parts=tuple((part, new(name)) for part, name in rule.parts))
                for rule in self.candidates
            ),
            golden=replace(
                golden,
                recency_term=golden.recency_term and new(golden.recency_term),
                choices=tuple(replace(c, names=tuple(map(new, c.names))) for c in golden.choices),
            ),
            columns=tuple(
                replace(each, terms=tuple((new(term), parts) for term, parts in each.terms))
                for each in self.columns
            ),
        )

    def to_document(self) -> Plain:
        golden = self.golden
        choices = [
            {"term": _one(each.names), "by": each.by or None, "sources": each.sources or None}
            for each in golden.choices
        ]
        columns = {c.source: {term: _one(parts) for term, parts in c.terms} for c in self.columns}
        parts = {
            "same": f"{self.same:.15g}",
            "unsure": f"{self.unsure:.15g}",
            "columns": columns or None,
            "terms": [_term_document(term) for term in self.terms] or None,
            "ignore": self.ignore or None,
            "candidates": [_candidate_document(rule) for rule in self.candidates] or None,
            "duplicate_free": self.duplicate_free or None,
            "golden": {
                "by": golden.by,
                "sources": golden.sources or None,
                "recency_term": golden.recency_term,
                "terms": choices or None,
            },
        }
        return Node.of(parts).plain()


def parse_match(node: Node) -> MatchSettings:
    parts, defaults = node.entries(MATCH_KEYS), MatchSettings()
    same = parts["same"].percentage() if "same" in parts else defaults.same
    unsure = parts["unsure"].percentage() if "unsure" in parts else min(defaults.unsure, same)
    for key, score in (("same", same), ("unsure", unsure)):
        if not 1 <= score < 100:
            raise parts.get(key, node).error(f"'{key}' takes a score of at least 1 and under 100")
    if unsure > same:
        raise parts["unsure"].error(f"'unsure' may not be above 'same', which is {same:g}")
    terms, ignore = _limited(parts.get("terms", _NOTHING), MOST_TERMS), parts.get("ignore")
    settings = MatchSettings(
        same,
        unsure,
        tuple(map(_term, terms)),
        _texts(ignore),
        tuple(map(_candidate, _limited(parts.get("candidates", _NOTHING), MOST_CANDIDATE_RULES))),
        _texts(parts.get("duplicate_free")),
        _golden(parts.get("golden", _NOTHING)),
        tuple(_lined(*entry) for entry in parts.get("columns", _NOTHING).entries().items()),
        node.place,
    )
    _refuse_repeats([*(each.entries()["term"] for each in terms), ignore or _NOTHING])
    return settings


def _lined(source: str, node: Node) -> LinedColumns:
    entries = node.entries()
    for term, columns in entries.items():
        if not (term.strip() and columns.items()):
            raise columns.error("a source's term is written like name: [first_name, last_name]")
    _refuse_repeats(entries.values())
    _refuse_repeats(replace(each, value=term) for term, each in entries.items())
    terms = tuple((term.strip(), _texts(each)) for term, each in entries.items())
    return LinedColumns(source.strip(), terms, node.place)


def _term(item: Node) -> MatchTerm:
    parts = _entry(item, TERM_KEYS, "{term: name, kind: organization}")
    if "kind" not in parts:
        raise item.error(f"the entry names no 'kind' (of {', '.join(Kind)})")
    kind = Kind(parts["kind"].choice(list(Kind), "kind"))
    if "format" in parts and kind not in (Kind.IDENTIFIER, Kind.ACCOUNT):
        raise parts["format"].error("'format' goes with the kinds identifier and account")
    return MatchTerm(
        _texts(parts["term"]),
        kind,
        parts["format"].text().strip().lower() if "format" in parts else None,
        _points(parts.get("bonus")),
        _points(parts.get("penalty")),
        "strict" not in parts or parts["strict"].flag(),
        item.place,
    )


def _points(node: Node | None) -> int | None:
    if node is not None and node.whole_number() > _MOST_POINTS:
        raise node.error(f"{node.name} takes at most {_MOST_POINTS} points")
    return None if node is None else node.whole_number()


def _candidate(item: Node) -> CandidateRule:
    written = "a candidate rule is written like {equal: postcode, word: name}"
    if not isinstance(item.value, dict):
        raise item.error(written)
    entries = item.entries(CANDIDATE_KEYS)
    parts = tuple((part, name) for part in Part for name in _texts(entries.get(part)))
    if not parts:
        raise item.error(written)
    if sum(part in (Part.WORD, Part.TWO_WORDS) for part, _ in parts) > 1:
        raise item.error("a candidate rule takes the words of one term")
    at_most = entries["at_most"].whole_number() if "at_most" in entries else USUAL_GROUP
    if not 2 <= at_most <= LARGEST_GROUP:
        raise entries["at_most"].error(f"'at_most' takes a number from 2 to {LARGEST_GROUP}")
    return CandidateRule(parts, at_most, item.place)


def _golden(node: Node) -> GoldenSettings:
    parts = node.entries(GOLDEN_KEYS)
    items = parts.get("terms", _NOTHING).items()
    entries = [_entry(item, CHOICE_KEYS, "{term: [street, city], by: recency}") for item in items]
    _refuse_repeats(each["term"] for each in entries)
    return GoldenSettings(
        _preferences(parts.get("by")) or GoldenSettings().by,
        _texts(parts.get("sources")),
        parts["recency_term"].text().strip() if "recency_term" in parts else None,
        tuple(
            GoldenChoice(
                _texts(each["term"]),
                _preferences(each.get("by")),
                _texts(each.get("sources")),
                each["term"].place,
            )
            for each in entries
        ),
    )


def _entry(item: Node, keys: tuple[str, ...], example: str) -> dict[str, Node]:
    parts = item.entries(keys) if isinstance(item.value, dict) else {}
    if not _texts(parts.get("term")):
        raise item.error(f"an entry is written like {example}")
    return parts


def _preferences(node: Node | None) -> tuple[Preference, ...]:
    items = node.items() if node else []
    return tuple(Preference(item.choice(list(Preference), "way to choose")) for item in items)


def _limited(node: Node, most: int) -> list[Node]:
    if len(node.items()) > most:
        raise node.error(f"{node.name} takes at most {most} entries")
    return node.items()


def _refuse_repeats(lists: Iterable[Node]) -> None:
    seen = set()
    for node in (item for each in lists for item in each.items()):
        if name_key(node.text()) in seen:
            raise node.error(f"the term '{node.text().strip()}' is named twice")
        seen.add(name_key(node.text()))


def _texts(node: Node | None) -> tuple[str, ...]:
    return tuple(text.strip() for text in node.texts()) if node else ()


def _one(names: tuple[str, ...]) -> str | tuple[str, ...]:
    return names[0] if len(names) == 1 else names


def _term_document(term: MatchTerm) -> dict[str, Any]:
    options = {"format": term.format, "bonus": term.bonus, "penalty": term.penalty}
    strict = None if term.strict else False
    return {"term": _one(term.names), "kind": term.kind, **options, "strict": strict}


def _candidate_document(rule: CandidateRule) -> dict[str, Any]:
    named = {part: tuple(name for each, name in rule.parts if each is part) for part in Part}
    at_most = None if rule.at_most == USUAL_GROUP else rule.at_most
    return {**{part: _one(names) for part, names in named.items() if names}, "at_most": at_most}
