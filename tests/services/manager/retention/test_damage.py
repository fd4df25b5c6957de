"""A stored file that is damaged or gone stops neither backups, nor erasure, nor retention."""

import pytest

from fcd_manager.retention.redaction import forget_acknowledged
from tests.services.manager.retention.searching import erase, places_of_the_mark

pytestmark = pytest.mark.slow

RULES = {"key": ["id"], "rules": [{"term": "n", "type": "integer"}]}
FILES = [
    ["messages/*/records/*"],
    ["messages/*/result/*"],
    ["history/*/*"],
    ["plans/*"],
    ["layouts/*"],
    ["messages/*/*/*", "history/*/*"],
]


def large(filling):
    others = (f"S{n},{n},{filling * 99}" for n in range(3000))
    return "\n".join(["id,n,filling", "zebulon-1,1,Zebulon Pike", *others])


def damage(wall, patterns, *, is_gone=False):
    root = wall.fcd.folder / "home/blobs"
    files = [file for each in patterns for file in root.glob(each)]
    assert files
    for file in files:
        file.write_bytes(file.read_bytes() + b"Zebulon Pike")
        if is_gone:
            file.unlink()
    return sorted(str(file.relative_to(root)) for file in files)


def alerted(wall):
    alerts = wall.fcd("alerts", "--json").json
    return sorted(each["text"].split()[3] for each in alerts if each["kind"] == "damaged")


@pytest.mark.parametrize("is_gone", [False, True])
def test_a_backup_names_its_gaps_and_restores(wall, fcd, monkeypatch, tmp_path, is_gone):
    wall.add_feed(RULES)
    wall.publish(large("."))
    wall.explain("S1")
    gaps = damage(wall, ["messages/*/records/*", "layouts/*"], is_gone=is_gone)
    made = fcd("backup", "b.zip")
    assert (made.status, alerted(wall)) == (1, gaps)
    assert all(gap in made.stdout for gap in gaps)
    monkeypatch.setenv("FCD_HOME", str(tmp_path / "new"))
    restored = fcd("restore", "b.zip", "--json")
    assert (restored.status, restored.json["gaps"]) == (0, gaps)
    assert "." * 50 in fcd("explain", "S1", "--feed", "f", "--json").stdout


@pytest.mark.parametrize("patterns", FILES, ids=" ".join)
def test_erasure_goes_on_and_keeps_nothing(wall, patterns):
    wall.add_feed(RULES)
    wall.publish(large("."))
    wall.explain("S1")
    gaps = damage(wall, patterns)
    done = erase(wall)
    assert (done.status, done.json["damaged"], alerted(wall)) == (0, gaps, gaps), done.stderr
    assert [each.removed for each in wall.delivered()] == [[{"id": "zebulon-1"}]]
    forget_acknowledged(wall.manager.database, wall.manager.store)
    assert places_of_the_mark(wall) == set()
    assert (erase(wall, "S1").json["revisions"], erase(wall, "nobody").status) == (1, 2)


def test_retention_goes_on(wall, clock):
    wall.add_feed(RULES, "--keep-payloads", "1d", "--keep-history", "1d")
    wall.publish(large("."))
    wall.explain("S1")
    gaps = damage(wall, ["history/*/*"])
    wall.publish(large("-"))
    wall.fcd("expire")
    damage(wall, ["plans/*"], is_gone=True)
    clock.advance(days=2)
    (done,) = wall.fcd("expire", "--json").json
    assert (done["payloads"], done["revisions"]) == (2, 3000)
    assert set(gaps) < set(alerted(wall))
    assert not (wall.fcd.folder / "home/blobs" / gaps[0]).exists()
