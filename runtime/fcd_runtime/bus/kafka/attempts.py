"""After a crash Kafka hands out the same records again, so the attempts at each are counted."""

from collections.abc import Sequence
from contextlib import AbstractContextManager

from confluent_kafka import Message

from fcd_runtime.bus.attempts import ATTEMPTS


def attempt_at(batch: Sequence[Message]) -> AbstractContextManager[None]:
    """Count the block as an attempt. A batch with a suspect fails, to be done record by record."""
    # The time tells a record from one at the same place in a topic that was deleted.
    places = [f"{m.topic()}:{m.partition()}@{m.offset()}:{m.timestamp()[1]}" for m in batch]
    return ATTEMPTS.at_batch("record", places)
