"""Wide and sparse tables: their results are those of narrow ones, and their memory is bounded."""

import json
import random
import subprocess
import sys
import weakref
from dataclasses import replace

import openpyxl
import polars as pl
import pytest

from fcd import caches
from fcd.errors import FcdError
from fcd.readers import read_table
from fcd.readers.source import Source
from fcd.rules.model import Party, Role, RuleSet
from fcd.scoring.plan import Plan
from fcd.scoring.program import Program
from fcd.tables.batching import BATCH_CELLS
from fcd_manager.results import identity
from fcd_runtime.bus.lanes import LARGE, SMALL, lane_of
from tests.support.scoring import score, table_of

TERMS, RECORDS = 1000, 4000
VALUES = ["v", " ", "n/a", "\u200b", "", None, ["", "w"], [" "], [], "é"]


def mixed(seed, count):
    pick = random.Random(seed).choice
    return [
        {f"t{n}": pick(VALUES[:6] if n % 2 else VALUES) for n in range(120)} for _ in range(count)
    ]


def is_filled(value):
    return value in ("v", ["", "w"], "é")


@pytest.mark.parametrize("count", [1, 40])
def test_many_terms_are_counted_as_few_are(count):
    records = mixed(count, count)
    records[-1] |= {"t7": "=SUM(A1)", "t9": "=SUM(A1)"}
    scored = score(records, {"missing": ["n/a"]})
    filled = [[is_filled(v) or v == "=SUM(A1)" for v in each.values()] for each in records]
    expected = [100 * sum(each) / 120 for each in filled]
    assert scored.column("dq_completeness") == pytest.approx(expected, abs=0.006)
    assert [each["filled"] for each in scored.report["iso25024"]] == [
        sum(each) for each in zip(*filled, strict=True)
    ]
    assert [(each["record"], each["column"]) for each in scored.findings] == [(count, "t7")]


def test_a_digest_is_the_same_however_it_is_computed(monkeypatch):
    table = table_of([*mixed(1, 40), {}])

    def digests():
        return identity.digests_of(
            Program(Plan.of([Party("feed", Role.FEED, RuleSet())]), table.shape),
            next(table.batches()),
        )

    at_once = digests()
    monkeypatch.setattr(identity, "MANY_COLUMNS", 1000)
    assert digests().equals(at_once)


def sparse_workbook(path):
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet()
    sheet.append([f"k{n}" for n in range(TERMS)])
    for number in range(RECORDS):
        sheet.append([f"v{number}", "w"])
    book.save(path)


def sparse_parquet(path):
    empty = (pl.lit(None, pl.String).alias(f"k{n}") for n in range(1, TERMS))
    pl.DataFrame({"k0": ["v"] * RECORDS}).with_columns(empty).write_parquet(path)


def lines(line, start="", end=""):
    text = "".join(line.replace("#", str(number % TERMS)) for number in range(RECORDS))
    return lambda path: path.write_text(start + text + end)


SPARSE = {
    "keys.jsonl": lines('{"k#": "v"}\n'),
    "late.jsonl": lambda path: path.write_text(
        '{"k0": "v"}\n' * (RECORDS - 1) + json.dumps({f"k{n}": "v" for n in range(TERMS)})
    ),
    "keys.xml": lines("<r><k#>v</k#></r>\n", "<rs>", "</rs>"),
    "short.csv": lines("v#,w\n", ",".join(f"k{n}" for n in range(TERMS)) + "\n"),
    "short.xlsx": sparse_workbook,
    "empty.parquet": sparse_parquet,
}


@pytest.mark.parametrize("name", SPARSE)
@pytest.mark.slow
def test_a_batch_has_a_bounded_number_of_cells(tmp_path, name):
    SPARSE[name](path := tmp_path / name)
    table = read_table(Source.at(path))
    heights = [batch.height for batch in table.batches(())]
    assert (sum(heights), len(table.shape.columns)) == (RECORDS, TERMS)
    assert max(heights) * TERMS <= 1.5 * BATCH_CELLS


CAPPED = """
import resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from fcd_app.cli import run
sys.exit(run(sys.argv[1:]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.slow
def test_a_sparse_file_is_checked_under_a_cap_of_one_gibibyte(tmp_path, monkeypatch):
    monkeypatch.setenv("POLARS_MAX_THREADS", "2")  # each thread's stack counts
    (path := tmp_path / "in.jsonl").write_text(
        "".join(f'{{"k{number % 4000}": "v"}}\n' for number in range(12_000))
    )
    command = [sys.executable, "-c", CAPPED, "check", path, "--json"]
    report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert report["records"] == sum(term["filled"] for term in report["iso25024"]) == 12_000


@pytest.mark.slow
def test_a_sparse_message_arrives_whole_and_a_repeat_changes_nothing(wall):
    wall.add_feed({"key": ["id"]})
    records = [{"id": str(n), f"k{n % 900}": [f"v{n}"] if n == 7 else f"v{n}"} for n in range(4000)]
    for _ in range(2):
        wall.accept(records)
        assert len(wall.waiting[0].records) > 1
        wall.run()
        result = wall.client("crm").receive(timeout=0)
        passed = result.passed.select(pl.exclude("^dq_.*$"))
        result.ack()
        assert sum(column.count() for column in passed) == 2 * len(records)
        rows = passed.to_dicts()
        assert [row[f"k{n % 900}"] for n, row in enumerate(rows) if n % 900 != 7] == [
            f"v{n}" for n in range(4000) if n % 900 != 7
        ]
    assert len(wall.states("7")) == 1


def test_wide_messages_in_a_bundle_have_their_own_counts(wall):
    wall.add_feed({"missing": ["n/a"]})
    messages = [[{f"t{n}": "v" if n % step else "n/a" for n in range(120)}] for step in (1, 2, 3)]
    for records in messages:
        wall.accept(records)
    counted = [[term["filled"] for term in each.report["iso25024"]] for each in wall.delivered()]
    assert max(wall.bundles) == 3
    assert counted == [[int(value == "v") for value in record.values()] for (record,) in messages]


@pytest.mark.parametrize(
    ("terms", "derive", "lane"),
    [
        (20, {"d": "t0 || t1"}, SMALL),
        (1200, {}, LARGE),
        (1, {"d": f"concat({', '.join(['t0'] * 300)})"}, LARGE),
    ],
)
def test_a_lane_is_chosen_by_the_work(wall, terms, derive, lane):
    wall.add_feed({"derive": derive})
    wall.accept([{f"t{n}": "x" * (20_000 // terms) for n in range(terms)}])
    assert [lane_of(each) for each in wall.waiting] == [lane]


def test_what_would_grow_too_far_is_refused_before_it_is_accepted(wall):
    wall.add_feed({"derive": {"d": f"replace(a, 'x', '{'x' * 100}')"}})
    with pytest.raises(FcdError, match=r"row 2 more than 32 times as long \(.*\)$"):
        wall.accept("a\n" + "x" * 1000)
    assert not wall.waiting


def test_empty_cells_count_toward_the_size_of_a_message(wall):
    wall.manager.store.limits = replace(wall.manager.store.limits, message_bytes=200 * 200)
    wall.add_feed(None)
    wall.accept([{f"k{n}": "v"} for n in range(200)])
    with pytest.raises(FcdError, match=r"40,000 cells .the limit max_message_bytes"):
        wall.accept([{f"k{n % 200}": "v"} for n in range(201)])


@pytest.mark.slow
def test_programs_are_not_kept_for_ever_new_columns(wall, monkeypatch):
    monkeypatch.setattr(caches, "_MOST_COLUMNS", 500)
    wall.add_feed(None)
    programs = []
    for number in range(4):
        wall.accept([{f"t{n} {number}": "v" for n in range(200)}])
        (envelope,) = wall.waiting
        programs.append(
            weakref.ref(wall.manager.store.program_as_sent(envelope.plan, envelope.shape))
        )
        wall.delivered()
    assert programs[0]() is None
