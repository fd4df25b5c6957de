"""The benchmark of matching has a true truth, and scores against it rightly."""

import importlib
from collections import defaultdict
from pathlib import Path

import pytest
from stdnum.eu import vat as eu_vat
from stdnum.gb import vat as gb_vat

BENCH = Path(__file__).parents[2] / "bench"


@pytest.fixture
def script(monkeypatch):
    monkeypatch.syspath_prepend(BENCH)
    return importlib.import_module


def test_the_same_seed_gives_the_same_suppliers(script):
    suppliers = script("match_workload").Suppliers
    first, again, other = (suppliers(seed, words=100).records(100) for seed in (1, 1, 2))
    assert first == again != other


def test_a_twentieth_repeats_a_supplier_and_each_valid_vat_number_has_one_owner(script):
    records = script("match_workload").Suppliers(1, words=200).records(1000)
    owners = defaultdict(set)
    for entity, (*_, country, vat, _, _) in records:
        if vat:
            number = country + vat.removeprefix(country).strip()
            assert (gb_vat if country == "GB" else eu_vat).is_valid(number), number
            owners[number].add(entity)
    assert (len(records), len({entity for entity, _ in records})) == (1000, 950)
    assert {number[:2] for number in owners} == {"DE", "FR", "GB", "IT", "NL"}
    assert {len(entities) for entities in owners.values()} == {1}


def test_scores_count_pairs_and_need_every_record(script, tmp_path):
    score, found, truth = script("match").score, tmp_path / "found.csv", tmp_path / "truth.csv"
    truth.write_text("id,entity\na,1\nb,1\nc,1\nd,2\ne,2\n")  # ab, ac, bc, de
    found.write_text("id,group\ne,z\nd,y\nc,y\nb,x\na,x\n")  # ab, cd
    assert score(found, "group", truth) == (1 / 2, 1 / 4, 1 / 3)
    found.write_text("id,group\na,x\nb,x\n")
    with pytest.raises(SystemExit, match="each record"):
        score(found, "group", truth)
