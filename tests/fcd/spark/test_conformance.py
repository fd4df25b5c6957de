"""Spark gives what the local engine gives. Its tests share one file, and so one JVM."""

import io
import json
import random
import re
from datetime import date
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import polars as pl
import pytest

from fcd.checks import KINDS
from fcd.errors import FcdError
from fcd.matching import candidates
from fcd.spark import blocks, files, job
from fcd.spark.matching import buckets, components, ordering, sample
from fcd_app import check_frame
from tests.support.dictionaries import SUPPLIERS
from tests.support.long_form import sized
from tests.support.matching import made_up_words
from tests.support.plugins import installed, write_plugin
from tests.support.scoring import NOW
from tests.test_cases import CASES, run_case

pytestmark = pytest.mark.usefixtures("spark")

NAMES = ["a.b", "Back`tick", "two words", "record", "c0", "Größe 😀", "iban", "born", "kind"]
EVERY_CHECK = {
    "key": ["a.b"],
    "sensitive": ["iban"],
    "derive": {"both": "\"two words\" || '-' || kind"},
    "rules": [
        {"term": "a.b", "unique": True, "required": True},
        {"term": ["Back`tick", "record"], "unique": "keep_first", "severity": "warn"},
        {"term": "two words", "determined_by": ["c0"], "min_length": 4, "max_length": 12},
        {"term": "record", "type": "integer", "unit": "mm", "min": 2, "max": 400},
        {"term": "Größe 😀", "pattern": r"\w+", "when": "kind = 'x'"},
        {"term": "iban", "format": "iban"},
        {"term": "born", "type": "date", "max_age": "365d", "check": "born > '2020-01-01'"},
        {"term": "kind", "values": ["x", "y"]},
        {"term": "c0", "source": "iso3166-1"},
    ],
}


def frame_of(count, seed=0):
    """Duplicates lie far apart, and many cells need quotes."""
    chance = random.Random(seed)
    choices = [
        [str(number) for number in range(count * 3)],
        ["p", "q", None],
        ["one", "four", "four", 'line\nbreak, "q"', " two "],
        [*map(str, range(500)), "x", "2 cm", "2 kg"],
        ["ß", "a b", "e\u0301", None],
        ["DE89 3704 0044 0532 0130 00", "DE00"],
        ["2025-03-01", "2019-01-01", "never"],
        ["x", "y", "z"],
    ]
    choices.insert(4, ["DE", "FR", "NA", "XX"])
    return pl.DataFrame(
        {n: chance.choices(c, k=count) for n, c in zip(NAMES, choices, strict=True)}
    )


@pytest.fixture(autouse=True)
def many_partitions(monkeypatch):
    monkeypatch.setattr(files, "SEGMENT_BYTES", 40_000)
    monkeypatch.setattr(job, "_KEYS_IN_A_TASK", 700)
    monkeypatch.setattr(blocks, "_RECORDS_IN_A_TASK", 700)
    monkeypatch.setattr(job, "_TALLIES_AT_ONCE", 3)
    monkeypatch.setattr(buckets, "_RECORDS_IN_A_BUCKET", 700)
    monkeypatch.setattr(ordering, "_ROWS_IN_A_PART", 700)
    monkeypatch.setattr(ordering, "_RANKS_OF_A_PART", 4)
    monkeypatch.setattr(sample, "_SAMPLES_AT_ONCE", 2)


def on_both_engines(fcd, location, rules, *options):
    """The local engine's outcome, which Spark's equals byte for byte but for its name."""
    arguments = ["check", location, "--rules", fcd.write("rules.json", json.dumps(rules))]
    arguments += ["--now", NOW.isoformat(), "--json", *options]
    local = fcd(*arguments, "--out", "out")
    spark = fcd(*arguments, "--out", "spark", "--engine", "spark")
    assert (spark.status, spark.stderr) == (local.status, local.stderr)
    written = [
        {f.name: f.read_bytes() for f in (fcd.folder / n).glob("*")} for n in ("out", "spark")
    ]
    for name in written[1].keys() & {"report.json", "report.html"}:
        assert b"spark" in written[1][name]
        written[1][name] = written[1][name].replace(b"spark", b"local")
    assert written[0] == written[1]
    return local


def traits_of(case):
    """How it ends in its format, its encoding, its other files, options and keys of rules."""
    file = Path(case.get("input") or case.get("file", "in.csv"))
    return {
        (file.suffix, case["exit"] > 1),
        (case["exit"], case.get("data", "").count("\n") == 1),  # it may be a header alone
        case.get("encoding"),
        *(Path(name).suffix for name in case.get("beside", ())),
        *(word for word in case.get("args", ()) if word.startswith("--")),
        *re.findall(r"(\w+):\s", case.get("rules", "")),
    }


def sample_of(cases):
    """Few cases that together have every trait, since a job takes a second however small."""
    chosen, lacking = [], set().union(*map(traits_of, cases))
    while lacking:
        chosen.append(max(cases, key=lambda case: len(traits_of(case) & lacking)))
        lacking -= traits_of(chosen[-1])
    return chosen


@pytest.mark.parametrize(
    "case", sized(usual=sample_of(CASES)[:15], long=CASES), ids=lambda case: case["name"]
)
def test_case(fcd, case):
    run_case(fcd, case, "--engine", "spark")


@pytest.mark.parametrize(
    "output", sized(usual=["csv", "parquet"], long=["csv", "xml", "jsonl", "parquet", "xlsx"])
)
def test_every_kind_of_check_over_many_partitions(fcd, output):
    frame_of(2000).write_csv("in.csv")
    done = on_both_engines(fcd, "in.csv", EVERY_CHECK, "--format", output, "--findings")
    failed = {check["id"].rpartition(".")[2] for check in done.json["checks"] if check["failed"]}
    assert failed == KINDS.keys() - {"required"}


def test_cleaning_over_many_partitions(fcd):
    frame_of(2000).write_csv("in.csv")
    fixes = [{"term": "a.b", "fix": {"pad": 4}}, {"term": "kind", "fix": {"map": {"z": "x"}}}]
    rules = EVERY_CHECK | {"rules": [*EVERY_CHECK["rules"], *fixes]}
    done = on_both_engines(fcd, "in.csv", rules, "--clean", "--findings")
    assert min(done.json["cleaning"]["changes"][each] for each in ("safe", "fix")) > 500


def test_an_untidy_file_is_read_in_segments_as_it_is_whole(fcd):
    lines = [f"{n};Köhler {n % 900};;" for n in range(7000)]
    lines[10], lines[3000], lines[5000], lines[6900] = "", ";;;", "x;y;;;surplus", '"a" b;c;;late'
    lines[2000] = '1;"' + "a long; cell\r\n" * 5000 + '";;'
    lines[4000], lines[4500], lines[-1] = "id;name;;", "7;Oak;;\r\nWorks", "(6997 rows);;;"
    text = "\ufeffsep=;\r\nExported: today\r\nid;name;;\r\n" + "\r\n".join(lines)
    rules = {"rules": [{"term": "name", "unique": True}, {"term": "id", "type": "integer"}]}
    done = on_both_engines(fcd, fcd.write("in.csv", text), rules, "--findings")
    assert (done.json["records"], done.json["reading"]["empty_rows"]) == (6997, 2)
    skipped = [(each["row"], each["kind"]) for each in done.json["reading"]["skipped"]]
    assert skipped == [(1, "title"), (4003, "repeated header"), (7003, "footer")]


def test_a_total_under_many_segments_is_added_up(fcd):
    text = "name,land,sum\n" + "Heron,DE,2\n" * 9000 + "Total,,18000\n"
    done = on_both_engines(fcd, fcd.write("in.csv", text), {"rules": []})
    assert (done.json["records"], done.json["reading"]["skipped_rows"]) == (9000, 1)


@pytest.mark.parametrize(("last", "status"), [(b"K\xf6hler", 2), (b'"open', 2)])
def test_what_shows_only_in_the_last_segment(fcd, last, status):
    path = fcd.write("in.csv", b"name\n" + b"plain ascii\n" * 9000 + last + b"\n")
    assert on_both_engines(fcd, path, {"rules": []}).status == status


@pytest.mark.parametrize("location", ["set", "set/*/part-*"])
def test_a_folder_or_a_glob_is_one_data_set(fcd, location):
    fcd.write("set/year=2024/part-10.csv", "ID,name\n1,late\n")
    fcd.write("set/year=2024/part-2.csv", "name,id\nearly,1\n")
    fcd.write("set/year=2025/_SUCCESS", "")
    pl.DataFrame({"id": [2], "tags": [["a", "b"]]}).write_parquet("set/year=2025/part-0.parquet")
    done = on_both_engines(fcd, location, {"rules": [{"term": "id", "unique": True}]})
    assert [[row[n] for n in ("name", "id", "year", "tags")] for row in done.records] == [
        ["early", "1", "2024", ""],
        ["late", "1", "2024", ""],
        ["", "2", "2025", '["a","b"]'],
    ]
    assert (done.quarantined, done.json["reading"]["files"]) == ([1, 2], 3)


def test_vocabularies_and_a_broken_limit(fcd):
    fcd("dictionary", "import", fcd.write("terms.csv", SUPPLIERS))
    rules = {"dataset": {"max_quarantined": 1}, "rules": [{"term": "Nummer", "unique": True}]}
    path = fcd.write("in.csv", "Nummer,Land\n1,Deutschland\n1,X\n2,Frankreich\n")
    done = on_both_engines(fcd, path, rules, "--from", "erp", "--to", "crm", "--findings")
    assert (done.status, done.column("country")) == (3, ["DE", "X", "FR"])


@pytest.mark.parametrize("engine", sized(usual=["spark"], long=["local", "spark"]))
def test_from_hdfs_to_partitioned_parquet_on_hdfs(fcd, hdfs, engine):
    frame_of(2000).write_csv("in.csv")
    (hdfs / "in/a #1.csv").write_whole((fcd.folder / "in.csv").read_bytes())
    (hdfs / "out/notes.txt").write_whole(b"mine")
    options = ["--rules", fcd.write("r.json", json.dumps(EVERY_CHECK)), "--now", NOW.isoformat()]
    expected = fcd(
        "check", "in.csv", *options, "--json", "--out", "out", "--format", "parquet"
    ).json
    options += ["--engine", engine, "--out", hdfs / "out"]
    assert fcd("check", hdfs / "in/*.csv", *options, "--findings").status == 1
    assert fcd("check", hdfs / "in/a #1.csv", *options).status == 1
    fcd.write("r.json", json.dumps({"rules": [{"term": "a.b", "required": True, "when": "1 = 2"}]}))
    assert fcd("check", hdfs / "in", *options, "--strict").status == 2  # and changes nothing
    assert "where the results go" in fcd("check", hdfs / "out/quarantined", *options).stderr

    names = {entry.name for entry in (hdfs / "out").iterdir()}
    assert names == {"passed", "quarantined", "report.json", "report.html", "notes.txt"}
    report = json.loads((hdfs / "out/report.json").read_bytes())
    assert report["checks"] == expected["checks"]
    assert report["provenance"]["input_sha256"] == expected["provenance"]["input_sha256"]
    for verdict in ("passed", "quarantined"):
        parts = sorted((hdfs / "out" / verdict).iterdir(), key=str)
        found = pl.concat(pl.read_parquet(io.BytesIO(part.read_bytes())) for part in parts)
        assert found.equals(pl.read_parquet(f"out/{verdict}.parquet"))
    assert len(parts) > 1 or engine == "local"


def test_a_spark_frame_gets_what_a_polars_frame_gets(spark):
    frame = frame_of(1500).with_columns(
        pl.col("record").cast(pl.Int32, strict=False),
        pl.col("born").str.to_date(strict=False),
        tags=pl.concat_list("kind", "c0"),
        address=pl.struct(city="two words"),
    )
    rules = EVERY_CHECK | {"rules": [*EVERY_CHECK["rules"], {"term": "tags", "max_length": 1}]}
    positional = frame.rename({name: f"c{n}" for n, name in enumerate(frame.columns)})
    given = spark.createDataFrame(positional.to_arrow(compat_level=pl.CompatLevel.oldest()))
    given = given.repartitionByRange(4, "c0").localCheckpoint().toDF(*frame.columns)
    *frames, report = check_frame(given, rules, now=NOW)
    *expected, expected_report = check_frame(pl.DataFrame(given.toArrow()), rules, now=NOW)
    assert report["checks"] == expected_report["checks"]
    for found, wanted in zip(frames, expected, strict=True):
        assert found.columns == wanted.columns
        assert [tuple(row.values()) for row in found.toArrow().to_pylist()] == wanted.rows()


def test_a_spark_frame_keeps_its_types_and_may_be_empty(spark):
    rows = [(Decimal("1.50"), date(2024, 3, 1), {"a": 1})]
    frame = spark.createDataFrame(rows, "eur decimal(5,2), day date, more map<string,int>")
    rules = {"decimal": ",", "rules": [{"term": "eur", "type": "number", "max": 2}]}
    assert tuple(check_frame(frame, rules).passed.first())[:3] == rows[0]
    passed, quarantined, report = check_frame(frame.limit(0), rules)
    assert (passed.count(), quarantined.columns[3], report["records"]) == (0, "dq_record", 0)
    with pytest.raises(FcdError, match="both named"):
        check_frame(frame.toDF("Name", "name", "more"), rules)


def test_a_passed_row_of_spark_has_the_texts_that_were_checked(spark):
    rows = [(" DE", [("FR ",)], " x"), (" XX", [], " y")]
    frame = spark.createDataFrame(rows, "c string, at array<struct<c: string>>, note string")
    rules = {"rules": [{"term": term, "source": "iso3166-1"} for term in ("c", "at/c")]}
    passed, quarantined, _ = check_frame(frame, rules)
    assert tuple(passed.first())[:3] == ("DE", [("FR",)], " x")
    assert tuple(quarantined.first())[:3] == rows[1]


def test_a_job_that_fails_says_why_in_one_line_without_values(spark):
    from pyspark.sql.functions import udf

    failing = udf(lambda number: int(f"secret {number}"), useArrow=False)
    with pytest.raises(FcdError, match=r"^the Spark job failed: ValueError$"):
        check_frame(spark.range(3).select(failing("id")), {"rules": []})


@pytest.mark.parametrize(("last", "status"), [("9,,1", 0), (",,1", 2), ("9,,maybe", 2)])
def test_deletions_over_many_segments(fcd, last, status):
    lines = [f"{n % 5000},name {n},{'true' if n % 3 == 0 else ''}" for n in range(9000)]
    path = fcd.write("in.csv", "\n".join(["id,name,dq_delete", *lines, last]))
    rules = {"key": ["id"], "rules": [{"term": "id", "unique": True, "severity": "warn"}]}
    done = on_both_engines(fcd, path, rules, "--findings", "--format", "xml")
    assert (done.status, "line 9002" in done.stderr) == (status, status == 2)
    if not status:
        gone = {str(n % 5000) for n in range(4000, 9000) if n % 3 == 0} | {"9"}
        assert set(pl.read_csv("out/removed.csv", infer_schema=False)["id"]) == gone


def test_removed_keys_on_hdfs_last_until_the_next_run(fcd, hdfs):
    options = ["--rules", fcd.write("r.yaml", "key: [id]"), "--out", hdfs / "out"]
    assert fcd("check", fcd.write("a.csv", "id,dq_delete\nA,1\nB,1\nA,\n"), *options).status == 0
    assert (hdfs / "out/removed.csv").read_bytes() == b"id\nB\n"
    assert fcd("check", fcd.write("b.csv", "id\nA\n"), *options).status == 0
    assert not (hdfs / "out/removed.csv").exists()


def test_a_spark_frames_deletions_are_in_neither_result(spark):
    numbers, rules = (
        spark.range(0, 8, numPartitions=4),
        {"rules": [{"term": "id", "pattern": "[0-5]"}]},
    )
    *frames, report = check_frame(numbers.selectExpr("id", "id in (0, 1, 2, 6) dq_delete"), rules)
    found = [[(row.id, row.dq_record) for row in each.collect()] for each in frames]
    assert (found, report["reading"]["deletions"]) == ([[(3, 1), (4, 2), (5, 3)], [(7, 4)]], 4)
    with pytest.raises(FcdError, match=r"line 6: 'dq_delete' takes .* not 'x'"):
        check_frame(numbers.selectExpr("id", "if(id = 5, 'x', 'y') dq_delete"), rules)


@pytest.mark.parametrize(
    ("file", "entry", "refusal"),
    [("in.csv", "odd: true", "key 'odd'"), ("in.odd", "required: true", "input format 'odd'")],
)
def test_an_executor_that_lacks_a_plug_in_names_it(fcd, spark, file, entry, refusal):
    source = """import polars
CHECK = CheckKind("odd", Dimension.ACCURACY, lambda it: ValueTest.of(it.value == "1", "odd"), "")
READER = InputFormat(lambda *_: polars.DataFrame({"a": [1]}), (".odd",))"""
    points = {"checks": "odd = CHECK", "input_formats": "odd = READER"}
    with installed(write_plugin(fcd.folder / "site", "acme", source, **points)):
        rules = f"rules: [{{term: a, {entry}}}]"
        assert fcd.check("a\n1\n", rules, file=file).status == 0
        refused = fcd.check("a\n1\n", rules, "--engine", "spark", file=file)
    assert refused.status == 2
    assert f"unknown {refusal}" in refused.stderr


def suppliers_of(count):
    """Copies, variants and namesakes lie far apart, and many share a phone and a word."""
    chance, words = random.Random(1), iter(made_up_words(count * 2))
    towns, rows = made_up_words(20, seed=2), []
    for number in range(count):
        name, street = f"{next(words)} Trading", f"{next(words)} Road {number % 90 + 1}"
        phone = "+44 20 7946 0000" if number % 3 else f"+44 161 496 {number:04}"
        town, email = chance.choice(towns), f"sales@{name.split()[0].lower()}.example"
        variants = [
            (f"{name} Ltd", street, town, phone, email),
            (f"{name.upper()} LIMITED", street.replace("Road", "Rd"), town, None, "none@"),
            (f"{name[:3]}{name[4:]} Ltd", street, town, phone, None),
            (f"{name} Ltd", None, chance.choice(towns), None, None),
            (name, None, None, None, None),
        ]
        rows += [variants[0], *chance.choices(variants, k=chance.choice([0, 0, 1, 3]))]
    chance.shuffle(rows)
    return pl.DataFrame(rows, ["name", "street", "city", "phone", "email"], orient="row")


def test_matching_over_many_buckets(fcd):
    rows = suppliers_of(900).with_row_index("id").with_columns(pl.col("id") // 1000, bucket=1)
    rows[:1200].write_csv("erp.csv")
    rows[1200:, ::-1].rename({"email": "E-Mail"}).write_parquet("b.parquet")
    rules = "sensitive: [phone]\nrules: [{term: email, format: email}]"
    arguments = ["match", "erp.csv", "b.parquet", "--rules", fcd.write("r.yaml", rules), "--json"]
    local = fcd(*arguments, "--out", "out")
    spark = fcd(*arguments, "--out", "spark", "--engine", "spark")
    assert (spark.status, spark.stderr, spark.json) == (1, local.stderr, local.json)
    assert min(local.json[each] for each in ("duplicates", "unsure", "failed_values")) > 20
    for name in local.json["files"]:
        assert Path("spark", name).read_bytes() == Path("out", name).read_bytes(), name


def test_too_many_candidate_pairs_get_one_message(fcd, monkeypatch):
    monkeypatch.setattr(candidates, "_PAIRS_FOR_ANY", 450)
    monkeypatch.setattr(candidates, "_PAIRS_FOR_EACH", 0)
    names = enumerate(made_up_words(40))
    text = "name,a,b\n" + "".join(f"{name},a{n // 10},b{n // 20}\n" for n, name in names)
    terms = [{"term": term, "kind": "category"} for term in ("name", "a", "b")]
    settings = {"terms": terms, "candidates": [{"equal": "a"}, {"start": "a"}, {"equal": "b"}]}
    rules = fcd.write("r.json", json.dumps({"match": settings}))
    arguments = ["match", fcd.write("in.csv", text), "--rules", rules]
    refused = fcd(*arguments, "--engine", "spark")
    # The first two rules make the same 4 * 45 pairs, and the third makes 2 * 190.
    assert "make 560 pairs, and 450 are the limit" in refused.stderr
    assert (refused.status, refused.stderr) == (2, fcd(*arguments).stderr)


def test_chains_of_links_are_found_in_rounds(spark, monkeypatch):
    monkeypatch.setattr(components, "_LINKS_IN_ONE_BUCKET", 0)
    forms = random.Random(3).sample(range(1000), 36)
    chains, both = (forms[:24], forms[24:34], forms[34:]), buckets.Buckets(2)
    links = [pair for chain in chains for pair in pairwise(chain)]
    frame = pl.DataFrame(links, dict.fromkeys(("left", "right"), pl.UInt64), orient="row")
    sent = both.sent_to_both_ends(int(buckets.Rows.LINKS), frame)
    with buckets.Storage() as storage:
        given = spark.createDataFrame(list(sent), blocks.SCHEMA).coalesce(1)
        found = components.lowest_linked(given, len(links), both, storage).collect()
    assert {link for row in found for link in blocks.unpacked(bytes(row.data)).rows()} == {
        (min(chain), form) for chain in chains for form in sorted(chain)[1:]
    }


def test_matching_from_hdfs_to_parts_on_hdfs(fcd, hdfs):
    """Nothing is compared here, which spares the rounds, and leaves two tables without rows."""
    (hdfs / "in.csv").write_whole(b"id\n" + b"".join(b"%d\n" % n for n in range(1400)))
    (hdfs / "other/golden/mine.txt").write_whole(b"mine")
    rules = fcd.write("r.yaml", "match: {ignore: [id]}")
    found, heights = {}, {}
    for engine in ("local", "spark"):
        options = ["--rules", rules, "--out", hdfs / "out", "--engine", engine]
        assert fcd("match", hdfs / "in.csv", *options).status == 0
        for table in ("entities", "golden", "origins", "review"):
            parts = sorted((hdfs / "out" / table).iterdir(), key=str)
            rows = pl.concat(pl.read_parquet(io.BytesIO(part.read_bytes())) for part in parts)
            assert found.setdefault(table, rows).equals(rows)
            heights[table] = rows.height, len(parts) > 1
    assert list(heights.values()) == [(1400, True), (1400, True), (0, False), (0, False)]
    assert {entry.name for entry in (hdfs / "out").iterdir()} == {*found, "match.yaml"}
    assert "where the results go" in fcd("match", hdfs / "out/golden", *options).stderr
    assert "no earlier result" in fcd("match", hdfs / "in.csv", "--out", hdfs / "other").stderr
