"""Messages that are admitted and scored together get what each would get alone."""

import random
import re
from functools import partial

import pytest

from fcd.errors import ConflictError, InputError
from fcd_app.installation import open_database
from fcd_app.settings import Settings
from fcd_manager.feeds import metrics
from fcd_runtime.bus.envelope import MEASURE140
from fcd_runtime.bus.service import Service
from tests.fcd.scoring.test_properties import random_case
from tests.support.cranked import HandCrankedMesh
from tests.support.long_form import sized
from tests.support.quick import seeds
from tests.support.scoring import score


def mesh_on(fcd, url=None):
    settings = Settings(database=url)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FCD_DATABASE", url or "")
        fcd("app", "add", "app")
    with open_database(settings, create=True) as database:
        yield HandCrankedMesh(database, settings)


@pytest.fixture
def mesh(fcd):
    yield from mesh_on(fcd)


@pytest.fixture
def mesh_on_each_database(fcd, database_url):
    yield from mesh_on(fcd, database_url)


@pytest.mark.parametrize("seed", seeds(sized(usual=4, long=12)))
@pytest.mark.slow
def test_each_gets_its_own_verdicts_reasons_and_limits(mesh, seed):
    chance = random.Random(seed)
    records, rules = random_case(seed)
    terms = list(dict.fromkeys(term for record in records for term in record))
    records = [{term: record.get(term) for term in terms} for record in records]
    rules["dataset"] = {"max_quarantined": "70%", "min_records": 2}
    rules["rules"] += [
        {"id": "one", "term": terms[0], "unique": "keep_first", "severity": "warn"},
        {"id": "fixed", "term": terms[1], "determined_by": [terms[0]], "severity": "warn"},
    ]
    messages = [chance.choices(records, k=size) for size in (1, 3, 120, 2, 7, 101, 1, 4)]
    receipts = mesh.submit(messages[:4], rules)
    for _ in range(seed % 4):  # the others catch up with these at some service
        mesh.step()
    receipts += mesh.submit(messages[4:], rules)
    mesh.run()
    assert max(mesh.bundles) == 6
    for message, receipt in zip(messages, receipts, strict=True):
        result, alone = mesh.result(receipt), score(message, rules)
        for key in ("passed", "completeness", "accuracy", "dataset", "iso25024", "histogram"):
            assert result.report[key] == alone.report[key]
        assert without_rows(result.report["checks"]) == without_rows(alone.report["checks"])
        if result.passed is not None:
            rows = sorted(result.passed + result.quarantined, key=lambda row: row["dq_record"])
            assert rows == [{k: v for k, v in row.items() if k != "passed"} for row in alone.rows]


def without_rows(checks):
    """The two inputs are laid out in different lines."""
    bare = [
        e | {"row": 0, "reason": re.sub(r"(row|record) [0-9]+", "", e["reason"])}
        for c in checks
        for e in c["examples"]
    ]
    return [check | {"examples": None} for check in checks], bare


def test_many_are_stored_at_once_and_a_second_result_is_dropped(mesh_on_each_database):
    mesh, values = mesh_on_each_database, [f"{n} \0 '\\ \" 😀" for n in range(40)]
    receipts = mesh.submit([[{"a": value}] for value in values], {"rules": []})
    done = partial(metrics.registry.get_sample_value, "fcd_messages_total", {"event": "done"})
    before = done() or 0
    mesh.waiting *= 2
    again = mesh.waiting[:]
    mesh.run()
    mesh.send(*again)
    mesh.run()
    assert [mesh.result(each).passed[0]["a"] for each in receipts] == values
    assert done() - before == 40


def test_a_refusal_concerns_only_its_own_message(mesh_on_each_database):
    messages = [[{"a": "1"}], [{"a": "1"}], [{"a": "2"}], [{"a": "1", "A": "2"}]]
    first, repeat, other, faulty = mesh_on_each_database.submit(messages, {"rules": []}, id="x")
    assert (repeat, type(other), type(faulty)) == (first, ConflictError, InputError)


def test_a_bundle_that_fails_is_tried_again_message_by_message(mesh):
    measure = mesh.services[MEASURE140].work

    def choke(envelope):
        if "poison" in envelope.records[0].cells["c0"]:
            raise ValueError
        return measure(envelope)

    mesh.services[MEASURE140] = Service(MEASURE140, choke)
    receipts = mesh.submit([[{"a": value}] for value in ("1", "poison", "2")], {"rules": []})
    mesh.run()
    assert [mesh.result(each).error_code for each in receipts] == [None, "failed", None]


def test_a_bundle_that_is_full_is_followed_by_another(mesh, monkeypatch):
    monkeypatch.setattr("fcd_runtime.bus.bundles._MOST_RECORDS", 4)
    messages = [[{"n": f"{number}a"}, {"n": f"{number}b"}] for number in range(5)]
    receipts = mesh.submit(messages, {"rules": [{"term": "n", "required": True}]})
    mesh.run()
    assert max(mesh.bundles) == 2
    assert [[{"n": row["n"]} for row in mesh.result(each).passed] for each in receipts] == messages
