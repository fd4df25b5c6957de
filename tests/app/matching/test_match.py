"""`fcd match` on files."""

import json

import polars as pl
import pytest
import yaml

from fcd.matching import match_records
from fcd.matching.evidence import in_words
from fcd.matching.learning import learn_settings
from fcd.matching.records import Records, with_identities
from fcd_app import match_frame
from fcd_app.matching.tables import _toward_first, pair_rows
from tests.support.commands import read_csv

ERP = """LIFNR,NAME1,STRAS,PSTLZ,ORT01,TELF1
1,CANON EUROPA N.V.,BOVENKERKERWEG 59,1185 XB,AMSTELVEEN,020 5458545
2,Brandt Werkzeuge GmbH,Hafenstraße 12,28217,Bremen,N/A
3,Okada Precision Ltd,4 Mill Lane,LS1 4AB,Leeds,0113 4960123
"""
CRM = """vendor_id,name,street,house_no,zip,city,phone
1,Brandt Werkzeuge GmbH,Hafenstr.,12,28217,Bremen,0421 339870
2,"Canon Europa, N.V.",Bovenkerkerweg,59,1185 XB,Amstelveen,
3,Lindqvist Marine AB,Varvsgatan,7,41705,Göteborg,031 7012233
"""
ONE = """id,name,street,city,rating
a,Brandt Werkzeuge GmbH,Hafenstraße 12,Bremen,zero
b,Okada Precision Ltd,4 Mill Lane,Leeds,bad
c,BRANDT WERKZEUGE GMBH,Hafenstraße 12,Bremen,zero
d,Brandt Werkzeuge,Hafenstr. 12,Bremen,B
"""
TERMS = "terms: [{term: name, kind: organization}, {term: street, kind: address}]"


def match(fcd, files, rules=None, *options, out="out"):
    files = {"in.csv": files} if isinstance(files, str) else files
    given = ["--rules", fcd.write("rules.yaml", rules)] if rules else []
    names = [fcd.write(name, content) for name, content in files.items()]
    return fcd("match", *names, *given, "--out", out, "--json", *options)


def column(done, name, file="entities.csv"):
    return [row[name] for row in read_csv(done.out / file)]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def repeats(fcd, done, files, *options):
    again = fcd("match", *files, "--rules", "out/match.yaml", "--out", "again", *options)
    return again.status == done.status and contents(fcd.folder / "again") == contents(done.out)


def test_it_lists_every_record_with_its_entity_and_its_link(fcd):
    done = match(fcd, ONE, f"match: {{{TERMS}}}")
    assert (done.status, done.json["entities"], done.json["duplicates"]) == (1, 2, 2)
    assert column(done, "id") == list("abcd")
    assert column(done, "dq_entity") == list("1211")
    assert column(done, "dq_linked_to") == ["", "", "1", "1"]
    _, _, copy, linked = column(done, "dq_evidence")
    assert copy == "equal in every compared term"
    assert linked.startswith("name: ")
    assert column(done, "name", "golden.csv") == ["Brandt Werkzeuge GmbH", "Okada Precision Ltd"]
    origin = {"dq_entity": "1", "term": "name", "dq_record": "1", "reason": "spelling"}
    assert origin in read_csv(done.out / "origins.csv")


@pytest.mark.slow
def test_files_are_lined_up_and_the_settings_repeat_the_run(fcd):
    done = match(fcd, files := {"erp.csv": ERP, "crm.csv": CRM})
    assert done.json["sources"][1]["lined_up"] == {
        "NAME1": ["name"],
        "STRAS": ["street", "house_no"],
        "PSTLZ": ["zip"],
        "ORT01": ["city"],
        "TELF1": ["phone"],
    }
    assert column(done, "dq_entity") == list("123216")
    assert column(done, "dq_source") == ["erp.csv"] * 3 + ["crm.csv"] * 3
    assert column(done, "house_no") == ["", "", "", "12", "59", "7"]
    assert column(done, "vendor_id", "golden.csv") == ["2", "1", "", "3"]
    assert repeats(fcd, done, files)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.slow
def test_a_split_name_and_a_split_address_meet_whole_ones(fcd, order):
    split = "first_name,last_name,street,zip,city\nAnna,Kowalczyk,Ringweg 4,28217,Bremen\n"
    split += "Tom,Okafor,Markt 9,89073,Ulm\n"
    whole = 'full_name,address\nAnna Kowalczyk,"Ringweg 4, 28217 Bremen"\n'
    whole += 'Ida Berg,"Am Wall 1, 24103 Kiel"\n'
    done = match(fcd, files := dict([("a.csv", split), ("b.csv", whole)][::order]))
    names = sorted(column(done, "full_name", "golden.csv"))
    assert names == ["Anna Kowalczyk", "Ida Berg", "Tom Okafor"]
    assert "Markt 9 89073 Ulm" in column(done, "address", "golden.csv")
    assert repeats(fcd, done, files)


def test_unknown_names_are_lined_up_by_their_values(fcd):
    rows = ["Brandt GmbH,rot,K-771", "Okada Ltd,blau,K-908", "Lindqvist AB,gelb,K-135"]
    turned = [",".join(row.split(",")[::-1]) for row in rows]
    files = {"a.csv": "\n".join(["name,f2,f3", *rows]), "b.csv": "\n".join(["x,y,z", *turned])}
    lined = match(fcd, files).json["sources"][1]["lined_up"]
    assert lined == {"f3": ["x"], "f2": ["y"], "name": ["z"]}


def test_own_ids_that_overlap_are_no_evidence(fcd):
    one = (
        "id,name\n" + "10001,Brandt GmbH\n10002,Okada Ltd\n10003,Lindqvist AB\n" + "10004,Vik AS\n"
    )
    one += "10001,Brandt GmbH\n10002,Okada Ltd\n"
    other = "id,name\n10001,Ferro SpA\n10002,Moreau SA\n10003,Quill Inc\n"
    done = match(fcd, {"a.csv": one, "b.csv": other})
    assert done.json["ignored"] == ["id"]
    assert column(done, "dq_entity")[-3:] == ["7", "8", "9"]


@pytest.mark.slow
def test_vocabularies_line_up_terms_and_values(fcd):
    terms = "identifier,vocabulary,term,language,value,shared_value\n"
    terms += "9999-A#02-C#1,erp,Land,de,Deutschland,DE\n9999-A#02-C#1,crm,country,en,,\n"
    terms += "9999-A#02-N#1,erp,Firma,de,,\n9999-A#02-N#1,crm,name,en,,\n"
    fcd("dictionary", "import", fcd.write("terms.csv", terms))
    files = {
        "a.csv": "Firma,Land\nBrandt GmbH,Deutschland\n",
        "b.csv": "country,name\nDE,Brandt GmbH\n",
    }
    rules = "rules: [{term: Firma, required: true}]\n"
    rules += "match: {terms: [{term: Firma, kind: organization}]}"
    options = ["--from", "erp", "--from", "crm", "--to", "crm"]
    done = match(fcd, files, rules, *options)
    golden = {"dq_entity": "1", "dq_records": "2", "name": "Brandt GmbH", "country": "DE"}
    assert read_csv(done.out / "golden.csv") == [golden]
    assert repeats(fcd, done, files, *options)
    assert column(match(fcd, files, None, *options[:4]), "Land") == ["Deutschland"] * 2


def test_failed_and_missing_values_never_become_golden(fcd):
    fcd.write("ratings.csv", "rating\nA\nB\n")
    rules = "rules: [{term: rating, source: ratings.csv}, {term: street, unique: true}]\n"
    done = match(fcd, ONE, f"{rules}missing: [Leeds]\nmatch: {{{TERMS}}}")
    assert column(done, "dq_entity") == list("1211")
    assert column(done, "rating") == ["zero", "bad", "zero", "B"]
    assert column(done, "rating", "golden.csv") == ["B", ""]
    assert column(done, "city", "golden.csv") == ["Bremen", ""]
    assert column(done, "street", "golden.csv") == ["Hafenstraße 12", "4 Mill Lane"]
    assert (done.json["quarantined"], done.json["failed_values"]) == (3, 3)
    assert repeats(fcd, done, ["in.csv"])
    assert fcd("check", "in.csv", "--rules", "out/match.yaml", "--json").json["quarantined"] == 3


@pytest.mark.slow
def test_checks_and_masks_follow_the_lined_up_columns(fcd):
    rules = "sensitive: [phone, street]\nrules: [{term: phone, pattern: '04.*'}]\n"
    rules += "match: {same: 99.99, unsure: 1}"
    files = {"erp.csv": ERP.replace("N/A", "0421 339871"), "crm.csv": CRM.replace("Werkz", "Werz")}
    done = match(fcd, files, rules)
    assert column(done, "dq_findings")[:3] == ["phone.pattern", "", "phone.pattern"]
    review = (done.out / "review.csv").read_text()
    assert "Brandt" in review
    assert not any(secret in review + done.stdout for secret in ("33987", "Hafen"))
    assert repeats(fcd, done, files)


def test_unsure_pairs_stand_side_by_side(fcd):
    data = "name,street\nBrandt Werkzeuge,Hafenweg 12\nOkada,Ring 1\nBrandt Werkzuege,Hafenweg 12\n"
    done = match(fcd, data, f"match: {{same: 99.99, unsure: 1, {TERMS}}}")
    (pair,) = read_csv(done.out / "review.csv")
    assert (done.status, pair["dq_record_1"], pair["dq_record_2"]) == (1, "1", "3")
    assert (pair["name_1"], pair["name_2"]) == ("Brandt Werkzeuge", "Brandt Werkzuege")
    assert "street: equal" in pair["dq_evidence"]


def test_sources_have_priority_and_may_be_free_of_duplicates(fcd):
    files = {"a.csv": ONE, "b.csv": "name,street,rating\nOkada Precision Ltd,4 Mill Lane,A\n"}
    done = match(fcd, files, f"match: {{{TERMS}, duplicate_free: [a], golden: {{sources: [b]}}}}")
    assert column(done, "dq_entity") == list("12342")
    assert column(done, "rating", "golden.csv")[1] == "A"


def test_a_column_of_changes_decides_between_values(fcd):
    data = "name,city,rating,updated_at\nBrandt GmbH,Ulm,old one,01/04/2024\n"
    data += "Brandt GmbH,Ulm,new,03/01/2024\nOkada Ltd,Leeds,x,01/31/2024\n"
    done = match(fcd, data, "match: {ignore: [rating]}")
    assert column(done, "rating", "golden.csv") == ["new", "x"]


@pytest.mark.parametrize(
    ("settings", "told"),
    [
        ("duplicate_free: [erpp]", "'erpp', which is no source"),
        ("golden: {sources: [crn.csv]}", "nearest is 'crm.csv'"),
        ("golden: {terms: [{term: NAME1, sources: [x]}]}", "which is no source"),
        ("golden: {recency_term: ORT1}", "nearest is 'ORT01'"),
        ("columns: {crm: {NAME1: nam}}", "crm.csv has no column 'nam'"),
        ("columns: {crm: {name: city}}", "has a column 'name' too"),
        ("columns: {crm: {a: city, b: city}}", "named twice"),
        ("columns: {crm: {dq_entity: city}}", "FCD's own"),
        ("columns: {crm: {}, crm.csv: {}}", "twice"),
    ],
)
def test_wrong_settings_are_refused_with_their_place(fcd, settings, told):
    done = match(fcd, {"erp.csv": ERP, "crm.csv": CRM}, f"match: {{{settings}}}")
    assert (done.status, done.out.exists()) == (2, False)
    assert told in done.stderr
    assert "rules.yaml" in done.stderr


@pytest.mark.parametrize(
    ("data", "entities"),
    [
        ("name,city\n", 0),
        ("name,city\nAcme,Ulm\n", 1),
        ("id\n1\n2\n", 2),
        ("a,b\n,x\n,\n", None),
    ],
)
def test_the_smallest_inputs_work(fcd, data, entities):
    done = match(fcd, data)
    assert done.status == 0
    assert len(read_csv(done.out / "golden.csv")) == (entities or done.json["records"])
    assert repeats(fcd, done, ["in.csv"])


@pytest.mark.slow
def test_an_empty_file_may_be_one_of_several(fcd):
    done = match(fcd, files := {"a.csv": "x\n", "b.csv": ERP, "c.csv": "name,city\n", "d.csv": CRM})
    assert column(done, "dq_entity") == list("123216")
    assert repeats(fcd, done, files)


@pytest.mark.slow
def test_very_many_equal_names_finish(fcd):
    done = match(fcd, "name\n" + "Acme Tools Ltd\n" * 100_000)
    assert (done.json["records"], done.json["entities"]) == (100_000, 1)


def test_repeated_terms_are_compared_and_kept(fcd):
    mails = ["info@brandt.example", "b@brandt.example"]
    records = [{"name": "Brandt GmbH", "email": each} for each in (mails, mails[::-1], [])]
    other = "name,email\nBrandt GmbH,info@brandt.example\n"
    done = match(fcd, {"a.json": json.dumps(records), "b.csv": other})
    entities = column(done, "dq_entity")
    assert entities[0] == entities[1] == entities[3]
    assert json.loads(column(done, "email")[1]) == mails[::-1]


@pytest.mark.slow
def test_results_can_be_matched_again_but_are_not_replaced(fcd):
    data = ONE + "e,=SUM(1),=SUM(2),Ulm,A\nf,Vik AS,Kai 1,Oslo,A,more\n"
    done = match(fcd, data, f"match: {{{TERMS}}}")
    assert column(done, "name")[4] == "'=SUM(1)"
    assert column(done, "dq_surplus")[5] == '["more"]'
    assert "SUM" not in (done.out / "golden.csv").read_text()
    before = contents(done.out)
    fcd("match", "out/entities.csv", "--rules", "rules.yaml", "--out", "again")
    assert contents(fcd.folder / "again") == before
    assert fcd("match", "out/golden.csv", "--json").json["duplicates"] == 0
    refused = fcd("match", "out/golden.csv", "--out", "out")
    assert (refused.status, contents(done.out)) == (2, before)


def test_joined_parts_and_names_make_no_formula(fcd):
    files = {"=A(1).csv": "a,b,=B(1)\n=SUM,(1),x\n", "b.csv": "name\nOkada Ltd\n"}
    done = match(fcd, files, "match: {columns: {'=A(1)': {name: [a, b]}, b: {}}}")
    row = read_csv(done.out / "entities.csv")[0]
    assert (row["name"], row["dq_source"], row["'=B(1)"]) == ("'=SUM (1)", "'=A(1).csv", "x")
    assert column(done, "name", "golden.csv")[0] == "'=SUM (1)"


def test_settings_that_were_edited_in_place_stay(fcd):
    done = match(fcd, ONE)
    edited = (done.out / "match.yaml").read_text() + "# mine\n"
    fcd("match", "in.csv", "--rules", fcd.write("out/match.yaml", edited), "--out", "out")
    assert (done.out / "match.yaml").read_text() == edited
    assert yaml.safe_load(edited)["match"]["terms"]


@pytest.mark.slow
def test_odd_names_survive_the_settings(fcd):
    files = {"no: #1.csv": ERP.replace("NAME1", '"name, [2]: #"'), "b.csv": CRM}
    assert repeats(fcd, match(fcd, files), files)


def test_each_link_leads_toward_the_first_record():
    links = pl.DataFrame({"one": [1, 2, 2], "other": [9, 9, 5], "score": 99.0, "evidence": ""})
    found = _toward_first(links, pl.Series([2, 5, 9]))
    assert sorted(found.select("record", "other").rows()) == [(2, 9), (5, 2), (9, 1)]


def test_evidence_in_bulk_is_that_of_each_pair():
    frame = pl.read_csv(ERP.encode() + ERP.partition("\n")[2].replace("a", "e").encode())
    columns = [f"c{at}" for at in range(frame.width)]
    texts = pl.DataFrame(dict(zip(columns, frame.cast(pl.String), strict=True)))
    records = Records(
        tuple(frame.columns), with_identities(texts.with_columns(source=pl.lit("a")), columns)
    )
    comparer = match_records(records, learn_settings(records)).comparer
    rows = pl.int_range(comparer.forms.height, eager=True)
    scored = comparer.score(*rows.to_frame().join(rows.to_frame(), how="cross").to_numpy().T)
    each = [in_words(comparer.evidence(scored, at)) for at in range(len(scored.left))]
    assert pair_rows(comparer, scored, rows)["evidence"].to_list() == each


@pytest.mark.parametrize("library", ["polars", pytest.param("pandas", marks=pytest.mark.slow)])
def test_frames_are_matched_like_files(library):
    kind = pytest.importorskip(library).DataFrame
    frames = {
        name: kind(pl.read_csv(data.encode()).to_dict(as_series=False))
        for name, data in (("erp", ERP), ("crm", CRM))
    }
    matched = match_frame(frames)
    assert isinstance(matched.golden, kind)
    assert list(matched.entities["dq_entity"]) == [1, 2, 3, 2, 1, 6]
    assert match_frame(frames, matched.rules).golden.equals(matched.golden)


def test_an_encoding_is_for_the_files_that_are_not_utf_8(fcd):
    (fcd.folder / "erp.csv").write_bytes(ERP.encode("cp1252"))
    done = fcd("match", "erp.csv", fcd.write("crm.csv", CRM), "--encoding", "cp1252", "--json")
    assert done.json["duplicates"] == 2


def test_recency_is_judged_across_sources_that_call_it_otherwise(fcd):
    files = {
        "a.csv": "name,city,rating,AEDAT\nBrio AG,Ulm,old,20200102\n",
        "b.csv": "name,city,rating,last_update\nBrio AG,Ulm,new,2023-05-01\n",
    }
    assert column(match(fcd, files), "rating", "golden.csv") == ["new"]


def test_a_pair_that_is_held_back_despite_its_score_says_why(fcd):
    done = match(fcd, "name,vat\nBorg AG,DE811569869\nBorg AG,\nBorg AG,DE136695976\n")
    first, second = column(done, "dq_evidence", "review.csv")
    assert "not joined" in first
    assert "not joined" in second
