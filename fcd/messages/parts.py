"""A message is built from the elements around its records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from lxml import etree

from fcd.checks.parse import FindList, parse_rules
from fcd.errors import InputError, Place
from fcd.messages.model import (
    HEAD_ATTRIBUTES,
    Message,
    MessageFailure,
    MessageType,
    Part,
    ProvenanceEvent,
    QualityEvent,
    Receipt,
    RequestQuery,
    Verdict,
    from_attributes,
    moment,
)
from fcd.messages.rules_xml import rules_document
from fcd.messages.schema import Element, is_true, local_name, respell, validate
from fcd.rules.model import Party, Role

_SINGLE = ("head", "query", "verdict", "receipt", "error")


@dataclass
class MessageParts:
    file: str
    _root: Element = field(default_factory=lambda: etree.Element("md"))

    def add(self, part: Element) -> None:
        """Take over an element of the message, or refuse it."""
        respell(part)
        part.tail = None
        if part.tag == "head":
            _keep_one_of_each_measure(part)
        validate(part, self.file)
        if part.tag in _SINGLE and self._root.find(str(part.tag)) is not None:
            raise InputError(f"the message has a second <{local_name(part)}>", self._place(part))
        self._root.append(part)

    def message(self, find_list: FindList | None, *, skip_result_rules: bool = False) -> Message:
        kind = MessageType(self._attribute("head/type-message", "type") or MessageType.MEASURE140)
        head: dict[str, Any] = {
            name: self._attribute("head", attribute) for name, attribute in HEAD_ATTRIBUTES.items()
        }
        sequence, error = self._attribute("head", "sequence"), self._root.find("error")
        has_rules = not (skip_result_rules and kind is MessageType.RES)
        return Message(
            kind,
            **head,
            sequence=None if sequence is None else int(sequence.strip().lstrip("+-0") or 0),
            is_snapshot=self._flag("snapshot"),
            is_revision=bool(self._flag("revision")),
            vocabulary=self._attribute("head/syntax", "syntax_name") or None,
            vocabulary_version=self._attribute("head/syntax", "syntax_version") or None,
            query=self._query() if kind.is_request else None,
            parties=tuple(self._parties(kind, head["origin"], find_list)) if has_rules else (),
            completeness=self._level("completeness"),
            accuracy=self._level("accuracy"),
            verdict=next(self._each(Verdict, "verdict"), None),
            provenance=tuple(self._each(ProvenanceEvent, "provenance/provenance-event")),
            accuracy_events=tuple(self._each(QualityEvent, "accuracy-event")),
            completeness_events=tuple(self._each(QualityEvent, "completeness-event")),
            receipt=next(self._each(Receipt, "receipt"), None),
            error=None
            if error is None
            else MessageFailure(error.get("code", ""), error.text or ""),
        )

    def _flag(self, name: str) -> bool | None:
        head = self._root.find("head")
        return None if head is None or head.get(name) is None else is_true(head, name)

    def _query(self) -> RequestQuery:
        expires = self._attribute("query", "expires")
        least = {part: self._wanted_level(part) for part in (130, 140)}
        try:
            expiry = moment(expires) if expires else None
        except ValueError as error:
            raise InputError(f"the query's expiry is no time: {error}", Place(self.file)) from error
        return RequestQuery(
            terms=tuple(term.text or "" for term in self._root.iterfind("query/term")),
            where=self._attribute("query", "where"),
            min_completeness=float(least[140]) if least[140] else None,
            min_accuracy=float(least[130]) if least[130] else None,
            expires=expiry,
        )

    def _parties(
        self, kind: MessageType, origin: str | None, find_list: FindList | None
    ) -> Iterator[Party]:
        levels = {}
        if not kind.is_request and (weight := self._wanted_level(140)):
            levels["completeness"] = {"weight": weight}
        if not kind.is_request and (threshold := self._wanted_level(130)):
            levels["accuracy"] = {"threshold": threshold}
        elements = self._root.findall("data-quality-rules")
        if levels and not elements:
            elements = [etree.Element("data-quality-rules")]
        unwanted = [f"measure{part}" for part in (130, 140) if not self._is_wanted(part)]
        sender = Role.REQUESTER if kind.is_request else Role.PROVIDER
        for element in elements:
            role = Role(element.get("role", sender))
            rules = parse_rules(rules_document(element, self.file, levels, unwanted), find_list)
            yield Party(element.get("party") or origin or role.value, role, rules)

    def _is_wanted(self, part: int) -> bool:
        return self._attribute(f"head/measure{part}", f"required{part}") not in ("false", "0")

    def _wanted_level(self, part: int) -> str | None:
        level = self._attribute(f"head/measure{part}", f"requiredlevelthreshold{part}")
        return level if self._is_wanted(part) else None

    def _level(self, dimension: str) -> float | None:
        for element in self._root.iterfind("DataQuality"):
            if element.get("dimension", "completeness") == dimension:
                return float((element.text or "").strip().removesuffix("%"))
        return None

    def _each(self, kind: type[Part], path: str) -> Iterator[Part]:
        for element in self._root.iterfind(path):
            attributes = {str(key): str(value) for key, value in element.attrib.items()}
            try:
                yield from_attributes(kind, attributes)
            except ValueError as error:
                cause = f"<{local_name(element)}>: {error}"
                raise InputError(cause, self._place(element)) from error

    def _attribute(self, path: str, name: str) -> str | None:
        element = self._root.find(path)
        return None if element is None else element.get(name)

    def _place(self, element: Element) -> Place:
        return Place(self.file, element.sourceline)


def _keep_one_of_each_measure(head: Element) -> None:
    """Keep the measure that is switched on, if a head holds `measure140` beside `cert140`."""
    for part in (130, 140):
        measures = head.findall(f"measure{part}")
        measures.sort(key=lambda measure: measure.get(f"required{part}") in ("false", "0"))
        for measure in measures[1:]:
            head.remove(measure)
