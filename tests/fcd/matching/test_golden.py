from itertools import permutations

import numpy as np
import polars as pl
import pytest

from fcd.errors import RuleError
from fcd.matching import golden as module
from fcd.matching.golden import Chosen, golden_records
from fcd.matching.records import Records, with_identities
from fcd.rules.document import Node
from fcd.rules.match import parse_match

KINDS = {
    "name": {"kind": "organization"},
    "street": {"kind": "address"},
    "postcode": {"kind": "postcode"},
    "city": {"kind": "city"},
    "phone": {"kind": "phone"},
    "email": {"kind": "email"},
    "vat": {"kind": "identifier", "format": "eu_vat"},
    "stock": {"kind": "number"},
}
ADDRESS = ["street", "postcode", "city"]


def golden(terms, rows, rules=None, sources="abcdefgh", entity=None, **options):
    columns = [f"c{at}" for at in range(len(terms))]
    frame = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    frame = frame.with_columns(source=pl.Series(list(sources[: len(rows)]), dtype=pl.String))
    kinds = [{"term": term, **KINDS[term]} for term in terms if term in KINDS]
    settings = parse_match(Node.of({"terms": kinds, "golden": rules or {}}))
    records = Records(tuple(terms), with_identities(frame, columns))
    return golden_records(records, np.array(entity or [7] * len(rows)), settings, **options)


@pytest.mark.parametrize(
    ("term", "best", "others", "reason"),
    [
        ("name", "Acme Tools Ltd", [None, " ", "N/A", "N/A"], "only"),
        ("name", "Acme Tools Ltd", ["Acme Tools Ltd"], "agreed"),
        ("name", "Acme Tools Ltd", ["ACME TOOLS LTD", "Acme Toools Ltd"], "spelling"),
        ("name", "Acme Tools Ltd", ["Acme Tools Ltd", "Acme Toools Ltd"], "frequency"),
        ("name", "Acme Tools Ltd", ["ACME TOOLS LTD", "ACME TOOLS LTD"], "spelling"),
        ("name", "Acme Tools Ltd", ["Acme Tools"], "spelling"),
        ("name", "Acme Tools Ltd", ["Acme Tools Ltd DO NOT USE"], "spelling"),
        ("name", "Müller Maschinenbau AG", ["Müller Maschin", "Müller Maschin"], "spelling"),
        ("city", "München", ["Muenchen", "MÜNCHEN"], "spelling"),
        ("city", "München", ["MÃ¼nchen"], "completeness"),
        ("phone", "030 1234560", ["0000000000", "0000000000"], "only"),
        ("email", "jo@acme.example", ["JO@ACME.EXAMPLE", "noemail@acme.example"], "spelling"),
        ("vat", "DE136695976", ["DE136695977", "DE136695977"], "valid"),
        ("stock", "0", ["n/a"], "only"),
        ("colour", "blue", ["gray"], "tie"),
    ],
)
def test_the_default_is_what_a_steward_would_pick(term, best, others, reason):
    for values in ([best, *others], [*others, best]):
        found = golden([term], [[value] for value in values])
        assert (found.values.item(), found.reasons.item()) == (best, reason)
        assert values[found.origins.item()] == best


@pytest.mark.parametrize(
    ("by", "best"),
    [("source", "Bo"), ("recency", "Cy"), ("frequency", "Al"), ("completeness", "Deborah")],
)
def test_each_preference_decides(by, best):
    rows = [["Al", "2020-01-01"], ["Bo", None], ["Cy", "1.2.2024"], ["Deborah", "x"], ["Al", ""]]
    rules = {"by": by, "sources": ["f", "b", "a"], "recency_term": "changed"}
    found = golden(["contact", "changed"], [*rows, ["n/a", "2025-01-01"]], rules)
    assert (found.values[0, 0], found.reasons[0, 0]) == (best, by)


def test_an_entitys_own_dates_tell_their_order():
    rules = {"by": "recency", "recency_term": "changed"}
    rows = [["Al", "03/01/2024"], ["Bo", "01/04/2024"], ["Cy", "01/20/2024"]]
    assert golden(["x", "changed"], rows, rules).values[0, 0] == "Al"
    assert golden(["x", "changed"], rows[:2], rules).values[0, 0] == "Bo"
    assert golden(["x", "changed"], rows[:2], rules, month_first=True).values[0, 0] == "Al"


def test_arrival_stands_in_for_recency_but_not_for_a_spelling():
    later = pl.Series([1, 2])
    assert golden(["city"], [["Bremen"], ["Ulm"]], arrived=later).values.item() == "Ulm"
    assert golden(["city"], [["Ulm"], ["ULM"]], arrived=later).values.item() == "Ulm"


@pytest.mark.parametrize(
    ("preferred", "origin"),
    [
        (["Ring 2", None, "Ulm"], 0),
        ([None, None, "Ulm"], 1),
        (["Markt 1", None, "Bonn"], 1),
        ([None, "-", None], 1),
    ],
)
def test_terms_that_belong_together_come_from_one_record(preferred, origin):
    rows = [preferred, ["Markt 1", "53111", "Bonn"]]
    found = golden(ADDRESS, rows, {"sources": ["a"], "terms": [{"term": ADDRESS}]})
    assert list(found.values.row(0)) == rows[origin]
    assert found.origins.row(0) == tuple(value and origin for value in rows[origin])


def test_a_stewards_choice_wins_and_takes_its_terms_along():
    rows = [["A", "Markt 1", "53111", "Bonn"]] * 2 + [["A", "Ring 2", "89073", "Ulm"]] * 2
    chosen = [Chosen(7, "City", "Ulm"), Chosen(7, "name", "B"), Chosen(9, "name", None)]
    chosen += [Chosen(8, "name", "Gone"), Chosen(99, "name", "Gone")]
    rules = {"terms": [{"term": ADDRESS}]}
    found = golden(["name", *ADDRESS], rows, rules, entity=[7, 7, 7, 9], chosen=chosen)
    assert found.values.rows() == [("B", *rows[2][1:]), (None, *rows[2][1:])]
    assert found.origins.rows() == [(None, 2, 2, 2), (None, 3, 3, 3)]
    assert found.reasons.rows() == [("steward",) * 4, ("steward", "only", "only", "only")]


def test_ties_do_not_depend_on_the_order_of_rows():
    seen = set()
    for rows in permutations([("a", "Bonn", "x"), ("b", "Kiel", "x"), ("c", "Jena", "x")]):
        found = golden(["city", "x"], [row[1:] for row in rows], sources=[row[0] for row in rows])
        seen.add((found.values.row(0), tuple(rows[at] for at in found.origins.row(0))))
    assert [values for values, _ in seen] == [("Bonn", "x")]


def test_an_entity_depends_on_its_own_records_only(monkeypatch):
    monkeypatch.setattr(module, "_CELLS_AT_ONCE", 2)
    names = ["Kiel", "Bonn", "Kiel", "BONN", "Kiel", "NA", "Jena"]
    found = golden(["city"], [[name] for name in names], entity=[1, 2, 1, 2, 3, -5, 3])
    assert found.entities.tolist() == [-5, 1, 2, 3]
    assert found.values["c0"].to_list() == ["NA", "Kiel", "Bonn", "Jena"]


def test_no_records_give_no_golden_records():
    assert golden(["city"], []).values.shape == (0, 1)


def test_an_unknown_term_is_an_error_with_a_suggestion():
    with pytest.raises(RuleError, match="city"):
        golden(["city"], [["Ulm"]], {"recency_term": "citi"})
