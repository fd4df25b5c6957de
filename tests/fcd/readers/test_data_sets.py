"""Folders and globs."""

import pytest


@pytest.fixture(autouse=True)
def tree(fcd):
    for name in ("top.csv", "a/mid.csv", "a/b/deep.csv", "a/b/other.txt", "a/_hidden.csv"):
        fcd.write(f"g/{name}", f"name\n{name}\n")


@pytest.mark.parametrize(
    ("location", "names"),
    [
        ("g/**/*.csv", ["a/b/deep.csv", "a/mid.csv", "top.csv"]),
        ("g/*/*.csv", ["a/mid.csv"]),
        ("g/**/b", ["a/b/deep.csv", "a/b/other.txt"]),
        ("g/a/**", ["a/b/deep.csv", "a/b/other.txt", "a/mid.csv"]),
        ("file://{}/g/top.csv", ["top.csv"]),
    ],
)
def test_which_files_are_read(fcd, location, names):
    assert fcd("check", location.format(fcd.folder), "--out", "out").column("name") == names


def test_results_are_never_read_as_input_or_written_over_it(fcd):
    assert fcd("check", "g", "--out", "g/result").status == 0
    again = fcd("check", "g/*/*.csv", "--out", "g/result")
    assert (again.status, "where the results go" in again.stderr) == (2, True)


@pytest.mark.parametrize("out", ["hdfs:/typo", "s3://bucket/x"])
def test_another_url_is_no_local_folder(fcd, out):
    assert "neither a path nor" in fcd("check", "g", "--out", out).stderr


def test_a_message_with_rules_of_its_own_is_no_member_of_a_data_set(fcd):
    rules = '<measure140><set dqproperty="required" term="a"/></measure140>'
    fcd.write(
        "m/1.xml", f"<md><data><a>1</a></data><data-quality-rules>{rules}</data-quality-rules></md>"
    )
    done = fcd("check", "m")
    assert (done.status, "brings its own rules" in done.stderr) == (2, True), done.stderr


def test_an_unknown_engine_is_refused(fcd):
    done = fcd("check", "g", "--engine", "flink")
    assert (done.status, "unknown engine 'flink'" in done.stderr) == (2, True)
