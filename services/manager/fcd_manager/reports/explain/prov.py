"""An explanation can be written as a W3C PROV document, in PROV-JSON."""

from collections import defaultdict
from datetime import datetime
from typing import Any
from urllib.parse import quote

from fcd.scoring.sensitive import MASK
from fcd_manager.reports.explain.explanations import (
    Explanation,
    Origin,
    RevisionView,
    ValueStep,
    ValueStory,
)

NAMESPACE = "urn:fcd:prov:1:"

_AGENT_TYPES = {"person": "prov:Person", "organization": "prov:Organization"}
_CHANGES = ("fix", "repair", "normalize")
_ROLES = {
    "actedOnBehalfOf": ("delegate", "responsible"),
    "hadMember": ("collection", "entity"),
    "specializationOf": ("specificEntity", "generalEntity"),
    "used": ("activity", "entity"),
    "wasAssociatedWith": ("activity", "agent"),
    "wasAttributedTo": ("entity", "agent"),
    "wasDerivedFrom": ("generatedEntity", "usedEntity"),
    "wasGeneratedBy": ("entity", "activity"),
    "wasInvalidatedBy": ("entity", "activity"),
}
"""PROV gives these names to the two ends of each relation."""


def as_prov(explanation: Explanation) -> dict[str, Any]:
    document = _ProvDocument(explanation)
    earlier = None
    for revision in explanation.revisions:
        earlier = document.revision(revision, earlier)
    if earlier:
        document.judgement(earlier)
    elif explanation.erased:
        erasure = document.node("activity", "erasure", *document.record)
        document.relate("wasAssociatedWith", erasure, document.agent(explanation.erased.author))
        record = document.node("entity", "record", *document.record)
        document.relate("wasInvalidatedBy", record, erasure, time=explanation.erased.at)
    return {"prefix": {"fcd": NAMESPACE}, **document.sections}


class _ProvDocument:
    def __init__(self, explanation: Explanation) -> None:
        self._explanation, self.record = explanation, (explanation.feed, _name_of(explanation))
        self.sections: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)

    def node(self, section: str, kind: str, *names: object, **attributes: Any) -> str:
        """Add a node and return its id. An attribute is FCD's unless it starts with `prov_`."""
        identifier = "/".join([f"fcd:{kind}", *(quote(str(name), safe="") for name in names)])
        described = self.sections[section].setdefault(identifier, {})
        described.setdefault("prov:type", _qualified(f"fcd:{kind}"))
        for name, value in attributes.items():
            if value is not None:
                prefixed = name.replace("_", ":", 1) if name.startswith("prov_") else f"fcd:{name}"
                described[prefixed] = _literal(value)
        return identifier

    def relate(self, relation: str, start: str, end: str, **attributes: Any) -> None:
        ends = dict(zip(_ROLES[relation], (start, end), strict=True)) | attributes
        stated = {f"prov:{name}": _literal(value) for name, value in ends.items()}
        if stated not in self.sections[relation].values():
            self.sections[relation][f"_:{relation}{len(self.sections[relation]) + 1}"] = stated

    def agent(self, title: str) -> str:
        kind, _, name = title.partition(":")
        agent_type = _qualified(_AGENT_TYPES.get(kind, "prov:SoftwareAgent"))
        return self.node("agent", kind, name, prov_label=name, prov_type=agent_type)

    def revision(self, revision: RevisionView, earlier: str | None) -> str:
        record = self.node(
            "entity", "record", *self.record, key=self.record[1], feed=self.record[0]
        )
        names = (*self.record, revision.number)
        entity = self.node("entity", "revision", *names, state=revision.state)
        activity = self.node(
            "activity", "change", *names, cause=revision.cause, prov_endTime=revision.at
        )
        self.relate("specializationOf", entity, record)
        self.relate("wasGeneratedBy", entity, activity, time=revision.at)
        self.relate("wasAssociatedWith", activity, self.agent(revision.author))
        if revision.message_id:
            self.relate("used", activity, self.node("entity", "message", revision.message_id))
        if earlier:
            kind = _qualified("prov:Revision")
            self.relate("wasDerivedFrom", entity, earlier, type=kind)
        return entity

    def judgement(self, revision: str) -> None:
        judgement, names = self._explanation.judgement, (*self.record, self._explanation.revision)
        assert judgement
        levels = judgement.model_dump(include={"completeness", "accuracy"})
        checking = self.node("activity", "checking", *names, prov_endTime=judgement.at, **levels)
        for rules in judgement.rules:
            facts = rules.model_dump(include={"name", "version", "party"})
            plan = self.node(
                "entity", "rules", rules.fingerprint, prov_type=_qualified("prov:Plan"), **facts
            )
            self.relate("wasAssociatedWith", checking, self.agent("system:fcd"), plan=plan)
        for story in self._explanation.values:
            value = self._value(story, names)
            self.relate("hadMember", revision, value)
            self.relate("used", checking, value)
            for check in story.checks:
                facts = check.model_dump(include={"outcome", "reason"})
                outcome = self.node("entity", "outcome", *names, check.id, check=check.id, **facts)
                self.relate("wasGeneratedBy", outcome, checking)
                self.relate("wasDerivedFrom", outcome, value)

    def _value(self, story: ValueStory, names: tuple[object, ...]) -> str:
        value = self.node(
            "entity", "value", *names, story.term, term=story.term, prov_value=story.value
        )
        source = self._cell(story.origin) if story.origin else None
        if source:
            self.relate("wasDerivedFrom", value, source)
            sent = next((s.before for s in story.steps if s.kind in _CHANGES), story.value)
            self.sections["entity"][source]["prov:value"] = sent or ""
        for step in story.steps:
            self._step(step, value, source, names, story.term)
        return value

    def _cell(self, origin: Origin) -> str:
        facts = origin.model_dump(include={"input", "sha256", "client_id"})
        message = self.node("entity", "message", origin.message_id, **facts)
        sender = self.agent(f"application:{origin.sender}")
        self.relate("wasAttributedTo", message, sender)
        owner = self.agent(f"organization:{origin.organization}")
        self.relate("actedOnBehalfOf", sender, owner)
        place = origin.model_dump(include={"row", "column"})
        cell = self.node("entity", "cell", origin.message_id, origin.row, origin.column, **place)
        self.relate("hadMember", message, cell)
        return cell

    def _step(
        self, step: ValueStep, value: str, source: str | None, names: tuple[object, ...], term: str
    ) -> None:
        facts = step.model_dump(
            include={"term", "vocabulary", "formula", "reason", "rule", "safety"}
        )
        activity = self.node("activity", step.kind, *names, term, prov_endTime=step.at, **facts)
        self.relate("wasAssociatedWith", activity, self.agent(step.author or "system:fcd"))
        inputs, output = [value], None
        if step.kind in _CHANGES:
            inputs, output = [source] if source else [], value
        elif step.kind == "derive":
            inputs = [self.node("entity", "value", *names, each) for each in step.sources]
            output = value
        elif step.kind == "decode":
            output = self.node(
                "entity", "delivered", *names, term, term=step.term, prov_value=step.after
            )
        for used in inputs:
            self.relate("used", activity, used)
            if output:
                self.relate("wasDerivedFrom", output, used)
        if output:
            self.relate("wasGeneratedBy", output, activity)


def _qualified(name: str) -> dict[str, str]:
    return {"$": name, "type": "xsd:QName"}


def _literal(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else value


def _name_of(explanation: Explanation) -> str:
    """Name the record by its key, or by its handle: a mask would make all such records one."""
    return explanation.handle or "" if explanation.key == MASK else explanation.key
