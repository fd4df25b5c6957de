"""What holds of any cleaning, on random records."""

import random

import pytest

from fcd.lexicon import Lexicon
from fcd.rules.model import Party, Role
from fcd.scoring.plan import Plan
from tests.support.cleaning import Cleaned
from tests.support.quick import seeds
from tests.support.scoring import Scored, cut, read, rules_of, table_of

RULES = r"""
key: [id]
rules:
  - {term: id, pattern: 'S\d+'}
  - {term: zip, pattern: '\d{5}', fix: {pad: 5, when: "land = 'DE'"}}
  - {term: land, required: true, source: iso3166-1, fix: [{map: {D: DE}}]}
  - {term: state, required: true, when: "land = 'US'", fix: {default: NY}}
  - {term: price, type: number, max: 100, fix: {replace: ' ?EUR', with: ''}}
  - {term: day, type: date}
  - {term: odd, fix: {replace: '^x', with: ''}}
"""
POOLS = {
    "zip": ["1234", "12 345", "abcde", "12345", None],
    "land": ["D", "germany", "US", "usa", "n/a", "ZZ", None],
    "state": ["CA", " ", "NULL", None],
    "price": ["1,5 EUR", "1.234", "2.000,00", "-", "7"],
    "day": ["1.2.2020", "1/2/2020", "2020-02-01", "soon", None],
    "odd": ["xa", "xxa", "a"],
}


def records_of(seed, count):
    chance = random.Random(seed)
    return [
        {"id": chance.choice(["s", "S", "S-"]) + str(chance.randrange(count))}
        | {name: chance.choice(pool) for name, pool in POOLS.items()}
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", seeds(5))
def test_cleaning_equals_checking_the_cleaned_records_and_tells_each_change(seed):
    records = records_of(seed, 60)
    done, plain = Cleaned(records, RULES), Plan.of([Party("r", Role.FEED, rules_of(RULES))])
    sent, after = (Scored(table_of(each), plain).report for each in (records, done.rows))
    assert Cleaned(done.rows, RULES).changes == []
    differing = [
        (number, name, old[name], new[name])
        for number, (old, new) in enumerate(zip(records, done.rows, strict=True), 1)
        for name in old
        if old[name] != new[name]
    ]
    assert [(c["record"], c["column"], c["before"], c["after"]) for c in done.changes] == differing
    cleaning = done.report["cleaning"]
    assert sum(cleaning["changes"].values()) == len(differing)
    assert cleaning["records"] == len({number for number, *_ in differing})
    for level in ("accuracy", "completeness"):
        assert cleaning[f"{level}_as_sent"] == pytest.approx(sent[level])
        assert done.report[level] == after[level]
    failed = {check["id"]: check["failed"] for check in done.report["checks"]}
    assert [check["failed"] for check in after["checks"]] == [
        failed[c["id"]] for c in after["checks"]
    ]


@pytest.mark.slow
def test_the_size_of_a_batch_makes_no_difference():
    records = records_of(0, 2400)
    pieces = table_of(records)
    cut(pieces, [1, 20, 1000])
    assert Cleaned(pieces, RULES).changes == Cleaned(records, RULES).changes


def test_a_misshapen_row_is_left_alone():
    table = read("a,b\nde,x\nfr,y,z\nit,x\n")
    assert Cleaned(table, "rules: [{term: a, source: iso3166-1}]").column("a") == ["DE", "fr", "IT"]


def test_sensitive_values_are_masked_in_the_changes():
    records = [{"id": "1", "iban": "de89 3704 0044 0532 0130 00"}, {"id": "2", "iban": "n/a"}]
    done = Cleaned(records, "{sensitive: [iban], rules: [{term: iban, format: iban}]}")
    assert [(c["before"], c["after"]) for c in done.changes] == [("***", "***"), ("***", None)]


def test_a_repair_is_written_in_the_senders_vocabulary():
    def lexicon(name, term, values):
        return Lexicon(
            name, 1, concepts={term.lower(): "C"}, terms={"C": term}, values={"C": values}
        )

    entry = "{term: unit, values: [piece], fix: {map: {pc: piece}}}"
    rules = rules_of(f"{{vocabulary: crm, rules: [{entry}]}}")
    sender, crm = lexicon("erp", "ME", {"ST": "C62"}), lexicon("crm", "unit", {"piece": "C62"})
    plan = Plan((Party("r", Role.FEED, rules),), sender=sender, lexicons={"crm": crm}, cleans=True)
    done = Cleaned([{"ME": value} for value in ("ST", "st", "pc", "Piece")], None, plan=plan)
    assert (done.column("ME"), done.report["passed"]) == (["ST"] * 4, 4)


def test_a_stored_plan_still_cleans():
    plan = Plan.of([Party("r", Role.FEED, rules_of(RULES))], cleans=True)
    records = records_of(1, 20)
    stored = Cleaned(records, None, plan=Plan.from_json(plan.to_json()))
    assert stored.changes == Cleaned(records, RULES).changes != []
