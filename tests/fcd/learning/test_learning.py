"""`fcd profile --pick` and `--examples`: dirt is made in a right table, and learnt away."""

import csv
import io
import random
from datetime import date, timedelta

import pytest

from fcd.learning import learn_rules, pick_rows, read_examples
from fcd.learning.study import sql_among
from fcd.tables.table import Column
from tests.support.scoring import read

WORDS = ["Amber", "Birch", "Cedar", "Delta", "Ember", "Fjord", "Grove", "Heath", "Inlet", "Juniper"]
CITIES = ["Hamburg", "Toulouse", "Valencia", "Bergamo", "Salzburg", "Uppsala"]
COUNT = 120


def as_csv(records, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), **dialect)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue()


def records_in(text):
    return list(csv.DictReader(io.StringIO(text)))


def name(n):
    return f"{WORDS[n % 10]} {WORDS[n // 10 % 10]}{'s' * (n // 100)}"


def day(n):
    return date(2019, 1, 1) + timedelta(days=n * 11)


def spoilt(right, spoil, every=4):
    return [each | spoil(n, each) if n % every == 1 else each for n, each in enumerate(right)]


def learnt(dirty, right, numbers=None):
    table = read(as_csv(dirty))
    numbers = numbers or [int(each["dq_record"]) for each in records_in(pick_rows(table, 12))]
    rows = read(as_csv([{**right[n - 1], "dq_record": n} for n in numbers]))
    return learn_rules(table, "t", read_examples(rows, "rows", table, has_mark=False)).rule_file


def cleaned(fcd, dirty, rules):
    files = fcd.write("in.csv", as_csv(dirty)), "--rules", fcd.write("rules.yaml", rules)
    done = fcd("clean", *files, "--suggestions", "--out", "out")
    assert done.status == 0, done.stderr
    return records_in((fcd.folder / "out/cleaned.csv").read_text(encoding="utf-8"))


SPELLINGS = {
    "unit": (lambda n: f"{n * 3}", lambda n, v: f"{v}.0 {('kg', 'KG.', 'kilo')[n % 3]}"),
    "placeholder": (lambda n: "" if n % 4 == 1 else f"{n}", lambda n, _: ("n/a", "-", "?")[n % 3]),
    "to iso": (lambda n: f"{day(n)}", lambda n, _: f"{day(n):%m/%d/%Y}"),
    "from iso": (lambda n: f"{day(n).day} {day(n):%B %Y}", lambda n, _: f"{day(n)}"),
    "decimal comma": (lambda n: f"{n},25", lambda _, v: v.replace(",", ".")),
    "zeros": (lambda n: f"{n * 79:05}", lambda _, v: v.lstrip("0")),
    "case": (name, lambda _, v: v.upper()),
    "spaces": (name, lambda _, v: f" {v.replace(' ', '  ')} "),
    "name order": (name, lambda _, v: ", ".join(v.split()[::-1])),
    "abbreviation": (lambda n: f"{name(n)} Street", lambda _, v: v.replace("Street", "St.")),
    "typos": (lambda n: CITIES[n // 20], lambda n, v: v[: n % 5 + 1] + v[n % 5 + 2 :]),
    "garbled": (lambda n: f"{name(n)}{'éüñ'[n % 3]}", lambda _, v: v.encode().decode("cp1252")),
    "float": (lambda n: f"0.{n}7", lambda _, v: f"{v}0000000000004"),
    "phone": (lambda n: f"(030) 555-{n:04}", lambda n, _: f"030.555.{n:04}"),
    "hours": (lambda n: f"{n + 60} min", lambda n, _: f"{n // 60 + 1} h {n % 60} min"),
}


@pytest.mark.slow
def test_a_few_examples_mend_all_rows(fcd):
    right = [{kind: make(n) for kind, (make, _) in SPELLINGS.items()} for n in range(COUNT)]
    # A type would respell the answers, which no example asks for.
    right = [each | {"ok": ("yes", "no")[n % 3 > 0]} for n, each in enumerate(right)]
    dirty = spoilt(right, lambda n, each: {k: s(n, each[k]) for k, (_, s) in SPELLINGS.items()})
    assert cleaned(fcd, dirty, learnt(dirty, right)) == right


@pytest.mark.slow
@pytest.mark.parametrize(
    "spoil",
    [
        lambda _, each: {"town name": f"{each['town name']}, {each['order']}", "order": ""},
        lambda _, each: {"town name": each["order"], "order": each["town name"]},
    ],
)
def test_values_go_back_to_their_columns(fcd, spoil):
    right = [{"town name": name(n), "order": f"{7000 + n}"} for n in range(COUNT)]
    dirty = spoilt(right, spoil)
    assert cleaned(fcd, dirty, learnt(dirty, right)) == right


@pytest.mark.slow
def test_a_fraction_that_no_example_shows_is_not_cut_off(fcd):
    right = [{"id": f"R{n}", "size": "19.2" if n == 50 else f"{12 + n % 2}"} for n in range(COUNT)]
    units = ("oz", "oz.", "ounce", "oz. can")
    dirty = [e | {"size": f"{float(e['size'])} {units[n % 4]}"} for n, e in enumerate(right)]
    assert cleaned(fcd, dirty, learnt(dirty, right, list(range(1, 9)))) == right


def places():
    return [{"id": f"R{n}", "zip": f"Z{n % 12}", "city": CITIES[n % 6]} for n in range(COUNT)]


@pytest.mark.slow
def test_a_group_fills_its_gaps_and_mends_its_outliers(fcd):
    right = places()
    dirty = spoilt(right, lambda n, _: {"city": CITIES[(n + 1) % 6] if n % 2 else ""}, every=11)
    assert cleaned(fcd, dirty, learnt(dirty, right)) == right


@pytest.mark.slow
def test_right_exceptions_and_rare_values_stay(fcd):
    right = spoilt(places(), lambda n, _: {"city": CITIES[(n + 1) % 6]}, every=11)
    right[0]["city"] = "Homburg"
    dirty = spoilt(right, lambda _, each: {"id": each["id"].lower()})
    assert cleaned(fcd, dirty, learnt(dirty, right)) == right


def reports():
    """Three sources copy one another's mistakes, and two are right."""
    sources, right, dirty = ["port", "ship", "web", "mirror", "blog"], [], []
    for ship in range(30):
        for at, source in enumerate(sources):
            right.append({"source": source, "ship": f"S{ship}", "berth": f"B{ship + 100}"})
            is_wrong = (at > 1 and ship % 3 == 0) or (at == 4 and ship % 3 == 1)
            dirty.append(right[-1] | ({"berth": f"B{ship + 700}"} if is_wrong else {}))
    return dirty, right


@pytest.mark.slow
def test_the_examples_show_whom_to_trust(fcd):
    dirty, right = reports()
    rules = learnt(dirty, right, [3, 10, 19, 25, 31, 48, 55, 65, 70, 78])
    assert "source IN (''port'', ''ship'')" in rules
    assert cleaned(fcd, dirty, rules) == right


def test_check_and_suggestion_follow_the_trusted_records(fcd):
    text = "s,k,v\nerp,1,a\nweb,1,b\nweb,1,b\nerp,2,\nweb,2,c\nweb,2,c\n,2,d\n"
    rules = "rules: [{term: v, determined_by: k, trust: s = 'erp'}]"
    assert [each["v"] for each in cleaned(fcd, records_in(text), rules)] == list("aaacccc")
    fcd.check(text, rules, "--out", "checked")
    held = records_in((fcd.folder / "checked/quarantined.csv").read_text())
    assert [each["dq_record"] for each in held] == ["2", "3", "7"]
    alone = fcd.check(text, "rules: [{term: v, trust: s = 'erp'}]")
    assert "'trust' goes with 'determined_by'" in alone.stderr


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_no_example_is_changed_wrongly_whatever_it_says(fcd, seed):
    chance = random.Random(seed)
    odd = ["", "NULL", " x ", "n/a", "01", "1.0", "yes", "1/2/2020", "a'b", "a\\b", "{a}", "=f(1)"]

    def meddled(records, rate):
        return [
            {k: chance.choice([*odd, v.upper()]) if chance.random() < rate else v for k, v in each}
            for each in map(dict.items, records)
        ]

    dirty, right = meddled(places(), 0.2), meddled(places(), 0.1)
    numbers = chance.sample(range(1, COUNT + 1), 20)
    result = cleaned(fcd, dirty, learnt(dirty, right, numbers))
    for n, term in ((n - 1, term) for n in numbers for term in dirty[0]):
        allowed = (dirty[n][term], dirty[n][term].strip(), right[n][term])
        assert result[n][term].replace("'=", "=") in allowed


def test_the_same_rows_are_picked_and_show_a_rare_fault():
    dirty = places()
    dirty[76]["city"], dirty[99]["zip"] = "Valenzia", "n/a"
    first, second = (pick_rows(read(as_csv(dirty)), 4) for _ in range(2))
    picked = {int(each.pop("dq_record")): each for each in records_in(first)}
    assert (first, len(picked)) == (second, 4)
    assert {77, 100} <= picked.keys()
    assert all(each == dirty[number - 1] for number, each in picked.items())
    assert len(records_in(pick_rows(read(as_csv(dirty[:3])), 20))) == 3


@pytest.mark.slow
def test_a_sample_serves_for_examples_outside_it(fcd):
    right = [{"id": f"R{n}", "v": f"{n * 3}"} for n in range(600)]
    dirty = spoilt(right, lambda _, each: {"v": f"{each['v']} kg"})
    rows = as_csv([{**right[n - 1], "dq_record": n} for n in (2, 3, 6, 594, 598)])
    files = fcd.write("in.csv", as_csv(dirty)), "--examples", fcd.write("rows.csv", rows)
    rules = fcd("profile", *files, "--sample", "100").stdout
    assert "about" in rules
    assert cleaned(fcd, dirty, rules) == right


@pytest.mark.slow
def test_what_a_spreadsheet_does_to_the_rows_is_not_learnt(fcd):
    right = [
        {"zip": f"{n * 7:05}", "day": f"{day(n)}", "price": f"{n}.50", "name": name(n)}
        for n in range(COUNT)
    ]
    dirty = spoilt(right, lambda _, each: {"name": each["name"].upper()})
    saved = [
        {"dq_record": n + 1, "zip": n * 7, "day": f"{day(n):%d.%m.%Y}", "price": f"{n},5"}
        | {"name": name(n)}
        for n in range(1, 12)
    ]
    rows = fcd.write("rows.csv", "\ufeff" + as_csv(saved, delimiter=";"))
    done = fcd("profile", fcd.write("in.csv", as_csv(dirty)), "--examples", rows)
    assert "a spreadsheet seems to have respelt zip, day" in done.stderr
    assert cleaned(fcd, dirty, done.stdout) == right


@pytest.mark.slow
def test_sensitive_values_stay_out_of_the_rules(fcd):
    right = [{"id": f"R{n}", "salary": f"{71234 + n % 3 * 1111}"} for n in range(COUNT)]
    dirty = spoilt(right, lambda n, each: {"salary": each["salary"] + ("x", ".0")[n % 8 > 4]})
    rules = learnt(dirty, right)
    assert "sensitive: [salary]" in rules
    assert not any(each["salary"] in rules for each in right)
    assert cleaned(fcd, dirty, rules)[5] == right[5]


@pytest.mark.parametrize(
    ("rows", "status", "said"),
    [
        ("a,b\n1,x\n", 2, "there is no column dq_record"),
        ("dq_record,a,b\n", 2, "there are no examples"),
        ("dq_record,a,b\n9,1,x\n", 2, "line 2: the profiled file has no record 9, only 1 to 2"),
        ("dq_record,a,b\none,1,x\n", 2, "line 2: dq_record must be the record's number"),
        ("dq_record,a,b\n1,1,x\n1,1,y\n", 2, "line 3: the record 1 is already in row 2"),
        ("dq_record,a,c\n1,1,x\n", 2, "the column 'c' is not in the profiled file"),
        ("dq_record,a,b\n1,1,x\n", 0, "no cell is corrected in 1 example"),
        ("dq_record,a,b,Remarks\n1,1,x,fine\n", 0, "no cell is corrected"),
    ],
)
def test_bad_examples_are_named(fcd, rows, status, said):
    files = fcd.write("in.csv", "a,b\n1,x\n2,y\n"), "--examples", fcd.write("rows.csv", rows)
    done = fcd("profile", *files)
    assert done.status == status
    assert said in done.stderr


def test_the_whole_part_of_a_number_is_no_noise(fcd):
    right = [{"id": f"S{n}", "grams": str(101 + n * 7)} for n in range(COUNT)]
    dirty = spoilt(right, lambda _, each: {"grams": f"{int(each['grams']) / 1000} kg"})
    assert cleaned(fcd, dirty, learnt(dirty, right, [2, 6, 10, 14, 1, 3])) == right


def test_a_value_that_a_fix_spares_need_not_have_the_terms_type(fcd):
    when = sql_among(Column("day", 0), ["11/02/2020"], negated=True)
    rules = f"""rules: [{{term: day, type: date, fix: {{replace: /, with: ., when: "{when}"}}}}]"""
    dirty = [{"id": "1", "day": "11/02/2020"}, {"id": "2", "day": "10/02/2020"}]
    assert [each["day"] for each in cleaned(fcd, dirty, rules)] == ["11/02/2020", "2020-02-10"]
