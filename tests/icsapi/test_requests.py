"""A request, its answer, and the ways in which there is none."""

import pytest

import icsapi
from icsapi import MessageBuilder

RULES = {
    "rules": [
        {"term": "name", "required": True, "when": "country IN ('DE', 'ES')"},
        {"term": "country", "values": ["DE", "FR"]},
    ]
}


@pytest.mark.slow
def test_the_provider_is_asked_and_the_requester_answered_each_in_its_own_terms(erp, crm):
    where = "country IN ('DE', 'FR') OR name <> 'DE'"
    request_id = crm.client.request(
        erp.name, ["name", "country"], where, RULES, min_completeness=90
    )
    request = erp.client.receive(10)
    assert isinstance(request, icsapi.Request)
    assert (request.id, request.sender, request.terms) == (request_id, crm.name, ["Firma", "Land"])
    assert request.where == "Land IN ('Deutschland', 'Frankreich') OR Firma <> 'DE'"
    assert request.rules["rules"][0]["when"] == "Land IN ('Deutschland', 'ES')"
    assert request.rules["rules"][1]["values"] == ["Deutschland", "Frankreich"]

    records = [("Reiher", "Deutschland"), ("", "Deutschland"), ("", "Frankreich")]
    message_id = request.answer([{"Firma": name, "Land": country} for name, country in records])
    result = crm.client.receive(10)
    assert (result.id, result.request_id) == (message_id, request_id)
    assert repr(result) == f"<Result {message_id} from {erp.name}: 1 passed, 2 quarantined>"
    assert result.passed.select("name", "country").rows() == [("Reiher", "DE")]
    assert result.quarantined.select("dq_completeness", "dq_findings").rows() == [
        (20, "name.required"),
        (50, ""),
    ]
    request.extend(0)
    assert erp.client.receive(0) is None  # answering acknowledged it


def test_what_was_not_asked_for_is_left_out(erp, crm):
    crm.client.request(erp.name, ["name"], "country = 'DE'")
    records = [("Reiher", "Deutschland", "DE1"), ("Héron", "Frankreich", "FR2")]
    erp.client.receive(10).answer([{"Firma": a, "Land": b, "UStId": c} for a, b, c in records])
    result = crm.client.receive(10)
    assert result.passed.select("^[^d].*$").to_dicts() == [{"name": "Reiher"}]
    assert result.report["left_out"] == {"records": 1, "terms": 2}


def test_a_request_is_answered_once(erp, crm):
    crm.client.request(erp.name, ["name"])
    request = erp.client.receive(10)
    assert request.answer([{"Firma": "a"}]) == request.answer([{"Firma": "a"}])
    with pytest.raises(icsapi.Refused, match="already answered"):
        erp.client.publish([{"Firma": "b"}], request_id=request.id)
    with pytest.raises(icsapi.Refused, match="already answered"):
        request.decline("too late")


def test_a_refused_answer_leaves_the_request_open(erp, crm):
    crm.client.request(erp.name, ["name"])
    request = erp.client.receive(10)
    with pytest.raises(icsapi.Refused, match="'Firma' and 'Firmenname'"):
        request.answer([{"Firma": "a", "Firmenname": "b"}])
    request.answer([{"Firma": "a"}])
    assert crm.client.receive(10).passed.height == 1


def test_a_declined_request_is_a_result_without_records(erp, crm):
    request_id = crm.client.request(erp.name, ["name"], id="once")
    assert crm.client.request(erp.name, ["name"], id="once") == request_id
    erp.client.receive(10).decline("closed for stocktaking")
    result = crm.client.receive(10)
    assert result.request_id == request_id
    assert "closed for stocktaking" in repr(result)
    with pytest.raises(icsapi.Refused, match="closed for stocktaking"):
        _ = result.passed
    result.ack()


@pytest.mark.slow
def test_a_request_expires(erp, crm):
    request_id = crm.client.request(erp.name, ["name"], expires_in=0.2)
    assert "expired" in crm.client.receive(10).error
    assert erp.client.receive(0) is None
    with pytest.raises(icsapi.Refused, match="already expired"):
        erp.client.publish([{"Firma": "a"}], request_id=request_id)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"where": "name IN (SELECT 1)"}, "no subquery"),
        ({"rules": {"rules": [{"term": "a", "pattern": "(?=a)"}]}}, "look-around"),
        ({"rules": {"rules": [{"term": "a", "source": "nowhere"}]}}, "unknown list"),
    ],
)
def test_a_faulty_request_is_refused_at_once(erp, crm, options, says):
    with pytest.raises(icsapi.Refused, match=says):
        crm.client.request(erp.name, ["name"], **options)


def test_the_papers_primitives(erp, crm):
    asking = MessageBuilder().set_destination(erp.name).configure_evaluation(100, 80)
    asking.set_condition("name <> 'x'")
    crm.client.send(asking.add_term("id").add_term("name").add_term_required("id"))
    request = erp.client.receive(10)
    assert request.where == "Firma <> 'x'"
    assert repr(request) == f"<Request {request.id} from {crm.name}: Nummer, Firma>"
    assert (request.terms, request.min_completeness) == (["Nummer", "Firma"], 80)

    answer = MessageBuilder().configure_organization("Reiher AG").set_request(request.id)
    for number in ("1", None):
        answer.add_term_and_value("Nummer", number).add_term_and_value("Firma", "Reiher")
    erp.client.send(answer)
    result = crm.client.receive(10)
    assert (result.passed["id"].to_list(), result.quarantined.height) == (["1"], 1)
    assert [event["event_type"] for event in result.provenance] == ["create", "encode", "decode"]


def test_a_requester_checks_what_the_feed_derives_even_if_the_feed_came_later(server, erp, crm):
    crm.client.request(
        erp.name, rules={"rules": [{"term": "code", "required": True, "values": ["a1"]}]}
    )
    server.feed(erp, crm, {"derive": {"code": "Firma || '1'"}})
    erp.client.receive(10).answer([{"Firma": "a"}, {"Firma": "b"}])
    result = crm.client.receive(10)
    assert result.passed["code"].to_list() == ["a1"]
    assert result.quarantined["dq_findings"].to_list() == ["code.values"]


def test_a_request_asks_for_every_value_that_means_the_same(server, erp, crm):
    for own in ("Schweiz", "Suisse"):
        server.command("dictionary", "map", "erp", "Land", own, "CH")
    rules = {"rules": [{"term": "country", "values": ["CH"], "when": "'CH' <> country"}]}
    crm.client.request(erp.name, where="country = 'CH'", rules=rules)
    request = erp.client.receive(10)
    assert request.where == "Land IN ('Schweiz', 'Suisse')"
    (rule,) = request.rules["rules"]
    assert (rule["values"], rule["when"]) == (
        ["Schweiz", "Suisse"],
        "NOT (Land IN ('Schweiz', 'Suisse'))",
    )
