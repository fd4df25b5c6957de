"""`fcd dictionary`, on each database."""

import pytest

from tests.support.dictionaries import SUPPLIERS
from tests.support.scoring import failing


@pytest.fixture
def dictionary(fcd, database_url, monkeypatch):
    monkeypatch.setenv("FCD_DATABASE", database_url)

    def run(*arguments):
        return fcd("dictionary", *arguments)

    assert run("import", fcd.write("start.csv", SUPPLIERS)).status == 0
    return run


def versions(dictionary):
    return {each["name"]: each["version"] for each in dictionary("vocabulary", "--json").json}


def terms(dictionary, *arguments):
    return [each["term"] for each in dictionary("search", *arguments, "--json").json]


def test_an_import_is_harmless_to_repeat_and_new_terms_get_irdis(fcd, dictionary, monkeypatch):
    monkeypatch.setenv("FCD_IRDI_PREFIX", "0060-ACME")
    file = fcd.write(
        "more.csv", "Vocabulary;Term;Identifier\nerp;Ort;\nerp;Straße;01-02#00-000001#1\n"
    )
    first = dictionary("import", file, "--json").json
    assert (first["concepts_added"], first["terms_added"]) == (2, 2)
    new, imported = first["identifiers"]
    assert (new[:13], failing([new], {"format": "irdi"})) == ("0060-ACME#02-", [])
    assert imported == "01-02#00-000001#1"
    assert versions(dictionary) == {"crm": 1, "erp": 2}
    for again in (file, "start.csv"):
        assert dictionary("import", again).stdout.count("0 ") == 4
    assert versions(dictionary) == {"crm": 1, "erp": 2}


def test_a_bad_import_lists_every_bad_line_and_changes_nothing(fcd, dictionary):
    lines = [
        "identifier,vocabulary,term,state,preferred",
        "S#NEW,new,fine,,true",
        "S#ID,erp,firma,,",
        "S#ID,erp,,,",
        "S#ID,erp,Nr,asleep,",
        "S#NEW,new,other,,true",
        "S#ID,a/b,x,,",
        "S#ID,erp,y,,,surplus",
    ]
    before = dictionary("export").stdout
    done = dictionary("import", fcd.write("bad.csv", "\n".join(lines)))
    assert done.status == 2
    says = [
        "already means S#NAME",
        "term is empty",
        "asleep",
        "preferred term",
        "'/'",
        "more cells",
    ]
    for line, (text, words) in enumerate(
        zip(done.stderr.splitlines()[:-1], says, strict=True), start=3
    ):
        assert f"bad.csv, line {line}: " in text
        assert words in text
    assert dictionary("export").stdout == before


def test_an_export_imports_into_an_equal_dictionary_and_holds_no_formula(
    fcd, dictionary, monkeypatch
):
    dictionary("add", "crm", "=total", "--definition", "'=kept", "--language", "da")
    exported = dictionary("export").stdout
    assert ",'=total," in exported
    monkeypatch.delenv("FCD_DATABASE")
    dictionary("import", fcd.write("export.csv", exported))
    assert dictionary("export").stdout == exported
    assert dictionary("search", "=total", "--json").json[0]["definition"] == "'=kept"


def test_search_takes_the_text_literally_and_ignores_case_but_not_accents(dictionary):
    for term in ("Größe", "Grosse", "100%", "Gruße", "Grüße"):
        dictionary("add", "erp", term, "--definition", "A Measure")
    assert terms(dictionary, "GRÖSSE") == ["Größe"]
    assert terms(dictionary, "%") == ["100%"]
    assert len(terms(dictionary, "a measure")) == 5
    assert terms(dictionary, "s#name", "--vocabulary", "crm") == ["name", "nom"]


@pytest.mark.slow
def test_every_kind_of_change_shows_in_a_translation(fcd, dictionary):
    def translated(*options):
        data = "id,name,country\n1,a,DE\n"
        done = fcd.check(data, None, "--from", "crm", "--to", "erp", *options)
        return dict(list(done.records[0].items())[:3])

    assert translated() == {"Nummer": "1", "Firma": "a", "Land": "Deutschland"}
    dictionary("add", "erp", "Firmenname", "--preferred")
    dictionary("retire", "erp", "Nummer")
    dictionary("map", "erp", "Land", "Deutschland")
    assert translated() == {"id": "1", "Firmenname": "a", "Land": "DE"}
    assert [each["term"] for each in dictionary("unknown", "--json").json] == ["id"]
    dictionary("add", "erp", "Nummer")
    assert dictionary("unknown", "--json").json == []
    dictionary("concept", "S#NAME", "--retire")
    dictionary("move", "crm", "country", "S#FAX")
    assert translated() == {"Nummer": "1", "name": "a", "Fax": "DE"}
    dictionary("vocabulary", "crm", "--strict")
    refused = fcd.check("name\na\n", None, "--from", "crm", "--to", "erp")
    assert (refused.status, "'name' is inactive" in refused.stderr) == (2, True)


def test_check_words_the_report_for_the_receiver_and_the_findings_for_the_sender(fcd):
    fcd("dictionary", "import", fcd.write("start.csv", SUPPLIERS))
    rules = "{vocabulary: crm, rules: [{term: country, values: [DE]}]}"
    done = fcd.check(
        "Land\nDeutschland\nFrankreich\n", rules, "--from", "erp", "--to", "crm", "--findings"
    )
    assert (done.column("country"), done.quarantined) == (["DE", "FR"], [2])
    assert done.check("country.values")["examples"][0]["reason"].startswith("country ")
    assert (
        ",Land,Frankreich,country.values,score,Land is" in (done.out / "findings.csv").read_text()
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["check", "start.csv", "--from", "epr"],
        ["app", "add", "x", "--vocabulary", "epr"],
        ["dictionary", "export", "epr"],
    ],
)
def test_an_unknown_name_exits_2_with_the_nearest(fcd, arguments):
    fcd("dictionary", "import", fcd.write("start.csv", SUPPLIERS))
    done = fcd(*arguments)
    assert (done.status, "nearest is 'erp'" in done.stderr) == (2, True)


def test_another_registrys_prefix_is_refused(fcd, monkeypatch):
    monkeypatch.setenv("FCD_IRDI_PREFIX", "0173-1")
    assert "ECLASS" in fcd("dictionary", "add", "v", "t").stderr


def test_a_respelt_vocabulary_is_refused_and_another_column_is_pointed_out(fcd):
    done = fcd("dictionary", "import", fcd.write("d.csv", "vocabulary,term,remarks\nerp,a,mine\n"))
    assert (done.status, "'remarks' is ignored" in done.stderr) == (0, True)
    assert "beside 'erp'" in fcd("dictionary", "add", "ERP", "b").stderr


def test_with_a_vocabulary_check_finds_registered_lists(fcd):
    fcd("dictionary", "add", "erp", "unit")
    fcd("lists", "add", "units", fcd.write("u.csv", "unit\nKG\n"))
    done = fcd.check("unit\nKG\nL\n", "rules: [{term: unit, source: units}]", "--from", "erp")
    assert done.quarantined == [2]


@pytest.mark.parametrize(
    ("column", "way_off"), [("n" * 200, "add"), ("ß" * 200, "dismiss"), ("n" * 300, "dismiss")]
)
def test_a_long_unknown_term_can_leave_the_queue(fcd, column, way_off):
    fcd("dictionary", "add", "erp", "id")
    fcd("check", fcd.write("in.csv", f"id,{column}\n1,2\n"), "--from", "erp")
    (queued,) = fcd("dictionary", "unknown", "--json").json
    assert queued["term"] == column[:255]
    assert fcd("dictionary", way_off, "erp", queued["term"]).status == 0
    assert fcd("dictionary", "unknown", "--json").json == []
