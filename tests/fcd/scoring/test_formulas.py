import csv
import io
import json

import pytest

from tests.support.commands import read_csv

RUN = [
    '=HYPERLINK("http://a.example","x")',
    "=1+sum (A1)",
    " \t=SUM(A1)",
    "\u200b=HYPER\u00adLINK(A1)",
    "\uff1dSUM(A1)",
    "@SUM(1+1)",
    "+SUMME(A1;A2)",
    "-2+3*_xlfn.CONCAT(A1)",
    "+A1 hyperlink (B1)",
    "=cmd|' /C calc'!A0",
    "-2+3+cmd|' /C calc'!A0",
    "='\\\\host\\share\\[a.xlsx]S'!A1",
    "=1+\nEXEC(1)",
]
STAY = [
    "+49 (0)30 1234",
    "+49(30) 1234 (Zentrale)",
    "+1 555 1234 ext(5)",
    "-5 (approx.)",
    "- Bolt (steel)",
    "- zwei Teil(e)",
    "-(5)",
    "@home (private)",
    "=A1+K3-Q2",
    "=(1+2)*3",
    "- red | green!",
    "SUM(A1)",
    "'=SUM(A1)",
    "Öl=SUM(1)",
    "a; = b (c);-5 (approx.)",
    "Parts\n- Bolt(steel)",
    "Parts\n- Product image(s)\n+49 (30) 1",
]


def as_csv(header, notes):
    file = io.StringIO()
    csv.writer(file).writerows([header, *([f"S{n}", note] for n, note in enumerate(notes))])
    return file.getvalue()


@pytest.mark.parametrize("copies", [1, 10])
def test_what_a_spreadsheet_would_run_is_held_and_guarded(fcd, copies):
    done = fcd.check(as_csv(["id", "note"], (RUN + STAY) * copies), None, "--findings")
    found = read_csv(done.out / "findings.csv")
    guarded = ["'" + each.replace("\t", "\t'") for each in RUN]
    assert [row["value"] for row in found] == guarded * copies
    assert [row["note"] for row in read_csv(done.out / "passed.csv")] == STAY * copies
    held = read_csv(done.out / "quarantined.csv")
    assert [row["note"] for row in held] == guarded * copies
    example = done.check("record.formula")["examples"][0]
    assert (example["value"], example["reason"][:15]) == (RUN[0], "note would call")


@pytest.mark.parametrize("last", ["=SUM(A1)", "@SUM(A1)", "+SUM(A1)", "-1+cmd|'x'!A0", "NULL"])
def test_one_value_among_many_tidy_ones_is_seen(fcd, last):
    notes = [*(f"+49 (30) {number}" for number in range(5000)), last]
    done = fcd.check(as_csv(["id", "note"], notes), "rules: [{term: note, max_length: 20}]")
    assert done.column("note")[-1] == ("" if last == "NULL" else f"'{last}")


@pytest.mark.parametrize("last", ["=SUM(A1)", "+SUM(A1)", "-1+cmd|'x'!A0", "a;=SUM(1)"])
def test_one_value_among_many_in_plain_xml_is_seen(fcd, last):
    notes = [*(f"+49 (30) {number}" for number in range(5000)), last]
    rows = "".join(f"<row><id>{n}</id><note>{note}</note></row>" for n, note in enumerate(notes))
    done = fcd.check(f"<rows>{rows}</rows>", None, file="notes.xml")
    assert done.check("record.formula")["failed"] == 1


def test_its_own_file_is_read_without_the_guard(fcd):
    notes, rules = [*RUN, *STAY], "rules: [{term: id, max_length: 1}]"
    first = fcd.check(as_csv(["id", "=SUM(1)"], notes), rules)
    written = (first.out / "quarantined.csv").read_bytes()
    assert written.startswith(b"id,'=SUM(1),")
    again = fcd.check(written, None, "--format", "jsonl")
    lines = (again.out / "quarantined.jsonl").read_text() + (again.out / "passed.jsonl").read_text()
    assert [json.loads(line)["=SUM(1)"] for line in lines.splitlines()] == notes


@pytest.mark.parametrize("others", [0, 5000])
def test_a_formula_that_a_semicolon_would_split_off_is_held_and_guarded(fcd, others):
    notes = ["a;=SUM(1)", "a;-1+cmd|'x'!A0;'=b", 'a;"@SUM(1)', "a\n=SUM(1)"]
    done = fcd.check(as_csv(["id", "note"], notes + ["b (c)"] * others), None, "--findings")
    assert done.quarantined == [1, 2, 3, 4]
    for name in ("quarantined.csv", "findings.csv"):
        rows = csv.reader(io.StringIO((done.out / name).read_text()), delimiter=";")
        assert not [cell for row in rows for cell in row if cell.startswith(tuple("=+-@"))]
    again = fcd.check((done.out / "quarantined.csv").read_bytes(), None, "--format", "jsonl")
    lines = (again.out / "quarantined.jsonl").read_text().splitlines()
    assert [json.loads(line)["note"] for line in lines] == notes


@pytest.mark.parametrize("others", [0, 5000])
@pytest.mark.parametrize("note", ["a\n+cmd|'x'!A0", "a\r\n-1&WEBSERVICE(A1)", "a\n@HYPERLINK(A1)"])
def test_a_line_that_would_reach_out_is_held(fcd, note, others):
    done = fcd.check(as_csv(["id", "note"], [note] + ["b (c)"] * others), None)
    assert done.quarantined == [1]


def test_a_sensitive_formula_is_masked(fcd):
    done = fcd.check("id,note\nS1,=SECRET(1)\n", "sensitive: [note]")
    assert done.check("record.formula")["failed"] == 1
    assert "SECRET" not in done.stdout + (done.out / "report.html").read_text()
