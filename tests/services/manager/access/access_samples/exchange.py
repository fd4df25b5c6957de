NAMES = {
    "application": "hush-provider",
    "vocabulary": "hush-words",
    "thing": "hush-thing",
    "term": "hush-term",
    "key": "hush",
    "text": "hush",
    "value": "hush-value",
    "identifier": "hush#1",
    "to": "hush-provider",
    "state": "inactive",
    "seconds": "0",
}
BODIES = {
    "send_request": lambda names: {"provider": names["application"]},
    "add_feed": lambda names: {
        "name": "mine",
        "source": names["application"],
        "destination": names["application"],
    },
    "add_application": lambda names: {"name": "mine", "vocabulary": names["vocabulary"]},
    "decline_request": {"reason": "no"},
    "reject": {"reason": "no"},
    "compare_rules": {"rules": []},
    "erase_record": lambda names: {"key": names["key"]},
    "fix_cases_always": {"all": {"where": {"n": "x"}}, "values": {"n": "1"}},
    "waive_cases": {"all": {}, "until": "1d", "reason": "no"},
    **{f"{verb}_cases": {"all": {}, "reason": "no"} for verb in ("fix", "discard", "recheck")},
}
PARAMETERS = {
    name: {"kind": "rejected"}
    for name in ("list_dead_letters", "retry_dead_letter", "dismiss_dead_letter")
}
MAKING = {"set_vocabulary", "add_version", "add_list_version"}
