"""A feed keeps its partition of an outbound topic, and so its order, when the topic grows."""

from functools import lru_cache

from confluent_kafka import TopicCollection

from fcd_manager.connectors.front_door.tables import FeedPartition
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.sender import Placement, by_hash
from fcd_runtime.storage.database import Database, insert_if_absent

_REMEMBERED = 10_000
_SECONDS_TO_ASK = 5


def kept_in(database: Database, cluster: Cluster) -> Placement:
    def count_now(topic: str) -> int:
        asked = TopicCollection([topic])
        answers = cluster.admin().describe_topics(asked, request_timeout=_SECONDS_TO_ASK)
        return len(answers[topic].result().partitions)

    @lru_cache(_REMEMBERED)
    def partition_of(topic: str, feed: str, count: int) -> int:
        where = {"topic": topic, "feed": feed}
        first = by_hash(topic, feed, count)
        with database.write() as session:
            insert_if_absent(session, FeedPartition(**where, partition_number=first))
            kept = session.get_one(FeedPartition, where).partition_number
        # The caller's count may be some seconds old.
        if kept < count or kept < count_now(topic):
            return kept
        with database.write() as session:  # the topic was made anew, and smaller
            session.get_one(FeedPartition, where).partition_number = first
        return first

    return partition_of
