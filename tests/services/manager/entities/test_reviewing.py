import pytest

from fcd.errors import ConflictError
from fcd_manager.entities import decisions, sets
from fcd_manager.entities.showing.reviewing import review, seal_of
from fcd_manager.entities.updating import follower
from fcd_runtime.callers import OPERATOR
from tests.support.entities import RULES, Entities, firm, firms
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


@pytest.mark.slow
def test_the_seal_is_checked_under_the_decisions_lock(wall, monkeypatch):
    def say_same(*keys):
        numbers = [suppliers.number(key) for key in keys]
        seal = suppliers.read(lambda masking: seal_of(masking.stored, numbers))
        decisions.say_same(suppliers.logs, OPERATOR, suppliers.name, *numbers, seal=seal)

    wall.add_feed(RULES)
    suppliers = Entities(wall)
    suppliers.publish(*firms(3))
    with monkeypatch.context() as patch:
        # A round ends just before the transaction begins.
        patch.setattr(decisions, "catch_up_for", lambda *_: suppliers.publish(firm(1000, "A")))
        with pytest.raises(ConflictError, match="that you saw"):
            say_same("S1000", "S1001")
    monkeypatch.setattr(follower, "_QUICK_RECORDS", 0)
    suppliers.change(sets.match_again)
    say_same("A", "S1002")
    with pytest.raises(ConflictError, match="yet to take effect"):
        say_same("S1000", "S1001")
    suppliers.follow()
    assert suppliers.groups() == [["A", "S1000", "S1002"]]
