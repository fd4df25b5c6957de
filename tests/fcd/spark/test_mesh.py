"""Messages through Kafka, measured by Spark, with the blobs on a real HDFS."""

import io
import os
import re
from contextlib import closing

import polars as pl
import pytest

import icsapi
from fcd.errors import FcdError
from fcd.files import path_of
from fcd_runtime.storage.blobs import Blobs
from tests.fcd.spark.test_conformance import EVERY_CHECK, frame_of
from tests.support.server import Server, unique
from tests.support.topics import Topics

OWN_FACTS = re.compile(rb'\b(id|source|date|feed|sequence)="[^"]*"')


@pytest.fixture(scope="module")
def server(tmp_path_factory, broker, hdfs_servers):
    settings = {"kafka": broker.address, "kafka_prefix": unique("spark"), "kafka_partitions": 1}
    store = f"{hdfs_servers.url}/{unique('store')}"
    with Server(tmp_path_factory.mktemp("mesh"), blobs=store, **settings) as running:
        yield running


def feeds_of(server, sender, receiver):
    """One for each engine, with the same rules."""
    server.command("rules", "add", rules := unique("rules"), server.write(".yaml", EVERY_CHECK))
    options = ["--rule-set", rules, "--engine"]
    return [server.feed(sender, receiver, None, *options, name) for name in ("spark", "local")]


def parquet_of(frame):
    frame.write_parquet(file := io.BytesIO())
    return file.getvalue()


def comparable(text, feed):
    return OWN_FACTS.sub(b"", text.replace(feed.encode(), b""))


def test_a_result_from_spark_equals_the_local_one_and_small_messages_pass_it(server):
    erp, crm = server.app(), server.app()
    feeds = feeds_of(server, erp, crm)
    folder = path_of(server.command("app", "folder", erp.name).strip())
    for number in range(3):
        (folder / f"night/part-{number}.parquet").write_whole(parquet_of(frame_of(1000, number)))
    with closing(Topics(server, crm.name)) as topics:
        on_spark = erp.client.publish(icsapi.Stored("night"), to=crm.name, feed=feeds[0])
        small = erp.client.publish(frame_of(1), to=crm.name, feed=feeds[1])
        local = erp.client.publish(f"{folder}/night", to=crm.name, feed=feeds[1])
        (folder / "night").remove()  # accepted means stored
        results = {
            each.headers["fcd-message-id"]: each for each in (topics.next(180) for _ in "123")
        }
    assert list(results).index(small) < list(results).index(on_spark)
    assert results[on_spark].find("m:verdict/@records") == ["3000"]
    assert comparable(results[on_spark].value, feeds[0]) == comparable(
        results[local].value, feeds[1]
    )
    engines = [erp.client.result(each).report["provenance"]["engine"] for each in (on_spark, local)]
    assert engines == ["spark", "local"]
    assert not (path_of(server.settings["FCD_BLOBS"]) / f"messages/{on_spark}/work").exists()


@pytest.mark.parametrize("count", [0, 2])
def test_a_message_of_few_records_takes_spark_too(server, count):
    app = server.app()
    sent = [
        app.client.publish(frame_of(count), app.name, feed=f) for f in feeds_of(server, app, app)
    ]
    on_spark, local = (app.client.result(each, 180) for each in sent)
    assert on_spark.report["checks"] == local.report["checks"]
    assert on_spark.quarantined.equals(local.quarantined)


def test_an_answer_is_cut_down_before_spark_sees_it(server):
    erp, crm = server.app(), server.app()
    server.feed(erp, crm, {"rules": [{"term": "n", "type": "integer"}]}, "--engine", "spark")
    request = crm.client.request(erp.name, ["n"], "n >= 2500")
    erp.client.publish(pl.DataFrame({"iban": "secret", "n": range(3000)}), request_id=request)
    result = crm.client.receive(180)
    assert result.report["provenance"]["engine"] == "spark"
    assert result.report["left_out"] == {"records": 2500, "terms": 1}
    assert "iban" not in result.passed.columns
    assert result.passed["n"].to_list() == [str(n) for n in range(2500, 3000)]


def test_stewardship_on_spark_and_hdfs(server, tmp_path):
    erp, crm = server.app(), server.app()
    rules = {"key": ["id"], "rules": [{"term": "n", "type": "integer", "unique": True}]}
    feed = ["--feed", server.feed(erp, crm, rules, "--engine", "spark")]
    values = ["x", "y", "7", *map(str, range(3, 3000))]
    records = pl.DataFrame({"id": [f"S{n}" for n in range(3000)], "n": values, "more": "." * 99})
    assert erp.client.result(erp.client.publish(records, crm.name), 180).report["quarantined"] == 4
    server.command("case", "fix", "S0", "--set", "n=0", *feed)
    server.command("case", "waive", "S1", "--until", "1d", "--reason", "r", *feed)
    server.command("case", "discard", "S2", "--reason", "r", *feed)
    again = erp.client.result(erp.client.publish(records, crm.name), 180)
    assert (again.quarantined["id"].to_list(), again.passed["n"][0]) == (["S2"], "0")

    _inbox, kafka, *_ = server.listed("erase", "S9", "--yes", *feed)["remains"]
    assert (f".in.{erp.name}" in kafka, kafka.endswith("for up to 14 days")) == (True, True)
    assert "S9" not in erp.client.result(again.id).passed["id"]
    server.command("backup", tmp_path / "backup.zip")
    restored = Server(tmp_path)
    restored.command("restore", tmp_path / "backup.zip")
    assert restored.listed("explain", "S10", *feed)["values"][1]["value"] == "10"


def test_blobs_on_hdfs_appear_whole_and_are_checked(hdfs):
    blobs, content = Blobs(hdfs), os.urandom(3_000_000)
    reference = blobs.put("some", content, ".bin")
    assert (blobs.get(reference), (hdfs / "some").iterdir()) == (content, [hdfs / reference.key])
    (hdfs / reference.key).write_whole(content[1:])
    with pytest.raises(FcdError, match="damaged"):
        blobs.get(reference)
    (hdfs / reference.key).remove()
    with pytest.raises(FcdError, match="gone"):
        blobs.get(reference)


@pytest.mark.slow
def test_a_provider_hands_over_only_what_is_in_its_own_folder(tmp_path):
    with Server(tmp_path) as server:
        erp, other = server.app(), server.app()
        own, theirs = (
            path_of(server.command("app", "folder", a.name).strip()) for a in (erp, other)
        )
        for folder in (own, theirs):
            pl.DataFrame({"a": [folder.name]}).write_csv(folder / "data.csv")
        (own / "link.csv").symlink_to(theirs / "data.csv")
        (own / "linked").symlink_to(theirs)
        outside = [f"../{other.name}/data.csv", str(theirs / "data.csv"), "hdfs://127.0.0.1:1/a"]
        for reference in [*outside, "link.csv", "linked", "*.csv", "", "."]:
            with pytest.raises(icsapi.Refused, match="your own folder"):
                erp.client.publish(icsapi.Stored(reference), to=erp.name)
        with pytest.raises(icsapi.Refused, match=r"^absent\.csv: cannot be read"):
            erp.client.publish(icsapi.Stored("absent.csv"), to=erp.name)
        sent = server.command("publish", "data.csv", "--stored", "--to", erp.name, "--as", erp.name)
        assert erp.client.result(sent.strip()).passed["a"].to_list() == [erp.name]


def test_a_job_that_fails_ends_its_message_with_the_reason(java, tmp_path):
    with Server(tmp_path) as server:
        app = server.app()
        server.feed(app, app, None, "--engine", "spark")
        server.stop()
        path = server.write(".csv", "n\n" + "a long enough value\n" * 50_000)
        message_id = server.command("publish", path, "--to", app.name, "--as", app.name).strip()
        folder = server.home / "blobs" / "messages" / message_id
        next(folder.rglob("*.parquet")).write_text("x")
        server.start()
        with pytest.raises(icsapi.Refused, match=r"Spark job failed: .* is damaged"):
            app.client.result(message_id, 180)
        assert not (folder / "work").exists()


@pytest.mark.parametrize("engine", ["local", "spark"])
def test_a_feed_cleans_as_the_check_does(server, tmp_path, engine):
    entries = [
        {"term": "id", "pattern": "[0-9]{5}", "fix": {"pad": 5}},
        {"term": "land", "source": "iso3166-1", "fix": {"map": {"D": "DE"}}},
        {"term": "n", "type": "number", "unique": True},
        {"term": "unit", "required": True, "fix": {"default": "kg"}},
    ]
    rules = {"key": ["id"], "optional": ["unit"], "rules": entries}
    lands = ["D", " fr", "Italy", "Narnia", "DE"]
    rows = [f'{n},{lands[n % 5]},"{n // 1.01:.0f},5",{"." * 99}' for n in range(3000)]
    file = server.write(".csv", "\n".join(["id,land,n,more", *rows]))
    options = ["--rules", server.write(".yaml", rules), "--clean", "--findings", "--out", tmp_path]
    expected = server.listed("check", file, *options, status=1)
    erp, crm = server.app(), server.app()
    server.feed(erp, crm, rules, "--clean", "--engine", engine)
    erp.client.publish(file, crm.name)
    result = crm.client.receive(180)
    assert result.report["provenance"]["engine"] == engine
    assert result.passed["id", "land", "n", "unit"].row(0) == ("00002", "IT", "1.5", "kg")
    for key in ("passed", "accuracy", "checks", "cleaning"):
        assert result.report[key] == expected[key]
    for name in ("passed.csv", "quarantined.csv", "findings.csv", "changes.csv"):
        result.download(name, content := io.BytesIO())
        assert content.getvalue() == (tmp_path / name).read_bytes(), name
