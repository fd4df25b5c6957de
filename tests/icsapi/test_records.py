"""What the client takes for records."""

import os
import uuid

import pandas as pd
import polars as pl
import pytest

from icsapi import Error, MessageBuilder


@pytest.fixture
def _own_clients():
    """These tests need no server."""


def arrived(wall, records):
    wall.client("app").publish(records, to="crm")
    (row,) = wall.released()
    return {name: value for name, value in row.items() if not name.startswith("dq_")}


@pytest.mark.slow
def test_an_integer_that_pandas_has_made_a_float_arrives_as_an_integer(wall):
    assert arrived(wall, [{"n": 7.0, "price": 7.5}]) == {"n": "7", "price": "7.5"}


def test_a_uuid_in_a_frame_arrives_as_its_text(wall):
    key = uuid.uuid4()
    assert arrived(wall, pd.DataFrame({"id": [key], "n": [1]})) == {"id": str(key), "n": "1"}


def test_what_cannot_be_sent_is_refused_with_its_cause(wall):
    os.mkfifo("pipe")
    circle = {}
    circle["a"] = circle
    for records, says in [
        ("pipe", "a pipe cannot be sent again"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "two columns of the frame have one name"),
        (pl.LazyFrame({"a": [1]}).select("b"), "the table cannot be sent"),
        ([circle], "the records cannot be sent"),
    ]:
        with pytest.raises(Error, match=says):
            wall.client("app").publish(records, to="crm")
    both = MessageBuilder().set_destination("crm").add_term("a").add_term_and_value("a", 1)
    with pytest.raises(Error, match="not both"):
        wall.client("app").send(both)
    assert wall.delivered() == []
