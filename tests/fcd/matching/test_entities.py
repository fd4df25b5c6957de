"""Records are joined without chains, in any order, and as stewards have decided."""

import random
from itertools import combinations

import numpy as np
import pytest

from fcd.errors import RuleError
from fcd.matching.candidates import candidate_pairs
from fcd.matching.entities import components
from tests.support.matching import groups_of, made_up_words, matched, outcome_of

VENDOR = "name | street | city | vat"
AT = "Hauptstraße 5 | Bonn"


def _noisy(seed, things=60):
    """Give vendors with up to four records each, which are full of slips, blanks and sisters."""
    rng, words = random.Random(seed), made_up_words(things, seed)
    lines = []
    for _ in range(things):
        trade, street = rng.choice(["Bau", "Optik", "Holding"]), rng.choice(words[:25])
        cells = [f"{rng.choice(words[:30])} {trade}", f"{street} Road {rng.randrange(3)}"]
        cells += [rng.choice(words[:4]), f"X{rng.randrange(10**8)}"]
        for _ in range(rng.randint(1, 4)):
            lines.append(" | ".join(_slipped(cell, rng) for cell in cells))
    return lines


def _slipped(cell, rng):
    at = rng.randrange(len(cell))
    return rng.choice([cell, cell, cell, "", cell[:at] + cell[at + 1 :]])


def test_a_record_without_the_identifier_joins_neither_of_two_that_have_different_ones():
    vats = ["DE136695976", "", "DE811569869"]
    matching = matched(VENDOR, [f"Kessler Bau GmbH | {AT} | {vat}" for vat in vats])
    assert groups_of(matching) == []
    assert [outcome_of(matching, *pair) for pair in combinations(range(3), 2)] == [
        *("unsure", "different", "unsure")
    ]


def test_an_initial_does_not_chain_two_people():
    lines = [f"{name} | Hale | 12 Elm Road | Leeds" for name in ("John", "J.", "Jessica")]
    assert groups_of(matched("first_name | last_name | street | city", lines)) == []


def test_a_bare_name_does_not_chain_two_branches():
    lines = [f"Brio Coffee | {AT}", "Brio Coffee ||", "Brio Coffee | Ring 9 | Kiel"]
    assert groups_of(matched("name | street | city", lines)) == []


def test_a_record_at_the_old_address_joins_a_vendor_that_has_moved():
    lines = [f"Kessler Bau | {AT} | DE136695976", "Kessler Bau | Ring 9 | Kiel | DE136695976"]
    assert groups_of(matched(VENDOR, [*lines, f"Kesler Bau | {AT} |"])) == [[0, 1, 2]]
    # Here the two at the old address are the stronger link, and are joined first.
    phoned = [f"{lines[0]} | 0228 5550123", f"{lines[1]} |", f"Kessler Bau | {AT} || 0228 5550123"]
    assert groups_of(matched(f"{VENDOR} | phone", phoned)) == [[0, 1, 2]]


def test_an_entity_has_one_record_of_a_source_that_is_free_of_duplicates():
    lines = [f"Kessler Bau | {AT}", "Kessler Bau | Hauptstraße 5 | Köln", f"KESSLER BAU | {AT}"]
    free = matched("name | street | city", lines, {"duplicate_free": "a"}, ["a", "a", "b"])
    assert groups_of(free) == [[0, 2]]
    assert groups_of(matched("name | street | city", lines)) == [[0, 1, 2]]


def test_a_large_entity_still_keeps_different_identifiers_apart():
    slips = [f"Kessler Bau | {AT} || 0228 55501{number}" for number in range(10, 50)]
    named = [f"Kessler Bau | {AT} | {vat} | 0228 5550110" for vat in ("DE136695976", "DE811569869")]
    terms = {"name": "organization", "street": "address", "vat": "identifier", "phone": "phone"}
    settings = {"terms": [{"term": term, "kind": kind} for term, kind in terms.items()]}
    matching = matched(f"{VENDOR} | phone", slips + named, settings)
    assert outcome_of(matching, 40, 41) != "same"
    assert max(map(len, groups_of(matching))) > 20


def test_decisions_overrule_the_scores_and_are_not_asked_again():
    lines = [f"Kessler Bau | {AT}", f"Kessler Bau | {AT}", "Vogt | Ring 9 | Kiel"]
    matching = matched("name | street | city", lines, same=[(1, 2)], different=[(0, 1)])
    assert groups_of(matching) == [[1, 2]]
    assert outcome_of(matching) == "different"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_the_order_of_the_rows_does_not_matter(seed):
    def told(lines):
        matching = matched(VENDOR, lines)
        groups = sorted(sorted(lines[row] for row in rows) for rows in groups_of(matching))
        return matching.comparer.settings, groups, sorted(matching.entities.unsure.score)

    lines = _noisy(seed)
    first = told(lines)
    assert first[1]
    assert told(random.Random(seed).sample(lines, len(lines))) == first


@pytest.mark.slow
def test_pairs_that_are_left_unfinished_are_all_different():
    comparer = matched(VENDOR, _noisy(5)).comparer
    left, right = np.triu_indices(comparer.forms.height, 1)
    whole, likely = comparer.score(left, right), comparer.likely(left, right)
    kept = whole.take(whole.is_same | whole.is_unsure)
    assert 0 < len(kept.left) < len(left)
    assert likely.left.tolist() == kept.left.tolist()
    assert likely.score.tolist() == kept.score.tolist()
    assert comparer.score(right, left).total.tolist() == whole.total.tolist()


def test_a_candidate_rule_pairs_what_shares_its_parts_unless_too_many_do():
    rule = {"equal": "city", "word": "name", "at_most": 5}
    terms = [{"term": "name", "kind": "organization"}, {"term": "city", "kind": "city"}]
    comparer = matched(VENDOR, _noisy(7), {"terms": terms, "candidates": [rule]}).comparer
    sharing = {}
    for row, (name, city) in enumerate(comparer.forms.select("t0", "t1").rows()):
        for word in set(name.split()) if name and city else ():
            sharing.setdefault((word, city), []).append(row)
    assert max(map(len, sharing.values())) > 5
    wanted = {pair for rows in sharing.values() if len(rows) <= 5 for pair in combinations(rows, 2)}
    left, right = candidate_pairs(comparer.forms, comparer.settings)
    assert list(zip(left.tolist(), right.tolist(), strict=True)) == sorted(wanted)


def test_rules_that_make_too_many_pairs_are_refused_before_any_is_compared():
    lines = [f"Brio {number} | Town{number % 10}" for number in range(10_000)]
    terms = [{"term": "name", "kind": "organization"}, {"term": "city", "kind": "city"}]
    settings = {"terms": terms, "candidates": [{"equal": "city", "at_most": 1000}]}
    with pytest.raises(RuleError, match="make 4,995,000 pairs, and 3,300,000 are the limit"):
        matched("name | city", lines, settings)


@pytest.mark.slow
def test_very_many_equal_names_are_compared_in_few_pairs():
    words = made_up_words(20_000)
    comparer = matched("name | street", [f"Brio AG | {word} Road 1" for word in words]).comparer
    assert len(candidate_pairs(comparer.forms, comparer.settings)[0]) < 3 * len(words)


def test_components_follow_links_of_any_length():
    left, right = np.array([6, 5, 4, 3, 1]), np.array([5, 4, 3, 2, 7])
    assert components(8, left, right).tolist() == [0, 1, 2, 2, 2, 2, 2, 1]


def test_three_branches_are_not_joined_by_their_head_offices_phone():
    words = made_up_words(8)
    lines = [f"Brio | {words[i]} Road 1 | {words[4 + i]} | 030 5551234" for i in range(3)]
    assert groups_of(matched("name | street | city | phone", lines)) == []
