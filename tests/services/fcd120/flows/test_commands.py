"""`fcd flows`: the example's answers, reports, and the files in and out."""

import csv
import re

import pytest
import rdflib

from tests.services.fcd120.flows.networks import COLT, RETAIL, RETAIL_TERMS, colt_with, exported

AWKWARD = ['=cmd|"x" S/4 <b>\\ 🦆', "ü;,'#%41"]


def test_the_answers_of_the_example(fcd):
    assert fcd("flows", "import", COLT).stdout == (
        "taxonomies: 3 added; elements: 6 added; systems: 7 added; flows: 10 added\n"
    )
    upstream = fcd("flows", "trace", "Z", "--up", "--json").json
    assert (upstream["systems"], upstream["origins"]) == (list("SUVWY"), ["S", "U"])
    assert fcd("flows", "trace", "X", "--down", "--json").json["systems"] == ["Y"]
    last = fcd("flows", "trace", "U", "--down", "--json").json["flows"][-1]
    carried = {"concept": ["c"], "business": ["b"], "product": ["p1"]}
    assert last == {"producer": "Y", "consumer": "Z", "carries": [carried]}
    validation = fcd("flows", "validate", "--json")
    missing = {"concept": ["c"], "business": ["b"], "product": ["p2"]}
    failure = {"system": "V", "missing": [missing], "combinations": 1, "consumers": ["Y"]}
    assert (validation.status, validation.json["failed"]) == (1, [failure])
    assert fcd("flows", "validate", "W", "Y").stdout == "2 systems checked, 0 failed\n"
    assert fcd("flows", "validate", "--where", "product=p1").status == 0

    def traced(*options):
        return "".join(fcd("flows", "trace", "Z", "--up", "--json", *options).json["systems"])

    assert traced("--where", "product=p2") == "SVWY"
    assert traced("--where", "product=p", "--mode", "exact") == "VWY"
    assert fcd("flows", "validate", "--csv").stdout.splitlines()[1:] == ["missing,V,c,b,p2"]
    assert fcd("flows", "trace", "U", "--down", "--csv").stdout.splitlines()[-1] == "Y,Z,c,b,p1"
    assert "W > Y (modify)\n  concept: c; business: b; product: p2\n" in (
        fcd("flows", "trace", "S", "--down").stdout
    )
    assert fcd("flows", "list", "--from", "X", "--to", "Y").stdout == (
        "X > Y\n  read concept: c; business: b; product: q\n"
    )
    for arguments, cause in [
        (["trace", "z", "--up"], "no system 'z'; the nearest is 'Z'"),
        (["trace", "Z"], "--up or --down"),
        (["validate", "--where", "products=p"], "the nearest is 'product'"),
        (["validate", "--where", "product=p11"], "the nearest is 'p1'"),
        (["validate", "--where", "p1"], "TAXONOMY=ELEMENT"),
        (["validate", "--organization", "defualt"], "the nearest is 'default'"),
        (["validate", "--json", "--csv"], "--json or --csv, not both"),
        (["export"], "name a folder, or give --rdf"),
        (["export", COLT / "flows.csv" / "out"], "cannot be written"),
        (["import", "nowhere"], "cannot be read as a folder"),
        (["import", "."], "at least one of the three files"),
    ]:
        outcome = fcd("flows", *arguments)
        assert (outcome.status, cause in outcome.stderr) == (2, True), outcome.stderr


@pytest.mark.slow
def test_a_refused_import_names_its_line_and_changes_nothing(fcd):
    fcd("flows", "import", COLT)
    before, log = exported(fcd), fcd("audit", "verify").stdout
    for name, added, cause in [
        ("flows", "S,Z,read,c,b,q\nS,ZZ,read,c,b,p", "line 13: there is no system 'ZZ'; the near"),
        ("flows", "S,Z,read,c,b,p3", "line 12: the taxonomy 'product' has no element 'p3'"),
        ("flows", "S,Z,copy,c,b,p", "line 12: the treatment is one of create, read"),
        ("flows", "S,Z,read,c,b,p,q", "line 12: the row does not fit the columns"),
        ("systems", "T,server,", "line 9: the type is one of database"),
        ("systems", "S,report,", "line 9: line 2 describes the system 'S' otherwise"),
        ("systems", ",report,", "line 9: '' cannot name a system"),
        ("systems", "..,report,", "line 9: '..' cannot name a system: a name is one line, and nei"),
        ("taxonomies", "product,m,n\nproduct,n,m", "line 8: 'm' would lie below itself"),
        ("taxonomies", "product,m,m", "line 8: 'm' would lie below itself, in the cycle m < m"),
        ("taxonomies", "product,m,c", "line 8: the taxonomy 'product' has no element 'c'"),
        ("taxonomies", "product,p1,q", "line 8: 'p1' has another parent in line 5"),
        ("taxonomies", "Treatment,t,", "line 8: 'Treatment' cannot name a taxonomy"),
    ]:
        outcome = fcd("flows", "import", colt_with(fcd, name, f"{{}}{added}\n".format))
        assert (outcome.status, f"{name}.csv, {cause}" in outcome.stderr) == (2, True), outcome
    misspelt = colt_with(fcd, "flows", lambda text: text.replace("product", "produkt"))
    assert "'produkt' is no taxonomy" in fcd("flows", "import", misspelt).stderr
    fcd.write("part/taxonomies.csv", "taxonomy,element,parent\nproduct,p,p1\n")
    assert "line 2: 'p' would lie below itself" in fcd("flows", "import", "part").stderr
    assert "needs all of the three" in fcd("flows", "import", "part", "--replace").stderr
    assert "no concept with the identifier" in fcd("flows", "import", RETAIL).stderr
    assert (exported(fcd), fcd("audit", "verify").stdout) == (before, log)


def test_one_import_tells_of_the_faults_in_all_its_files(fcd):
    flows = "{}S,ZZ,read,c,b,p\nS,Z,read,c,b,p,q\nT,Z,read,c,b,p\nS,Z,copy,c,b,p\n"
    folder = colt_with(fcd, "flows", flows.format)
    fcd.write("in/systems.csv", f"{(COLT / 'systems.csv').read_text('utf-8')}T,server,\n")
    *faults, last = fcd("flows", "import", folder).stderr.splitlines()
    assert [re.search(r"\w+\.csv, line \d+: \w+ \w+", each)[0] for each in faults] == [
        "flows.csv, line 12: there is",
        "flows.csv, line 13: the row",
        "flows.csv, line 15: the treatment",
        "systems.csv, line 9: the type",
    ]
    assert last == "error: nothing was imported"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"systems.csv": "name,type\n", "systems.xlsx": ""}, "both systems.csv and systems.xlsx"),
        ({"systems.csv": "name,typ\nA,model\n"}, "'type' is absent; the nearest is 'typ'"),
        ({"systems.csv": f"name,type\n{'A' * 201},model\n"}, "it has over 200 characters"),
        ({"systems.csv": "name,type\n" + ",model\n" * 200}, "there may be more"),
        ({"systems.csv": "name,type,aliases\nA,model,x\nB,model,x\n"}, "'x'"),
    ],
)
def test_a_folder_that_describes_no_network_is_refused(fcd, files, cause):
    for name, content in files.items():
        fcd.write(f"in/{name}", content)
    outcome = fcd("flows", "import", "in")
    assert (outcome.status, cause in outcome.stderr) == (2, True), outcome.stderr


def test_an_import_creates_the_organization_that_it_names(fcd):
    fcd("flows", "import", COLT, "--organization", "acme")
    assert len(fcd("flows", "systems", "--organization", "acme", "--json").json) == 7
    assert fcd("lineage", "search", "--organization", "acme", "--json").json == []
    misspelt = fcd("lineage", "expect", "job", "--mute", "--organization", "acne")
    assert "no organization 'acne'; the nearest is 'acme'" in misspelt.stderr


def test_a_file_from_a_spreadsheet_means_the_same(fcd):
    def as_saved(text):
        header, rows = text.split("\n", 1)
        table = f"Our flows,,,,,\n,,,,,\n{header.title()}\n{rows.replace('read', ' Read ')}"
        return table.replace(",", ";").replace("\n", "\r\n").encode("utf-16")

    fcd("flows", "import", COLT)
    outcome = fcd("flows", "import", colt_with(fcd, "flows", as_saved), "--replace")
    assert outcome.stdout == "nothing has changed\n"
    noted = colt_with(fcd, "flows", lambda text: text.replace("\n", ",note\n"))
    assert "'note' is no taxonomy, and is ignored" in fcd("flows", "import", noted).stderr
    spaced = colt_with(fcd, "systems", lambda text: text.replace(" ", "\xa0"))
    assert fcd("flows", "import", spaced).stdout == "nothing has changed\n"
    totalled = colt_with(fcd, "taxonomies", lambda text: f"{text}Total,,\n")
    assert "the taxonomy 'Total' has no elements" in fcd("flows", "import", totalled).stderr


def test_an_import_adds_and_a_replacing_one_removes(fcd):
    fcd("flows", "import", COLT)
    before = exported(fcd)
    fcd.write("more/taxonomies.csv", "taxonomy,element,parent\nregion,EU,\nregion,US,\n")
    fcd.write("more/flows.csv", "producer,consumer,treatment,region\nU,V,read,EU\n")
    assert "with no column 'product'" in fcd("flows", "import", "more").stderr
    failed = fcd("flows", "validate", "V", "--json").json["failed"]
    assert [(each["product"], each["region"]) for each in failed[0]["missing"]] == [(["p"], ["US"])]
    assert fcd("flows", "import", COLT, "--replace").stdout == (
        "taxonomies: 1 removed; elements: 2 removed; flows: 1 changed\n"
    )
    assert exported(fcd) == before


def test_a_name_with_a_separator_reads_as_one(fcd):
    fcd.write("in/taxonomies.csv", 'taxonomy,element,parent\nt,"a, b",\nt,c | d,\nt,e,\n')
    fcd.write("in/systems.csv", "name,type\nA,model\nB,model\nC,model\n")
    fcd.write("in/flows.csv", 'producer,consumer,treatment,t\nA,B,read,"a, b"\nA,C,read,c | d\n')
    fcd("flows", "import", "in")
    assert fcd("flows", "validate").stdout.splitlines()[2:] == [
        "A sends to B or C what it neither creates nor receives:",
        '  t: "a, b", c | d',
    ]
    rows = list(csv.reader(fcd("flows", "validate", "--csv").stdout.splitlines()))
    assert rows[1:] == [["missing", "A", 'a, b | "c | d"']]


@pytest.fixture
def awkward(fcd):
    """The retailer, and beside it names that every format must guard."""
    fcd("dictionary", "import", RETAIL_TERMS)
    assert fcd("flows", "import", RETAIL).status == 0
    one, two = ('"' + name.replace('"', '""') + '"' for name in AWKWARD)
    fcd.write("odd/taxonomies.csv", f"taxonomy,element,parent\n@t,{one},\n@t,{two},\nempty,,\n")
    fcd.write(
        "odd/systems.csv",
        f'name,type,description,aliases\n{one},Report,"two\nlines",a | b\n{two},process,,\n',
    )
    fcd.write("odd/flows.csv", f"producer,consumer,treatment,@t\n{one},{two},read,{one}\n")
    assert fcd("flows", "import", "odd").status == 0


@pytest.mark.slow
def test_an_export_is_imported_as_it_was(fcd, awkward, monkeypatch):
    files = exported(fcd)
    assert b"\n\"'=cmd" in files["systems.csv"]
    assert b",'@t," in files["flows.csv"]
    assert fcd("flows", "import", "exported", "--replace").stdout == "nothing has changed\n"
    fcd("backup", "backup.zip")
    monkeypatch.setenv("FCD_HOME", str(fcd.folder / "restored"))
    fcd("restore", "backup.zip")
    assert exported(fcd) == files
    assert fcd("flows", "trace", AWKWARD[0], "--down", "--json").json["systems"] == AWKWARD[1:]
    graph = rdflib.Graph().parse(data=fcd("flows", "export", "--rdf").stdout, format="turtle")
    assert {*AWKWARD, "two\nlines", "9999-DEMO#02-IBAN#1"} <= set(map(str, graph.objects()))


_FLOWS_WITH_LEAVES = """
PREFIX flow: <urn:fcd:flows:1:>
PREFIX skos: <http://www.w3.org/2004/02/skos/core#>
PREFIX rdfs: <http://www.w3.org/2000/01/rdf-schema#>
CONSTRUCT { ?producer flow:feeds ?consumer . ?producer rdfs:label ?name . ?consumer rdfs:label ?to }
WHERE {
  ?leaf skos:prefLabel ?product ; skos:broader* ?element .
  ?flow flow:group/flow:element ?element ; flow:producer ?producer ; flow:consumer ?consumer .
  ?producer rdfs:label ?name . ?consumer rdfs:label ?to .
}"""
_PATHS = """
SELECT DISTINCT ?from ?to WHERE {
  ?a <urn:fcd:flows:1:feeds>+ ?b . ?a rdfs:label ?from . ?b rdfs:label ?to . FILTER (?a != ?b)
}"""


def test_sparql_traces_the_rdf(fcd):
    """For each leaf, the flows that carry it, and then the paths along those."""
    fcd("flows", "import", COLT)
    graph = rdflib.Graph().parse(data=fcd("flows", "export", "--rdf").stdout, format="turtle")
    paths = set()
    for leaf in ("p1", "p2", "q"):
        carrying = graph.query(_FLOWS_WITH_LEAVES, initBindings={"product": rdflib.Literal(leaf)})
        paths |= {tuple(map(str, row)) for row in carrying.graph.query(_PATHS)}
    assert {start for start, end in paths if end == "Z"} == set("SUVWY")
    assert {end for start, end in paths if start == "X"} == {"Y"}
