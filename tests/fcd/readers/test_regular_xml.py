"""The short ways through regular records give what lxml gives, or give way to it."""

import gzip
import random
from contextlib import ExitStack
from unittest import mock

import pytest

from fcd.errors import FcdError
from fcd.limits import Limits
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source
from fcd.readers.xml import message as xml_message
from fcd.readers.xml import message_stream
from fcd.readers.xml.regular.small import read_small
from fcd.values.text import clean_text

HEAD = '<head id="m-1" destination="crm"><type-message type="FCD.MEASURE140"/>{}</head>'
PAIR = '<property-value property-ref="{}"><controlled-value value-ref="{}"/></property-value>'
DATA = f"<data>{PAIR.format('a', '1')}</data>"
RULES = '<measure140><set term="a" dqproperty="required"/></measure140>'
VALUES = [
    *("", "x", " x", "é", "e\u0301", "x\xa0", "日本𝄞", "a &amp;lt; b", "&quot;&apos;&gt;&lt;"),
    *("a > b", "-->", "?>", "data>", "&#233;&#x1D11E;", "x&#32;", "&#10;&#13;", "&#38;amp;"),
]
SPLINTERS = [
    *('"', "'", "<", ">", "&", "&#10;", "&nbsp;", "\t", "\n", "\r", "\0", "\uffff", " ", "/", "A"),
    *("&#0;", "&#xD800;", "&#x110000;", "&#X41;", "&amp", "]]>", "\udcff", "\x85", "f:", "g:"),
    *("<!--", "-->", "<![CDATA[", "<data>", "</data>", "<data/>", DATA, PAIR.format("a", "2")),
    *(f"<!-- {DATA} -->", f"<![CDATA[{DATA}]]>", f"<?pi {DATA}?>", "<![CDATA[x]]>", "<!---->"),
    *(' typed="true"', ' xmlns="other"', ' id="other"', "<surplus/>", "dq_record", "</md>"),
    *("<a>2</a>", "<A/>", "<z><y>3</y></z>", "<dq-lvl>5%</dq-lvl>", "<md/>", "<data></data>"),
]
# Each pair encloses whole records, which then are none.
ENCLOSURES = [
    ("<!--", "-->"),
    ("<![CDATA[", "]]>"),
    ("<?pi ", "?>"),
    ("<data >", "</data >"),
    ("<error code='c'><![CDATA[", "]]></error>"),
]


def random_message(chance, records, *, form=None, prefix=None, enclosure=("", "")):
    form = form or chance.choice(["properties", "elements"])
    prefix = chance.choice(["", "", "f:"]) if prefix is None else prefix
    space, gaps = chance.choice(["", "\n  ", "\r\n\t"]), chance.choice([0, 0.3])
    terms = ["a", "b &amp; c" if form == "properties" else "b.c", "dé", "e"][: chance.randint(1, 4)]
    values = chance.sample(VALUES, 2)

    def pair(term):
        value = chance.choice(values)
        if form == "properties":
            return PAIR.format(term, value).replace("><", f">{space}<")
        return f"<{term}>{value}</{term}>" if value or gaps else f"<{term}/>"

    def data():
        present = [term for term in terms if chance.random() >= gaps] or terms
        if gaps:
            chance.shuffle(present)
        text = f"<data>{space}{space.join(map(pair, present))}{space}</data>"
        return text.replace("<", f"<{prefix}").replace(f"<{prefix}/", f"</{prefix}")

    body = [data() for _ in range(records)]
    first, last = sorted(chance.choices(range(records), k=2))
    body[first] = enclosure[0] + body[first]
    body[last] += enclosure[1]
    columns = chance.choice(["", '<columns><column term="z"/><column term="A"/></columns>'])
    parts = [HEAD.format(columns), *body, f"<data-quality-rules>{RULES}</data-quality-rules>"]
    start = chance.choice(["", '\ufeff<?xml version="1.0" encoding="UTF-8"?>\n'])
    namespace = chance.choice(["", ' xmlns="urn:fcd:md:1"'])
    return f'{start}<md{namespace} xmlns:f="urn:fcd:md:1">{space.join(parts)}</md>'


def damaged(chance, text):
    edges = [at + chance.randint(0, 1) for at, mark in enumerate(text) if mark in '<>"']
    at = chance.choice(edges)
    if chance.random() < 0.05:
        return text[:at]
    return text[:at] + chance.choice(SPLINTERS) + text[at + chance.choice([0, 0, 1]) :]


def outcome(content, *, chunk=2**20, way="lxml", **options):
    if isinstance(content, str):
        content = content.encode(errors="surrogateescape")
    with ExitStack() as stack:
        stack.enter_context(mock.patch("fcd.readers.source.CHUNK_BYTES", chunk))
        stack.enter_context(mock.patch("fcd.readers.xml.regular.blocks.BLOCK_BYTES", chunk // 2))
        stack.enter_context(mock.patch.object(message_stream, "_WORTH_SPLITTING_BYTES", 0))
        if way != "small":
            stack.enter_context(mock.patch.object(xml_message, "read_small", return_value=None))
        if way != "blocks":
            stack.enter_context(mock.patch.object(message_stream, "run_in", return_value=None))
        try:
            table = xml_message.read(Source("m.xml", content), ReadOptions(**options))
        except FcdError as error:
            return str(error)
    rows = [row for batch in table.batches() for row in batch.to_dicts()]
    for row in rows:
        if row.pop("tidy"):
            assert all(clean_text(v) == v for v in row.values() if isinstance(v, str))
    places = [rule.terms[0].place for party in table.context.parties for rule in party.rules.rules]
    return table.shape, rows, table.context, places, table.warnings


def assert_read_alike(content, way="blocks", **options):
    short = outcome(content, way=way, **options)
    assert short == outcome(content, **options), (content, options)
    return short


def records_left_to_lxml(content, **options):
    read = message_stream.record_of_data
    with mock.patch.object(message_stream, "record_of_data", side_effect=read) as spy:
        outcome(content, way="blocks", **options)
    return spy.call_count


@pytest.mark.parametrize("form", ["properties", "elements"])
@pytest.mark.parametrize("prefix", ["", "f:"])
def test_regular_records_need_no_tree(form, prefix):
    chance = random.Random(form + prefix)
    for _ in range(10):
        text = random_message(chance, 20, form=form, prefix=prefix)
        assert records_left_to_lxml(text, chunk=2000) == 0
        assert len(assert_read_alike(text, chunk=2000)[1]) == 20


def test_a_small_regular_message_is_split_in_python():
    chance = random.Random(1)
    for records in (1, 5) * 15:
        text = random_message(chance, records, form="properties", prefix="")
        source = Source("m.xml", text.encode())
        is_plain = '"A"' not in text  # a head that spells a term otherwise takes a closer look
        assert not is_plain or read_small(source, ReadOptions(), xml_message.read).cells
        assert_read_alike(text, "small")


def test_an_irregular_record_slows_only_its_block():
    odd = DATA.replace('"1"', "'\"'")
    text = f"<md>{DATA * 50}{odd}{DATA * 50}</md>"
    assert 0 < records_left_to_lxml(text, chunk=1000) <= 2000 // len(DATA)
    rows = assert_read_alike(text, chunk=1000)[1]
    assert [row["c0"] for row in rows] == ["1"] * 50 + ['"'] + ["1"] * 50


@pytest.mark.slow
def test_a_damaged_small_message_is_read_or_refused_as_by_lxml():
    chance = random.Random(2)
    for _ in range(500):
        text = random_message(chance, 2, form="properties", prefix="")
        assert_read_alike(damaged(chance, text), "small")


@pytest.mark.slow
def test_damaged_blocks_are_read_or_refused_as_by_lxml():
    chance = random.Random(3)
    for _ in range(300):
        text = damaged(chance, random_message(chance, 6))
        assert_read_alike(text, chunk=chance.randint(20, len(text) + 20))


@pytest.mark.parametrize("enclosure", ENCLOSURES)
def test_enclosed_records_are_none(enclosure):
    chance = random.Random(str(enclosure))
    for _ in range(12):
        text = random_message(chance, 10, enclosure=enclosure)
        assert_read_alike(text, chunk=chance.randint(20, 700))


@pytest.mark.slow
def test_a_block_may_end_anywhere():
    record = "<data>\r\n<é>𝄞&amp;&#233;</é></data>"
    text = f"<md>{record}<!--{record}-->{record}<data><é><![CDATA[{record}]]></é></data></md>"
    expected = [(1, "𝄞&é"), (3, "𝄞&é"), (4, record.replace("\r", ""))]
    for chunk in range(7, len(text.encode()), 2):
        rows = outcome(text, way="blocks", chunk=chunk)[1]
        assert [(row["row"], row["c0"]) for row in rows] == expected


@pytest.mark.parametrize("encoding", ["utf-16", "windows-1252", "gzip"])
def test_other_encodings_and_gzip_take_the_short_way(encoding):
    text = f"<md>{'<data><a>é€</a></data>' * 40}</md>"
    if encoding == "windows-1252":
        text = f'<?xml version="1.0" encoding="{encoding}"?>{text}'
    content = gzip.compress(text.encode()) if encoding == "gzip" else text.encode(encoding)
    assert records_left_to_lxml(content, chunk=300) == 0
    assert [row["c0"] for row in assert_read_alike(content, chunk=300)[1]] == ["é€"] * 40


@pytest.mark.parametrize("way", ["small", "blocks"])
@pytest.mark.parametrize(
    ("limits", "error"),
    [
        (Limits(value_bytes=5), "m.xml, line 3: a value has more than 5 bytes"),
        (Limits(terms=1), "m.xml, line 3: there are more than 1 terms"),
    ],
)
def test_limits_hold(way, limits, error):
    large = f"<data>{PAIR.format('a', 'ééé')}{PAIR.format('b', '')}</data>"
    text = f"<md>\n{DATA}\n{large}\n{DATA}</md>"
    assert assert_read_alike(text, way, limits=limits).startswith(error)


@pytest.mark.parametrize("way", ["lxml", "blocks"])
def test_lines_are_exact_past_those_that_libxml2_counts(way):
    start = "<md>" + "\n" * 70_000 + f"{DATA}\n{DATA}\n"
    rows = outcome(f"{start}{DATA}</md>", way=way)[1]
    assert [row["row"] for row in rows] == [70_001, 70_002, 70_003]
    invalid = DATA.replace("value-ref", "value")
    assert outcome(f"{start}{invalid}</md>", way=way).startswith("m.xml, line 70003: the message")
    assert outcome(f"{start}<data>&</md>", way=way).startswith("m.xml, line 70003: not well")


@pytest.mark.parametrize("way", ["small", "blocks"])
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
        f"<md>{DATA}" + HEAD.format('<columns><column term="z"/></columns>') + "</md>",
        "<md>" + HEAD.format('<columns><column term="a" repeated="1"/></columns>') + f"{DATA}</md>",
        f"<md><data>{PAIR.format('a', '')}{PAIR.format('a/b', 1)}</data></md>",
        f"<md><data>{PAIR.format('a', 1)}{PAIR.format('a/b', 1)}</data></md>",
        f"<md><data>{PAIR.format('a', 1)}{PAIR.format('&#97;', 2)}</data></md>",
        f"<md><data>{PAIR.format('a', 1).removesuffix('/></property-value>')}{DATA}</md>",
        f"<envelope><md>{HEAD.format('')}</md>{DATA}</envelope>",
        "<md><data><a>1</b><b>2</a></data></md>",
        "<md><data></data><data><a/></data></md>",
        "<md><data></data></md>",
    ],
)
def test_what_only_looks_regular(text, way):
    assert_read_alike(text, way)


@pytest.mark.parametrize(("repeating", "is_rare"), [(1, True), (2, True), (3, False)])
def test_a_term_that_repeats_in_few_records_gets_a_warning(repeating, is_rare):
    twice = f"<data>{PAIR.format('a', '1')}{PAIR.format('a', '2')}</data>"
    records = "\n".join([*[DATA] * (200 - repeating), *[twice] * repeating])
    head = '<head><type-message type="FCD.MEASURE140"/></head>'
    content = f'<md xmlns="urn:fcd:md:1">{head}\n{records}\n</md>'.encode()
    warnings = xml_message.read(Source("m.xml", content), ReadOptions()).warnings
    cause = f"'a' is repeated here, and in only {repeating} of 200 records"
    assert [cause in each and str(202 - repeating) in each for each in warnings] == [True] * is_rare
