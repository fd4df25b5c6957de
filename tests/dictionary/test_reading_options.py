"""Lists and imports take the reading options that their messages recommend."""

import pytest

from tests.support.server import Server

CITY = "Łódź"


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (f"city\n{CITY}\n".encode("cp1250"), ["--encoding", "windows-1250"]),
        (f"{CITY}\n", ["--columns", "city", "--delimiter", "none"]),
        (f"title\ncity\n{CITY}\n", ["--header-row", "2"]),
        (
            f'{{"a": [{{"x": 1}}, {{"x": 2}}], "b": [{{"city": "{CITY}"}}]}}',
            ["--record", "b", "--input-format", "json"],
        ),
    ],
)
def test_a_list_is_read_as_told(fcd, content, options):
    done = fcd("lists", "add", "cities", fcd.write("c.csv", content), *options)
    assert done.status == 0, done.stderr
    assert fcd("lists", "show", "cities").stdout == f"city\n{CITY}\n"


def test_an_import_is_read_as_told(fcd):
    name = fcd.write("t.csv", f"erp!{CITY}\n".encode("cp1250"))
    options = ["--encoding", "windows-1250", "--delimiter", "!", "--columns", "vocabulary,term"]
    assert fcd("dictionary", "import", name, *options).status == 0
    assert f",erp,{CITY}," in fcd("dictionary", "export").stdout


@pytest.mark.slow
def test_the_routes_take_the_same_options(tmp_path):
    content = f"erp!{CITY}\n".encode("cp1250")
    options = {"encoding": "windows-1250", "delimiter": "!", "columns": ["vocabulary", "term"]}
    with Server(tmp_path) as server:
        http = server.app("--steward").http
        for path in ("/lists/cities/versions", "/dictionary/import"):
            assert http.post(path, content=content, params=options).is_success
        assert http.get("/lists/cities").text == f"vocabulary,term\nerp,{CITY}\n"
        assert f",erp,{CITY}," in http.get("/dictionary/export").text


def test_a_list_in_a_rule_file_is_sent_to_lists_add(fcd):
    fcd.write("c.csv", b"city\nA\x81\x8d\n")
    done = fcd.check("city\nA\n", "rules: [{term: city, source: c.csv}]")
    assert (done.status, "register the list with `fcd lists add`" in done.stderr) == (2, True)


def test_a_feed_keeps_its_reading_options(fcd):
    for name in ("erp", "crm"):
        fcd("app", "add", name)
    options = "--input-format", "csv", "--delimiter", "tab", "--json"
    (feed,) = fcd("feed", "add", "f", "--from", "erp", "--to", "crm", *options).json
    assert feed["reader"] == {"format": "csv", "delimiter": "\t"}


def test_a_feed_keeps_its_quote_and_escape(fcd):
    for name in ("erp", "crm"):
        fcd("app", "add", name)
    options = "--delimiter", "|~|", "--quote", "none", "--escape", "\\", "--json"
    (feed,) = fcd("feed", "add", "f", "--from", "erp", "--to", "crm", *options).json
    assert feed["reader"] == {"delimiter": "|~|", "quote": "", "escape": "\\"}
    refused = fcd("feed", "set", "f", "--quote", "''")
    assert (refused.status, "quote" in refused.stderr) == (2, True)
