"""`--format iso29002`: what is written reads back the same, and what is not is named."""

import json

import pytest
from lxml import etree

from tests.support.catalogues import CLASS, EVERY_KIND, TERMS, irdi
from tests.support.scoring import read

A, B = irdi("A"), irdi("B")


def export(fcd, content, rules=None, *arguments, file="in.csv"):
    return fcd.check(content, rules, "--format", "iso29002", *arguments, file=file)


def read_back(done, verdict="passed"):
    return read((done.out / f"{verdict}.xml").read_bytes(), "in.xml").collect().to_dicts()


def kinds(done):
    pairs = etree.parse(done.out / "passed.xml").iter("{*}property_value")
    return [etree.QName(pair[0]).localname for pair in pairs]


def test_a_catalogue_reads_back_the_same(fcd):
    done = export(fcd, EVERY_KIND, file="in.xml")
    assert read_back(done) == [TERMS]
    assert (read_back(done, "quarantined"), done.json["warnings"]) == ([], [])


def test_verdicts_are_kept_apart_and_a_term_without_an_irdi_is_named_and_kept_beside(fcd):
    done = export(fcd, f"note,{A}\nx,1\ny,\nz,3\n", f"rules: [{{term: '{A}', required: true}}]")
    assert [row[A] for row in read_back(done)] == ["1", "3"]
    assert read_back(done, "quarantined") == [{"@class_ref": "9999-FCD#01-UNCLASSIFIED#1"}]
    assert done.column("note") == ["x", "y", "z"]
    for said in (done.stderr, *((done.out / n).read_text() for n in ("report.json", "passed.xml"))):
        assert "only the CSV files hold: note;" in said
        assert "items without a class" in said


def test_without_any_irdi_nothing_is_written(fcd):
    done = export(fcd, "id,name\n1,x\n")
    assert (done.status, done.out.exists()) == (2, False)
    assert "no term has one (id, name)" in done.stderr


def test_the_dictionary_gives_the_irdis_and_the_rules_the_class(fcd):
    fcd("dictionary", "import", fcd.write("d.csv", f"identifier,vocabulary,term\n{A},erp,Länge\n"))
    rules = f"derive: {{class_ref: \"'{CLASS}'\"}}\nrules: []"
    done = export(fcd, "Länge,Länge/@unit\n40,mm\n", rules, "--from", "erp")
    assert read_back(done) == [{"@class_ref": CLASS, A: "40", f"{A}/@unit": "mm"}]


@pytest.mark.parametrize(
    ("rule", "value", "kind"),
    [
        ("required: true", "007", "string_value"),
        ("type: integer", "007", "integer_value"),
        ("type: integer", "12345678901", "real_value"),
        ("type: number", "1.5", "real_value"),
        ("type: number", "1 234", "string_value"),
        ("type: number, decimal: ','", "1.234", "string_value"),
        ("type: date", "2024-02-29", "date_value"),
        ("type: date, severity: warn", "2023-02-29", "string_value"),
        ("type: datetime", "2024-03-01T10:00:00Z", "date_time_value"),
        ("type: boolean", "yes", "string_value"),
    ],
)
def test_a_value_is_typed_only_if_the_schema_reads_its_spelling_right(fcd, rule, value, kind):
    done = export(fcd, f"{A}\n{value}\n", f"rules: [{{term: '{A}', {rule}}}]")
    assert (kinds(done), read_back(done)[0][A]) == ([kind], value)


def test_any_text_stays_and_what_the_schema_cannot_hold_is_named(fcd):
    texts = [" a\r\n\tb ", '<&">]]>', "?> 😀"]
    rows = [{"class_ref": CLASS, A: text} for text in texts]
    rows.append({"class_ref": CLASS, A: "bell\a", B: "long", f"{B}/@unit": "mm"})
    done = export(fcd, json.dumps(rows), file="in.json")
    assert [row[A] for row in read_back(done)] == [*texts, None]
    (warning,) = done.json["warnings"]
    assert warning.endswith(f"only the CSV files hold: {A}, {B}/@unit")


def test_a_second_class_or_id_of_an_item_is_named_as_left_out(fcd):
    row = {"@class_ref": [CLASS, "9999-T#01-NUT#1"], "@local_id": ["a", "b"], A: "x"}
    done = export(fcd, json.dumps([row]), file="in.json")
    assert read_back(done) == [{"@class_ref": CLASS, "@local_id": "a", A: "x"}]
    (warning,) = done.json["warnings"]
    assert warning.endswith("only the CSV files hold: @class_ref, @local_id")


def test_one_text_keeps_its_language_and_a_point_that_groups_digits_makes_no_measure(fcd):
    rules = f"rules: [{{term: '{B}', type: number, decimal: ','}}]"
    done = export(fcd, f"{A},{A}/@lang,{B},{B}/@unit\nvis,fr,1.234,mm\n", rules)
    assert kinds(done) == ["localized_text_value", "string_value"]
    assert read_back(done)[0][f"{A}/@lang"] == "fr"
