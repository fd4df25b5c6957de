"""Several parties' rule sets on one table."""

from tests.support.scoring import score

RECORDS = [{"id": "1", "vat": "n/a", "fax": ""}, {"id": "2", "vat": "DE1", "fax": "5"}]
VAT_REQUIRED = {"rules": [{"term": "vat", "required": True}]}


def test_a_providers_missing_list_cannot_hide_a_value_from_the_feed():
    feed = {"rules": [{"term": "vat", "pattern": r"DE\d"}]}
    provider = {"missing": ["n/a"], "accuracy": {"threshold": 0}, **feed}
    scored = score(RECORDS, feed, provider)
    assert scored.column("passed") == [False, True]
    assert [check["id"] for check in scored.report["checks"]] == [
        "vat.pattern",
        "provider:vat.pattern",
    ]
    assert [each["passed"] for each in scored.report["rules"]] == [1, 2]


def test_padding_with_easy_checks_does_not_lift_a_record_over_anothers_threshold():
    feed = {"accuracy": {"threshold": 50}, "rules": [{"term": "vat", "pattern": r"DE\d"}]}
    scored = score(RECORDS, feed, {"rules": [{"term": "id", "max_length": 9}]})
    assert scored.column("dq_accuracy") == [50, 100]
    assert scored.column("passed") == [False, True]


def test_identical_checks_are_reported_once():
    rules = {"missing": ["n/a"], "rules": [{"term": "vat", "required": True, "unique": True}]}
    scored = score(RECORDS, rules, rules, rules)
    assert [check["id"] for check in scored.report["checks"]] == ["vat.required", "vat.unique"]
    assert scored.column("dq_findings") == ["vat.required", ""]


def test_the_levels_shown_take_the_first_partys_weight_and_everyones_checks():
    requester = {"completeness": {"weight": 10}, **VAT_REQUIRED}
    provider = {"completeness": {"weight": 60}, "rules": []}
    assert score(RECORDS, None, provider, requester).column("dq_completeness") == [80, 100]
    assert score(RECORDS, None, None, requester).column("dq_completeness") == [55, 100]


def test_a_requests_least_level_applies_to_the_level_shown_and_is_explained():
    scored = score(RECORDS, VAT_REQUIRED, min_completeness=95)
    assert scored.column("passed") == [False, True]
    assert [finding["check"] for finding in scored.findings] == ["completeness.threshold"]


def test_a_dataset_limit_counts_only_its_own_partys_failures():
    strict = {"rules": [{"term": "fax", "required": True}]}
    limit = {"dataset": {"max_quarantined": "0"}}
    assert score(RECORDS, limit, strict).column("passed") == [False, True]
    assert score(RECORDS, {}, strict | limit).column("passed") == [False, False]


def test_each_party_derives_for_itself():
    feed = {"derive": {"code": "'F' || id"}, "rules": [{"term": "code", "values": ["F1"]}]}
    scored = score(RECORDS, feed, {"derive": {"code": "'F1'"}})
    assert scored.column("passed") == [True, False]
    assert (scored.column("code"), scored.column("provider:code")) == (["F1", "F2"], ["F1", "F1"])
