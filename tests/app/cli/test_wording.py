"""What `fcd check` says when there is little to say, or something is amiss."""

import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.programs import FCD


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ("a,b\n", "the data set has no records, but needs at least 1"),
        ("a,b\n1,2,3\n", "No record passed: 1 quarantined"),
    ],
)
def test_few_records(fcd, data, says):
    assert says in fcd("check", fcd.write("in.csv", data)).stdout


@pytest.mark.slow
def test_a_terminal_that_lacks_a_character_gets_its_code(fcd):
    rules = fcd.write("rules.yaml", "rules: [{term: a, max_length: 1}]")
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = [FCD, "check", fcd.write("in.csv", "a,b\nKöln,1\n"), "--rules", rules]
    done = subprocess.run(command, env=os.environ | ascii_only, capture_output=True, text=True)
    assert (done.returncode, r"K\xf6ln" in done.stdout) == (1, True), done.stderr


def test_an_option_for_another_format_gets_a_warning(fcd):
    assert "--record is ignored" in fcd.check("a\n1\n", None, "--record", "x").stderr
    done = fcd.check('[{"a": 1}]', None, "--delimiter", "none", file="in.json")
    assert done.json["warnings"] == [
        "in.json: --delimiter is ignored: it does not apply to json input"
    ]


def test_sqlite_finds_a_table_in_any_case(fcd):
    with closing(sqlite3.connect("d.db")) as database:
        database.executescript(
            "CREATE TABLE e (id TEXT PRIMARY KEY); INSERT INTO e VALUES (2), (1)"
        )
    assert fcd("check", "sqlite:///d.db", "--table", "E", "--out", "out").column("id") == ["1", "2"]
