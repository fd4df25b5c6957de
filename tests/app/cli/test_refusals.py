"""Options that contradict each other, and files and settings that cannot be used."""

import pytest

from fcd import __version__

REFUSED = {
    "app acls app": "this command is for the mesh",
    "backup absent/all.zip": "cannot be written",
    "restore absent.zip": "absent.zip: No such file",
    "restore absent.json --revocations": "absent.json: cannot be read",
    "restore in.csv --revocations": "it holds no revocations",
    "case discard a b --feed f --revision 1": "--revision goes with one key",
    "case discard a --feed f --term n": "choose among the cases of --all",
    "case fix a --feed f --set n": "'n' is to be written as TERM=VALUE",
    "case undo a --feed f --decision 1": "--decision names its own records",
    "case undo --feed f --decision 1": "'1' is no decision's id",
    "case export in.csv --feed f": "in.csv exists, and may hold edits",
    "case export absent/cases.xlsx --feed f": "cannot be written",
    "check in.csv --to crm": "--to needs --from",
    "check in.csv --job nightly": "add --lineage",
    "check in.csv --table t": "need a database URL",
    "check lists.json --out out --format xlsx --split-by a": "'a' is repeated",
    "dictionary import terms.csv": "'preferred' is true or false, not 'perhaps'",
    "dictionary vocabulary --language de": "name the vocabulary to change",
    "feed export f --out out.doc": "its name must end in one of",
    "feed set f --rules rules.json --rule-set f": "give either --rules or --rule-set",
    "lists add units empty.csv": "the list has no rows",
    "lists add iso3166-1 in.csv": "would be taken for a built-in list",
    "publish in.csv --to crm --as app --table t": "need a database URL",
    "rules export rules.json --version 1": "are for a registered rule set",
    "serve --example --only manager": "leave --only out",
    "serve --only manger": "the nearest is 'manager'",
    "serve --only manager": "FCD_KAFKA names its brokers",
    "serve --engine local": "--engine is for --only measure130",
    "trial --feed f": "give either --rules or --version",
}


@pytest.mark.slow
def test_each_refusal_exits_2_with_its_cause(wall, fcd, monkeypatch):
    monkeypatch.setattr("fcd_app.server.log_as_json", pytest.fail)  # no server is to start
    wall.add_feed({"key": ["id"], "rules": []})
    fcd.write("in.csv", "id\n1\n")
    fcd.write("empty.csv", "code\n")
    fcd.write("terms.csv", "vocabulary,term,preferred\nerp,Ort,perhaps\n")
    fcd.write("lists.json", '[{"a": [1, 2]}]')
    outcomes = {words: fcd(*words.split()) for words in REFUSED}
    wrong = {
        words: outcome.stderr
        for words, outcome in outcomes.items()
        if outcome.status != 2 or REFUSED[words] not in outcome.stderr
    }
    assert wrong == {}


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("FCD_MAX_BODY_BYTES", "many", "FCD_MAX_BODY_BYTES: "),
        ("FCD_KAFKA_OPTIONS", "a=b", "FCD_KAFKA_OPTIONS is a JSON object"),
        ("FCD_IRDI_PREFIX", "no prefix", "the IRDI prefix is written like"),
        ("FCD_BLOBS", "s3://bucket", "FCD_BLOBS names a folder or an hdfs:// URL"),
    ],
)
def test_a_wrong_setting_is_named(wall, fcd, monkeypatch, name, value, cause):
    monkeypatch.setenv(name, value)
    outcome = fcd("backup", "all.zip")
    assert (outcome.status, cause in outcome.stderr) == (2, True), outcome.stderr


def test_the_version_is_shown(fcd):
    assert fcd("--version").stdout == f"fcd {__version__}\n"
