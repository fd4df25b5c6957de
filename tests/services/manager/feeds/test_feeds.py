"""Who may add a feed or decide in it, and which feed a message takes."""

import pytest

from fcd.errors import FcdError, ForbiddenError
from fcd_manager.access import people
from fcd_manager.corrections.confirmation import confirm
from fcd_manager.feeds.feeds import NewFeed, add_feed
from fcd_runtime.callers import OPERATOR, Caller, Right

STRANGER = Caller("eve", "other", Right.STEWARD, "person")


def add(wall, caller, **organizations):
    with wall.manager.database.write() as session:
        add_feed(
            session, caller, NewFeed(name="f", source="app", destination="crm", **organizations)
        )


def test_a_feed_joins_applications_of_the_organizations_that_it_names(wall):
    with pytest.raises(ForbiddenError, match="one end of a feed must be your organization's"):
        add(wall, STRANGER, source_organization="default", destination_organization="default")
    with pytest.raises(FcdError, match="'app' belongs to 'default', not to 'other'"):
        add(wall, OPERATOR, source_organization="other")
    assert wall.fcd("feed", "list", "--json").json == []


def test_only_the_feeds_own_stewards_confirm_that_records_vanish(wall):
    wall.fcd("app", "add", "erp", "--organization", "other")
    wall.fcd("feed", "add", "f", "--from", "erp", "--to", "crm", "--snapshot")
    with pytest.raises(ForbiddenError, match="only the stewards of 'default' confirm"):
        confirm(wall.manager.logs, STRANGER, "f")


def test_nobody_acts_in_the_name_of_a_person_who_has_left(wall):
    wall.add_feed({"key": ["id"], "rules": [{"term": "n", "type": "integer"}]})
    wall.publish("id,n\nA,x\n")
    with wall.manager.database.write() as session:
        ann = people.NewPerson(name="ann", role="steward", password="a long enough password")
        people.add_person(session, OPERATOR, ann)
        people.change_person(session, OPERATOR, "ann", people.PersonSettings(is_active=False))
    assert "no longer active" in wall.case("fix", "A", "--set", "n=1", "--as", "ann").stderr
    assert wall.delivered() == []


def test_of_several_feeds_a_message_must_name_one(wall):
    for name in "fg":
        wall.add_feed(None, name=name)
    with pytest.raises(FcdError, match="several feeds from 'app' to 'crm'; name one of f, g"):
        wall.accept("a\n1\n", feed=None)
