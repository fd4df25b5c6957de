"""Nested JSON and XML: no term is invented, no value lost, no wrong pair formed."""

import pytest

from fcd.errors import InputError
from tests.support.scoring import read, score


def records(content, name="in.json", **options):
    return read(content, name, **options).collect().to_dicts()


def message(*contents):
    return f"<md>{''.join(f'<data>{content}</data>' for content in contents)}</md>"


@pytest.mark.parametrize(
    ("content", "names", "advice"),
    [
        ('{"id":"S1","name":"","contacts":[{"name":"x"}]}', [""], "--record contacts"),
        ('{"id":"S1","name":"","items":[{"name":"x"}]}', [""], "--record items"),
        ('{"name":"export","items":[{"name":"x"},{"name":"y"}]}', ["x", "y"], "--record /"),
        ('{"name":"export","count":1,"firms":[{"name":"x"}]}', ["x"], "--record /"),
    ],
)
def test_on_a_tie_the_document_is_the_record_unless_it_is_an_envelope(content, names, advice):
    table = read(content, "in.json", expected_terms=frozenset(["name"]))
    assert table.collect()["name"].to_list() == names
    assert advice in table.warnings[0]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ('[{"a":null,"n":1},{"a":{"c":"DE"},"n":2}]', "in.json"),
        ('[{"a":[],"n":1},{"a":[{"c":"DE"},null],"n":2}]', "in.json"),
        (message("<a/><n>1</n>", "<a><c>DE</c></a><n>2</n>"), "m.xml"),
        (message("<a>\n</a><n>1</n>", "<a><c>DE</c></a><n>2</n>"), "m.xml"),
    ],
)
def test_a_parent_that_never_has_a_value_is_no_term(content, name):
    frame = read(content, name).collect()
    assert frame.columns == ["n", "a/c"]
    assert frame["n"].to_list() == ["1", "2"]


def test_a_parent_with_a_value_an_empty_leaf_and_a_declared_column_stay():
    assert list(records('[{"a":"x","b":null},{"a":{"c":1}}]')[0]) == ["a", "b", "a/c"]
    columns = '<columns><column term="a"/><column term="a/c"/></columns>'
    head = f'<head><type-message type="FCD.MEASURE140"/>{columns}</head>'
    content = f"<md>{head}<data><a><c>1</c></a></data></md>"
    assert records(content, "m.xml") == [{"a": None, "a/c": "1"}]


def test_inner_lists_keep_their_items_in_step():
    expected = [{"p/c": ["DE", None, "FR"], "p/k": ["1", "2", "3"]}]
    assert records('[{"p":[{"c":"DE","k":["1","2"]},{"c":"FR","k":["3"]}]}]') == expected
    content = message("<p><c>DE</c><k>1</k><k>2</k></p><p><c>FR</c><k>3</k></p>")
    assert records(content, "m.xml") == expected


def test_an_item_that_lacks_a_term_leaves_a_gap():
    expected = [{"p/c": ["DE", "FR"], "p/k": [None, "3"]}]
    assert records('[{"p":[{"c":"DE","k":[]},{"c":"FR","k":["3"]}]}]') == expected
    assert records(message("<p><c>DE</c></p><p><c>FR</c><k>3</k></p>"), "m.xml") == expected


def test_no_wrong_pair_is_checked():
    record = {"p": [{"c": "DE", "k": ["1", "2"]}, {"c": "FR", "k": ["3"]}]}
    lists = {"l": [["DE", "1"], ["DE", "2"], ["FR", "3"]]}
    rules = {"lists": lists, "rules": [{"term": ["p/c", "p/k"], "source": "l"}]}
    assert score([record], rules).column("dq_accuracy") == [100]


def test_only_fcds_own_assessment_is_dropped():
    own = '<dq-lvl>30%</dq-lvl><finding check="a.type" reason="x"/>'
    content = message(f"<finding>mine</finding><dq-lvl>high</dq-lvl>{own}")
    assert records(content, "m.xml") == [{"finding": "mine", "dq-lvl": "high"}]


def test_two_values_under_one_path_are_refused_at_any_depth():
    with pytest.raises(InputError, match="two terms named 'a/b/c'"):
        records('{"a":{"b/c":1,"b":{"c":2}}}')


@pytest.mark.parametrize(
    ("content", "unread"),
    [
        ('{"id":"S1","land":"DE","banks":[{"iban":"a"},{"iban":"b"}]}', "'id', 'land'"),
        ('{"name":"Acme","banks":[{"iban":"a"}]}', "'name'"),
        ("<e><v><id>1</id><b><i>a</i></b><b><i>b</i></b></v></e>", "'e/v/id'"),
        ('<v id="1"><b><i>a</i></b><b><i>b</i></b></v>', "'v/@id'"),
        ("<e><v><id>1</id></v><v><id>2</id></v><c><id>3</id></c></e>", "'e/c'"),
    ],
)
def test_values_beside_the_records_are_not_left_in_silence(content, unread):
    (only,) = read(content, "in.json" if content[0] == "{" else "in.xml").warnings
    assert only.endswith(f"which leaves {unread} unread; --record overrides")


@pytest.mark.parametrize(
    "content",
    [
        '{"count":1,"name":"export","firms":[{"id":1}],"errors":[]}',
        '{"version":2,"meta":{"by":"x"},"firms":[{"id":1}]}',
        '{"S1":{"id":1},"S2":{"id":2}}',
        '<firms version="2" name="all"><firm><id>1</id></firm><firm><id>2</id></firm></firms>',
    ],
)
def test_a_plain_envelope_gets_no_warning(content):
    assert read(content, "in.json" if content[0] == "{" else "in.xml").warnings == []
