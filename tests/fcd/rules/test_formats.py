"""Check digits against python-stdnum, and the other formats against examples."""

import random
import re
from string import ascii_uppercase, digits

import pytest
from stdnum import ean, iban, lei, numdb
from stdnum.iso7064 import mod_97_10

from tests.support.scoring import failing

ALPHABETS = {"n": digits, "a": ascii_uppercase, "c": digits + ascii_uppercase}


def some_iban(chance):
    _, country, _, facts, _ = chance.choice(numdb.get("iban").prefixes)
    fields = re.findall(r"(\d+)!([nac])", facts["bban"])
    account = "".join("".join(chance.choices(ALPHABETS[kind], k=int(n))) for n, kind in fields)
    return country + iban.calc_check_digits(f"{country}00{account}") + account


def some_lei(chance):
    body = "".join(chance.choices(ALPHABETS["c"], k=18))
    return body + mod_97_10.calc_check_digits(body)


def some_gtin(chance):
    body = "".join(chance.choices(digits, k=chance.choice([7, 9, 11, 12, 13])))
    return body + ean.calc_check_digit(body)


def mistyped(code, chance):
    at = chance.randrange(len(code) - 1)
    return chance.choice(
        [
            code,
            code.lower(),
            " ".join(re.findall(".{1,4}", code)),
            code[:at] + chance.choice(ALPHABETS["c"] + "?é") + code[at + 1 :],
            code[:at] + code[at + 1] + code[at] + code[at + 2 :],
            code[:at] + code[at + 1 :],
        ]
    )


def is_iban(code):
    """stdnum lets letters stand as check digits; ISO 13616 does not."""
    return iban.is_valid(code, check_country=False) and iban.compact(code)[2:4].isdigit()


def is_lei(code):
    """stdnum tests only the remainder; ISO 17442 also fixes the length and two final digits."""
    return lei.is_valid(code) and bool(re.fullmatch(r"\w{18}\d\d", lei.compact(code)))


@pytest.mark.parametrize(
    ("name", "make", "is_valid"),
    [
        ("iban", some_iban, is_iban),
        ("lei", some_lei, is_lei),
        ("gtin", some_gtin, ean.is_valid),
    ],
)
def test_check_digits_agree_with_stdnum(name, make, is_valid):
    chance = random.Random(name)
    codes = [mistyped(make(chance), chance) for _ in range(5000)]
    wrong = [code for code in codes if not is_valid(code)]
    assert 1000 < len(wrong) < 4000
    assert failing(codes, {"format": name}) == wrong


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("bic", ["DEUTDEFF", "NEDS ZA JJ XXX"], ["DEUTQQFF", "DEUTDEF", "DEUTDEFF5"]),
        ("eu_vat", ["DE136695976", "ATU 57194903"], ["DE136695977", "136695976", "é"]),
        ("duns", ["150483782", "15-048-3782"], ["15048378", "15048378X"]),
        ("email", ["a.b+c@x.example", "jörg@müller.example"], ["a@b", "a..b@x.de", "a b@x.de"]),
        ("url", ["https://x.example/a?b#c", "http://[::1]:80"], ["x.example", "javascript:a()"]),
        ("irdi", ["0173-1#02-AAO677#002", "0161-1#01-1#1"], ["0173-1#02-AAO677", "173-1#02-A#1"]),
    ],
)
def test_other_formats(name, right, wrong):
    assert failing(right + wrong, {"format": name}) == wrong
