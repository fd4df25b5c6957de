"""What the services need of whatever carries their envelopes."""

from collections.abc import Iterable
from typing import Protocol

from fcd_runtime.bus.envelope import Envelope
from fcd_runtime.bus.service import Service


class Bus(Protocol):
    """An envelope visits the services of its route in order, at least once each.

    It waits out an outage of the database or the store. A bus may still lose one: the manager has
    stored it, and sends it again at its deadline.
    """

    def start(self, services: Iterable[Service]) -> None:
        """Run these services in this process."""

    def stop(self) -> None:
        """Finish what is in hand."""

    def send(self, *envelopes: Envelope) -> None:
        """Hand each envelope to the first service of its route, without waiting."""

    def holds(self, envelope: Envelope) -> bool:
        """Whether what was sent as this may well be still under way, so its deadline must wait."""

    def is_ready(self) -> bool:
        """Whether envelopes can travel now."""
