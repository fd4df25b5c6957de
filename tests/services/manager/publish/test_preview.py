"""A preview says what a snapshot would make of the records that it lacks."""

import pytest

from fcd.readers.source import Source
from fcd_manager.publish.preview import preview
from fcd_manager.submissions.submission import Submission
from tests.support.cranked import APP


def night(records):
    return "id\n" + "".join(f"S{number}\n" for number in range(records))


@pytest.mark.parametrize(
    ("key", "held_back"), [(["id"], "they would stay"), ([], "none of it would be delivered")]
)
def test_a_snapshot_may_lack_a_fifth_of_the_records(wall, key, held_back):
    def vanishing(records):
        submission = Submission(Source("in.csv", night(records).encode()), to="crm", feed="f")
        return preview(wall.manager.logs, APP, submission).vanishing

    wall.add_feed({"key": key}, "--snapshot")
    assert vanishing(1) is None
    wall.publish(night(10))
    assert vanishing(10) is None
    assert vanishing(8) == "this snapshot lacks 2 of the feed's 10 records, which crm would drop"
    assert vanishing(7).endswith(f"the limit is 20%, so {held_back} until a steward confirms")
