import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fcd.errors import InputError
from fcd.readers import source
from fcd.tables import batching, collector
from tests.support.scoring import read


def records(content, name="in.json", **options):
    return read(content, name, **options).collect().to_dicts()


@given(
    st.lists(st.fixed_dictionaries({"a": st.text(), "n": st.integers()}), min_size=1, max_size=6),
    st.sampled_from([None, 2]),
    st.sampled_from([3, 17]),
)
@pytest.mark.slow
def test_any_cut_of_the_text_gives_the_same_records(items, indent, chunk):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "CHUNK_BYTES", chunk)
        found = records(json.dumps({"count": 12345, "page": {"items": items}}, indent=indent))
    assert found == [{"a": item["a"], "n": str(item["n"])} for item in items]


def test_numbers_keep_their_spelling():
    assert records('[{"a": 1.10, "b": 7E2, "c": 81234567890123451, "d": true}]') == [
        {"a": "1.10", "b": "7E2", "c": "81234567890123451", "d": "true"}
    ]


def test_terms_and_lists_that_appear_late_reach_every_batch(monkeypatch):
    monkeypatch.setattr(collector, "_BATCH_CELLS", 1)
    monkeypatch.setattr(batching, "MEMORY_BYTES", 0)
    lines = '{"a": "1"}\n\n{"A": ["2", "3"], "b": {"c": "4"}}\n{}\n{"a": []}'
    assert records(lines, "in.jsonl") == [
        {"a": ["1"], "b/c": None},
        {"a": ["2", "3"], "b/c": "4"},
        {"a": None, "b/c": None},
        {"a": [], "b/c": None},
    ]


def test_the_records_are_where_the_option_or_the_rules_say():
    content = '{"id": "d", "links": [{"rel": "a"}, {"rel": "b"}], "data": {"rows": [{"n": "1"}]}}'
    assert records(content) == [{"n": "1"}]
    assert "leaves 'links' unread" in read(content, "in.json").warnings[0]
    assert records(content, expected_terms=frozenset("n")) == [{"n": "1"}]
    assert records(content, record="data/rows") == [{"n": "1"}]
    assert records(content, expected_terms=frozenset(["id"]))[0]["links/rel"] == ["a", "b"]


def test_json_lines_are_known_under_any_name():
    assert records('{"a": "1"}\n{"a": "2"}\n', "export") == [{"a": "1"}, {"a": "2"}]


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('[{"a": 1},\n{"a": 2}', "line 2: not valid JSON: the text ends too early"),
        ('[{"a": 1}\n{"a": 2}]', "line 2: not valid JSON: expecting ','"),
        ('[\n{"a": 1,\n "b": x}]', "line 3: not valid JSON"),
        ('[{"a": 1},\n 5]', "line 2: a record must be an object"),
        ('[{"a": 1, "a": 2}]', "the key 'a' twice"),
        ('[{"a": 1, "A": 2}]', "are one name"),
        ('[{},\n{"a": "\\ud800"}]', "line 2: a text holds half of a surrogate pair"),
        ('[{"a":' + "[" * 70 + "]" * 70 + "}]", "more than 64 deep"),
        ('{"a":' * 5000, "more than 64 deep"),
        (" \n", "empty"),
        ('[{"a": 1},\n]', "line 2: .*a comma may not come last before ']'"),
        ('[{"a": 1,}]', "a comma may not come last before '}'"),
        ("// export\n[]", "line 1: .*no comments"),
        ("```json\n[]\n```", "Markdown fence"),
        ("[{'a': 1}]", "straight double quotes"),
        ('{"id": {"0": 1, "1": 2}, "name": {"0": "a", "1": "b"}}', "orient='records'"),
        ('{"columns": ["id"], "index": [0, 1], "data": [[1], [2]]}', "orient='records'"),
    ],
    ids=range(17),
)
def test_refused_with_the_place(content, says):
    with pytest.raises(InputError, match=says):
        read(content, "in.json")


GROUPS = '{"groups": [{"g": "a", "items": [{"n": "1"}, {"n": "2"}]}, {"items": [{"n": "3"}]}]}'
NUMBERS = [{"n": "1"}, {"n": "2"}, {"n": "3"}]


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (GROUPS, {"expected_terms": frozenset("n")}),
        (GROUPS, {"record": "groups/items"}),
        (f"[{GROUPS}]", {"record": "/groups/items"}),
        ('{"p": {"n": "1"}}\n{"p": null}\n{"p": [{"n": "2"}, {"n": "3"}]}', {"record": "p"}),
        ('[[{"n": "1"}, {"n": "2"}], [{"n": "3"}]]', {}),
        ('{"errors": [], "data": {"a/b": [{"n": "1"}, {"n": "2"}, {"n": "3"}]}}', {}),
        ('{"a/b": [{"n": "1"}, {"n": "2"}, {"n": "3"}]}', {"record": "a/b"}),
    ],
    ids=range(7),
)
def test_records_lie_behind_arrays_and_objects_alike(content, options):
    assert records(content, **options) == NUMBERS


def test_one_object_in_an_envelope_is_the_record_if_it_holds_the_terms():
    content = '{"meta": {"name": "x"}, "supplier": {"id": "S1", "name": "A"}}'
    terms = frozenset(["id", "name"])
    assert records(content, expected_terms=terms) == [{"id": "S1", "name": "A"}]


@pytest.mark.parametrize("count", [2, 1500])
def test_objects_under_their_ids_are_records(count):
    content = json.dumps({"firms": {f"S{n}": {"n": str(n)} for n in range(count)}})
    expected = [{"@key": f"S{n}", "n": str(n)} for n in range(count)]
    assert records(content) == records(content, record="firms/*") == expected


def test_alike_details_of_one_record_are_no_records():
    content = '{"id": "S1", "billing": {"city": "Bonn"}, "shipping": {"city": "Ulm"}}'
    assert records(content) == [{"id": "S1", "billing/city": "Bonn", "shipping/city": "Ulm"}]


def test_a_wrong_record_path_is_refused_and_an_empty_list_is_not():
    with pytest.raises(InputError, match=r"no records at 'items'; the nearest is 'groups/items'"):
        records(GROUPS, record="items")
    assert records('{"items": []}', record="items") == records('{"items": []}') == []


@pytest.mark.parametrize("name", ["in.json", "in.csv"])
def test_half_a_character_in_another_encoding_is_refused(name):
    with pytest.raises(InputError, match="line 2: the text is not utf-7"):
        read(b'[\n{"a": "+2AA-"}]', name, encoding="utf-7")


@pytest.mark.parametrize(
    "content",
    [
        {
            "d": {
                "__count": "1",
                "results": [
                    {"__metadata": {"uri": "u"}, "id": "1", "to_Bank": {"__deferred": {"uri": "u"}}}
                ],
            }
        },
        {"d": {"__metadata": {"uri": "u"}, "id": "1"}},
        {"odata.metadata": "u", "value": [{"odata.etag": "e", "id": "1"}]},
        {
            "@odata.context": "u",
            "value": [{"@odata.etag": "e", "id@odata.type": "#String", "id": "1"}],
            "@odata.nextLink": "u",
        },
    ],
    ids=range(4),
)
def test_odatas_annotations_are_no_terms(content):
    table = read(json.dumps(content), "in.json", expected_terms=frozenset(["id"]))
    assert (table.collect().to_dicts(), table.warnings) == ([{"id": "1"}], [])


def test_what_only_resembles_an_annotation_is_a_term():
    record = {"metadata": "a", "__note": "b", "geodata.x": "odata.y", "@id": "c"}
    assert records(json.dumps([record])) == [record]


def test_what_an_odata_delta_has_removed_is_a_deletion():
    table = read(
        '{"value": [{"id": "1"}, {"@removed": {"reason": "deleted"}, "id": "2"}]}', "a.json"
    )
    assert (table.collect()["id"].to_list(), table.deletions.collect()["id"].to_list()) == (
        ["1"],
        ["2"],
    )


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ('{"meta": {"a": [1, {b: 2}]}, "items": [{"id": 1}]}', "name in double quotes"),
        ('{"items": [{"id": "\\ud83d"}]}', "half"),
    ],
)
def test_a_fault_inside_or_beside_the_records_is_refused(content, says):
    with pytest.raises(InputError, match=says):
        read(content, "in.json", record="items")


def test_a_long_value_beside_the_records_is_passed_over():
    content = json.dumps({"meta": {"a": [["x" * 1000]] * 3000}, "items": [{"id": "1"}]})
    assert read(content, "in.json", record="items").collect().to_dicts() == [{"id": "1"}]


def test_a_number_stays_one_under_another_case_of_its_name(fcd):
    rules = "rules: [{term: price, type: number, decimal: ',', max: 2}]"
    done = fcd.check('[{"price": 1.125}, {"PRICE": 1.125}, {"Price": 3}]', rules, file="in.json")
    assert done.quarantined == [3]
