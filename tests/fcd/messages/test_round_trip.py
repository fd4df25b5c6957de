"""What is written validates under lxml and xmlschema, and reads back equal."""

import io
from datetime import UTC

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fcd.checks import KINDS
from fcd.checks.parse import FILE_KEYS
from fcd.messages import model
from fcd.messages.model import Message, MessageType
from fcd.messages.writer import write_message
from fcd.rules.model import RULE_OPTIONS, Party, Role
from fcd.rules.yaml_writing import write_yaml
from fcd.values.text import name_key
from tests.fcd.scoring.test_properties import random_case
from tests.support.messages import valid_tree
from tests.support.scoring import read, rules_of, table_of

EVERY_KEY = r"""
format_version: 1
name: suppliers
description: All that a rule file can say
vocabulary: erp
key: [id]
terms: [id, "a & <b>"]
missing: [NO, " n/a", '\N']
sensitive: [iban]
optional: [iban]
not_run: [[verified, it is a text for people]]
match: {columns: {erp: {iban: [a, b]}, crm: {}}, terms: [{term: iban, kind: account}]}
derive: {region: "country || '-' || state"}
decimal: ","
date_format: "%d.%m.%Y"
completeness: {weight: 66.5, threshold: 10}
accuracy: {threshold: 90}
dataset: {min_records: 2, max_quarantined: 10%, max_vanished: 5, columns: [id]}
lists: {units: [KG, 0042], plants: [[DE, 1], [FR, 2]]}
rules:
  - {term: name, max_length: 80, required: true, min_length: 2, description: "two\nlines"}
  - {term: state, required: yes, when: "country = 'US'", id: us, severity: warn}
  - {term: [country, plant], source: plants, ignore_case: true, unique: keep_first, scope: feed}
  - {term: unit, values: [KG, L], pattern: ' \d"<', message: Use KG or L}
  - {term: id, required: true, max_failed: <5%, unique: false, allow_formula: true}
  - {term: iban, format: iban, missing: ["0"]}
  - {term: credit, type: number, min: 0, max: 1e6, decimal: "."}
  - {term: until, type: date, check: until >= since, max_age: 365d, date_format: "%Y%m%d"}
  - {term: city, determined_by: [country, postcode], trust: "plant = '1'"}
  - {term: phone, format: phone, region: DE, region_term: country}
  - {term: zip, required: true, fix: [{map: {"a <": ""}, by: city}, {replace: "\r", with: " "}]}
  - {term: weight, unit: µg, unit_term: unit, max: 5}
  - {term: fax}
"""

names = st.text("ab <&\"'>\t\né/{}", min_size=1, max_size=5)
maybe_name = st.none() | names
moments = st.datetimes(timezones=st.just(UTC))
counts = st.integers(0, 10**9)
levels = st.none() | st.integers(0, 10_000).map(lambda hundredths: hundredths / 100)
parties = st.builds(
    Party,
    names,
    st.sampled_from(Role),
    st.integers(0, 99).map(lambda n: rules_of(random_case(n)[1])),
)
provenance = st.builds(model.ProvenanceEvent, names, moments, *[maybe_name] * 7)
statements = st.builds(model.QualityEvent, names, moments, *[maybe_name] * 4, *[counts] * 3)


def several(strategy):
    return st.lists(strategy, max_size=2).map(tuple)


@st.composite
def messages(draw):
    kind = draw(st.sampled_from(MessageType))
    query = st.builds(
        model.RequestQuery, several(names), maybe_name, levels, levels, st.none() | moments
    )
    return Message(
        kind,
        *[draw(maybe_name) for _ in range(8)],
        query=draw(query) if kind.is_request else None,
        parties=draw(several(parties)),
        completeness=draw(levels),
        accuracy=draw(levels),
        verdict=draw(st.none() | st.builds(model.Verdict, counts, counts, counts)),
        provenance=draw(several(provenance)),
        accuracy_events=draw(several(statements)),
        completeness_events=draw(several(statements)),
        receipt=draw(st.none() | st.builds(model.Receipt, names, moments, counts)),
        error=draw(st.none() | st.builds(model.MessageFailure, names, names)),
        sequence=draw(st.none() | counts),
        is_snapshot=draw(st.none() | st.booleans()),
        is_revision=draw(st.booleans()),
    )


@st.composite
def records(draw):
    terms = draw(st.lists(names, max_size=4, unique_by=name_key))
    texts = st.none() | st.text(max_size=6) | st.text("\0\x0b\r\n\t <&\ufffe", max_size=3)
    values = texts | st.integers() | st.lists(texts, max_size=3)
    return draw(st.lists(st.fixed_dictionaries(dict.fromkeys(terms, values)), max_size=4))


def written(message, table=None):
    file = io.BytesIO()
    write_message(file, message, table)
    valid_tree(file.getvalue())
    return file.getvalue()


@given(messages())
@pytest.mark.slow
def test_messages_of_every_type(message):
    assert read(written(message), "m.xml").context == message


@given(records())
def test_records_with_any_text(items):
    table = table_of(items)
    again = read(written(Message(MessageType.MEASURE130), table), "m.xml")
    assert again.shape.columns == table.shape.columns
    assert again.collect().to_dicts() == table.collect().to_dicts()
    assert sum(batch.height for batch in again.batches()) == len(items)


def test_every_rule_survives_yaml_to_xml_and_back():
    rules = rules_of(EVERY_KEY)
    document = rules.to_document()
    assert set(document) == set(FILE_KEYS)
    assert {key for rule in document["rules"] for key in rule} == {*KINDS, *RULE_OPTIONS}

    message = Message(MessageType.MEASURE140, parties=(Party("erp", Role.PROVIDER, rules),))
    (party,) = read(written(message), "m.xml").context.parties
    again = rules_of(write_yaml(party.rules.to_document()))
    assert again == rules
    assert again.fingerprint == rules.fingerprint
    assert [list(rule.settings) for rule in again.rules] == [list(r.settings) for r in rules.rules]


@pytest.mark.parametrize("count", [0, 1, 5000])
@pytest.mark.slow
def test_removed_keys_come_back_as_deletions_and_stale_ones_not_at_all(count):
    keys = pl.DataFrame({"a & b": ["<\x01", None] * 3000, "^.*$": [["x"], ["y", "z"]] * 3000})
    result = Message(MessageType.RES, sequence=7, removed=keys, stale=keys.head(2))
    content = written(result, table_of([{"a & b": str(n)} for n in range(count)]))
    assert (content.count(b"<removed>"), content.count(b"<stale>")) == (6000, 2)
    assert b' sequence="7"' in content
    again = read(content, "m.xml")
    assert again.deletions.collect().to_dicts() == keys.to_dicts()
    assert (again.collect().height, again.shape.was_scored) == (count, True)


def test_no_keys_are_no_elements():
    none = pl.DataFrame(schema={"id": pl.String})
    assert written(Message(MessageType.RES, removed=none, stale=none)) == written(
        Message(MessageType.RES)
    )


@pytest.mark.parametrize("count", [1, 5000])
@pytest.mark.parametrize("is_snapshot", [True, False, None])
@pytest.mark.slow
def test_a_sender_says_whether_it_sends_a_snapshot(count, is_snapshot):
    message = Message(MessageType.MEASURE140, "1", is_snapshot=is_snapshot)
    content = written(message, table_of([{"id": "A"}] * count))
    assert read(content, "m.xml").context.is_snapshot is is_snapshot
