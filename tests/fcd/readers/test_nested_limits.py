"""XML and JSON past a limit are refused, and large sound ones read, by a process with 1 GiB."""

import json
import subprocess
import sys

import pytest

from tests.support.programs import ROOT

MANY = 12_000_000
FAT = '<a b="1" c="1" d="1" e="1" f="1"/>'  # over a kilobyte as a tree
# A start, a piece and how often it follows, an end; and the refusal, or the number of records.
CASES = {
    "deep.xml": ("<x>", "<a>", MANY, "", "max_depth"),
    "deep-record.xml": ("<x><v/><v>", "<a>", 70, "</a>" * 70 + "</v></x>", "max_depth"),
    "deep.json": ("[", '{"a":', MANY, "", "max_depth"),
    "deep-envelope.json": ('{"a":', "[", MANY, "", "max_depth"),
    "value.xml": ("<x><v/><v><a>", "12345", MANY, "</a></v></x>", "max_value_bytes"),
    "attribute.xml": ('<x><v/><v a="', "12345", MANY, '"/></x>', "max_value_bytes"),
    "smaller-value.xml": ("<x><v/><v><a>", "ä", 600_000, "</a></v></x>", "max_value_bytes"),
    "message-value.xml": ("<md><data><a>", "12345", MANY, "</a></data></md>", "max_value_bytes"),
    "value.json": ('[{"a":"', "12345", MANY, '"}]', "max_value_bytes"),
    "terms.xml": ("<x><v/><v>", "<t#/>", 6000, "</v></x>", "max_terms"),
    "attributes.xml": ("<x><v/><v", ' a#=""', 300_000, "/></x>", "max_terms"),
    "terms.json": ('[{"p":[', '{"t#":1},', 50_000, "{}]}]", "max_terms"),
    "record.xml": ("<LEIData><LEIRecord>", "<a/>", MANY, "", "1,000,000 parts"),
    "message-record.xml": ("<md><data>", "<a/>", MANY, "", "1,000,000 parts"),
    "message-head.xml": ("<md><head>", "<a/>", MANY, "", "1,000,000 parts"),
    "record.json": ('[{"a":[', "{},", MANY, "{}]}]", "1,000,000 parts"),
    "gaps.json": ('[{"p":[', '{"t#":[1,1,1,1,1,1,1,1]},', 4900, "{}]}]", "1,000,000 parts"),
    "skipped.xml": ("<LEIData><h>", FAT, 10**6, "</h><LEIRecord/></LEIData>", "1"),
}

PROGRAM = """
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from fcd.errors import LimitError
from fcd.limits import Limits
from fcd.readers import read_table
from fcd.readers.options import ReadOptions
from fcd.readers.source import Source

options, outcomes = ReadOptions(limits=Limits(value_bytes=2**20, terms=5000)), {}
for name, (start, piece, count, end, _) in json.load(sys.stdin).items():
    numbered = (piece.replace("#", str(number)) for number in range(count))
    content = (start + ("".join(numbered) if "#" in piece else piece * count) + end).encode()
    try:
        table = read_table(Source(name, content), options)
        outcomes[name] = str(sum(batch.height for batch in table.batches()))
    except LimitError as error:
        outcomes[name] = error.cause
print(json.dumps(outcomes))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.slow
def test_under_a_cap_of_one_gibibyte(monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")  # each thread's stack counts
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(
        command, input=json.dumps(CASES), capture_output=True, text=True, cwd=ROOT
    )
    assert done.returncode == 0, done.stderr
    for name, outcome in json.loads(done.stdout).items():
        expected = CASES[name][-1]
        assert outcome == expected if expected.isdigit() else expected in outcome, (name, outcome)
