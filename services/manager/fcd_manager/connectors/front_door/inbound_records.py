"""A record of an inbound topic is a message or a call, and is answered by other records."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass

from confluent_kafka import Message
from pydantic import BaseModel

from fcd.errors import FcdError, InputError
from fcd.front_door import PIECE_BYTES, REPLY, KafkaHeader
from fcd.messages.model import MessageType
from fcd.readers.source import Source
from fcd.readers.xml.message import id_in_head
from fcd_manager.connectors.front_door.calls import Reply
from fcd_manager.delivery.replies import error_xml, receipt_xml
from fcd_manager.feeds.tables import LONGEST_CLIENT_ID
from fcd_manager.submissions.submission import ReceiptView, Submission, is_client_id
from fcd_runtime.bus.kafka.records import BY_KEY, KafkaRecord, first_place_of

_LONGEST_CAUSE = 10_000
_XML_OR_GZIP = (b"<", b"\xef\xbb\xbf<", b"\x1f\x8b")


@dataclass(frozen=True)
class InboundRecord:
    message: Message
    headers: dict[str, str]
    sender: str
    """The record came by this application's topic. Nothing in the record has a say in this."""
    reply_topic: str

    @property
    def is_call(self) -> bool:
        return KafkaHeader.CALL in self.headers

    @property
    def place(self) -> str:
        """Give an id for the record, which makes it harmless if it is consumed twice."""
        return first_place_of(self.message, self.headers)

    def submission(self) -> Submission:
        """Read the headers. Without a destination there, it must be a master data message."""
        get = self.headers.get
        name = "the record" if get(KafkaHeader.TO) or get(KafkaHeader.REQUEST_ID) else "message.xml"
        if (snapshot := get(KafkaHeader.SNAPSHOT)) not in (None, "true", "false"):
            raise InputError(f"the header {KafkaHeader.SNAPSHOT} is 'true' or 'false'")
        return Submission(
            Source(name, self.message.value() or b""),
            to=get(KafkaHeader.TO),
            id=get(KafkaHeader.CLIENT_ID),
            feed=get(KafkaHeader.FEED),
            request_id=get(KafkaHeader.REQUEST_ID),
            rule_set=get(KafkaHeader.RULE_SET),
            default_id=self.place,
            came_by_kafka=True,
            snapshot=None if snapshot is None else snapshot == "true",
        )

    def _receipt(self, receipt: ReceiptView) -> KafkaRecord:
        headers: dict[str, str] = {
            KafkaHeader.TYPE: MessageType.RECEIPT,
            KafkaHeader.MESSAGE_ID: receipt.id,
            KafkaHeader.CLIENT_ID: receipt.client_id,
            KafkaHeader.SOURCE: self.sender,
        }
        return KafkaRecord(self.reply_topic, receipt.id.encode(), receipt_xml(receipt), headers)

    def refusal(self, error: FcdError) -> list[KafkaRecord]:
        cause = str(error)[:_LONGEST_CAUSE]
        if self.is_call:
            problem = json.dumps({"code": error.code, "detail": cause}).encode()
            return [self._reply(problem, {KafkaHeader.PIECE: "1/1", KafkaHeader.ERROR: error.code})]
        own_id = self.own_id()
        may_be_a_message = (self.message.value() or b"<").lstrip().startswith(_XML_OR_GZIP)
        if KafkaHeader.TO not in self.headers and not may_be_a_message:
            cause += f"; a file that is no message needs the header {KafkaHeader.TO}"
        headers: dict[str, str] = {
            KafkaHeader.TYPE: MessageType.ERROR,
            KafkaHeader.CLIENT_ID: own_id,
            KafkaHeader.SOURCE: self.sender,
            KafkaHeader.ERROR: error.code,
        }
        value = error_xml(error.code, cause, about=own_id)
        return [KafkaRecord(self.reply_topic, own_id.encode(), value, headers)]

    def replies(self, reply: Reply) -> Iterator[KafkaRecord]:
        if isinstance(reply, ReceiptView) and not self.is_call:
            yield self._receipt(reply)
            return
        if reply is None or isinstance(reply, BaseModel):
            reply = io.BytesIO(b"null" if reply is None else reply.model_dump_json().encode())
        with reply as file:
            starts = range(0, max(file.seek(0, io.SEEK_END), 1), PIECE_BYTES)
            file.seek(0)
            # Pieces keep their order in one partition. A key's changes when the topic grows.
            partition = 0 if len(starts) > 1 else BY_KEY
            for number, _start in enumerate(starts, start=1):
                piece: dict[str, str] = {KafkaHeader.PIECE: f"{number}/{len(starts)}"}
                yield self._reply(file.read(PIECE_BYTES), piece, partition)

    def _reply(self, value: bytes, more: dict[str, str], partition: int = BY_KEY) -> KafkaRecord:
        call_id = self.headers.get(KafkaHeader.CALL_ID, self.place)[:LONGEST_CLIENT_ID]
        headers = {KafkaHeader.TYPE: REPLY, KafkaHeader.CALL_ID: call_id, **more}
        return KafkaRecord(self.reply_topic, call_id.encode(), value, headers, partition=partition)

    def own_id(self) -> str:
        """Give the id by which the sender knows a refused message."""
        source = Source("message.xml", self.message.value() or b"")
        given = self.headers.get(KafkaHeader.CLIENT_ID) or id_in_head(source) or ""
        return given if is_client_id(given) else self.place
