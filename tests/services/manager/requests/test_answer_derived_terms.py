"""A derived term reaches a requester without the terms that it is made of."""

import pytest

from tests.support.answers import terms_of


@pytest.mark.slow
def test_derived_terms_come_without_their_sources(plain):
    derive = {"code": "upper(secret_a)", "total": "secret_b * 2", "short": "substr(name, 1, 1)"}
    rules = [{"term": "total", "check": "total > budget"}, {"term": "code", "pattern": "X"}]
    plain.feed({"key": ["code"], "sensitive": ["secret_b"], "derive": derive, "rules": rules})
    plain.ask(["name", "total", "budget", "short", "theirs"])
    result = plain.answer(
        "name,secret_a,secret_b,budget\nab,k1,5,9\ncd,k2,0.617,2\n",
        rules={"derive": {"theirs": "secret_a || '!'", "unasked": "name"}},
    )
    assert terms_of(result.passed).to_dicts() == [
        {"name": "ab", "budget": "9", "code": "K1", "total": "10", "theirs": "k1!", "short": "a"}
    ]
    (example,) = result.report["checks"][0]["examples"]
    assert (example["key"], example["value"]) == ("K2", "***")
    assert result.report["completeness"] == 100
    assert "secret_" not in plain.all_that_is_received()


@pytest.mark.slow
def test_a_derived_term_keeps_its_type_and_its_repeats(plain):
    derive = {"loud": "upper(tags)", "day": "CAST(seen AS DATE)"}
    rules = [{"term": "day", "max_age": "3d"}, {"term": "loud", "values": ["A"]}]
    plain.feed({"key": ["id", "site"], "derive": derive, "rules": rules})
    plain.ask(["loud", "day"], "seen < CURRENT_DATE")
    result = plain.answer([{"id": "1", "tags": ["a", "b"], "seen": "2020-01-01"}])
    assert terms_of(result.quarantined).to_dicts() == [
        {"id": "1", "loud": ["A", "B"], "day": "2020-01-01"}
    ]
    assert result.quarantined["dq_findings"].to_list() == ["day.max_age; loud.values"]
    assert (result.report["condition_tested"], result.report["warnings"]) == (True, [])


@pytest.mark.slow
def test_a_derived_term_keeps_its_name_and_its_values_in_each_vocabulary(translated):
    derive = {"country": "substr(vat, 1, 2)"}
    rules = [{"term": "country", "values": ["DE"]}]
    translated.feed({"vocabulary": "crm", "derive": derive, "rules": rules})
    result = translated.ask(["country"]).answer("UStId\nDE1\nFR2\n")
    assert terms_of(result.passed).to_dicts() == [{"country": "DE"}]
    assert result.quarantined["country"].to_list() == ["FR"]
