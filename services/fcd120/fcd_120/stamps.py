"""The two events of one exchange."""

from dataclasses import replace
from datetime import datetime

from fcd.lexicon import Lexicon
from fcd.messages.model import ProvenanceEvent
from fcd.scoring.plan import Plan
from fcd_runtime.bus.envelope import FCD120, Envelope, EnvelopeMessage
from fcd_runtime.bus.service import PayloadStore, Service


def encode_event(time: datetime, sender: Lexicon | None, **facts: str | None) -> ProvenanceEvent:
    """The records left the sender's terms."""
    return ProvenanceEvent("encode", time, vocabulary=sender.edition if sender else None, **facts)


def decode_event(time: datetime, receiver: Lexicon | None, **facts: str | None) -> ProvenanceEvent:
    """The records took the receiver's terms."""
    return ProvenanceEvent(
        "decode", time, vocabulary=receiver.edition if receiver else None, **facts
    )


def service(store: PayloadStore) -> Service:
    def work(envelope: Envelope) -> Envelope:
        plan = store.plans.get(envelope.plan)
        stamped = (_stamped(message, envelope, plan) for message in envelope.messages)
        return replace(envelope, messages=tuple(stamped))

    return Service(FCD120, work)


def _stamped(message: EnvelopeMessage, envelope: Envelope, plan: Plan) -> EnvelopeMessage:
    """Both events take the message's clock, so that a replay stamps the same."""
    sender, receiver, clock = envelope.sender, envelope.receiver, message.clock
    facts = {
        "application": sender.application,
        "destination": receiver.application,
        "source": message.id,
    }
    encoded = encode_event(
        clock, plan.sender, organization=sender.organization, sha256=message.sha256, **facts
    )
    decoded = decode_event(clock, plan.receiver, organization=receiver.organization, **facts)
    return replace(message, provenance=(*message.provenance, encoded, decoded))
