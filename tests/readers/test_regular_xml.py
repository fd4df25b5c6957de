"""The short way through a regular message gives what the full reader gives, or gives way to it."""

import random
from unittest import mock

import pytest

from fcd.errors import FcdError
from fcd.readers import xml_message
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml_regular import read_regular
from fcd.values.text import clean_text

HEAD = '<head id="m-1" destination="crm"><type-message type="FCD.MEASURE140"/>{}</head>'
PAIR = '<property-value property-ref="{}"><controlled-value value-ref="{}"/></property-value>'
DATA = f"<data>{PAIR.format('a', '1')}</data>"
VALUES = ["", "x", " x", "é", "e\u0301", "x\xa0", "a &amp;lt; b", "&quot;&apos;&gt;&lt;", "a > b"]
SPLINTERS = [
    *('"', "'", "<", ">", "&", "&#10;", "&nbsp;", "\t", "\n", "\r", "\0", "\uffff", " ", "/", "A"),
    *("<!--", "-->", "<![CDATA[", "<data>", "</data>", "<data/>", DATA, PAIR.format("a", "2")),
    *(' typed="true"', ' xmlns="other"', ' id="other"', "<surplus/>", "dq_record", "</md>"),
]


def random_message(chance, records):
    space = chance.choice(["", "\n  ", "\r\n\t"])
    terms, gaps = ["a", "b &amp; c", "dé", "e"][: chance.randint(1, 4)], chance.choice([0, 0.3])

    def data():
        present = [term for term in terms if chance.random() >= gaps] or terms
        pairs = (PAIR.format(term, chance.choice(values)) for term in present)
        return f"<data>{space}{space.join(pairs)}{space}</data>"

    values = chance.sample(VALUES, 2)
    columns = chance.choice(["", '<columns><column term="z"/><column term="a"/></columns>'])
    rules = '<data-quality-rules><measure140><set term="a" dqproperty="required"/></measure140>'
    parts = [
        HEAD.format(columns),
        *(data() for _ in range(records)),
        f"{rules}</data-quality-rules>",
    ]
    start = chance.choice(["", '\ufeff<?xml version="1.0" encoding="UTF-8"?>\n'])
    root = chance.choice(["<md>", '<md xmlns="urn:fcd:md:1">'])
    return f"{start}{root}{space.join(parts)}</md>"


def outcome(text, **options):
    try:
        table = xml_message.read(Source("m.xml", text.encode()), ReadOptions(**options))
    except FcdError as error:
        return str(error)
    rows = [row for batch in table.batches() for row in batch.to_dicts()]
    for row in rows:
        if row.pop("tidy"):
            assert all(clean_text(v) == v for v in row.values() if isinstance(v, str))
    places = [rule.terms[0].place for party in table.context.parties for rule in party.rules.rules]
    return table.shape, rows, table.context, places, table.warnings


def assert_read_alike(text):
    short = outcome(text)
    with mock.patch.object(xml_message, "read_regular", return_value=None):
        assert short == outcome(text), text


@pytest.mark.parametrize("records", [1, 5, 900])
@pytest.mark.parametrize("seed", range(8))
def test_a_regular_message_takes_the_short_way(seed, records):
    text = random_message(random.Random(seed), records)
    assert read_regular(Source("m.xml", text.encode()), ReadOptions(), xml_message.read)
    assert_read_alike(text)


@pytest.mark.parametrize(("records", "trials"), [(2, 1500), (900, 60)])
def test_a_damaged_one_is_read_or_refused_as_ever(records, trials):
    chance = random.Random(records)
    for _ in range(trials):
        text = random_message(chance, records)
        for _ in range(chance.randint(1, 2)):
            edges = [at + chance.randint(0, 1) for at, mark in enumerate(text) if mark in '<>"']
            at = chance.choice(edges)
            text = text[:at] + chance.choice(SPLINTERS) + text[at + chance.choice([0, 0, 1]) :]
        assert_read_alike(text)


@pytest.mark.parametrize(
    "text",
    [
        f"<md>{HEAD.format('')}<!-- {DATA} --></md>",
        f"<md>{HEAD.format('')}<!-- {DATA} --><data ><a>2</a></data ></md>",
        f'<md><!-- <head id="other"> -->{HEAD.format("")}{DATA}</md>',
        f"<md>{HEAD.format('')}<data ><b>{DATA}</b></data ></md>",
        f'<md>{HEAD.format("")}{DATA}<verdict records="1" passed="1" quarantined="0"/></md>',
        f"<md>{HEAD.format('')}<data>{PAIR.format('a', 1)}{PAIR.format('A', 2)}</data></md>",
        '<!DOCTYPE md [<!ATTLIST property-value typed CDATA "true">]>' + f"<md>{DATA}</md>",
    ],
)
def test_what_only_looks_regular(text):
    assert_read_alike(text)
