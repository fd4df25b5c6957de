"""A profile suggests `sensitive` for what is plainly so, and shows none of those values."""

import random

import pytest
from stdnum import ean, iban, luhn
from stdnum.pl import pesel

from fcd.profiling import profile_table
from tests.support.scoring import table_of

RANDOM = random.Random(3)


def digits(count):
    return "".join(RANDOM.choices("0123456789", k=count))


def checked(start, module):
    return start + module.calc_check_digit(start)


def an_iban():
    account = digits(18)
    return f"DE{iban.calc_check_digits(f'DE00{account}')}{account}"


def many(make):
    return [make() for _ in range(40)]


def printed(fcd, header, rows):
    """All that the command and the contract made of its rules show, and the rules."""
    name = fcd.write("in.csv", "\n".join([header, *rows]) + "\n")
    text, found = fcd("profile", name), fcd("profile", name, "--json")
    contract = fcd("rules", "export", fcd.write("rules.yaml", text.stdout))
    assert contract.status == 0
    shown = [each.stdout + each.stderr for each in (text, found, contract)]
    return "".join(shown), found.json["rules"]


@pytest.mark.slow
def test_no_sensitive_value_shows(fcd):
    columns = {
        "a": [*many(an_iban)[1:], "DE00 wrong 4711"],
        "b": [iban.format(an_iban()), iban.format(an_iban())] * 20,
        "c": many(lambda: checked(f"4{digits(14)}", luhn)),
        "d": many(lambda: f"4{digits(1)}1-5{digits(1)}-1{digits(3)}"),
        "e": many(lambda: checked(f"850314{digits(4)}", pesel)),
        "f": many(lambda: f"ghp_{digits(30)}"),
        "userPassword": many(lambda: f"Summer{digits(4)}"),
        "Bank account no.": many(lambda: f"7{digits(RANDOM.randint(6, 9))}"),
        "date_of_birth": many(lambda: f"19{digits(2)}-03-14"),
    }
    shown, rules = printed(
        fcd, ",".join(columns), map(",".join, zip(*columns.values(), strict=True))
    )
    assert rules["sensitive"] == list(columns)
    values = ["Summer", *(value for values in columns.values() for value in values)]
    assert [value for value in values if value in shown] == []
    assert {"term": "a", "required": True, "format": "iban"}.items() <= rules["rules"][0].items()


def test_a_stray_or_shifted_value_is_masked_and_its_column_is_not(fcd):
    stray, wrong = an_iban(), f"DE00{digits(18)}"
    rows = [f"{n},{'KG' if n % 2 else 'ST'},pw{digits(6)},x" for n in range(80)]
    rows += [f"80,pay {stray} soon,a,x", f"81,{wrong},b,x", "82,hunter-two,x", "83,kilo,c,x"]
    shown, rules = printed(fcd, "id,unit,password,note", rows)
    assert rules["sensitive"] == ["password"]
    assert [each for each in (stray[:12], wrong[:12], "hunter", "kilo") if each in shown] == [
        "kilo"
    ]


def test_a_first_record_that_is_taken_for_the_header_does_not_show(fcd):
    first, *others = many(an_iban)
    rows = [f"Ibis,{first}\n", *(f"Firm,{each}\n" for each in others)]
    done = fcd("profile", fcd.write("in.csv", "".join(rows)))
    shown = done.stdout + done.stderr
    assert (first in shown, "--columns" in shown) == (False, True)


def test_what_only_looks_alike_raises_no_alarm():
    columns = {
        "gtin": many(lambda: checked(f"4{digits(11)}", ean)),
        "serial": many(lambda: f"4{digits(15)}"),
        "phone": many(lambda: f"49{digits(9)}"),
        "vat": many(lambda: f"DE{digits(9)}"),
        "account_number": many(lambda: digits(8)),
        "iban_valid": ["yes", "no"] * 20,
        "hasPassword": ["y", "n"] * 20,
        "password_changed_at": ["2024-01-01"] * 40,
        "credit_card_type": ["visa"] * 40,
        "secretary": ["Ann"] * 40,
        "pin": many(lambda: digits(6)),
    }
    records = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    profile = profile_table(table_of(records), "t")
    assert "sensitive" not in profile["rules"]


def test_other_spellings_are_sensitive_and_one_stray_among_few_values_is_not(fcd):
    accounts = [an_iban() for _ in range(3)] * 20
    rows = [
        f"{a[:2]} {a[2:]},IBAN{a},7{digits(4)},{'active' if n else a}"
        for n, a in enumerate(accounts)
    ]
    shown, rules = printed(fcd, "a,b,Salary (EUR),status", rows)
    assert rules["sensitive"] == ["a", "b", "Salary (EUR)"]
    assert [each for each in accounts if each[4:] in shown] == []


@pytest.mark.parametrize("value", [f"ghp_{'a1' * 15}", "451-52-1234", "DE89370400440532013000"])
def test_a_sensitive_value_shows_neither_as_a_name_nor_as_a_stray(fcd, value):
    rows = ["1,open"] * 200 + [f"1,see {value}"]
    shown, _ = printed(fcd, f"{value},state", rows)
    assert value not in shown
    assert "sensitive value for a name are left out: 1" in shown


def test_an_account_number_is_sensitive_beside_a_bank():
    records = many(lambda: {"account_number": digits(8), "sort_code": digits(6)})
    assert "account_number" in profile_table(table_of(records), "t")["rules"]["sensitive"]
