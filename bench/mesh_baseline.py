"""mesh_baseline.py BROKERS FOLDER: workload W in one process that stores and translates nothing.

It consumes a message, validates it with lxml, scores it in plain Python, and produces its RES.
"""

import re
import sys
from collections import Counter
from pathlib import Path
from xml.sax.saxutils import quoteattr

from confluent_kafka import Consumer, Producer
from lxml import etree

BROKERS, FOLDER = sys.argv[1], Path(sys.argv[2])
SCHEMA = etree.XMLSchema(file=str(Path(__file__).parents[1] / "fcd/messages/md-1.xsd"))
REQUIRED = ("name", "country", "vat", "email")
ACCURACY = {
    "country": set((FOLDER / "countries.csv").read_text().split()[1:]).__contains__,
    "vat": re.compile(r"[A-Z]{2}[0-9]{9}").fullmatch,
    "iban": re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}").fullmatch,
    "email": re.compile(r"[a-z0-9._]+@[a-z0-9.-]+\.[a-z]{2,}").fullmatch,
    "phone": re.compile(r"\+[0-9]{1,3} [0-9]{6,12}").fullmatch,
    "postcode": set((FOLDER / "postcodes.csv").read_text().split()[1:]).__contains__,
}


def scored(record, copies):
    absent = [term for term in REQUIRED if not record[term]]
    checked = [term for term in ACCURACY if record[term]]
    wrong = [term for term in checked if not ACCURACY[term](record[term])]
    failed = absent + wrong + (["id"] if copies[record["id"]] > 1 else [])
    others = [value for term, value in record.items() if term not in REQUIRED]
    completeness = (0 if absent else 80) + 20 * sum(map(bool, others)) / len(others)
    accuracy = 100 * (1 - len(wrong) / len(checked)) if checked else 100
    values = "".join(
        f'<property-value property-ref="{term}"><controlled-value value-ref={quoteattr(value)}/>'
        "</property-value>"
        for term, value in record.items()
    )
    return not failed, (
        f'<data verdict="{"quarantined" if failed else "passed"}">{values}'
        f'<dq-lvl dimension="completeness">{completeness:.2f}%</dq-lvl>'
        f'<dq-lvl dimension="accuracy">{accuracy:.2f}%</dq-lvl>'
        + "".join(f'<finding check="{term}"/>' for term in failed)
        + "</data>"
    )


def result_of(text):
    root = etree.fromstring(text)
    SCHEMA.assertValid(root)
    records = [
        {pair.get("property-ref"): pair[0].get("value-ref").strip() for pair in data}
        for data in root.iterchildren("{*}data")
    ]
    copies = Counter(record["id"] for record in records)
    verdicts, elements = zip(*(scored(record, copies) for record in records), strict=True)
    count, passed = len(records), sum(verdicts)
    return (
        '<md xmlns="urn:fcd:md:1"><head><type-message type="FCD.RES"/></head>'
        f'{"".join(elements)}<verdict records="{count}" passed="{passed}"'
        f' quarantined="{count - passed}"/></md>'
    )


common = {"bootstrap.servers": BROKERS, "message.max.bytes": 8 * 2**20}
producer = Producer({**common, "enable.idempotence": True, "compression.type": "lz4"})
offsets = {"auto.offset.reset": "earliest", "enable.auto.offset.store": False}
consumer = Consumer({**common, **offsets, "group.id": "baseline", "fetch.queue.backoff.ms": 20})
consumer.subscribe(["baseline.in"])
while True:
    if (first := consumer.poll(1)) is not None:
        batch = [first, *consumer.consume(499, 0)]
        for message in batch:
            producer.produce("baseline.out", result_of(message.value()))
        producer.flush()
        for message in batch:
            consumer.store_offsets(message)
