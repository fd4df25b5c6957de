"""Settings are worked out from the records, and can be written and read again."""

import random

import pytest

from fcd.errors import InputError, RuleError
from fcd.matching.learning import learn_settings
from fcd.rules.document import Node
from fcd.rules.match import parse_match
from tests.support.matching import groups_of, made_up_words, matched, records_of

WORDS = made_up_words(400)


def _kinds(header, lines):
    settings = learn_settings(records_of(header, lines))
    return {"+".join(term.names): term.kind.value for term in settings.terms}, settings.ignore


def _vendors():
    """Give 50 vendors, of which the first ten come twice."""
    return [
        f"{7000 + row} | {WORDS[i]} GmbH | {WORDS[50 + i]}straße {i + 1} | {10000 + 37 * i}"
        f" | {WORDS[100 + i % 9]} | +49 30 {5550000 + 91 * i} | info@{WORDS[i]}.de"
        for row, i in enumerate([*range(50), *range(10)])
    ]


@pytest.mark.parametrize(
    "header",
    [
        "vendor_id | vendorName | Street | ZIP Code | town | Phone No | E-Mail",
        "LIFNR | NAME1 | STRAS | PSTLZ | ORT01 | TELF1 | SMTP_ADDR",
        "Lieferantennummer | Firma | Straße | PLZ | Ort | Telefon | Mail",
        "a | b | c | d | e | f | g",
    ],
)
def test_kinds_are_told_by_names_or_by_values(header):
    own, *names = header.split(" | ")
    wanted = ["organization", "address", "postcode", "city", "phone", "email"]
    assert _kinds(header, _vendors()) == (dict(zip(names, wanted, strict=True)), (own,))


def test_a_name_and_a_birth_date_are_put_together_from_their_columns():
    lines = [
        f"{WORDS[i]} | {WORDS[50 + i]} | {i % 28 + 1} | {i % 12 + 1} | {1950 + i}"
        for i in range(40)
    ]
    kinds, _ = _kinds("Name | Vorname | t | m | j", lines)
    assert kinds == {"Vorname+Name": "person", "j+m+t": "birth_date"}


def test_a_contact_is_a_detail_of_a_vendor_and_a_company_is_one_of_a_person():
    assert _kinds("contact | company", ["Jo Hale | Brio AG"])[0]["contact"] == "text"
    assert _kinds("last_name | company", ["Hale | Brio AG"])[0]["company"] == "employer"


def test_a_code_that_sisters_share_is_no_identifier():
    lines = [f"{WORDS[i]} AG | P{100200 + i // 2}" for i in [*range(60), *range(9)]]
    assert _kinds("name | parent", lines)[0]["parent"] == "category"
    lines = [f"{WORDS[i]} AG | P{100200 + i}" for i in [*range(60), *range(9)]]
    assert _kinds("name | register", lines)[0]["register"] == "code"


def test_the_many_rows_of_one_customer_are_one_whatever_else_they_hold():
    rng = random.Random(1)
    lines = [
        f"{WORDS[i % 3]} Ltd | {WORDS[9 + i % 3]} Road 4 | {rng.randrange(10**9, 10**10)} | {i}.50"
        for i in range(600)
    ]
    groups = groups_of(matched("name | street | phone | amount", lines))
    assert groups == [list(range(first, 600, 3)) for first in range(3)]


def test_learnt_settings_are_read_back_as_they_were():
    settings = learn_settings(records_of("a | b | c | d | e | f | g", _vendors()))
    assert settings.candidates
    assert settings.golden.choices[0].names == ("c", "d", "e")
    assert parse_match(Node.of(settings.to_document())) == settings


def test_records_that_say_nothing_get_a_message():
    with pytest.raises(InputError, match="no column tells what a record is"):
        learn_settings(records_of("id | name", ["1 | n/a", "2 |"]))


NAME = {"term": "name", "kind": "organization"}


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"same": 100}, "'same' takes a score of at least 1 and under 100"),
        ({"same": 60, "unsure": 70}, "'unsure' may not be above 'same', which is 60"),
        ({"terms": ["name"]}, "an entry is written like {term: name, kind: organization}"),
        ({"terms": [{"term": "name"}]}, "the entry names no 'kind'"),
        ({"terms": [{**NAME, "kind": "organisation"}]}, "the nearest is 'organization'"),
        ({"terms": [{**NAME, "term": "nme"}]}, "the term 'nme', which the records lack"),
        ({"terms": [NAME], "ignore": "Name"}, "the term 'Name' is named twice"),
        ({"terms": [{**NAME, "format": "lei"}]}, "'format' goes with"),
        ({"terms": [{**NAME, "kind": "identifier", "format": "vta"}]}, "vta"),
        ({"terms": [NAME], "candidates": [{"equal": "city"}]}, "not among the compared 'terms'"),
        ({"candidates": [{"word": ["name", "city"]}]}, "takes the words of one term"),
        ({"candidates": [{"word": "name", "at_most": 5000}]}, "from 2 to 1000"),
    ],
)
def test_a_mistake_in_the_settings_is_named(settings, cause):
    with pytest.raises(RuleError) as refused:
        matched("name | city", ["Brio AG | Ulm"], settings)
    assert cause in str(refused.value)


@pytest.mark.parametrize("relatives", [0, 40])
def test_other_birth_dates_are_taken_for_errors_only_where_nobody_has_relatives(relatives):
    def person(i, given=0, years=0):
        name = f"{WORDS[100 + i + given]} | {WORDS[i]}"
        return f"{name} | {1940 + i // 2 + years}-03-{10 + i % 9 + years // 2} | {WORDS[i]} Road 1"

    lines = [person(i) for i in range(80)] + [f"X{person(i)}" for i in range(70)]
    lines += [person(i, years=23) for i in range(70, 80)]
    lines += [person(i, given=100, years=23) for i in range(relatives)]
    matching = matched("first_name | last_name | birth_date | street", lines)
    assert ([75, 155] in groups_of(matching)) == (relatives == 0)


@pytest.mark.parametrize(
    ("header", "lines", "subject"),
    [
        ("Contact | Company | Job Title", ["Jo Hale | Brio AG | CFO"], "Contact"),
        ("Company | Contact | Contact Title", ["Brio AG | Jo Hale | CFO"], "Company"),
        ("Company | Last Name", ["Brio AG | Hale", "Brio AG | Okafor"], "Last Name"),
        ("Title | First Name | Last Name", ["Mr | Jo | Hale"], "First Name+Last Name"),
        ("Owner | Account Name", ["John Hale | Brio AG"], "Account Name"),
        ("Description | Vendor", ["Claw hammer | Brio AG"], "Description"),
        ("Supplier | Product | Price", ["Brio AG | Claw hammer | 3.20"], "Product"),
        ("Supplier | Product | Street", ["Brio AG | Hammers | Ring 9"], "Supplier"),
        ("Product Line | Description", ["Tools | Claw hammer"], "Description"),
        ("Наименование | Адрес", ["Лютик | Мира 10"], "Наименование"),
        ("ก | ข | ค", ["ไทยเจริญ | 9 ถนนรัชดา | 02 123 4598"], "ก"),
    ],
)
def test_one_name_says_what_the_records_are(header, lines, subject):
    kinds, _ = _kinds(header, lines)
    assert [n for n in kinds if kinds[n] in ("organization", "person", "title")] == [subject]


@pytest.mark.parametrize("name", ["AEDAT", "b"])
def test_dates_that_happen_to_have_a_check_digit_are_no_gtins(name):
    lines = ["Brio AG | 20190101", "Brio AG | 20190118", "Zeta AG | 20190125"]
    assert groups_of(matched(f"name | {name}", lines)) == [[0, 1]]
