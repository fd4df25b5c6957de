"""A broken plug-in is named and stops nothing else, and any setting of a check travels."""

import io
import json
from importlib import metadata

import pytest

from fcd.checks import KINDS
from fcd.checks.parse import parse_rules
from fcd.contracts import contract_of, rules_of_contract
from fcd.errors import FcdError
from fcd.messages.model import Message, MessageType
from fcd.messages.writer import write_message
from fcd.readers import read_table
from fcd.readers.source import Source
from fcd.rules.document import Node
from fcd.rules.model import Party, Role
from fcd.scoring.plan import Plan
from tests.support.messages import valid_tree
from tests.support.plugins import installed, write_plugin
from tests.support.scoring import rules_of

PASSES = "lambda check: ValueTest.of(check.value == check.value, 'odd')"


UNUSABLE = "cannot be used: its"


def check(key="odd", dimension="ACCURACY", bind=PASSES, schema="{}"):
    return f"IT = CheckKind({key!r}, Dimension.{dimension}, {bind}, 'It is odd.', {schema})"


def check_of(arguments):
    bind = f"lambda check: (lambda value: ValueTest.of({arguments}))(check.value)"
    return f"import polars as pl\n{check(bind=bind)}"


def assert_blamed(refused, fault):
    (line,) = refused.stderr.splitlines()
    assert refused.status == 2
    assert "the plug-in 'odd' of acme 1.0" in line
    assert fault in line
    assert "secret" not in line


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("import absent", "cannot be used: loading acme:IT raises ModuleNotFoundError"),
        ("", "cannot be used: loading acme:IT raises AttributeError"),
        ("IT = 7", "cannot be used: acme:IT is no fcd.plugins.CheckKind"),
        (check(key="even"), "cannot be used: its key is 'even'"),
        (check(dimension="STRUCTURE"), "cannot be used: its dimension must be one of accuracy,"),
        (check(bind="lambda check: 1 / 0"), "has failed: ZeroDivisionError in <lambda>, line 2"),
        (check(bind="lambda check: True"), "has failed: its result must be ValueTest.of("),
        (
            check().replace("Dimension.ACCURACY", "'accuracy'"),
            f"{UNUSABLE} dimension must be a",
        ),
        (check(schema="'string'"), f"{UNUSABLE} schema must be a dict or Callable, not str"),
        (check(schema="lambda: 'string'"), f"{UNUSABLE} schema must be a dict"),
        (check(schema="lambda: 1 / 0"), "cannot be used: loading acme:IT raises ZeroDivisionError"),
    ],
)
def test_a_broken_check_is_named_and_stops_only_its_rules(fcd, source, fault):
    with installed(write_plugin(fcd.folder / "site", "acme", source, checks="odd = IT")):
        refused = fcd.check("a\n1\n", "rules: [{term: a, odd: true}]")
        assert refused.status == 2
        assert f"the plug-in 'odd' of acme 1.0 {fault}" in refused.stderr
        assert fcd.check("a\n1\n", "rules: [{term: a, required: true}]").status == 0
        assert fcd("rules", "schema").status == 0


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("pattern", "FCD has a 'pattern' of its own"),
        ("when", "'when' already has a meaning in a rule"),
        ("order", "'order' already has a meaning in a rule"),
        ("Odd", "a name has small letters"),
    ],
)
def test_a_name_that_cannot_be_had_is_reported_and_changes_nothing(fcd, caplog, name, fault):
    with installed(write_plugin(fcd.folder / "site", "acme", check(name), checks=f"{name} = IT")):
        assert list(KINDS) == list(KINDS.built_in)
        assert f"the plug-in '{name}' of acme 1.0 cannot be used: {fault}" in caplog.text
        rules = "rules: [{term: a, pattern: x, when: a <> 'y'}]"
        assert fcd.check("a\n1\ny\n", rules).quarantined == [1]


def test_neither_of_two_plug_ins_with_one_name_is_used(tmp_path):
    for name in ("acme", "zenith"):
        write_plugin(tmp_path, name, check(), checks="odd = IT")
    with installed(tmp_path), pytest.raises(FcdError, match=r"zenith 1.0 .* acme 1.0 has a 'odd'"):
        rules_of("rules: [{term: a, odd: true}]")


def test_a_plug_in_that_is_installed_after_a_refusal_is_found(tmp_path):
    with installed(tmp_path):
        with pytest.raises(FcdError, match="unknown key 'odd'"):
            rules_of("rules: [{term: a, odd: true}]")
        write_plugin(tmp_path, "acme", check(), checks="odd = IT")
        assert rules_of("rules: [{term: a, odd: true}]").check_count == 1


def test_built_in_names_need_no_look_at_other_distributions(fcd, monkeypatch):
    monkeypatch.delattr(metadata, "entry_points")
    rules = "{key: a, sensitive: b, rules: [{term: b, format: iban, when: a > 0}]}"
    with installed(fcd.folder):
        checked = fcd.check("a,b\n1,x\n", rules, "--format", "xml")
    assert checked.status == 1, checked.stderr


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ("value.cast(int) > 0, 'odd'", "InvalidOperationError"),
        ("value.map_elements(bytes.fromhex, pl.Binary) > b'', 'odd'", "ValueError"),
        ("value.str.len_chars(), 'odd'", "its outcomes must be Boolean, not UInt32"),
        ("'odd', value == 'x'", "its test must be a Polars expression, not str"),
        ("value == 'x', None", "its reason must be a text, not NoneType"),
        ("pl.col('a') == 'x', 'odd'", "must read check.value"),
        ("(value == 'x').all(), 'odd'", "one outcome for each value"),
        ("value.drop_nulls() == 'x', 'odd'", "one outcome for each value"),
    ],
)
def test_a_mistake_in_a_checks_expression_is_blamed_on_it(fcd, arguments, fault):
    with installed(write_plugin(fcd.folder / "s", "acme", check_of(arguments), checks="odd = IT")):
        assert_blamed(fcd.check("a\nsecret\n", "rules: [{term: a, odd: true}]"), fault)


@pytest.mark.parametrize(
    ("group", "source", "entry", "held"),
    [
        ("checks", check_of("value.eq_missing('x'), 'odd'"), "odd: true", [2]),
        ("checks", check_of("pl.lit(False), 'odd'"), "odd: true", [1, 2]),
        ("formats", "IT = ValueFormat('odd', lambda t: t.eq_missing('x'))", "format: odd", [2]),
    ],
)
@pytest.mark.parametrize("values", [("x", "y", None), (["x", None], ["x", "y"], [])])
def test_a_plug_in_never_judges_a_missing_value(fcd, group, source, entry, held, values):
    records = json.dumps([{"a": each, "b": 1} for each in values])
    with installed(write_plugin(fcd.folder / "site", "acme", source, **{group: "odd = IT"})):
        rules = f"rules: [{{term: a, {entry}}}]"
        assert fcd.check(records, rules, file="in.json").quarantined == held


@pytest.mark.parametrize(
    ("arguments", "fault"),
    [
        ("lambda texts: int(texts[0])", "has failed: ValueError in <lambda>, line 2"),
        ("list", "its result must be a Polars Series, not list"),
        ("lambda texts: texts.str.len_chars()", "its outcomes must be Boolean"),
        ("lambda texts: texts.clear() == 'x'", "one outcome for each value"),
        ("print, ['-']", "its separators must be a str, not list"),
    ],
)
def test_a_broken_format_is_blamed_and_a_profile_skips_it(fcd, caplog, arguments, fault):
    source = f"IT = ValueFormat('odd', {arguments})"
    with installed(write_plugin(fcd.folder / "site", "acme", source, formats="odd = IT")):
        assert_blamed(fcd.check("a\nsecret\n", "rules: [{term: a, format: odd}]"), fault)
        assert fcd("profile", fcd.write("two.csv", "odd,odder\nsecret,secret\n")).status == 0
    assert caplog.text.count(fault) == 1


@pytest.mark.parametrize(
    ("column", "fault"),
    [
        ("with_columns(pl.col('a').cast(int))", "InvalidOperationError"),
        ("filter(pl.col('a').cast(int) > 0)", "InvalidOperationError"),
        ("select(pl.col('a').map_elements(bytes.fromhex, pl.Binary))", "ValueError"),
        ("select('b')", "ColumnNotFoundError"),
        ("collect().rows()", "its result must be a Polars DataFrame or LazyFrame, not list"),
    ],
)
def test_a_reader_is_blamed_however_late_its_frame_fails(fcd, column, fault):
    frame = f"pl.LazyFrame({{'a': ['secret']}}).{column}"
    source = f"import polars as pl\nIT = InputFormat(lambda *_: {frame}, ('.odd',))"
    with installed(write_plugin(fcd.folder / "site", "acme", source, input_formats="odd = IT")):
        assert_blamed(fcd.check("a", file="in.odd"), fault)


@pytest.mark.parametrize(
    ("source", "fault"),
    [
        ("import absent", "of acme 1.0 cannot be used: loading acme:IT raises"),
        ("IT = InputFormat(print, ('.odd', '.csv'))", "cannot be used: FCD itself reads .csv"),
        ("IT = InputFormat(print, '.odd')", "cannot be used: its suffixes must be a tuple"),
        ("IT = InputFormat(print, ('odd',))", "cannot be used: its suffixes must be written like"),
        ("IT = InputFormat(print, (), ('recrod',))", "'recrod'; the nearest is 'record'"),
        ("IT = InputFormat(divmod, ('.odd',))", "of acme 1.0 has failed: TypeError"),
    ],
)
def test_a_broken_readers_file_is_not_taken_for_csv(fcd, source, fault):
    with installed(write_plugin(fcd.folder / "site", "acme", source, input_formats="odd = IT")):
        assert fault in fcd.check("a\n1\n", file="in.odd").stderr
        assert [fcd.check("a\n1\n", file=name).status for name in ("in.csv", "in.txt")] == [0, 0]


def test_a_suffix_goes_before_the_content_unless_two_formats_claim_it(fcd):
    source = "import polars\nIT = InputFormat(lambda *_: polars.DataFrame({'a': [1]}), ('.odd',))"
    site = write_plugin(fcd.folder / "site", "acme", source, input_formats="odd = IT")
    with installed(site):
        assert fcd.check(b"PK\x03\x04", file="in.odd").column("a") == ["1"]
    with installed(write_plugin(site, "zenith", source, input_formats="even = IT")):
        assert "even and odd all read .odd" in fcd.check("a", file="in.odd").stderr
        assert fcd.check("a", None, "--input-format", "odd", file="in.odd").status == 0


@pytest.fixture
def date_check(tmp_path):
    """Its name is also that of an attribute whose value the reader respells."""
    with installed(write_plugin(tmp_path, "acme", check("date"), checks="date = IT")):
        yield


@pytest.mark.parametrize(
    "setting",
    ["13.01.2024", "", [], {}, ["a", " <b>\n"], {"A": ["1", {"b": [[], ""]}], "": {}, "c": "2"}],
    ids=repr,
)
def test_any_setting_travels_in_messages_plans_and_contracts(date_check, setting):
    rules = rules_of({"rules": [{"term": "a", "date": setting, "values": ["x"]}]})
    party, file = Party("erp", Role.PROVIDER, rules), io.BytesIO()
    write_message(file, Message(MessageType.MEASURE130, parties=(party,)))
    valid_tree(file.getvalue())
    (read,) = read_table(Source("m.xml", file.getvalue())).context.parties
    assert read == party
    assert list(read.rules.rules[0].settings) == ["date", "values"]
    assert Plan.from_json(Plan.of([party]).to_json()).parties == (party,)
    contract = Node.of(contract_of(rules.to_document(), "c").contract)
    entries = parse_rules(rules_of_contract(contract)).rules
    assert [each.settings["date"].plain() for each in entries if "date" in each.settings] == [
        setting
    ]


@pytest.mark.parametrize(
    ("attribute", "content", "fault"),
    [
        ("patern='x'", "", "unknown key 'patern'; the nearest is 'pattern'"),
        ("", "<list key='dat'/>", "unknown key 'dat'; the nearest is 'date'"),
        ("date='1'", "<list key='date'/>", "'date' is given twice"),
        ("", "<list key='date'/><map key='date'/>", "the rules have a second <map> for 'date'"),
        ("", "<list/>", "the message breaks its schema"),
        ("", "<map key='date'>" * 20 + "</map>" * 20, "'date' is nested too deeply"),
    ],
)
def test_a_wrong_setting_in_a_message_is_refused_with_its_line(
    date_check, attribute, content, fault
):
    rule = f"<set term='a' {attribute}><settings>{content}</settings></set>"
    message = (
        '<md><head><type-message type="FCD.MEASURE130"/></head><data-quality-rules>\n'
        f"<measure130>{rule}</measure130></data-quality-rules></md>"
    )
    with pytest.raises(FcdError, match=f"line 2: {fault}"):
        read_table(Source("m.xml", message.encode()))


def test_the_command_lists_plug_ins_and_their_faults(fcd):
    assert (fcd("plugins").status, fcd("plugins").stdout) == (0, "No plug-in is in use.\n")
    site = write_plugin(fcd.folder / "site", "acme", check(), checks="odd = IT\nmin = IT")
    with installed(site):
        listed = fcd("plugins")
    assert (listed.status, listed.stdout) == (2, "fcd.checks: odd, of acme 1.0\n")
    assert "the plug-in 'min' of acme 1.0 cannot be used" in listed.stderr


def test_the_command_tells_of_a_misspelt_group(fcd):
    with installed(write_plugin(fcd.folder / "site", "acme", check(), check="odd = IT")):
        assert_blamed(fcd("plugins"), "unknown group 'fcd.check'; the nearest is 'fcd.checks'")


def test_the_help_on_input_formats_points_to_plug_ins(fcd):
    assert "plug-in" in fcd("check", "--help").stdout
