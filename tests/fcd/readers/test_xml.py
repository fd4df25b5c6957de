"""Any XML: which element is the record, and files as editors leave them."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree

from fcd.errors import InputError
from fcd.readers.xml import stream as xml_stream
from tests.support.scoring import read


def table(content, *terms, **options):
    return read(content, "in.xml", expected_terms=frozenset(terms), **options)


def records(content, *terms, **options):
    return table(content, *terms, **options).collect().to_dicts()


def vendors(*names):
    return "".join(f"<vendor><name>{name}</name></vendor>" for name in names)


def test_terms_are_paths_without_namespaces_and_repeats_are_lists():
    content = """<e:export xmlns:e="urn:e" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance">
      <e:vendor e:no="0001"><name xml:lang="de"><![CDATA[R&D]]></name><vat xsi:nil="true"/>
        <address><country>DE</country></address><tag>a</tag><tag>b</tag></e:vendor>
      <e:vendor no="2"><name>I<!-- x -->bis</name><tag>c</tag></e:vendor></e:export>"""
    assert table(content).collect().to_dict(as_series=False) == {
        "@no": ["0001", "2"],
        "name": ["R&D", "Ibis"],
        "name/@lang": ["de", None],
        "vat": [None, None],
        "address/country": ["DE", None],
        "tag": [["a", "b"], ["c"]],
    }


BANKS = "<vendor><name>A</name><bank><iban>1</iban></bank><bank><iban>2</iban></bank></vendor>"
SOURCES = "<head><from><by>x</by></from><from><by>y</by></from></head>"
PEOPLE = "<contact><name>x</name></contact><contact><name>y</name></contact>"
KEYED = "".join(f"<v{n}><name>{n}</name></v{n}>" for n in range(3))


@pytest.mark.parametrize(
    ("content", "terms", "record", "count", "warns"),
    [
        (f"<x><meta><by>erp</by></meta><all>{vendors(1, 2)}</all></x>", [], "x/all/vendor", 2, ""),
        (f"<x>{BANKS}{BANKS}</x>", [], "x/vendor", 2, ""),
        (f"<vendors>{BANKS}</vendors>", [], "vendors/vendor", 1, ""),
        (f"<x>{BANKS}</x>", ["name", "bank/iban"], "x/vendor", 1, ""),
        (f"<x>{BANKS}{BANKS}</x>", ["iban"], "x/vendor/bank", 4, "other values of 'x/vendor'"),
        (
            f"<x>{SOURCES}<a><b>{vendors(1)}</b></a></x>",
            ["name"],
            "x/a/b/vendor",
            1,
            "'x/head/from'",
        ),
        (f"<x><head><name>x</name></head>{vendors(1, 2)}</x>", ["name"], "x/vendor", 2, ""),
        (f"<x><name>list</name><count>2</count>{vendors(1, 2)}</x>", ["name"], "x/vendor", 2, ""),
        (f"<x>{f'<v><name>A</name>{PEOPLE}</v>' * 2}</x>", ["name"], "x/v", 2, ""),
        (f"<x><all>{vendors(1)}</all></x>", [], "x/all/vendor", 1, ""),
        ("<vendor><name>A</name><tag>a</tag><tag>b</tag></vendor>", [], "vendor", 1, ""),
        ("<vendor><name>A</name><tag>a</tag><tag>b</tag></vendor>", ["tag"], "vendor", 1, ""),
        ('<x><row id="1"/><row/></x>', [], "x/row", 2, ""),
        ("<codes><code>DE</code><code>FR</code></codes>", ["code"], "codes/code", 2, ""),
        (f"<x>{KEYED}</x>", ["name"], "x/*", 3, ""),
        (f"<x><on>{vendors(1, 2)}</on><off>{vendors(3)}</off></x>", [], "x/*/vendor", 3, ""),
        (
            f"<x><by>erp</by><on>{vendors(1, 2)}</on><off>{vendors(3)}</off></x>",
            ["name"],
            "x/on/vendor, x/off/vendor",
            3,
            "",
        ),
        ("<x><v><md>yes</md></v><v><md/></v></x>", [], "x/v", 2, ""),
        ("<x><data><a>1</a></data><data><a>2</a></data></x>", [], "x/data", 2, ""),
    ],
    ids=range(19),
)
def test_the_record_is_found(content, terms, record, count, warns):
    found = table(content, *terms)
    assert (found.reading["record"], found.collect().height) == (record, count)
    assert [warns in each for each in found.warnings] == [True] * bool(warns)


def test_a_records_own_text_is_a_term():
    content = '<all><country code="DE">Germany</country><country code="FR">France</country></all>'
    assert records(content)[1] == {"@code": "FR", "country": "France"}


@pytest.mark.parametrize("path", ["bank", "vendor/bank", "/x/vendor/bank", "//p:bank", "x/*/bank"])
def test_record_names_the_end_of_a_path(path):
    assert records(f"<x>{BANKS}</x>", "name", record=path) == [{"iban": "1"}, {"iban": "2"}]


def test_record_may_be_the_root_or_lie_in_an_element_named_md():
    assert records(f"<x>{vendors(1, 2)}</x>", record="/") == [{"vendor/name": ["1", "2"]}]
    assert records(f"<md>{vendors(1)}</md>", record="vendor") == [{"name": "1"}]


def test_an_empty_export_has_no_records():
    assert records("<vendors/>") == records('<vendors count="0"/>', "name") == []
    assert records("<x><by>erp</by><vendors/></x>", record="vendors/vendor") == []


@given(st.lists(st.text("aä<&\n €", min_size=1), min_size=2, max_size=5), st.integers(1, 40))
def test_any_cut_of_the_text_gives_the_same_records(names, chunk):
    root = etree.fromstring(f"<x>{SOURCES}<all/><end><a/></end></x>")
    for name in names:
        etree.SubElement(etree.SubElement(root[1], "v"), "name").text = name
        etree.SubElement(root[1], "between").text = "x"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xml_stream, "_CHUNK_BYTES", chunk)
        assert records(etree.tostring(root), "name") == [{"name": name} for name in names]


@pytest.mark.parametrize("record", ["<v>\n<a>1</a>\n</v>\n", '<v a="1"/>\n\n\n'])
def test_lines_are_right_in_a_long_file(record):
    found = table("<x>" + "\n" * 65_520 + record * 10 + "</x>")
    assert next(found.batches())["row"].to_list() == list(range(65_521, 65_551, 3))


@pytest.mark.parametrize("root", ["x", "md"])
@pytest.mark.parametrize(
    ("declared", "saved", "warns"),
    [
        (None, "utf-16", False),
        ("UTF-8", "utf-8-sig", False),
        ("UTF-8", "utf-16", False),
        ("UTF-16", "utf-16-be", False),
        ("UTF-16", "utf-8", False),
        ("ISO-8859-1", "cp1252", False),
        ("ISO-8859-1", "utf-8", True),
        ("ISO-8859-15", "iso-8859-15", False),
        ("windows-1250", "cp1250", False),
    ],
)
def test_the_bytes_count_for_more_than_the_declaration(root, declared, saved, warns):
    declaration = f'<?xml version="1.0" encoding="{declared}"?>' if declared else ""
    declaration = declaration if saved == "utf-16-be" else f"\r\n{declaration}"
    content = f"{declaration}<{root}>{'<data><a>Köln 5 €</a></data>' * 2}</{root}>"
    found = table(content.encode(saved))
    assert found.collect()["a"].to_list() == ["Köln 5 €"] * 2
    assert bool(found.warnings) == warns
    assert ("message_type" in found.reading) == (root == "md")


def test_an_external_dtd_is_ignored(tmp_path):
    dtd = tmp_path / "x.dtd"
    dtd.write_text('<!ATTLIST vendor added CDATA "x"> this would not even parse')
    content = f'<!DOCTYPE x SYSTEM "{dtd.as_uri()}"><x>{vendors(1, 2)}</x>'
    assert records(content) == [{"name": "1"}, {"name": "2"}]


@pytest.mark.parametrize(
    ("content", "options", "says"),
    [
        (f"<x>\n{vendors(1, 2)}", {}, "line 2: not well-formed"),
        (f"<x>\n{vendors(1, 2)}", {"record": "vendor"}, "line 2: not well-formed"),
        (f"<x>{vendors(1)}</x>\n<x/>", {}, "line 2: not well-formed"),
        (f"\n<?xml version='1.0'?>\n<x>{vendors('A & B')}</x>", {}, "line 3: not well-formed"),
        ('<!DOCTYPE x [<!ENTITY e "1">]><x><v>&e;</v></x>', {}, "entity declarations"),
        ('<!DOCTYPE x [<!ENTITY % e "">%e;]><x/>', {"record": "v"}, "entity declarations"),
        ('<?xml version="1.0" encoding="klingon"?><x/>', {}, "unknown encoding 'klingon'"),
        (f"<x>{BANKS}</x>", {"record": "Bank"}, "no records at 'Bank'; .* 'x/vendor/bank'"),
        (f"<x>{BANKS}</x>", {"record": "a b"}, "no records at 'a b'"),
        (" \n", {}, "in.xml"),
    ],
    ids=range(10),
)
def test_refused_with_the_place(content, options, says):
    with pytest.raises(InputError, match=says):
        table(content, **options)


def test_a_reference_list_and_a_dictionary_may_be_xml(fcd):
    fcd.write(
        "units.xml", f"<x>{SOURCES}<all><u><code>KG</code></u><u><code>L</code></u></all></x>"
    )
    done = fcd.check("unit\nKG\nLB\n", "rules: [{term: unit, source: 'units.xml#code'}]")
    assert done.quarantined == [2]
    entry = "<entry><vocabulary>erp</vocabulary><term>Land</term></entry>"
    fcd.write("terms.xml", f"<x>{SOURCES}{entry}</x>")
    assert fcd("dictionary", "import", "terms.xml", "--json").json["terms_added"] == 1


def test_late_records_without_any_text_have_their_lines():
    found = table("<x>" + "\n" * 70_000 + '<r><a n="1"/></r>\n' * 3 + "</x>")
    assert next(found.batches())["row"].to_list() == [70_001, 70_002, 70_003]


@pytest.mark.parametrize("root", ["x", "md"])
@pytest.mark.parametrize(
    ("subset", "is_read"),
    [
        ('<!ENTITY % USERDEFINES "(UDX.A?)"><!ELEMENT UDX.A (#PCDATA)>', True),
        (f"<!-- 5% {'x' * 300} -->\n<!ENTITY\n%\tÜ '100'><!ENTITY % B ''>", True),
        ('<!ENTITY % P SYSTEM "{file}">', True),
        ('<!ENTITY % P SYSTEM "{file}">%P;', False),
        ("""<!ENTITY % P "<!ENTITY e 'x'>">%P;""", False),
        ('<!ENTITY % e "x"><!ENTITY e "x">', False),
        (f'<!ENTITY % P ""><!--{"x" * 300}--><!ENTITY\te\n"x">', False),
        ('<!ENTITY e SYSTEM "{file}">', False),
    ],
    ids=range(8),
)
def test_only_a_parameter_entity_that_is_never_used_is_let_be(tmp_path, root, subset, is_read):
    (file := tmp_path / "x.dtd").write_text("<!-- nothing -->")
    doctype = f"<!DOCTYPE {root} [{subset.replace('{file}', file.as_uri())}]>"
    content = f"{doctype}<{root}>{'<data><a>1</a></data>' * 2}</{root}>"
    if is_read:
        assert records(content) == [{"a": "1"}] * 2
    else:
        with pytest.raises(InputError, match=r"(?i)line [12]: .*entity"):
            records(content)


TREE = "<x><v><id>1</id><c>DE</c>\n<v><id>2</id><c>ZZ</c></v></v><v><id>3</id></v></x>"


@pytest.mark.parametrize(
    ("content", "terms", "options"),
    [
        (TREE, [], {}),
        (TREE, ["c"], {}),
        (TREE, ["c"], {"record": "v"}),
        ('<x><v id="1"><all>\n<v id="2"/></all></v><v id="3"/></x>', ["@id"], {}),
        ("<v>\n<v><id>1</id></v><v><id>2</id></v></v>", [], {"record": "v"}),
    ],
    ids=range(5),
)
def test_a_record_inside_a_record_is_refused(content, terms, options):
    with pytest.raises(InputError, match="line 2: this <v> stands inside another"):
        table(content, *terms, **options)


def test_an_inner_element_of_the_same_name_may_be_a_term():
    assert records(TREE, "c", "v/c")[0]["v/c"] == records(TREE, record="x/v")[0]["v/c"] == "ZZ"
    lines = "<item><id>1</id><c>DE</c><lines><item><id>1</id><n>5</n></item></lines></item>"
    assert records(f"<x>{lines * 2}</x>", "id", "c")[0]["lines/item/n"] == "5"
    assert records(f"<x>{'<v><id>1</id><v>2</v></v>' * 2}</x>")[0] == {"id": "1", "v": "2"}


def test_a_star_takes_each_child_of_the_root_as_a_record():
    table = read("<all><a><id>1</id></a><b><id>2</id></b></all>", "in.xml", record="*")
    assert table.collect()["id"].to_list() == ["1", "2"]


def test_the_only_record_keeps_its_attributes():
    table = read('<all><one id="7"><at><zip>1</zip><city>c</city></at></one></all>', "in.xml")
    assert table.collect().to_dicts() == [{"@id": "7", "at/zip": "1", "at/city": "c"}]
