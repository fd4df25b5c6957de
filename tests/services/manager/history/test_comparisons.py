"""Checks that compare records still hold when a record comes back alone, or in another message."""

import pytest

TOWNS = """\
id,zip,city,vat
H1,35233,birmingham,1
H2,35233,birmingham,2
H3,35233,birminghxm,3
H4,36301,dothan,4
H5,36301,dothan,5
H6,36301,dothxn,6
H7,35957,boaz,7
H8,35957,boaz,7
"""
RULES = {"rules": [{"term": "city", "determined_by": ["zip"]}, {"term": "vat", "unique": True}]}
KEYED = RULES | {"key": ["id"]}
FEEDS = {
    "delta": (KEYED, "--delta"),
    "snapshot": (KEYED, "--snapshot"),
    "keyless": (RULES,),
    "keyless snapshot": (RULES, "--snapshot"),
}


def only(*ids):
    return "\n".join(line for line in TOWNS.splitlines() if line.startswith(("id", *ids)))


def keys_by_id(wall):
    return {case.values["id"]: case.key for case in wall.cases()}


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.slow
def test_a_fix_is_checked_against_its_batch(wall, feed):
    wall.add_feed(*FEEDS[feed])
    wall.publish(TOWNS)
    keys = keys_by_id(wall)
    assert wall.case("recheck", "--all").json["released"] == 0
    assert wall.case("recheck", keys["H3"]).json["released"] == 0
    still = wall.case("fix", keys["H3"], "--set", "city=mobile").json["records"][0]["findings"]
    assert still[0]["message"].endswith("most have 'birmingham'")
    assert wall.case("fix", keys["H8"], "--set", "vat=1").json["released"] == 0
    wall.case("fix", keys["H6"], "--set", "city=dothan")
    wall.case("recheck", keys["H7"])  # its twin has another number now
    assert [row["id"] for row in wall.released()] == ["H6", "H7"]


@pytest.mark.parametrize("feed", FEEDS)
@pytest.mark.slow
def test_the_failed_rows_sent_again_unchanged_release_none(wall, feed):
    wall.add_feed(*FEEDS[feed])
    wall.publish(TOWNS)
    for failed in (only("H3", "H6", "H7", "H8"), only("H3", "H7"), only("H6")):
        assert wall.publish(failed, snapshot=False).passed == []
    assert wall.case("recheck", "--all").json["released"] == 0
    corrected = only("H3", "H6").replace("dothxn", "dothan")
    assert [row["id"] for row in wall.publish(corrected, snapshot=False).passed] == ["H6"]
    assert not any(each["vanished"] for each in wall.fcd("levels", "--feed", "f", "--json").json)


@pytest.mark.slow
def test_a_snapshot_that_is_cut_off_is_compared_with_the_records_that_stay(wall):
    wall.add_feed(KEYED | {"dataset": {"max_vanished": 2}}, "--snapshot")
    wall.publish(TOWNS)
    assert [row["id"] for row in wall.publish(only("H3", "H4", "H7")).passed] == ["H4"]
    wall.fcd("feed", "confirm", "f")
    assert len(wall.publish(only("H3", "H4", "H7")).passed) == 3


@pytest.mark.slow
def test_a_resend_passes_once_its_twin_has_changed(wall):
    wall.add_feed(KEYED)
    wall.publish(TOWNS)
    assert (
        len(wall.publish(only("H7", "H8").replace("H8,35957,boaz,7", "H8,35957,boaz,8")).passed)
        == 2
    )
    assert list(wall.failing()) == ["H3", "H6"]


@pytest.mark.slow
def test_the_first_holder_keeps_its_value(wall):
    rules = [{"term": "vat", "unique": "keep_first"}, {"term": "name", "required": True}]
    wall.add_feed({"key": ["id"], "rules": rules})
    wall.publish("id,vat,name\nA,1,\nB,1,b\nC,1,c\n")
    assert wall.case("recheck", "B").json["released"] == 0
    assert wall.case("fix", "A", "--set", "name=a").json["released"] == 1


def scoped(scope, unique=True, **more):
    return {"key": ["id"], "rules": [{"term": "vat", "unique": unique, "scope": scope}], **more}


def passes(wall, key, vat, feed="f"):
    return bool(wall.publish([{"id": key, "vat": vat}], feed).passed)


@pytest.mark.slow
def test_one_number_under_two_vendors_is_caught_while_both_are_under_way(wall_on_each_database):
    wall = wall_on_each_database
    wall.add_feed(scoped("feed", "keep_first"))
    for key, vat in ("A1", "B1", "A1", "A2", "C2", "B1"):
        wall.accept([{"id": key, "vat": vat}])
    assert [bool(each.passed) for each in wall.delivered()] == [
        True,
        False,
        True,
        True,
        False,
        True,
    ]
    (case,) = wall.cases()
    assert case.findings[0].message == "vat is not unique: 'A' in row 1 of this feed has it too"
    assert wall.case("fix", "C", "--set", "vat=1").json["released"] == 0
    assert wall.case("fix", "C", "--set", "vat=3", "--revision", "2").json["released"] == 1
    assert (passes(wall, "D", "3"), passes(wall, "C", "2")) == (False, True)


@pytest.mark.slow
def test_across_feeds_with_records_from_before_the_scope(wall):
    for name in ("f", "g", "apart"):
        wall.add_feed({"key": ["id"]}, name=name)
    wall.publish("id,vat\nA,1\nB,2\n")
    for name, scope in (("f", "organization"), ("g", "organization"), ("apart", "feed")):
        wall.set_feed(scoped(scope), name=name)
    assert not passes(wall, "X", "1", "g")
    assert passes(wall, "B", "2", "g")  # the same vendor
    assert passes(wall, "Y", "1", "apart")
    wall.fcd("feed", "retire", "f")
    assert passes(wall, "X", "1", "g")


@pytest.mark.slow
def test_a_value_is_free_when_its_holder_vanishes_but_not_when_a_snapshot_is_rejected(wall):
    wall.add_feed(scoped("organization", dataset={"min_records": 2}), "--snapshot")
    wall.add_feed(scoped("organization"), name="g")
    wall.publish("id,vat\nA,1\nB,2\nC,3\n")
    wall.publish("id,vat\nD,4\n")
    wall.cases()
    assert (passes(wall, "X", "3", "g"), passes(wall, "Y", "4", "g")) == (False, True)
    wall.publish("id,vat\nA,2\nB,1\n")
    assert (wall.failing(), passes(wall, "X", "3", "g")) == ({}, True)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ("rules: [{term: a, unique: true, scope: feed}]", "needs a 'key'"),
        ("{key: a, rules: [{term: a, required: true, scope: feed}]}", "goes with 'unique'"),
        ("{key: a, rules: [{term: a, unique: true, scope: world}]}", "unknown scope"),
    ],
)
def test_a_scope_that_cannot_hold_is_refused(fcd, rules, words):
    assert words in fcd.check("a\n1\n", rules).stderr
