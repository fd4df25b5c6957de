"""An application that has only a plain Kafka client."""

from dataclasses import dataclass
from xml.sax.saxutils import quoteattr

from confluent_kafka import Consumer, Producer, TopicPartition

from fcd.front_door import as_text
from tests.support.messages import NAMES, valid_tree


def message_of(records, kind="FCD.MEASURE140", more="", **head):
    attributes = "".join(f" {name.replace('_', '-')}={quoteattr(v)}" for name, v in head.items())
    pair = '<property-value property-ref="{}"><controlled-value value-ref={}/></property-value>'
    data = "\n".join(
        f"<data>{''.join(pair.format(term, quoteattr(v)) for term, v in record.items())}</data>"
        for record in records
    )
    start = f'<md xmlns="urn:fcd:md:1"><head{attributes}><type-message type="{kind}"/></head>'
    return f"{start}\n{data}{more}</md>".encode()


@dataclass
class Received:
    headers: dict
    value: bytes

    @property
    def type(self):
        return self.headers["fcd-type"]

    def find(self, path):
        """In the message, which must be valid."""
        return valid_tree(self.value).xpath(path, namespaces=NAMES)


class Topics:
    def __init__(self, server, name, **options):
        brokers, prefix = server.settings["FCD_KAFKA"], server.settings["FCD_KAFKA_PREFIX"]
        self.inbound, self.outbound = f"{prefix}.in.{name}", f"{prefix}.out.{name}"
        settings = {"bootstrap.servers": brokers, "message.max.bytes": 2**23, **options}
        self.producer = Producer({**settings, "enable.idempotence": True, "log_level": 0})
        group = {"group.id": f"{self.outbound}:test", "enable.auto.commit": False}
        self._consumer = Consumer({**settings, **group, "log_level": 0})
        while not (
            found := self._consumer.list_topics(self.outbound).topics[self.outbound].partitions
        ):
            self._consumer.poll(0.1)
        self._consumer.assign([TopicPartition(self.outbound, number, 0) for number in found])

    def send(self, *values, **headers):
        named = {f"fcd-{name.replace('_', '-')}": value for name, value in headers.items()}
        for value in values:
            self.producer.produce(self.inbound, value, headers=named)
        self.producer.flush()

    def next(self, seconds=60):
        """The next record that is no reply to a call; None if none comes."""
        while (message := self._consumer.poll(seconds)) is not None:
            headers = {} if message.error() else as_text(message.headers())
            if headers.get("fcd-type", "reply") != "reply":
                return Received(headers, message.value())
        return None

    def take(self, count):
        return [self.next() for _ in range(count)]

    def close(self):
        self._consumer.close()
