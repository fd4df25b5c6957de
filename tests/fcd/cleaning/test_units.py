"""Quantities are converted, and never left beside a unit that they no longer have."""

import pytest

from tests.support.cleaning import Cleaned, cleaned_values

WEIGHT = "{term: a, unit: kg, unit_term: u}"
SIZES = "{term: a, unit: mm, unit_term: u}, {term: b, unit: mm, unit_term: u}"
BY_KIND = (
    "{term: a, id: x, unit: mm, unit_term: u, when: b = 'long'},"
    "{term: a, id: y, unit: kg, unit_term: u, when: b = 'heavy'}"
)


@pytest.mark.parametrize(
    ("entry", "repairs"),
    [
        (
            "unit: kg",
            {
                "500 g": "0.5",
                "1,50 kg": "1.50",
                "1234 g": "1.2340",
                "1 µg": "0.000000001",
                "n/a": None,
            }
            | {text: text for text in ("1.234 kg", "5 m", "1 ton", "7")},
        ),
        ("unit: kg, decimal: ','", {"1234 g": "1,234", "1.234 kg": "1234", "1/2": "0,5"}),
        ("unit: °C", {"212 °F": "100", "32 °F": "0"}),
        ("unit: mm, type: integer", {"1.5 m": "1500", "1 in": "1 in"}),
        ("unit: mm, max_length: 4", {"1 in": "25.4", "1 ft": "1 ft"}),
    ],
)
def test_values_are_converted_once(entry, repairs):
    assert cleaned_values(entry, list(repairs)) == list(repairs.values())
    assert cleaned_values(entry, list(repairs.values())) == list(repairs.values())


@pytest.mark.slow
@pytest.mark.parametrize(
    ("entries", "sent", "expected"),
    [
        (WEIGHT, ("2", "x", "LBR"), ("0.90718474", "x", "KGM")),
        (WEIGHT, ("5 lb", "x", "KGM"), None),
        (WEIGHT + ", {term: u, values: [G, KG]}", ("500", "x", "g"), ("0.5", "x", "KG")),
        (WEIGHT + ", {term: u, values: [G]}", ("500", "x", "G"), None),
        (WEIGHT + ", {term: a, fix: {sql: abs(a)}}", ("-500", "x", "g"), ("0.5", "x", "kg")),
        (WEIGHT + ", {term: u, fix: {map: {gr: g}}}", ("500", "x", "gr"), ("0.5", "x", "kg")),
        (SIZES, ("1", "2", "in"), ("25.4", "50.8", "mm")),
        (SIZES, ("1", None, "in"), ("25.4", None, "mm")),
        (SIZES, ("1", "1.234", "in"), None),
        (SIZES, ("1 in", "wide", None), ("25.4", "wide", None)),
        (SIZES.replace("mm", "cm", 1), ("1", "2", "in"), None),
        (BY_KIND, ("2", "long", "cm"), ("20", "long", "mm")),
        (BY_KIND, ("2", "heavy", "t"), ("2000", "heavy", "kg")),
        (BY_KIND, ("2", "other", "t"), None),
        (WEIGHT, (["1", "500"], "x", ["t", "g"]), (["1000", "0.5"], "x", ["kg", "kg"])),
        (WEIGHT, (["1", "500"], "x", "g"), (["0.001", "0.5"], "x", "kg")),
        (WEIGHT, (["1", "x"], "x", "g"), None),
        (WEIGHT, (["1"], "x", ["g", "t"]), None),
        (WEIGHT, ("1", "x", ["g", "t"]), None),
    ],
)
def test_the_unit_term_changes_with_the_values(entries, sent, expected):
    for given in (sent, expected or sent):
        cleaned = Cleaned([dict(zip("abu", given, strict=True))], f"rules: [{entries}]")
        assert tuple(cleaned.rows[0][name] for name in "abu") == (expected or sent)
        assert bool(cleaned.changes) == (given != (expected or sent))


def test_many_records_with_the_unit_as_an_attribute():
    records = [{"v": str(n % 7), "v/@unit": ("CMT", "MMT")[n % 2]} for n in range(2100)]
    cleaned = Cleaned(records, "rules: [{term: v, unit: mm}]")
    assert cleaned.column("v") == [str(n % 7 * (10, 1)[n % 2]) for n in range(2100)]
    assert set(cleaned.column("v/@unit")) == {"MMT"}
    assert {each["rule"] for each in cleaned.changes} == {"v.unit"}
