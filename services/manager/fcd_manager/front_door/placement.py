"""A feed keeps its partition of an outbound topic, and so its order, when the topic grows."""

from functools import lru_cache

from fcd.bus.kafka.sender import Placement, by_hash
from fcd.storage.database import Database, insert_if_absent
from fcd_manager.front_door.tables import FeedPartition

_REMEMBERED = 10_000


def kept_in(database: Database) -> Placement:
    @lru_cache(_REMEMBERED)
    def partition_of(topic: str, feed: str, count: int) -> int:
        where = {"topic": topic, "feed": feed}
        first = by_hash(topic, feed, count)
        with database.write() as session:
            insert_if_absent(session, FeedPartition(**where, partition_number=first))
            kept = session.get_one(FeedPartition, where)
            if kept.partition_number >= count:  # the topic was made anew, and smaller
                kept.partition_number = first
        return kept.partition_number

    return partition_of
