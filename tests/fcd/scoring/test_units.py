"""Quantities are read in their term's unit. The expected numbers follow from the definitions."""

import subprocess
import sys
from fractions import Fraction

import pytest

from fcd.errors import RuleError
from fcd.lexicon import Lexicon
from fcd.rules.model import Party, Role
from fcd.scoring.plan import Plan
from fcd.scoring.program import verify
from fcd.scoring.translation import RuleTranslator
from fcd.values import units
from fcd.values.unit_codes import CODES
from fcd.values.unit_spellings import meanings_of, usual_spellings
from fcd_dictionary.rule_sets.compatibility import Compatibility, breaks
from tests.support.scoring import failing, rules_of, score

UNKNOWN, AMBIGUOUS, OTHER = "has an unknown unit", "has an ambiguous unit", "has a unit that cannot"
NO_NUMBER, PACKED = "is not a number", "cannot be converted"

READINGS = {
    "mm": {
        "50": "50", "3mm": "3", "5 MM": "5", '2"': "50.8", "2''": "50.8", "1'": "304.8",
        "1 1/2 inch": "38.1", '2-1/2"': "63.5", "½ in": "12.7", "-1½ Zoll": "-38.1", "3/4": "0.75",
        "2-inch": "50.8", "1 234,5 mm": "1234.5", "1e-3 km": "1000", "(2) cm": "-20",
        "5 μm": "0.005", "2 Metres": "2000", "7 CMT": "70", "5\xa0cm": "50", "5 Mm": AMBIGUOUS,
        "5 Nm": OTHER, "5 kg": OTHER, "5 furlongs": UNKNOWN, "10-20 mm": NO_NUMBER, "mm": NO_NUMBER,
        "1/0 in": NO_NUMBER, "11/2 in": NO_NUMBER, "5 m**9**9**9": UNKNOWN, "1e308 km": NO_NUMBER,
        "5 " + "m/" * 5000: UNKNOWN,
    },
    "kg": {
        "1,5 kg": "1.5", "1000 g": "1", "2 KG": "2", "1 t": "1000", "1 T": "1000",
        "2 lbs": "0.90718474",
        "16 oz": "0.45359237", "1 ton": AMBIGUOUS, "5 gr": AMBIGUOUS, "5 MG": "5e-6", "1 l": OTHER,
    },
    "m²": {
        "1 m2": "1", "1 m^2": "1", "2 qm": "2", "100 sq ft": "9.290304", "1 M2": "1", "1 m": OTHER,
    },
    "l": {
        "1 m3": "1000", "500 ML": "0.5", "1 GLL": "3.785411784", "1 gal": AMBIGUOUS,
        "8 oz": AMBIGUOUS,
    },
    "°C": {
        "212 °F": "100", "-40°F": "-40", "32.18 F": "0.1", "273.15 K": "0", "20 ºC": "20",
        "20 C": "20", "20 ℃": "20", "32 FAH": "0", "20°": OTHER,
    },
    "W": {"5 mW": "0.005", "5 MW": "5000000", "5 mw": AMBIGUOUS, "2 KW": "2000", "2 kVA": OTHER},
    "V": {"12 v": "12", "230/400 V": NO_NUMBER, "12/24 V": NO_NUMBER},
    "Nm": {"50 Ncm": "0.5", "2 N·m": "2", "2 J": OTHER, "2 nm": OTHER},
    "1/min": {"1500 rpm": "1500", "1500 1/min": "1500", "1500/min": "1500", "2 min⁻¹": "2"},
    "W/(m².K)": {"2 W/m²K": "2", "2 W/m2/°C": "2", "2 W/(m2*K)": "2", "2 W/mK": OTHER},
    "PCE": {
        "2 C62": "2", "2 dozen": "24", "3 Stk.": "3", "1 pair": "2", "2 EA": "2", "2 boxes": PACKED,
        "5 %": OTHER,
    },
    "box": {"2 Boxes": "2", "2 BX": "2", "2 pcs": PACKED, "2 cartons": PACKED},
}  # fmt: skip


@pytest.mark.parametrize("unit", READINGS)
def test_each_spelling_gives_its_number_or_its_finding(unit):
    rules = {"derive": {"n": "v"}, "rules": [{"term": "v", "type": "number", "unit": unit}]}
    scored = score([{"v": text} for text in READINGS[unit]], rules)
    reasons = {each["record"]: each["message"].removeprefix("v ") for each in scored.findings}
    for record, (text, expected) in enumerate(READINGS[unit].items(), start=1):
        if expected[0].isalpha():
            assert reasons.get(record, "").startswith(expected), text
        else:
            assert (scored.rows[record - 1]["n"], reasons.get(record)) == (expected, None), text


@pytest.mark.parametrize(
    ("given", "wanted", "factor", "offset"),
    [("in", "mm", "25.4", 0), ("g", "kg", "0.001", 0), ("K", "°C", "1", "-273.15")],
)
def test_a_value_at_the_bound_equals_it(given, wanted, factor, offset):
    numbers = [Fraction(n, 100) for n in range(1, 60_000, 37)]
    exact = (float(n * Fraction(factor) + Fraction(offset)) for n in numbers)
    records = [
        {"v": f"{float(n)} {given}", "b": str(b)} for n, b in zip(numbers, exact, strict=True)
    ]
    rule = {"term": "v", "unit": wanted, "check": "v = b"}
    assert score(records, {"decimal": ".", "rules": [rule]}).findings == []


def test_a_number_with_two_readings_needs_decimal():
    rule = {"unit": "g", "max": 2000}
    assert failing(["1.234 kg", "1.234 g"], rule) == ["1.234 kg"]
    assert failing(["1.234 kg", "1,234 kg", "1 1/2 kg"], rule | {"decimal": ","}) == ["1.234 kg"]


def test_an_integer_is_whole_in_the_rules_unit():
    values = ["1.5 m", "1 in", "5 in", "1.5", "9" * 30]
    assert failing(values, {"type": "integer", "unit": "mm"}) == ["1 in", "1.5"]


def test_the_places_that_name_a_unit_must_agree():
    cells = [("5 lb", "LBR", None), ("5 lb", "KGM", None), ("5", "kg", "g"), ("5", None, "g")]
    records = [dict(zip(("v", "u", "v/@unit"), each, strict=True)) for each in cells]
    scored = score(records, "rules: [{term: v, unit: kg, unit_term: u, max: 3}]")
    assert [(each["record"], each["message"]) for each in scored.findings] == [
        (record, "v is given two different units") for record in (2, 3)
    ]


def test_items_have_their_own_units():
    def parts(*pairs):
        return {"p": [{"v": v, "u": u} for v, u in pairs]}

    records = [parts(("1", "kg"), ("900", "g")), parts(("1", "g"), ("3", "lb")), parts(("1", "m"))]
    scored = score(records, "rules: [{term: p/v, unit: kg, unit_term: p/u, max: 1}]")
    assert [(each["record"], each["check"]) for each in scored.findings] == [
        (2, "p/v.max"),
        (3, "p/v.unit"),
    ]


def test_conditions_and_units_under_them():
    rules = """
    rules:
      - {term: v, id: long, unit: mm, max: 50, when: "kind = 'length'"}
      - {term: v, id: heavy, unit: kg, min: 60, when: "kind = 'mass'"}
      - {term: w, unit: kg}
      - {term: note, required: true, when: w > 1 AND trim(w) < 3}
    """
    cells = [("length", "2 in", "999 g"), ("mass", "1 t", "1234 g"), ("mass", "2 in", "1")]
    records = [{"kind": kind, "v": v, "w": w, "note": ""} for kind, v, w in cells]
    found = [each["check"] for each in score(records, rules).findings]
    assert found == ["long.max", "note.required", "heavy.unit"]


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ("{term: v, unit: gal}", "ambiguous; write 'US gal' or 'UK gal'"),
        ("{term: v, unit: mw}", "ambiguous; write 'mW' or 'MW'"),
        ("{term: v, unit_term: u}", "goes with 'unit'"),
        ("{term: v, unit: kg, unit_term: v}", "another term"),
        ("{term: v, unit: kg, type: date}", "number or integer"),
        ("{term: v, unit: kg}, {term: v, id: b, unit: g, when: a = 1}", "cannot be in both"),
        ("{term: v, unit: kg, min: 2, max: 1}", "below min"),
    ],
)
def test_mistakes_in_the_rules(entries, cause):
    with pytest.raises(RuleError, match=f"rules.yaml.*{cause}"):
        verify(Plan.of([Party("a", Role.FEED, rules_of(f"rules: [{entries}]"))]))


def test_the_unit_term_is_translated():
    ours = Lexicon("a", 1, concepts={"v": "1", "u": "2"})
    theirs = Lexicon("b", 1, terms={"1": "BRGEW", "2": "GEWEI"})
    rules = rules_of("rules: [{term: v, unit: kg, unit_term: u}]")
    assert RuleTranslator(ours, theirs).rules(rules).rules[0].unit_term.text() == "GEWEI"


@pytest.mark.parametrize(
    ("new", "is_compatible"),
    [("unit: KGM", True), ("unit: g", False), ("unit: kg, unit_term: u", False)],
)
def test_another_unit_breaks_compatibility(new, is_compatible):
    versions = (rules_of(f"rules: [{{term: v, max: 5, {each}}}]") for each in ("unit: kg", new))
    assert (breaks(*versions, Compatibility.FULL) == []) == is_compatible


@pytest.mark.slow
def test_every_unit_has_the_size_that_all_of_pints_definitions_give():
    import pint

    whole = pint.UnitRegistry(non_int_type=Fraction)
    ranks = (meanings_of(each)[0] for each in (*usual_spellings(), *CODES))
    names = {name for rank in ranks for unit in rank for name, _ in unit.powers if name[0] != "["}
    assert len(names) > 60
    for name in names:
        size = units._size_by_pint(name)
        assert size.factor + size.offset == whole.Quantity(1, name).to_root_units().magnitude, name


@pytest.mark.slow
def test_pint_is_loaded_only_for_two_different_units():
    code = """
import sys
from tests.support.scoring import failing
assert failing(["5", "7 mm", "3 MMT"], {"unit": "mm", "max": 6}) == ["7 mm"]
assert "pint" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_bare_number_means_to_every_party_what_it_means_to_the_first():
    values = [("0.4", None), ("0.6", None), ("400", "GRM"), ("2 lb", None)]
    feed = "rules: [{term: w, unit: kg, unit_term: u}]"
    requester = "rules: [{term: w, unit: g, max: 500}]"
    scored = score([{"w": w, "u": u} for w, u in values], feed, requester)
    assert scored.column("passed") == [True, False, True, False]
