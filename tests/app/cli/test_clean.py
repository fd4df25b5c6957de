"""`fcd clean`, and `fcd check --clean`."""

import pytest

from tests.support.commands import read_csv

RULES = """key: [id]
dataset: {max_quarantined: 0}
rules:
  - {term: id, pattern: 'S\\d'}
  - {term: land, source: iso3166-1, fix: {map: {D: DE}}}"""
DATA = "id;land;note\ns1;Germany; a\nS2;D;\nS3;Frnace;\n"


def clean(fcd, data, *options, rules=RULES):
    data, rules = fcd.write("in.csv", data), fcd.write("rules.yaml", rules)
    return fcd("clean", data, "--rules", rules, "--out", "out", *options)


def test_it_writes_all_records_and_each_change(fcd):
    done = clean(fcd, DATA)
    assert done.status == 0
    assert (done.out / "cleaned.csv").read_text() == "id,land,note\nS1,DE, a\nS2,DE,\nS3,Frnace,\n"
    assert [list(row.values()) for row in read_csv(done.out / "changes.csv")] == [
        ["2", "1", "S1", "id", "s1", "S1", "id.pattern", "safe"],
        ["2", "1", "S1", "land", "Germany", "DE", "land.source", "safe"],
        ["3", "2", "S2", "land", "D", "DE", "land.fix.map", "fix"],
    ]
    assert "Cleaning changed 3 values in 2 records (2 safe, 1 by fixes)" in done.stdout


def test_suggestions_are_made_only_on_request(fcd):
    last = read_csv(clean(fcd, DATA, "--suggestions").out / "changes.csv")[-1]
    assert (last["before"], last["after"], last["safety"]) == ("Frnace", "FR", "suggested")


def test_deletions_surplus_cells_and_formulas_are_not_lost(fcd):
    done = clean(fcd, "id,land,dq_delete\ns1,,yes\nS2,de,,more\nS3,=SUM(1),no\n")
    assert [list(row.values()) for row in read_csv(done.out / "cleaned.csv")] == [
        ["S1", "", "yes", ""],
        ["S2", "de", "", '["more"]'],
        ["S3", "'=SUM(1)", "no", ""],
    ]
    assert "a quote before formulas in 1 record" in done.stderr


def test_a_file_without_records_gives_its_header(fcd):
    assert (clean(fcd, "id,land\n").out / "cleaned.csv").read_text() == "id,land\n"


def test_a_check_changes_nothing_but_says_what_cleaning_would_mend(fcd):
    done = fcd.check(DATA, RULES)
    assert (done.column("land"), done.json["repairable"]) == (["Germany", "D", "Frnace"], 3)
    assert not (done.out / "changes.csv").exists()
    assert (
        "--clean would mend 3 of the 4 failures."
        in fcd("check", "in.csv", "--rules", "rules.yaml").stdout
    )


@pytest.mark.slow
def test_past_ten_thousand_records_the_count_is_an_estimate(fcd):
    data = "land\n" + "de\nFR\nZZ\n" * 20_000
    done = fcd.check(data, "rules: [{term: land, source: iso3166-1}]")
    assert done.json["repairable"] == pytest.approx(20_000, rel=0.02)
    assert "would mend about" in (done.out / "report.html").read_text()


def test_keys_and_deletions_are_compared_as_cleaned(fcd):
    data = "id,land,dq_delete\ns1,de,\nS1,de,\nS2,de,\ns 3,,true\n"
    done = fcd.check(data, RULES.replace("dataset: {max_quarantined: 0}", ""), "--clean")
    assert (done.quarantined, read_csv(done.out / "removed.csv")) == ([1, 2], [{"id": "S3"}])


def test_a_broken_fix_is_refused_even_where_cleaning_is_off(fcd):
    done = fcd.check(DATA, "rules:\n  - {term: land, fix: {sql: 'upper('}}")
    assert (done.status, "line 2" in done.stderr) == (2, True)


def test_a_default_does_not_fill_a_deletion(fcd):
    rules = "rules: [{term: land, fix: {default: DE}}]"
    done = clean(fcd, "id,land,dq_delete\n1,,yes\n2,,\n", rules=rules)
    assert [row["land"] for row in read_csv(done.out / "cleaned.csv")] == ["", "DE"]


def test_a_result_does_not_quote_the_fixes(fcd):
    rules = "rules: [{term: land, required: true, fix: {by: id, map: {S9: Secretland}}}]"
    fcd("check", fcd.write("in.csv", DATA), "--rules", fcd.write("r.yaml", rules), "--clean",
        "--out", "out", "--format", "xml")  # fmt: skip
    result = (fcd.folder / "out" / "result.xml").read_text()
    assert ("required" in result, "Secretland" in result) == (True, False)


def test_the_report_counts_no_deletion_as_a_record(fcd):
    rules = "{key: [id], rules: [{term: land, required: true}]}"
    report = clean(fcd, "id,land,dq_delete\n1,,yes\n1,DE,\n2,,\n", "--json", rules=rules).json
    assert (report["records"], report["passed"]) == (2, 1)
    assert [e["row"] for check in report["checks"] for e in check["examples"]] == [4]
