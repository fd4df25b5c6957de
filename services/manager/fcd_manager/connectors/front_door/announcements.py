"""An announcement is the record of an outbound topic that brings a delivery."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache, partial

from sqlmodel import select

from fcd.errors import FcdError
from fcd.front_door import KafkaHeader
from fcd.messages.model import MessageType, ProvenanceEvent
from fcd_manager.connectors.front_door.result_texts import OWN_EVENTS, ResultTexts, result_texts_of
from fcd_manager.delivery import inbox
from fcd_manager.delivery.party_results import FinishedMessage, PartyLayout, PartyResult, ResultView
from fcd_manager.delivery.replies import error_xml, item_xml
from fcd_manager.feeds.record_store import RecordStore
from fcd_manager.feeds.tables import StoredMessage, StoredRequest
from fcd_manager.results.stored_results import ResultSide, StoredResult
from fcd_runtime.bus.kafka.cluster import Cluster
from fcd_runtime.bus.kafka.records import KafkaRecord
from fcd_runtime.callers import Caller
from fcd_runtime.storage.database import Database

# A sender writes the earlier provenance, which could otherwise fill the record.
_EARLIER_APPLICATIONS, _LONGEST_NAME = 50, 100


def of_item(
    database: Database, store: RecordStore, cluster: Cluster, recipient: Caller, item_id: str
) -> KafkaRecord:
    """Announce a request, or the news that a request or a message has failed."""
    item = inbox.show_item(database, store, recipient, item_id)
    facts: dict[str, str | None] = {}
    if request := item.request:
        facts = {KafkaHeader.TYPE: MessageType.REQ2_2, KafkaHeader.SOURCE: request.sender}
        facts |= {KafkaHeader.MESSAGE_ID: request.id, KafkaHeader.REQUEST_ID: request.id}
    elif news := item.result:
        facts = {KafkaHeader.TYPE: MessageType.ERROR, KafkaHeader.SOURCE: news.sender}
        facts |= {
            KafkaHeader.MESSAGE_ID: news.id or item.id,
            KafkaHeader.REQUEST_ID: news.request_id,
        }
        facts |= {
            KafkaHeader.ERROR: news.error_code,
            KafkaHeader.CLIENT_ID: _own_id(database, recipient, news),
        }
    headers = {name: text for name, text in facts.items() if text}
    topic = cluster.outbound(recipient.name)
    too_large = partial(undeliverable, topic, item_id, "it is too large for the topic")
    return KafkaRecord(
        topic, headers[KafkaHeader.MESSAGE_ID].encode(), item_xml(item), headers, too_large
    )


def of_results(
    database: Database,
    store: RecordStore,
    cluster: Cluster,
    messages: Iterable[tuple[FinishedMessage, Sequence[ResultSide]]],
) -> list[KafkaRecord]:
    """Announce each message to the sides that come with it. The records keep their order."""
    alike: dict[PartyLayout, list[PartyResult]] = defaultdict(list)
    for message, sides in messages:
        stored = StoredResult.from_json(message.result or "")
        for side in sides:
            result = PartyResult(database, store, message, side, stored)
            alike[result.party_layout].append(result)
    records = []
    for party_layout, results in alike.items():
        texts = result_texts_of(party_layout, store)
        for result, text in texts.of(results):
            records.append((result.message.sequence, _result(cluster, result, text, texts)))
    return [record for _, record in sorted(records, key=lambda each: each[0])]


def undeliverable(topic: str, item_id: str, cause: str, feed: str | None = None) -> KafkaRecord:
    text = f"'{item_id}' cannot be written here, but stays in FCD: {cause}"
    headers: dict[str, str] = {
        KafkaHeader.TYPE: MessageType.ERROR,
        KafkaHeader.MESSAGE_ID: item_id,
        KafkaHeader.ERROR: FcdError.code,
    }
    value = error_xml(FcdError.code, text, about=item_id)
    return KafkaRecord(topic, item_id.encode(), value, headers, ordered_by=feed)


def _own_id(database: Database, recipient: Caller, news: ResultView) -> str | None:
    """Find the recipient's own id of the message or the request that has failed."""
    sent = select(StoredMessage.client_id).filter_by(id=news.id, sender=recipient.name)
    asked = select(StoredRequest.client_id).filter_by(id=news.request_id, requester=recipient.name)
    with database.read() as session:
        return session.exec(sent).first() or session.exec(asked).first()


@lru_cache(256)
def _as_json(names: tuple[str, ...]) -> str:
    return json.dumps(names)


def _transformed_by(earlier: Sequence[ProvenanceEvent], services: tuple[str, ...]) -> str:
    senders = [each.application or "" for each in earlier if each.event_type == "encode"]
    names = [name[:_LONGEST_NAME] for name in senders[-_EARLIER_APPLICATIONS:] if name]
    return _as_json((*names, *services))


def _result(cluster: Cluster, result: PartyResult, text: bytes, texts: ResultTexts) -> KafkaRecord:
    message, side = result.message, result.party_layout.side
    headers: dict[str, str] = {
        KafkaHeader.TYPE: MessageType.RES,
        KafkaHeader.MESSAGE_ID: message.id,
        KafkaHeader.SOURCE: message.sender,
        KafkaHeader.TRANSFORMED_BY: _transformed_by(
            result.stored.provenance[:-OWN_EVENTS], result.party_layout.layout.services
        ),
        KafkaHeader.COPY: side,
        KafkaHeader.FEED: message.feed,
        KafkaHeader.SEQUENCE: str(message.sequence),
    }
    if message.request_id:
        headers[KafkaHeader.REQUEST_ID] = message.request_id
    if side is ResultSide.SENDER or message.sender == message.receiver:
        headers[KafkaHeader.CLIENT_ID] = message.client_id
    topic = cluster.outbound(message.sender if side is ResultSide.SENDER else message.receiver)
    key = message.id.encode()

    def by_reference() -> KafkaRecord:
        too_large = partial(undeliverable, topic, message.id, "it is too large for the topic")
        return KafkaRecord(topic, key, texts.by_reference(result), headers, too_large)

    return KafkaRecord(topic, key, text, headers, by_reference, ordered_by=message.feed)
