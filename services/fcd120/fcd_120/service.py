"""Stamping on the bus. It writes nothing, and keeps the events of earlier exchanges."""

from dataclasses import replace

from fcd.bus.envelope import FCD120, Envelope
from fcd.bus.service import Service, Workshop
from fcd_120.stamps import decode_event, encode_event


def service(workshop: Workshop) -> Service:
    def work(envelope: Envelope) -> Envelope:
        plan = workshop.plans.get(envelope.plan)
        sender, receiver = envelope.sender, envelope.receiver
        # Both events take the message's clock, so that a replay stamps the same.
        encoded = encode_event(
            envelope.clock,
            plan.sender,
            organization=sender.organization,
            application=sender.application,
            destination=receiver.application,
            source=envelope.id,
            sha256=envelope.sha256,
        )
        decoded = decode_event(
            envelope.clock,
            plan.receiver,
            organization=receiver.organization,
            application=sender.application,
            destination=receiver.application,
            source=envelope.id,
        )
        return replace(envelope, provenance=(*envelope.provenance, encoded, decoded))

    return Service(FCD120, work)
