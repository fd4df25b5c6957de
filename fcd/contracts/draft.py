"""A rules draft gathers the rules of a contract, and the demands that FCD cannot run."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from fcd.checks.parse import parse_rules
from fcd.errors import RuleError, suggest
from fcd.rules.document import Node
from fcd.rules.model import Party, Role, checks_in
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.tables.table import Shape
from fcd.values.text import name_key

ENGINE = "fcd"
"""A contract's custom rules and custom properties are FCD's if they bear this name."""

_NULLS = ("~", "null", "Null", "NULL")

Entry = dict[str, Any]


def is_null(node: Node) -> bool:
    return node.value == "" or (node.is_bare and node.value in _NULLS)


def given(node: Node | None) -> dict[str, Node]:
    """Give a mapping's entries but the null ones: unlike a rule file, a contract has nulls.

    A property may be named `null`, so a `name` counts unless it is empty.
    """
    if node is None or is_null(node):
        return {}
    return {
        key: value
        for key, value in node.entries().items()
        if not is_null(value) or (key == "name" and value.value)
    }


def listed(parts: dict[str, Node], key: str) -> list[Node]:
    return parts[key].items() if key in parts else []


def is_set(parts: dict[str, Node], key: str) -> bool:
    return key in parts and parts[key].flag()


def own_property(parts: dict[str, Node]) -> dict[str, Node]:
    """Give what the custom property `fcd` holds. As in a rule file, all of it is text."""
    for item in listed(parts, "customProperties"):
        custom = item.entries()
        if custom.get("property") == Node(ENGINE) and "value" in custom:
            return dict(custom["value"].entries())
    return {}


def quoted(term: str) -> str:
    """Quote a term for SQL."""
    return '"{}"'.format(term.replace('"', '""'))


def literal(text: str) -> str:
    return "'{}'".format(text.replace("'", "''"))


@dataclass
class RulesDraft:
    version: tuple[int, int]
    tables: set[str]
    """The object has these names, as `name_key` gives them."""
    terms: dict[str, str] = field(default_factory=dict)
    """Each property has this term, by the `name_key` of its name."""
    key: list[tuple[int, Node]] = field(default_factory=list)
    sensitive: list[Node] = field(default_factory=list)
    dataset: dict[str, Any] = field(default_factory=dict)
    not_run: list[Node] = field(default_factory=list)
    _entries: list[tuple[str | None, Node]] = field(default_factory=list)

    def term_of(self, name: str) -> str:
        return self.terms.get(name_key(name), name)

    def add(self, label: str, at: Node, entry: Entry) -> None:
        """Add an entry with one check. `label` names the demand if it turns out not to run."""
        self._entries.append((label, Node.of(entry, at.place)))

    def add_own(self, entry: Node) -> None:
        """Add an entry that was written for FCD, in which a mistake is an error."""
        self._entries.append((None, entry))

    def skip(self, label: str, at: Node, reason: str) -> None:
        texts = [" ".join(_printable(text).split()) for text in (label, reason)]
        self.not_run.append(Node.of(texts, at.place))

    def skip_unknown(self, label: str, parts: dict[str, Node], known: Collection[str]) -> None:
        """List each unknown key as not run, since a misspelt or newer one may be a demand."""
        for key, node in parts.items():
            if key not in known:
                reason = f"FCD does not know this key{suggest(key, known)}"
                self.skip(f"{label}.{key}", node, reason)

    @contextmanager
    def trying(self, label: str, at: Node) -> Iterator[None]:
        """List the demand as not run if the block raises a RuleError."""
        try:
            yield
        except RuleError as error:
            self.skip(label, at, error.cause)

    def rules(self, settings: dict[str, Node]) -> list[Node]:
        """Give the entries that FCD can run, each check once and under an id of its own."""
        entries = _with_distinct_ids(self._entries)
        every = [entry for _, entry in entries]
        with suppress(RuleError):
            _verify(every, settings)
            return every
        types = [entry for entry in every if "type" in entry.entries()]
        runnable = []
        for label, entry in entries:
            if label is None:
                runnable.append(entry)
                continue
            with self.trying(label, entry):
                _verify([*_types_for(entry, types), entry], settings)
                runnable.append(entry)
        return runnable


def _with_distinct_ids(entries: list[tuple[str | None, Node]]) -> list[tuple[str | None, Node]]:
    """Drop a demand that is said twice, and number two of one kind about the same term."""
    taken = {each for label, entry in entries if label is None for each in _ids(entry.entries())}
    said: set[str] = set()
    distinct: list[tuple[str | None, Node]] = []
    for label, entry in entries:
        parts = dict(entry.entries())
        if label is not None:
            demand = repr(sorted((k, v.plain()) for k, v in parts.items() if k != "description"))
            if demand in said:
                continue
            said.add(demand)
            stem, number = _stem(parts), 1
            while taken & _ids(parts):
                number += 1
                parts["id"] = Node(f"{stem}-{number}", "'id'", entry.place)
            taken |= _ids(parts)
        distinct.append((label, Node(parts, entry.name, entry.place)))
    return distinct


def _stem(parts: dict[str, Node]) -> str:
    """Give what the ids of an entry's checks start with."""
    written = parts.get("id", parts.get("term", Node("")))
    return "+".join(text.strip() for text in written.texts())


def _ids(parts: dict[str, Node]) -> set[str]:
    return {name_key(f"{_stem(parts)}.{key}") for key in checks_in(parts)}


def _types_for(entry: Node, types: list[Node]) -> list[Node]:
    """Pick the other entries that may give a type to one of this entry's terms."""
    parts = entry.entries()
    named = name_key(" ".join(text for key in ("term", "check") for text in _texts(parts, key)))

    def is_named(term: str) -> bool:
        return name_key(term).partition('"')[0] in named  # SQL doubles a quote in a name

    others = (each for each in types if each is not entry)
    return [each for each in others if any(map(is_named, _texts(each.entries(), "term")))]


def _texts(parts: dict[str, Node], key: str) -> list[str]:
    return [item.text() for item in listed(parts, key)]


def _verify(entries: list[Node], settings: dict[str, Node]) -> None:
    # Lists are found later, by whoever knows the folder or the server.
    sourceless = [
        {key: node for key, node in entry.entries().items() if key != "source"} for entry in entries
    ]
    needed = {key: node for key, node in settings.items() if key != "lists"}
    rules = parse_rules(Node.of({**needed, "rules": sourceless}))
    # Limits that contradict each other are refused later, and not left out.
    Program(Plan.of([Party("contract", Role.FEED, rules)]), Shape())


def _printable(text: str) -> str:
    return "".join(each if each.isprintable() else " " for each in text)
