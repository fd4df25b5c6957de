"""The protocol as XML over plain HTTP, as curl would speak it."""

import gzip

import pytest

from tests.support.messages import NAMES, valid_tree

XML = {"content-type": "application/xml", "accept": "application/xml"}


def message(kind, head="", body="", inside_head=""):
    return (
        f'<md xmlns="urn:fcd:md:1"><head {head}><type-message type="FCD.{kind}"/>{inside_head}'
        f"</head>{body}</md>"
    )


def found(response, path):
    return valid_tree(response.content).xpath(path, namespaces=NAMES)


def send(app, content, **parameters):
    return app.http.post("/messages", content=content, headers=XML, params=parameters)


def take(app):
    return app.http.post("/inbox/next", params={"wait": 10}, headers=XML)


@pytest.mark.parametrize("kind", ["MEASURE130", "MEASURE140"])
def test_from_req1_2_to_res(erp, crm, kind):
    rules = (
        '<data-quality-rules><measure130><set term="country" source="iso3166-1"/></measure130>'
        '<measure140><set term="name" dqproperty="required"/></measure140></data-quality-rules>'
    )
    query = "<query><term>name</term><term>country</term></query>"
    least = '<measure140 required140="true" requiredlevelthreshold140="80"/>'
    receipt = send(crm, message("REQ1_2", f'destination="{erp.name}"', query + rules, least))
    assert receipt.status_code == 202
    (request_id,) = found(receipt, "m:receipt/@message-id")

    request = take(erp)
    assert found(request, "m:head/m:type-message/@type") == ["FCD.REQ2_2"]
    assert found(request, "m:head/@id | m:head/@origin") == [request_id, crm.name]
    assert found(request, "m:query/m:term/text()") == ["Firma", "Land"]
    assert found(request, "//m:set/@term") == ["Land", "Firma"]
    assert found(request, "//@requiredlevelthreshold140") == ["80"]

    data = "<data><Firma>Reiher</Firma><Land>Deutschland</Land></data><data><Land>X</Land></data>"
    weight = least.replace("80", "70")
    send(erp, message(kind, f'correlation-id="{request_id}" origin="someone-else"', data, weight))
    res = take(crm)
    assert found(res, "m:head/m:type-message/@type") == ["FCD.RES"]
    assert found(res, "m:head/@correlation-id | m:head/@origin") == [request_id, erp.name]
    assert found(res, "m:data[1]//@property-ref") == ["name", "country"]
    assert found(res, "m:data[1]//@value-ref") == ["Reiher", "DE"]
    assert found(res, "m:data/@verdict") == ["passed", "quarantined"]
    assert found(res, "m:data/m:dq-lvl/text()") == ["100%", "100%", "30%", "0%"]
    assert found(res, "m:data[2]/m:finding/@reason")[1] == "name is missing"
    assert found(res, "m:data-quality-rules/@role") == ["provider", "requester"]
    assert len(found(res, "m:accuracy-event | m:completeness-event")) == 2
    assert found(res, "m:head/@id") == [res.headers["fcd-item"]]
    assert crm.http.post(f"/inbox/{res.headers['fcd-item']}/ack").status_code == 204


def test_a_forwarded_res_shows_its_whole_path(server, erp, crm):
    last = server.app("--vocabulary", "erp")
    erp.client.publish([{"Land": "Frankreich"}], to=crm.name)
    send(crm, take(crm).content, to=last.name)
    res = take(last)
    assert found(res, "m:data//@value-ref") == ["Frankreich"]
    events = [
        tuple(
            event.get(name)
            for name in ("event-type", "organization-ref", "person-ref", "person-destination")
        )
        for event in found(res, "m:provenance/*")
    ]
    assert events == [
        ("encode", "default", erp.name, crm.name),
        ("decode", "default", erp.name, crm.name),
        ("encode", "default", crm.name, last.name),
        ("decode", "default", crm.name, last.name),
    ]


@pytest.mark.slow
def test_a_python_program_passes_provenance_on(erp, crm):
    erp.client.publish([{"Firma": "a"}], to=crm.name)
    first = crm.client.receive(10)
    crm.client.publish(first.passed, to=erp.name, provenance=first.provenance)
    second = erp.client.receive(10)
    assert (second.provenance[:2], len(second.provenance)) == (first.provenance, 4)


def test_an_error_message_declines_and_the_requester_gets_one(erp, crm):
    request_id = crm.client.request(erp.name, ["name"])
    send(
        erp, message("ERROR", f'correlation-id="{request_id}"', '<error code="x">not today</error>')
    )
    reply = take(crm)
    assert found(reply, "m:head/@correlation-id | m:error/@code") == [request_id, "declined"]
    assert "not today" in found(reply, "m:error/text()")[0]


def test_the_heads_id_makes_sending_again_harmless_however_it_is_packed(server, erp, crm):
    content = message(
        "MEASURE140", f'id="7" destination="{crm.name}"', "<data><Firma>a</Firma></data>"
    )
    packed = erp.http.post(
        "/messages",
        content=gzip.compress(content.encode()),
        headers=XML | {"content-encoding": "gzip"},
    )
    assert packed.content == send(erp, content).content
    assert found(packed, "m:head/@correlation-id") == ["7"]
    path = server.write(".xml", content.replace('id="7"', 'id="8"'))
    assert erp.client.publish(path) == erp.client.publish(path)


def test_a_refusal_is_an_error_message_for_a_caller_who_asks_for_xml(erp):
    reply = send(erp, message("MEASURE140", 'destination="nobody"'))
    assert (reply.status_code, found(reply, "m:error/@code")) == (404, ["not-found"])


def test_a_sender_fetches_its_own_result_and_no_file_that_it_lacks(erp, crm):
    sent = erp.client.publish([{"Firma": "Reiher"}], to=crm.name)
    result = erp.http.get(f"/messages/{sent}/result", params={"wait": 10}, headers=XML)
    assert found(result, "m:data//@property-ref | m:data//@value-ref") == ["Firma", "Reiher"]
    unknown = erp.http.get(f"/messages/{sent}/files/pased.csv")
    assert (unknown.status_code, "nearest is 'passed.csv'" in unknown.text) == (404, True)
    crm.client.receive(10).ack()
    assert crm.http.post(f"/inbox/{sent}/reject", json={"reason": "late"}).status_code == 409


def test_a_request_is_listed_for_its_requester_and_answered_to_no_other(erp, crm):
    asked = crm.http.post("/requests", json={"provider": erp.name, "terms": ["name"]}).json()["id"]

    def listed(app, **query):
        items = app.http.get("/requests", params=query).json()["items"]
        return [(each["id"], each["provider"], each["state"]) for each in items]

    assert (listed(crm), listed(erp)) == ([(asked, erp.name, "open")], [])
    assert erp.http.get(f"/inbox/{asked}/files/passed.csv").status_code == 409
    astray = send(erp, message("MEASURE140", f'correlation-id="{asked}"'), to=erp.name)
    assert f"the request came from '{crm.name}'" in astray.text
    erp.http.post(f"/requests/{asked}/decline", json={"reason": "no"})
    assert (listed(crm, state="open"), len(listed(crm, state="declined"))) == ([], 1)
