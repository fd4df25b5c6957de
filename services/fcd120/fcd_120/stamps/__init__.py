"""Stamps are an exchange's provenance events. Making them loads neither database nor bus."""

from datetime import datetime

from fcd.lexicon import Lexicon
from fcd.messages.model import ProvenanceEvent
from fcd.scoring.plan import Plan


def encode_event(time: datetime, sender: Lexicon | None, **facts: str | None) -> ProvenanceEvent:
    """Return the event that says that the records left the sender's terms."""
    return ProvenanceEvent("encode", time, vocabulary=sender.edition if sender else None, **facts)


def clean_events(time: datetime, plan: Plan, **facts: str | None) -> list[ProvenanceEvent]:
    """Return the event that says that the records were cleaned, if the plan asks for that."""
    return [ProvenanceEvent("clean", time, **facts)] if plan.cleans else []


def decode_event(time: datetime, receiver: Lexicon | None, **facts: str | None) -> ProvenanceEvent:
    """Return the event that says that the records took the receiver's terms."""
    return ProvenanceEvent(
        "decode", time, vocabulary=receiver.edition if receiver else None, **facts
    )
