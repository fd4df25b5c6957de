"""An erased record's values are masked in the fixes of a message's rules."""

import json

from fcd_manager.retention.mentions import Mentions
from tests.support.cleaning import Cleaned


def test_no_fix_keeps_an_erased_value_and_the_rules_still_run():
    fixes = [
        {"map": {"Ada Heron": "x", "Ada Herron": "Ada Heron", "D": "DE"}},
        {"by": "id", "map": {"S1234": "y"}},
        {"default": "Ada Heron", "when": "id = 'S1234'"},
        {"replace": "Ada Heron", "with": "Ada Heron"},
        {"sql": "nullif(name, 'Ada Heron')"},
    ]
    rules = {"rules": [{"term": "name", "fix": fixes}]}
    masked = Mentions("S1234", ["Ada Heron"]).in_rules(rules)
    assert [each for each in ("Ada Heron", "S1234") if each in json.dumps(masked)] == []
    assert Cleaned([{"id": "S1", "name": "D"}], masked).column("name") == ["DE"]
