"""A hold keeps a partition's next owner from the records that the last is still working on.

A hold is a mark beside the partition's committed offset. Its holder renews it, and lifts it by
committing the offset at which the next owner is to go on. The next owner waits until then, or
until the mark is 10 seconds old. Without the mark, both would do the work.
"""

import time
import uuid
from collections.abc import Collection, Mapping
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

Place = tuple[str, int]

_HELD = "fcd-held-by "
_SECONDS_BETWEEN_RENEWALS = 1
_SECONDS_TO_LAPSE = 10
_SECONDS_TO_ASK = 2
_SECONDS_TO_REJOIN = 3


class Holds:
    """The holds are one group member's own, and what that member has seen of the others'."""

    def __init__(self, consumer: Consumer) -> None:
        self._consumer, self._name = consumer, f"{_HELD}{uuid.uuid4().hex}"
        self._held: dict[Place, int] = {}
        self._lifted: dict[Place, int] = {}
        """A hold that is done stays here until the broker knows it."""
        self._seen: dict[Place, tuple[str, float]] = {}
        self._renew_at = self._quiet_until = 0.0

    def on_revoke(self, in_hand: Mapping[Place, int]) -> None:
        """Hold these from their offsets on. No other member gets them before this returns."""
        self._seen.clear()
        self._held |= in_hand
        if marked := self._marked(in_hand):
            with suppress(KafkaException):  # they are lost already, and will be done twice
                self._consumer.store_offsets(offsets=marked)  # the client commits these once more
                self._consumer.commit(offsets=marked, asynchronous=False)
        # A commit in the middle of a rebalance would start another.
        self._quiet_until = time.monotonic() + _SECONDS_TO_REJOIN

    def on_assign(self) -> None:
        self._quiet_until = 0.0

    def lift(self, place: Place, offset: int) -> None:
        if self._held.pop(place, None) is not None:
            self._lifted[place], self._renew_at = offset, 0.0

    def keep_up(self) -> None:
        """Tell the broker of the holds that last and of those that are lifted, if it is time."""
        if time.monotonic() >= max(self._renew_at, self._quiet_until):
            self.commit()

    def commit(self) -> None:
        if not (self._held or self._lifted):
            return
        self._renew_at = time.monotonic() + _SECONDS_BETWEEN_RENEWALS
        with suppress(KafkaException):  # the next renewal tries again
            for place, committed in self._committed([*self._held, *self._lifted]).items():
                if not (committed.metadata or "").startswith(self._name):  # it has lapsed
                    self._held.pop(place, None)
                    self._lifted.pop(place, None)
            lifted = [TopicPartition(*place, offset) for place, offset in self._lifted.items()]
            if offsets := [*self._marked(self._held), *lifted]:
                answers = self._consumer.commit(offsets=offsets, asynchronous=False)
                if not any(each.error for each in answers):
                    self._lifted.clear()

    def free_among(self, places: Collection[Place]) -> dict[Place, TopicPartition]:
        """Give those that nobody holds, each with what is committed for it."""
        free, now = {}, time.monotonic()
        for place, committed in self._committed(places).items():
            mark = committed.metadata or ""
            if place not in self._seen or self._seen[place][0] != mark:
                self._seen[place] = mark, now
            has_lapsed = now - self._seen[place][1] > _SECONDS_TO_LAPSE
            is_own = place in self._held or place in self._lifted
            if not is_own and (has_lapsed or not mark.startswith(_HELD)):
                free[place] = committed
        return free

    def _marked(self, offsets: Mapping[Place, int]) -> list[TopicPartition]:
        """Give each offset a new mark, by which others see that its holder lives."""
        mark = f"{self._name} {time.monotonic_ns()}"
        return [TopicPartition(*place, offset, mark) for place, offset in offsets.items()]

    def _committed(self, places: Collection[Place]) -> dict[Place, TopicPartition]:
        asked = [TopicPartition(*place) for place in places]
        answers = self._consumer.committed(asked, timeout=_SECONDS_TO_ASK)
        return {(each.topic, each.partition): each for each in answers}
