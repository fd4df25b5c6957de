"""Nested JSON and XML: no term is invented, no value lost, no wrong pair formed."""

import pytest

from fcd.errors import InputError
from fcd.tables.table import SURPLUS
from tests.fcd.readers.format_writers import NESTING
from tests.support.scoring import read, score


def records(content, name="in.json", **options):
    return read(content, name, **options).collect().to_dicts()


def message(*contents):
    return f"<md>{''.join(f'<data>{content}</data>' for content in contents)}</md>"


def table(content, terms=(), **options):
    name = "in.xml" if content[0] == "<" else "in.json"
    return read(content, name, expected_terms=frozenset(terms), **options)


@pytest.mark.parametrize(
    ("content", "terms"),
    [
        ('{"name":"export","items":[{"name":"x"},{"name":"y"}]}', ["name"]),
        ('{"name":"export","count":2,"firms":[{"name":"x"},{"name":"y"}]}', ["name"]),
        ('{"name":"e","status":"ok","data":[{"name":"x"},{"name":"y"}]}', ["name", "status"]),
        ('{"id":"B7","items":[{"name":"x"},{"name":"y"}]}', []),
        ('{"errors":[{"code":1}],"firms":[{"name":"x"},{"name":"y"}]}', []),
        ('{"firms":[{"name":"x"},{"name":"y"}],"meta":[{"a":1},{"a":2},{"a":3}]}', ["name"]),
        ('{"firms":[{"id":1,"name":"x"},{"name":"y"}],"links":[{"id":1}]}', ["id", "name"]),
        ('{"by":{"name":"me","tel":1},"firms":[{"name":"x"},{"name":"y"}]}', ["name"]),
        (
            '<fs id="7" name="all"><f><name>x</name></f><f><name>y</name></f></fs>',
            [],
        ),
    ],
)
def test_what_stands_beside_the_records_does_not_hide_them(content, terms):
    assert table(content, terms).collect()["name"].to_list() == ["x", "y"]


@pytest.mark.parametrize(
    ("content", "terms"),
    [
        ('{"id":"S1","name":"","contacts":[{"name":"x"}]}', ["name"]),
        ('{"id":"B7","items":[{"id":"S1"},{"id":"S2"}]}', ["id"]),
        ('{"id":"S1","land":"DE","banks":[{"iban":"a"},{"iban":"b"}]}', []),
        ('{"g":[{"land":"ZZ","v":[{"id":1,"n":1},{"id":2,"n":2}]}]}', ["id", "n", "land"]),
        ("<e><v><id>1</id><b><i>a</i></b><b><i>b</i></b></v></e>", []),
        ("<v><name>A</name><c><name>x</name></c><c><name>y</name></c></v>", ["name"]),
    ],
)
def test_a_list_that_may_be_a_part_of_one_record_is_refused(content, terms):
    with pytest.raises(InputError, match=r"or a part of the record .*--record"):
        table(content, terms)


@pytest.mark.parametrize("terms", [[], ["id"], ["id", "c"]])
@pytest.mark.parametrize(
    "content",
    [
        '{"active":[{"id":1,"c":1},{"id":2,"c":1}],"blocked":[{"id":3,"c":1}]}',
        '{"a":[{"id":1,"c":1},{"id":2,"c":1}],"b":{"more":[{"id":3}]}}',
        '{"items":[{"id":1,"c":1},{"id":2,"c":1}],"last":{"id":3,"c":1}}',
        "<e><v><id>1</id><c>1</c></v><v><id>2</id></v><V><id>3</id><c>1</c></V></e>",
        "<e><v><id>1</id><c>1</c></v><v><id>2</id></v><old><v><id>3</id></v></old></e>",
    ],
    ids=range(5),
)
def test_records_in_a_second_place_are_refused_until_both_are_named(content, terms):
    with pytest.raises(InputError, match="may hold the records") as refusal:
        table(content, terms)
    both = refusal.value.cause.split("'")[-2]
    assert table(content, terms, record=both).collect()["id"].to_list() == ["1", "2", "3"]
    with pytest.raises(InputError, match="no records at"):
        table(content, terms, record=f"{both}x")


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
        ('{"name":"Acme","banks":[{"iban":"a"}]}', "'name'"),
        ('<v id="1"><b><i>a</i></b><b><i>b</i></b></v>', "'v/@id'"),
        ("<e><v><id>1</id></v><v><id>2</id></v><c><n>3</n></c></e>", "'e/c'"),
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


@pytest.mark.parametrize(
    "content", ['{"id":[1,2],"c":["DE",""]}', "<x><id>1</id><c>DE</c><id>2</id><c/></x>"]
)
def test_columns_are_not_merged_into_one_record(content):
    with pytest.raises(InputError, match="saved by their columns"):
        table(content, ["id", "c"])
    assert table(content, record="/").collect()["id"].to_list() == [["1", "2"]]


def test_an_element_beside_the_records_that_holds_a_term_is_named():
    vendors = "<v><id>1</id><n>a</n><c>DE</c></v>" * 2
    (only,) = table(f"<x><sender><id>7</id></sender>{vendors}</x>", ["id", "c"]).warnings
    assert "leaves 'x/sender' unread" in only


def test_an_only_item_has_no_gaps_in_any_format(tmp_path):
    several = [{"c": "FR", "k": ["3", "4"]}, {"c": "NL", "k": ["5"]}]
    content = [{"p": [{"c": "DE", "k": ["1", "2"]}]}, {"p": several}]
    expected = [
        {"p/c": ["DE"], "p/k": ["1", "2"]},
        {"p/c": ["FR", None, "NL"], "p/k": ["3", "4", "5"]},
    ]
    for name, write in NESTING.items():
        write(path := tmp_path / name, content)
        assert records(path.read_bytes(), name) == expected, name


@pytest.mark.parametrize(
    "other",
    ['<w id="3" c="ZZ"/>', "<V><ID>3</ID><C>ZZ</C></V>", "<more><v><id>3</id></v></more>"],
)
def test_a_record_that_is_spelt_otherwise_or_lacks_the_terms_is_not_dropped(other):
    with pytest.raises(InputError, match="may hold the records"):
        table(f"<x>{'<v><id>1</id><c>DE</c></v>' * 2}{other}</x>", ["c"])


@pytest.mark.parametrize(
    ("content", "held"),
    [
        ('[{"a":{"c":"DE"}},{"a":"ZZ"},{"a":""},{"a":null},{"a":["ZZ"]}]', [2, 5]),
        ('[{"id":1,"a":"{\\"c\\":\\"ZZ\\"}"},{"id":2}]', [1]),
        ('[{"a":"x"},{"a":"x","a/c":"DE"}]', []),
        ("<x><v><a>ZZ</a></v><v><a>in <c>DE</c></a></v><v><a> </a></v></x>", [1]),
        (message("<a><c>DE</c></a>", "<a>ZZ</a>", "<a><c><code>ZZ</code></c></a>"), [2, 3]),
    ],
)
def test_a_text_in_place_of_a_checked_object_is_held(content, held):
    rows = [row for batch in table(content, ["a/c"]).batches() for row in batch.to_dicts()]
    assert [number for number, row in enumerate(rows, start=1) if row.get(SURPLUS)] == held


def test_a_doctype_may_give_a_product_its_mode():
    doctype = '<!DOCTYPE BMECAT [<!ATTLIST ARTICLE mode CDATA "new">]>'
    products = "<T_NEW_CATALOG><ARTICLE><SUPPLIER_AID>A1</SUPPLIER_AID></ARTICLE></T_NEW_CATALOG>"
    assert records(f"{doctype}<BMECAT>{products}</BMECAT>", "in.xml") == [{"SUPPLIER_AID": "A1"}]


@pytest.mark.parametrize(
    "content",
    [
        '{"vendors":[{"id":1}],"blocked":[{"no":2,"land":"ZZ"}]}',
        '{"vendors":[{"id":1}],"more":{"blocked":[{"no":2}]}}',
        '{"vendors":[{"id":1}],"blocked":[[2,"ZZ"]]}',
        "<x><v><id>1</id></v><v><id>2</id></v><blocked no='3'/><blocked no='4'/></x>",
        "<x><v><id>1</id></v><v><id>2</id></v><blockeds><blocked no='3'/></blockeds></x>",
    ],
)
@pytest.mark.parametrize("terms", [[], ["id"]])
def test_an_unlike_list_beside_the_records_is_refused(content, terms):
    with pytest.raises(InputError, match=r"blocked.*--record"):
        table(content, terms)
    assert (
        table(content, terms, record="vendors" if content[0] == "{" else "v").collect()["id"][0]
        == "1"
    )


@pytest.mark.parametrize("name", ["links", "_links", "errors", "meta", "headers", "facets"])
@pytest.mark.parametrize("items", ['[{"k":"a"},{"k":"b"}]', '[["k","a"]]'])
def test_the_lists_of_an_envelope_are_no_records(name, items):
    content = f'{{"{name}":{items},"tags":["a","b"],"none":[],"vendors":[{{"id":1}}]}}'
    assert table(content, ["id"]).collect().to_dicts() == [{"id": "1"}]


@pytest.mark.parametrize(
    "content",
    [
        "<x><link><by>a</by></link><link><by>b</by></link><all><v><sku>1</sku></v></all></x>",
        '{"links": [{"by": "a"}, {"by": "b"}], "all": {"v": {"sku": "1"}}}',
    ],
)
def test_an_envelopes_list_is_not_taken_for_the_records_beside_a_single_one(content):
    with pytest.raises(InputError, match=r"all/v.*--record"):
        table(content, [])
