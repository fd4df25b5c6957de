"""Each pair has the outcome that a steward would give it, with no settings."""

import numpy as np
import pytest

from fcd.matching.evidence import Agreement, in_words
from tests.support.matching import groups_of, made_up_words, matched, outcome_of

VENDOR = "name | street | city | vat | phone | email"
AT = "Hauptstraße 5 | Bonn"
KESSLER, MOVED = f"Kessler Bau GmbH | {AT}", "Kessler Bau GmbH | Ring 9 | Kiel"
PERSON = "first_name | last_name | birth_date | street | city"
SHIRT = "Klein T-shirt round neck navy blue cotton"
HOME = "12 Elm Road | Leeds"
# The check digits of these are right.
VAT, OTHER_VAT = "DE136695976", "DE811569869"


@pytest.mark.parametrize(
    ("one", "other", "outcome"),
    [
        ("Canon Europa N.V.", "Canon Europa, N.V.", "same"),
        ("CANON EUROPA N. V.", "Canon Europa", "same"),
        ("Müller & Söhne GmbH", "Mueller und Soehne G.m.b.H.", "same"),
        ("Nordwind Logistik GmbH u. Co KG", "Logistik Nordwind GmbH & Co. KG", "same"),
        ("Halvorsen International Ltd", "Halvorsen Intl. Limited", "same"),
        ("Brightwater Technologies", "Brightwatre Technologies", "same"),
        ("Brightwater Tools", "Bright Water Tools", "same"),
        ("Akmos B.V., Delft", "*** DO NOT USE *** Akmos BV", "same"),
        ("ООО Ромашка", "ооо  РОМАШКА", "same"),
        ("株式会社トヨタ", "トヨタ(株)", "same"),
        ("Siemens AG", "Siemens Ltd", "unsure"),
        ("Erie Art Museum", "Erie Maritime Museum", "different"),
        ("Harbour Fund II", "Harbour Fund III", "different"),
        ("北京大学", "南京大学", "different"),
        ("N/A", "N/A", "different"),
        ("DO NOT USE", "do not use", "different"),
    ],
)
def test_names_alone(one, other, outcome):
    assert outcome_of(matched("company", [one, other, "Zeta AG"])) == outcome


@pytest.mark.parametrize(
    ("one", "other", "outcome"),
    [
        (f"{KESSLER} |||", "KESSLER BAU | Hauptstr. 5 | BONN |||", "same"),
        (f"{KESSLER} | {VAT} ||", f"{KESSLER} | {OTHER_VAT} ||", "different"),
        (f"{KESSLER} | {VAT} ||", f"{KESSLER} | DE136695975 ||", "same"),
        (f"{KESSLER} | {VAT} ||", "Kessler AG | Ring 9 | Kiel | 136 695 976 ||", "same"),
        (f"{KESSLER} |||", f"Kessler Bau Nord GmbH | {AT} |||", "unsure"),
        (f"{KESSLER} |||", f"{MOVED} |||", "unsure"),
        (f"{KESSLER} |||", "Kessler Bau GmbH | Hauptstraße 240 | Bonn |||", "unsure"),
        (f"{KESSLER} |||", "Kessler Bau GmbH | Lindenstraße 5 | Bonn |||", "unsure"),
        (f"{KESSLER} || +49 228 5550123 |", f"{MOVED} || 0228/5550123 |", "same"),
        (f"{KESSLER} ||| a@kessler.de", f"{MOVED} ||| info@kessler.de", "same"),
        (f"{KESSLER} ||| kb@gmail.com", f"{MOVED} ||| jo@gmail.com", "unsure"),
        (f"{KESSLER} |||", f"Vogt Optik AG | {AT} |||", "different"),
        (f"{KESSLER} | DE999999999 | 0000000 |", "Vogt ||| DE999999999 | 0000000 |", "different"),
        (f"{KESSLER} |||", "Kessler Bau GmbH | Postfach 1020 | Bonn |||", "same"),
        ("|| Bonn |||", "|| Bonn |||", "different"),
    ],
)
def test_vendors(one, other, outcome):
    third = "Zeta AG | Am Markt 1 | Ulm | DE129273398 | 0731 998877 | post@zeta.de"
    assert outcome_of(matched(VENDOR, [one, other, third])) == outcome


@pytest.mark.parametrize(
    ("one", "other", "outcome"),
    [
        ("Robert | Hale | 1970-03-04", "Bob | Hale | 04.03.1970", "same"),
        ("Robert | Hale | 1970-03-04", "HALE | ROBERT | 03/04/1970", "same"),
        ("Dr. Robert | Hale |", "R. | Hale | 1970-03-04", "same"),
        ("Rita | Hale | 1970-03-04", "Rita | Okafor | 1970-03-04", "same"),
        ("Robert | Hale | 1970-03-04", "Robert | Hale | 1999-11-23", "unsure"),
        ("Robert | Hale |", "Robert | Hale Jr. |", "unsure"),
        ("Robert | Hale | 1970-03-04", "Susan | Hale | 1970-03-04", "unsure"),
        ("Tim | Hale | 1970-03-04", "Tom | Hale | 1970-03-04", "unsure"),
        ("Daniel | Hale |", "Daniela | Hale |", "different"),
        ("Robert | Hale | 1970-03-04", "Susan | Hale | 1972-08-30", "different"),
        ("Robert | Hale | 1900-01-01", "Susan | Hale | 1900-01-01", "different"),
    ],
)
def test_people_at_one_address(one, other, outcome):
    assert outcome_of(matched(PERSON, [f"{one} | {HOME}", f"{other} | {HOME}"])) == outcome


@pytest.mark.parametrize(
    ("one", "other", "are_one"),
    [
        ("HEX BOLT M8X20 A2 |", "Bolt, hex M8 x 20mm A2 | Würth", True),
        ("HEX BOLT M8X20 A2 |", "HEX BOLT M8X25 A2 |", False),
        ("HEX BOLT M8X20 A2 | Bossard", "HEX BOLT M8X20 A2 | Würth GmbH", False),
        ("Orange juice 0,5 l | Hill", "Hill Juice Orange 500ml | Hill", True),
        ("Orange juice 0.5 l |", "Orange juice 5 l |", False),
        ("Pasta Penne 250g |", "Pasta Penne Wholegrain 250g |", False),
        (f"{SHIRT} S |", f"{SHIRT} XL |", False),
        ("Pano KX-TS208W corded phone |", "Pano telephone system KXTS208W |", True),
    ],
)
def test_products(one, other, are_one):
    matching = matched("product | brand", [one, other, "Saw 12 | Zeta"])
    assert (outcome_of(matching) == "same") == are_one


def test_the_next_number_is_no_typing_error():
    lines = [f"Harbour Fund I LP | {AT} | 47-3058211", f"Harbour Fund II LP | {AT} | 47-3058212"]
    assert outcome_of(matched("name | street | city | ein", lines)) != "same"


def test_a_phone_that_very_many_share_is_no_evidence():
    words = made_up_words(80)
    lines = [f"Brio | {words[i]} Road 1 | {words[40 + i]} | 030 5551234" for i in range(40)]
    matching = matched("name | street | city | phone", lines)
    scored = matching.comparer.score(np.array([0]), np.array([1]))
    phone = next(e for e in matching.comparer.evidence(scored, 0) if e.terms == ("phone",))
    assert (phone.agreement, phone.points) == (Agreement.COMMON, 0)
    assert groups_of(matching) == []


def test_a_rare_value_weighs_more_than_a_common_one():
    cities = ["Ulm"] * 2 + ["Bonn"] * 30
    lines = [f"{word} AG | {city}" for word, city in zip(made_up_words(32), cities, strict=True)]
    points = matched("name | city", lines).comparer.score(np.array([0, 2]), np.array([1, 3])).points
    assert points[1].tolist() == pytest.approx([np.log2(32 / 2), np.log2(32 / 30)])


def test_the_evidence_adds_up_and_holds_no_value():
    lines = [f"Kessler Bau GmbH | {AT} || 0228 5550123 |", f"Kesler Bau | {AT} || 0228 5550123 |"]
    matching = matched(VENDOR, lines)
    links = matching.entities.links
    evidence = matching.comparer.evidence(links, 0)
    assert sum(each.points for each in evidence) == pytest.approx(links.total[0], abs=0.3)
    said = in_words(evidence)
    assert said.startswith("name: equal but for spelling (+")
    assert "street: equal (+" in said
    assert "kes" not in said.lower()


def test_a_further_word_counts_however_common_it_is():
    lines = [f"Democratic {word} Party" for word in made_up_words(1500)]
    lines[:2] = ["Nepali Congress", "Nepali Congress (Democratic)"]
    assert outcome_of(matched("company", lines)) != "same"


def test_twins_are_told_apart_where_the_family_name_comes_first():
    lines = [f"Hale, {name} | 1970-03-04 | {HOME}" for name in ("Cemil", "Konrad")]
    assert outcome_of(matched("full name | birth_date | street | city", lines)) == "unsure"


def test_an_employer_tells_who_a_person_is_but_joins_no_colleagues():
    lines = ["Anna Mills | Brio Ltd | 0168 320197", "Anna Mills | BRIO Limited | 0546 044089"]
    lines += ["Tom Vogt | Brio Ltd | 0168 320197", "Ida Lund | Zeta AG |"]
    assert groups_of(matched("full name | company | phone", lines)) == [[0, 1]]
