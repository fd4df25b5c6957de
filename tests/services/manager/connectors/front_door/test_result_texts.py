"""A result that is written from a template has the text that it would have without one."""

from sqlmodel import select

from fcd_manager.connectors.front_door import result_texts
from fcd_manager.corrections import redelivery
from fcd_manager.delivery.party_results import PartyResult
from fcd_manager.feeds.tables import StoredMessage
from fcd_manager.results.stored_results import ResultSide
from fcd_runtime.callers import OPERATOR


def messages_of(wall):
    with wall.manager.database.read() as session:
        return session.exec(select(StoredMessage).order_by(StoredMessage.sequence)).all()


def texts_of(wall, messages):
    database, store = wall.manager.database, wall.manager.store
    results = [PartyResult(database, store, each, ResultSide.RECEIVER) for each in messages]
    texts = result_texts.ResultTexts(results[0].party_layout, store.payloads)
    return list(map(dict(texts.of(results)).get, results))


def test_a_result_that_is_delivered_again_shares_no_template(wall, monkeypatch):
    wall.add_feed({"rules": [{"term": "n", "required": True}]})
    wall.publish([{"n": "100%"}])
    redelivery.restate(wall.manager.logs, OPERATOR, messages_of(wall)[0])
    wall.publish([{"n": "2"}])
    messages = messages_of(wall)
    forwards, backwards = texts_of(wall, messages), texts_of(wall, messages[1:])
    monkeypatch.setattr(result_texts, "_fits_a_template", lambda _result: False)
    assert [b'revision="true"' in each for each in forwards] == [False, True, False]
    assert forwards == texts_of(wall, messages)
    assert backwards == forwards[1:]
