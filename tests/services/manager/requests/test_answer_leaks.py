"""Nothing that was not asked for reaches a requester by another way."""

import pytest

from tests.support.answers import terms_of
from tests.support.quarantine import IBAN, WRONG_IBAN


@pytest.mark.slow
def test_a_requesters_rules_apply_but_ask_for_nothing_more(plain):
    plain.feed({"key": ["id"]})
    rules = {
        "key": ["iban"],
        "derive": {"copy": "iban", "loud": "upper(name)", "louder": "loud || '!'"},
        "rules": [
            {"term": "iban", "pattern": "x"},
            {"term": "louder", "pattern": "A!"},
            {"term": "id", "pattern": "S.*"},
        ],
    }
    plain.ask(["name", "copy"], rules=rules)
    result = plain.answer("id,name,iban\nS1,a,SECRET\nS2,b,SECRET\n3,a,SECRET\n")
    assert terms_of(result.passed).rows() == [("S1", "a", "A", "A!")]
    assert result.quarantined["dq_findings"].to_list() == ["louder.pattern", "id.pattern"]
    assert [each["id"] for each in result.report["not_run"]] == ["iban.pattern"]
    assert "SECRET" not in plain.all_that_is_received()


@pytest.mark.slow
def test_a_misshapen_row_leaks_no_shifted_cell(plain):
    rows = ["a,SECRET,Ulm,DE", "b,Inc,SECRET,Bonn,DE", "SECRET,SECRET,SECRET,SECRET,SECRET"]
    sound = [f"c{n},SECRET,SECRET,FR" for n in range(9)]
    plain.ask(["name", "city"], "name <> 'SECRET' AND country <> 'FR'")
    result = plain.answer("\n".join(["name,iban,city,country", *rows, *sound, ""]))
    assert terms_of(result.passed).rows() == [("a", "Ulm")]
    assert result.quarantined.select("name", "city", "dq_findings").rows() == [
        ("b", None, "record.shape"),
        (None, None, "record.shape"),
    ]
    assert "SECRET" not in plain.all_that_is_received() + plain.all_that_is_stored()


@pytest.mark.slow
def test_the_pieces_of_a_cut_record_are_held_and_leak_no_cell(plain):
    plain.ask(["id", "city"])
    result = plain.answer("id,note,city\nV1,x,Ulm\nV2,call\nSECRET,Bonn\nTotal records: 2\n")
    assert terms_of(result.passed).rows() == [("V1", "Ulm")]
    held = result.quarantined.select("dq_findings", "dq_surplus").rows()
    assert held == [("record.shape", '["(cut)"]')] * 2
    assert result.report["reading"]["skipped"] == [{"row": 5, "kind": "footer"}]
    assert "SECRET" not in plain.all_that_is_received() + plain.all_that_is_stored()


def test_the_readers_warnings_reach_only_the_sender(plain):
    plain.ask(["name"]).answer("name,dq_findings,iban\na,,1\n")
    assert "dq_findings" in plain.senders_report["warnings"][0]
    assert (
        plain.requester.http.get(f"/inbox/{plain.id}").json()["result"]["report"]["warnings"] == []
    )


@pytest.mark.slow
def test_a_stewards_fix_adds_only_a_term_that_was_asked_for(server, plain):
    rules = [{"term": term, "required": True} for term in ("iban", "city")]
    feed = plain.feed({"key": ["id"], "rules": rules})
    plain.provider.client.publish([{"id": "S1", "name": "a"}], to=plain.requester.name)
    plain.requester.client.receive(10).ack()
    server.command("case", "fix", "S1", "--set", "iban=SECRET", "--set", "city=Ulm", "--feed", feed)
    plain.requester.client.receive(10).ack()

    result = plain.ask(["name", "city"]).answer([{"id": "S1", "name": "a"}])
    assert terms_of(result.passed).to_dicts() == [{"id": "S1", "name": "a", "city": "Ulm"}]
    assert "SECRET" not in plain.all_that_is_received() + plain.all_that_is_stored()


@pytest.mark.parametrize("padding", ["", ","])
@pytest.mark.slow
def test_a_sensitive_value_that_has_slipped_does_not_reach_the_requester(plain, padding):
    rules = [{"term": "country", "values": ["DE"]}, {"term": "iban", "format": "iban"}]
    plain.feed({"sensitive": ["iban"], "rules": rules})
    rows = [f"a,DE,Ulm,{IBAN}", "b,DE,Bonn,", f"c,DE,{IBAN}{padding}", f"d,{WRONG_IBAN},,"]
    rows += [f"e,Ulm,{WRONG_IBAN}{padding}", "f,Germany,Kiel,"]
    plain.ask(["name", "country", "city"])
    result = plain.answer("\n".join(["name,country,city,iban", *rows, ""]))
    assert terms_of(result.passed).rows() == [
        ("a", "DE", "Ulm"),
        ("b", "DE", "Bonn"),
        ("c", "DE", None),
    ]
    assert terms_of(result.quarantined).rows() == [
        ("d", "*" * len(WRONG_IBAN), None),
        ("e", "Ulm", None),
        ("f", "Germany", "Kiel"),
    ]
    assert IBAN[:12] not in plain.all_that_is_received() + plain.all_that_is_stored()


def test_an_address_beside_an_empty_sensitive_one_is_delivered(plain):
    plain.feed({"sensitive": ["private"], "rules": [{"term": "private", "format": "email"}]})
    result = plain.ask(["work"]).answer("name,work,private\na,a@example.org,\n")
    assert result.passed["work"].to_list() == ["a@example.org"]
