"""A feed that cleans gives its receiver repaired values, and keeps what was sent."""

RULES = {
    "key": ["id"],
    "rules": [
        {"term": "id", "pattern": "S[0-9]+"},
        {"term": "land", "source": "iso3166-1", "fix": {"map": {"D": "DE"}}},
    ],
}


def values(rows, *terms):
    return [tuple(row[term] for term in terms) for row in rows]


def test_a_feed_cleans_only_when_it_is_asked_to(wall):
    wall.add_feed(RULES)
    sent = "id,land\nS1,D\nS2,France\nS3,Narnia\n"
    assert wall.publish(sent).passed == []
    wall.set_feed(None, "--clean")
    assert values(wall.publish(sent).passed, "id", "land") == [("S1", "DE"), ("S2", "FR")]
    assert wall.case("fix", "S3", "--set", "land=Italy", "--reason", "r").status == 0
    assert values(wall.released(), "id", "land") == [("S3", "IT")]
