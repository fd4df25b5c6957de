"""Lenient reading, refusals, and the RES that `fcd check` writes."""

import pytest

from fcd.errors import FcdError
from fcd.messages.model import MessageType
from fcd.readers.source import Source
from fcd_manager.publish import submit
from fcd_manager.submissions.submission import Submission
from icsapi import MessageBuilder
from tests.support.cranked import APP
from tests.support.messages import NAMES, valid_tree
from tests.support.programs import ROOT
from tests.support.scoring import read

PAIR = '<property-value property-ref="a"><controlled-value value-ref="1"/></property-value>'
HEAD = '<head><type-message type="FCD.Eval140"/></head>'


def test_the_papers_other_spellings():
    table = read(
        """<xml:e><xml:md>
          <head>
            <type-message type=" FCD.Eval140 "/>
            <Measure140 requireded140="false" requiredlevelthreshold140="0"/>
            <cert140 certificated140="TRUE" requiredlevelthreshold140="70"/>
          </head>
          <data><a>1</a><b no="7"><c>2</c><c>3</c></b><dq-lvl>30%</dq-lvl></data>
          <DataQuality> 60% </DataQuality>
          <data-quality-rules>
            <cert130><set term="a" pattern="" source="" required="true"/></cert130>
            <cert140><set dqproperty="required" term="a"/></cert140>
          </data-quality-rules>
          <provenance><provenance-event event-type="encode" date="2017-05-07"/></provenance>
        </xml:md></xml:e>""",
        "m.xml",
    )
    message = table.context
    assert table.collect().to_dicts() == [{"a": "1", "b/@no": "7", "b/c": ["2", "3"]}]
    assert (message.type, message.completeness) == (MessageType.MEASURE140, 60)
    (party,) = message.parties
    assert party.rules.completeness_weight == 70
    assert [key for rule in party.rules.rules for key in rule.settings] == ["required"]


def test_in_a_request_the_level_of_140_is_the_threshold_and_not_the_weight():
    message = read(
        """<md><head><type-message type="FCD.REQ1_2"/>
           <measure140 required140="true" requiredlevelthreshold140="85"/></head>
           <data-quality-rules/></md>""",
        "m.xml",
    ).context
    assert message.query.min_completeness == 85
    assert message.parties[0].rules.completeness_weight == 80


def test_pairs_in_a_foreign_namespace_are_read():
    content = f'<md><data xmlns="urn:example">{PAIR}</data></md>'
    assert read(content, "m.xml").collect().to_dicts() == [{"a": "1"}]


def test_a_message_of_many_chunks():
    content = f'<md xmlns="urn:fcd:md:1">{f"<data>{PAIR}</data>" * 20_000}</md>'
    assert read(content, "m.xml").collect()["a"].to_list() == ["1"] * 20_000


def test_an_external_dtd_is_ignored(tmp_path):
    dtd = tmp_path / "md.dtd"
    dtd.write_text('<!ENTITY e "from the file"> <!ATTLIST a added CDATA "x">')
    doctype = f'<!DOCTYPE md SYSTEM "{dtd.as_uri()}">'
    table = read(f"{doctype}<md><data><a>1</a></data></md>", "m.xml")
    assert table.collect().to_dicts() == [{"a": "1"}]
    for use in ("<a>&e;</a>", '<a b="&e;"/>'):
        with pytest.raises(FcdError, match="Entity 'e' not defined"):
            read(f"{doctype}<md><data>{use}</data></md>", "m.xml")


@pytest.mark.parametrize(
    ("content", "says"),
    [
        ("<md>\n<data><a>1</b></data></md>", "line 2: not well-formed"),
        (f"<md>\n<data>{PAIR}</data>", "line 2: not well-formed"),
        ('<md>\n<head><type-message type="FCD.X"/></head></md>', "line 2: .*breaks its schema"),
        ("<md>\n<data><property-value/></data></md>", "line 2: .*'property-ref' is required"),
        (f"<md>\n<data>{PAIR}<b>2</b></data></md>", "line 2: .*'b'.*not expected"),
        ("<md>\n<head><a:/></head><data/></md>", "line 2: not well-formed"),
        (f"<md>{HEAD}\n{HEAD}</md>", "line 2: the message has a second <head>"),
        (
            '<md>\n<data><property-value property-ref="a">'
            '<controlled-value value-ref="/w==" encoding="base64"/></property-value></data></md>',
            "line 2: .*not the Base64 of UTF-8",
        ),
        ("<md>\n<datum/></md>", "line 2: .*'datum'"),
        ("<md>\n<data>1</data></md>", "line 2: .*bare text"),
        ("<all><md/>\n<md/></all>", "line 2: a second message"),
        ('<md xmlns="urn:fcd:md:2"/>', "upgrade"),
        ('<!DOCTYPE md [<!ENTITY e SYSTEM "m.xml">]><md/>', "entity declarations"),
        (
            "<md><data-quality-rules><measure130>\n"
            '<set term="a" source="list.csv"/></measure130></data-quality-rules></md>',
            "line 2: unknown list 'list.csv'",
        ),
    ],
)
def test_refused_with_the_place(content, says):
    with pytest.raises(FcdError, match=says):
        read(content, "m.xml")


@pytest.mark.slow
def test_the_res_holds_levels_events_provenance_and_the_rules_to_check_it_again(fcd):
    example = ROOT / "examples" / "suppliers"
    arguments = [example / "suppliers.csv", "--rules", example / "rules.yaml", "--json"]
    first = fcd("check", *arguments, "--out", "out", "--format", "xml").json
    tree = valid_tree((fcd.folder / "out" / "result.xml").read_bytes())

    def found(path):
        return tree.xpath(path, namespaces=NAMES)

    assert found("m:head/m:type-message/@type") == ["FCD.RES"]
    assert len(found("m:data[@verdict='quarantined']")) == first["quarantined"] == 8
    assert found("m:data[21]/m:finding/@check") == ["country.source"]
    assert found("m:data[1]/m:dq-lvl[@dimension='accuracy']/text()") == ["100%"]
    assert found("m:DataQuality/text()")[0] == f"{round(first['completeness'], 2)}%"
    assert found("m:accuracy-event/@rule-set-version") == [first["provenance"]["rules_fingerprint"]]
    assert found("m:completeness-event/@checks-failed") == ["2"]
    assert found("m:provenance/*/@sha256") == [first["provenance"]["input_sha256"]]

    second = fcd("check", "out/result.xml", "--json", "--out", "again", "--format", "xml").json
    for key in ("records", "passed", "completeness", "accuracy", "rules"):
        assert second[key] == first[key]
    again = valid_tree((fcd.folder / "again" / "result.xml").read_bytes())
    assert len(again.xpath("m:provenance/*", namespaces=NAMES)) == 2


def test_a_values_own_provenance_is_kept(fcd):
    pair = PAIR.replace('"a"', '"a" provenance-ref="p1"')
    event = '<provenance-event id="p1" event-type="create" date="2020-01-01T00:00:00Z"/>'
    content = f"<md><data>{pair}</data><provenance>{event}</provenance></md>"
    fcd.check(content, None, "--format", "xml", file="m.xml")
    tree = valid_tree((fcd.folder / "out" / "result.xml").read_bytes())
    assert tree.xpath("//@provenance-ref") == tree.xpath("m:provenance/*/@id", namespaces=NAMES)
    assert tree.xpath("//@provenance-ref") == ["p1"]


@pytest.mark.parametrize(
    ("rules", "cause"),
    [
        ('<derive term="a" expression="1"/>' * 2, "a second <derive> for 'a'"),
        ('<list name="l"><value>1</value></list>' * 2, "a second <list> for 'l'"),
        ("<sensitive><value>a</value></sensitive><sensitive/>", "a second <sensitive>"),
        (
            '<measure130><set term="a"><term><value>b</value></term></set></measure130>',
            "'term' is given twice",
        ),
    ],
)
def test_no_part_of_the_rules_silently_replaces_another(rules, cause):
    with pytest.raises(FcdError, match=f"m.xml, line 2: .*{cause}"):
        read(f"<md>\n<data-quality-rules>{rules}</data-quality-rules></md>", "m.xml")


def test_a_position_of_any_length_orders_the_rules():
    late = f'<set term="a" pattern="x" position="{"9" * 5000}"/>'
    early = '<set term="b" pattern="x"'
    rules = f'<measure130>{late}{early} position="2"/></measure130>'
    table = read(f"<md><data-quality-rules>{rules}</data-quality-rules></md>", "m.xml")
    assert [rule.names for rule in table.context.parties[0].rules.rules] == [("b",), ("a",)]


def test_a_boolean_may_have_spaces_around_it():
    columns = '<columns><column term="a" repeated=" 1"/></columns>'
    head = f'<head><type-message type="FCD.RES"/>{columns}</head>'
    pair = PAIR.replace('"a"', '"a" typed=" true "')
    (column,) = read(f"<md>{head}<data>{pair}</data></md>", "m.xml").shape.columns
    assert (column.repeated, column.has_exact) == (True, True)


HEAD = '<head><type-message type="FCD.{}"/>{}</head>'


@pytest.mark.parametrize("before", [0, 1, 2000], ids=["alone", "small", "in blocks"])
@pytest.mark.parametrize("plain", [PAIR, "<a>1</a>"], ids=["pairs", "elements"])
@pytest.mark.parametrize(
    "nested",
    [
        "<data><data>{0}</data><data>{0}</data></data>",
        "<data>{0}<data>{0}</data></data>",
        "<data><all><data>{0}</data></all></data>",
        "<data><record>{0}</record><record>{0}</record></data>",
        '<data><data a="1"/></data>',
        "<data>{0}text</data>",
        "<stale><data>{0}</data></stale>",
        "<md>" + HEAD.format("MEASURE130", "") + "<data>{0}</data></md>",
    ],
    ids=range(8),
)
def test_records_inside_a_record_are_refused_with_their_line(before, plain, nested):
    good = f"<data>{plain}</data>\n" * before
    with pytest.raises(FcdError, match=f"line {before + 2}: "):
        read(f"<md>\n{good}{nested.format(plain)}\n{good}</md>", "m.xml")


def test_a_record_beside_the_message_is_refused():
    with pytest.raises(FcdError, match="line 2: this <data> stands outside"):
        read("<e><md><data><a>1</a></data></md>\n<data><a>2</a></data></e>", "m.xml")


def test_a_term_may_be_named_data():
    content = '<md><data><data>2024</data></data><data><data kind="x">2025</data></data></md>'
    assert read(content, "m.xml").collect()["data"].to_list() == ["2024", "2025"]


def measured(off, own=""):
    """Record 1 is inaccurate, 2 is incomplete, and 3 lacks what `measure130` requires."""
    measures = "".join(f'<measure{part} required{part}="false"/>' for part in off)
    return f"""<md>{HEAD.format("MEASURE140", measures)}
      <data><a>x</a><b>1</b><c>1</c></data><data><a>1</a><c>1</c></data><data><b>1</b></data>
      <data-quality-rules><measure130 {own}><set term="a" pattern="[0-9]"/>
        <set term="c" required="true" pattern="1"/></measure130>
      <measure140 {own}><set term="b" dqproperty="required"/></measure140>
      </data-quality-rules></md>"""


@pytest.mark.parametrize(
    ("off", "own", "held"),
    [
        ([], "", [1, 2, 3]),
        ([130], "", [2, 3]),
        ([140], "", [1, 3]),
        ([130, 140], "", []),
        ([130, 140], 'threshold="60"', [1, 2, 3]),
    ],
)
def test_a_measure_that_is_not_required_holds_nothing_back(fcd, off, own, held):
    done = fcd.check(measured(off, own), file="m.xml")
    assert done.quarantined == held
    assert done.column("dq_findings") == ["a.pattern", "b.required", "c.required"]


@pytest.mark.parametrize(
    ("rules", "passed"), [(None, 3), ({"rules": [{"term": "a", "values": [1]}]}, 2)]
)
def test_on_a_feed_that_is_so_for_the_senders_rules_alone(wall, rules, passed):
    wall.add_feed(rules)
    submission = Submission(Source("m.xml", measured([130, 140]).encode()), to="crm", feed="f")
    submit.submit(wall.manager.intake, APP, submission)
    assert [result.report["passed"] for result in wall.delivered()] == [passed]


@pytest.mark.parametrize(
    ("switch", "held"), [("measure_accuracy", [2]), ("measure_completeness", [1])]
)
def test_the_builder_demands_only_what_is_measured(fcd, switch, held):
    message = MessageBuilder().configure_evaluation(**{switch: False})
    message.add_rule("a", required=True, pattern="1").add_term_and_value("a", "x")
    assert fcd.check(message.add_term_and_value("a", "").to_xml(), file="m.xml").quarantined == held
