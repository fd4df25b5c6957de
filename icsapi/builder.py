"""A master data message is built step by step, with the paper's primitives under Python names."""

import io
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Self

from fcd.checks.parse import parse_rules
from fcd.errors import InputError
from fcd.messages.model import Message, MessageType, ProvenanceEvent, RequestQuery
from fcd.messages.rules_xml import with_required_as_warning
from fcd.rules.document import Node
from fcd.rules.model import Party, Role
from icsapi.errors import as_client_errors
from icsapi.records import write_as_message


class MessageBuilder:
    """The builder makes a provider's message from values, or a request from `add_term`."""

    def __init__(self, id: str | None = None) -> None:
        self.id = id or str(uuid.uuid4())
        self._head = Message(MessageType.MEASURE140, self.id)
        self._query = RequestQuery()
        self._measures_accuracy = False
        self._demands_accuracy = self._demands_completeness = True
        self._rules: list[dict[str, Any]] = []
        self._records: list[dict[str, Any]] = [{}]

    def configure_organization(self, organization: str, application: str | None = None) -> Self:
        """Name the author in the provenance. The token alone decides who the sender is."""
        made = ProvenanceEvent("create", datetime.now(UTC), organization, application)
        self._head = replace(self._head, origin=application, provenance=(made,))
        return self

    def set_destination(self, application: str) -> Self:
        self._head = replace(self._head, destination=application)
        return self

    def set_request(self, request_id: str) -> Self:
        """Make the message the answer to a request."""
        self._head = replace(self._head, correlation_id=request_id)
        return self

    def configure_evaluation(
        self,
        min_accuracy: float | None = None,
        min_completeness: float | None = None,
        *,
        measure_accuracy: bool = True,
        measure_completeness: bool = True,
    ) -> Self:
        """Set the levels that a record must reach. One that is not measured is not demanded."""
        self._measures_accuracy = self._demands_accuracy = measure_accuracy
        self._demands_completeness = measure_completeness
        self._query = replace(
            self._query,
            min_accuracy=min_accuracy if measure_accuracy else None,
            min_completeness=min_completeness if measure_completeness else None,
        )
        return self

    def add_term_required(self, term: str) -> Self:
        return self.add_rule(term, required=True)

    def add_rule(self, term: str, **checks: Any) -> Self:
        """Add an entry as in a rule file: `add_rule("country", source="iso3166-1")`."""
        self._rules.append({"term": term, **checks})
        return self

    def add_term(self, term: str) -> Self:
        """Add a term to ask for."""
        self._query = replace(self._query, terms=(*self._query.terms, term))
        return self

    def set_condition(self, where: str) -> Self:
        self._query = replace(self._query, where=where)
        return self

    def add_term_and_value(self, term: str, value: Any) -> Self:
        """Add a value to the current record. A term that it already has starts the next one."""
        if term in self._records[-1]:
            self.next_record()
        self._records[-1][term] = value
        return self

    def next_record(self) -> Self:
        self._records.append({})
        return self

    def to_xml(self) -> bytes:
        records, file = list(filter(None, self._records)), io.BytesIO()
        with as_client_errors():
            is_request = bool(self._query.terms or self._query.where)
            if is_request and records:
                raise InputError("a message asks for terms or carries values, not both")
            write_as_message(file, self._request() if is_request else self._offer(), records)
        return file.getvalue()

    def _request(self) -> Message:
        parties = (self._party(Role.REQUESTER, {}),) if self._rules else ()
        return replace(self._head, type=MessageType.REQ1_2, query=self._query, parties=parties)

    def _offer(self) -> Message:
        levels = {
            "accuracy": {"threshold": self._query.min_accuracy},
            "completeness": {"threshold": self._query.min_completeness},
        }
        kind = MessageType.MEASURE130 if self._measures_accuracy else MessageType.MEASURE140
        return replace(self._head, type=kind, parties=(self._party(Role.PROVIDER, levels),))

    def _party(self, role: Role, levels: dict[str, Any]) -> Party:
        entries = Node.of(self._rules).items()
        if not self._demands_completeness:
            entries = [each for entry in entries for each in with_required_as_warning(entry)]
        if not self._demands_accuracy:
            levels = {**levels, "accuracy": {"threshold": 0}}
        rules = parse_rules(Node.of({**levels, "rules": entries}))
        return Party(self._head.origin or role.value, role, rules)
