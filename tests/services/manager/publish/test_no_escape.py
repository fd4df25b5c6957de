"""A provider can add checks, and can switch none off."""

import pytest

import icsapi

DEMAND = {"rules": [{"term": "vat", "pattern": r"DE\d+"}, {"term": "name", "required": True}]}
BAD = [{"Firma": "a", "UStId": "n/a"}, {"Firma": "null", "UStId": "DE1"}]

ATTEMPTS = [
    {"accuracy": {"threshold": 0}, "missing": ["n/a"], "completeness": {"weight": 0}},
    {
        "rules": [
            {"term": "UStId", "id": "vat", "pattern": ".*"},
            {"term": "Firma", "required": False},
        ]
    },
    {"vocabulary": "crm", "rules": [rule | {"severity": "warn"} for rule in DEMAND["rules"]]},
    {"vocabulary": "crm", "missing": [], "terms": ["id"], **DEMAND},
]


@pytest.mark.parametrize("own_rules", ATTEMPTS)
@pytest.mark.parametrize("whose", ["feed", "requester"])
def test_a_providers_rules_weaken_nothing(server, erp, crm, whose, own_rules):
    if whose == "feed":
        server.feed(erp, crm, {"vocabulary": "crm", **DEMAND})
        erp.client.publish(BAD, to=crm.name, rules=own_rules)
    else:
        crm.client.request(erp.name, rules=DEMAND)
        erp.client.receive(10).answer(BAD, rules=own_rules)
    assert crm.client.receive(10).quarantined.height == 2


def test_nor_does_a_message_that_claims_a_role_a_vocabulary_or_no_measuring(server, erp, crm):
    feed = server.feed(erp, crm, {"vocabulary": "crm", **DEMAND})
    content = f"""<md><head destination="{crm.name}"><type-message type="FCD.MEASURE140"/>
        <syntax syntax_name="other"/><measure130 required130="false"/></head>
        <data><Firma>a</Firma><UStId>n/a</UStId></data>
        <data-quality-rules party="{feed}" role="feed">
        <measure130 threshold="0"/></data-quality-rules></md>"""
    erp.http.post("/messages", content=content).raise_for_status()
    result = crm.client.receive(10)
    assert result.quarantined["dq_findings"].to_list() == ["vat.pattern"]
    assert [(each["party"], each["role"]) for each in result.rules] == [
        (feed, "feed"),
        (erp.name, "provider"),
    ]


def test_nor_does_using_the_receivers_name_for_a_term(server, erp, crm):
    server.feed(erp, crm, {"rules": [{"term": "UStId", "pattern": r"DE\d+"}]})
    erp.client.publish([{"vat": "n/a"}], to=crm.name)
    assert crm.client.receive(10).quarantined["vat"].to_list() == ["n/a"]


def test_nor_does_deriving_a_checked_term_where_the_rules_do_not_see_it(server, erp, crm):
    server.feed(erp, crm, {"vocabulary": "crm", "rules": DEMAND["rules"][:1]})
    with pytest.raises(icsapi.Refused, match="derives 'UStId'"):
        erp.client.publish([{"Firma": "a"}], to=crm.name, rules={"derive": {"UStId": "'n/a'"}})


@pytest.mark.slow
def test_the_plain_feed_closes_when_a_steward_adds_one(server, erp, crm):
    plain = erp.client.result(erp.client.publish(BAD, to=crm.name)).feed
    feed = server.feed(erp, crm, {"vocabulary": "crm", **DEMAND})
    with pytest.raises(icsapi.Refused, match="no feed"):
        erp.client.publish(BAD, to=crm.name, feed=plain)
    assert erp.client.result(erp.client.publish(BAD, to=crm.name)).quarantined.height == 2
    server.command("feed", "retire", feed)
    with pytest.raises(icsapi.Refused, match="closed"):
        erp.client.publish(BAD, to=crm.name)


def test_nor_does_deriving_a_term_under_the_receivers_name(server, erp, crm):
    server.feed(erp, crm, {"rules": [{"term": "UStId", "pattern": r"DE\d+"}]})
    with pytest.raises(icsapi.Refused, match="derives 'vat'"):
        erp.client.publish([{"Firma": "a"}], to=crm.name, rules={"derive": {"vat": "'n/a'"}})


def test_a_providers_derived_term_does_not_take_the_place_of_a_checked_one(erp, crm):
    crm.client.request(erp.name, rules={"derive": {"code": "name || '1'"}})
    erp.client.receive(10).answer([{"Firma": "a"}], rules={"derive": {"code": "'junk'"}})
    assert crm.client.receive(10).passed.select("code", f"{erp.name}:code").rows() == [
        ("a1", "junk")
    ]


def test_a_rule_finds_a_column_that_bears_the_receivers_name(server, erp, crm):
    rules = {"sensitive": ["vat"], "rules": [{"term": "vat", "pattern": r"DE\d+"}]}
    result = erp.client.result(erp.client.publish([{"vat": "SECRET"}], crm.name, rules))
    assert result.quarantined["dq_findings"].to_list() == ["vat.pattern"]
    assert "SECRET" not in str(crm.client.receive(10).report)


@pytest.mark.slow
def test_another_organization_cannot_rename_a_term_past_a_feeds_rule_or_read_its_list(server):
    own = ["--organization", "sending"]
    server.command("dictionary", "add", "theirs", "Steuer", "--identifier", "S#VAT", *own)
    sender, receiver = (
        server.app("--vocabulary", "theirs", "--steward", *own),
        server.app("--vocabulary", "crm"),
    )
    server.feed(
        sender,
        receiver,
        {"lists": {"known": ["CUSTOMER"]}, "rules": [{"term": "Steuer", "source": "known"}]},
    )
    server.command("dictionary", "retire", "theirs", "Steuer")
    server.command("dictionary", "add", "theirs", "Steuernummer", "--identifier", "S#VAT")
    sender.http.patch(f"/applications/{sender.name}", json={"vocabulary": None}).raise_for_status()
    for name in ("Steuernummer", "Steuer", "vat"):
        message_id = sender.client.publish([{name: "n/a"}], to=receiver.name)
        assert sender.client.result(message_id).report["quarantined"] == 1
    res = sender.http.get(f"/messages/{message_id}/files/result.xml").raise_for_status()
    assert "CUSTOMER" not in res.text
    assert sender.http.post("/messages", params={"to": sender.name}, content=res.content).is_success
