import pytest

from fcd_manager.entities import sets
from fcd_manager.entities.showing.reviewing import review
from fcd_manager.entities.updating import follower
from tests.support.entities import RULES, Entities, firms
from tests.support.unsure_pairs import SETTINGS, doubtful


@pytest.mark.slow
def test_a_decision_that_waits_for_a_full_match_takes_its_pair_out_of_the_review(wall, monkeypatch):
    def shown():
        pairs = suppliers.read(review, None).pairs
        return sorted(sorted(side.record.key for side in pair.sides) for pair in pairs)

    wall.add_feed(RULES)
    suppliers = Entities(wall, match=SETTINGS)
    suppliers.publish(*doubtful(1), *doubtful(2), *firms(10))
    assert shown() == [["A1", "B1"], ["A2", "B2"]]
    monkeypatch.setattr(follower, "_QUICK_RECORDS", 0)
    suppliers.change(sets.match_again)
    assert not suppliers.same("A1", "B1").is_applied
    assert (shown(), len(suppliers.unsure())) == ([["A2", "B2"]], 2)
