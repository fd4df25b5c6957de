"""This service stamps messages on the bus. It writes nothing, and keeps their earlier events."""

from dataclasses import replace

from fcd.scoring.plan import Plan
from fcd_120.stamps import clean_events, decode_event, encode_event
from fcd_runtime.bus.envelope import FCD120, Envelope, EnvelopeMessage
from fcd_runtime.bus.service import PayloadStore, Service


def service(store: PayloadStore) -> Service:
    def work(envelope: Envelope) -> Envelope:
        plan = store.plans.get(envelope.plan)
        stamped = (_stamped(message, envelope, plan) for message in envelope.messages)
        return replace(envelope, messages=tuple(stamped))

    return Service(FCD120, work)


def _stamped(message: EnvelopeMessage, envelope: Envelope, plan: Plan) -> EnvelopeMessage:
    """Add the events with the message's clock, so that a replay stamps the same."""
    sender, receiver, clock = envelope.sender, envelope.receiver, message.clock
    facts = {
        "application": sender.application,
        "destination": receiver.application,
        "source": message.id,
    }
    encoded = encode_event(
        clock, plan.sender, organization=sender.organization, sha256=message.sha256, **facts
    )
    cleaned = clean_events(clock, plan, **facts)
    decoded = decode_event(clock, plan.receiver, organization=receiver.organization, **facts)
    return replace(message, provenance=(*message.provenance, encoded, *cleaned, decoded))
