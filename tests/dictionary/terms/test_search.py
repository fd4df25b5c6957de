"""Search, suggestions and gaps, against a plain reading of all the terms."""

import random
from functools import partial

import pytest

from fcd.errors import NOWHERE
from fcd.lexicon import Gap, GapKind
from fcd_app.migrations import bring_up_to_date, start_at
from fcd_dictionary.terms import coverage, search_index, unknown_terms
from fcd_dictionary.terms import terms as terms_
from fcd_dictionary.terms.coverage import Shown
from fcd_dictionary.terms.editor import apply_entries
from fcd_dictionary.terms.entries import Entry
from fcd_dictionary.terms.search import search_terms
from fcd_runtime.callers import OPERATOR, Caller, Right
from fcd_runtime.storage.database import Database
from fcd_runtime.storage.pages import Paging

ACME = Caller("ann", "acme", Right.STEWARD, "person")
OTHER = Caller("bob", "other", Right.STEWARD, "person")


@pytest.fixture
def database(tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'fcd.db'}")
    bring_up_to_date(database)
    yield database
    database.close()


def add(database, entries, caller=ACME):
    with database.write(durable=False) as session:
        apply_entries(session, caller, [(NOWHERE, Entry(**each)) for each in entries], "9999-FCD")


def in_pages(page_of, limit=7):
    page = page_of(Paging(limit=limit))
    items = page.items
    while page.next:
        page = page_of(Paging(page.next, limit))
        items += page.items
    return items


@pytest.mark.slow
def test_search_and_gaps_equal_a_plain_reading(database_url, monkeypatch):
    monkeypatch.setattr(search_index, "_LINES", 3)
    database, chance, known = Database(database_url), random.Random(8), {}
    bring_up_to_date(database)

    def text(longest):
        return "".join(chance.choices("aAbÜü%_/ßЖ", k=chance.randint(1, longest)))

    for _ in range(4):
        entries = {}
        for _ in range(25):
            vocabulary, term = chance.choice("xy"), text(3)
            key = vocabulary, term.casefold()
            entries[key] = known[key] = {
                "vocabulary": vocabulary,
                "term": term,
                "identifier": known.get(key, {}).get("identifier", f"C{chance.randrange(40)}"),
                "definition": f"{text(4)}\n{text(4)}",
                "state": chance.choice(["active", "active", "inactive"]),
            }
        add(database, entries.values())
    add(database, [{"vocabulary": "theirs", "term": "a", "identifier": "C1"}], OTHER)
    moved, retired = list(known.values())[:2]
    with database.write() as session:
        terms_.move_term(session, ACME, moved["vocabulary"], moved["term"], "C1", "9999-T")
        terms_.set_concept_state(session, ACME, retired["identifier"], active=False)
    moved["identifier"] = "C1"

    def ranked(wanted):
        for key, entry in known.items():
            elsewhere = f"{entry['identifier']}\t{entry['definition']}".replace("\n", " ")
            name = key[1]
            ways = [name == wanted, name.startswith(wanted), wanted in name]
            if any(ways := [*ways, wanted in elsewhere.casefold()]):
                yield ways.index(True), key

    active = [e for e in known.values() if e["state"] == "active"]
    x, y = ({e["identifier"] for e in active if e["vocabulary"] == name} for name in "xy")
    x, y = x - {retired["identifier"]}, y - {retired["identifier"]}
    with database.read() as session:
        for wanted in ["A", "Ü", "%", "_/", "SS", "жa", "c1", "a b", "nothing"]:
            found = in_pages(partial(search_terms, session, ACME, wanted, None))
            expected = [key for _, key in sorted(ranked(wanted.casefold()))]
            assert [(each.vocabulary, each.term.casefold()) for each in found] == expected
        for shown, expected in zip(Shown, [x | y, x ^ y, x - y, y - x], strict=True):
            pairs = in_pages(partial(coverage.side_by_side, session, ACME, "x", "y", shown))
            sides = [(each.identifier, bool(each.left), bool(each.right)) for each in pairs]
            assert sorted(sides) == [(each, each in x, each in y) for each in sorted(expected)]
        counts = coverage.count_gaps(session, ACME, "x", "y")
    assert (counts.only_left, counts.only_right) == (len(x - y), len(y - x))
    database.close()


def test_a_name_finds_its_term_among_many_that_begin_alike(database):
    crowd = [f"{word} {number}" for word in ("Supplier", "Vendor", "Name") for number in range(60)]
    terms = [*crowd, "Supplier name", "Größe", "VendorTaxNumber", "Lieferant"]
    add(database, [{"vocabulary": "erp", "term": term, "identifier": term} for term in terms])
    add(database, [{"vocabulary": "theirs", "term": "Secret price"}], OTHER)
    meant = {
        "suplier_name": ["Supplier name"],
        "name of supplier": ["Supplier name"],
        "GROESSE": ["Größe"],
        "vendortaxnumber ": ["VendorTaxNumber"],
        "Kieferant": ["Lieferant"],
        "secret_price": [],
    }
    with database.write() as session:
        unknown_terms.note_gaps(session, [Gap("erp", name, GapKind.UNKNOWN) for name in meant])
        queue = unknown_terms.list_unknown(session, ACME, Paging(), lambda *_: ()).items
    assert {gap.term: [s.identifier for s in gap.suggestions[:1]] for gap in queue} == meant


def test_a_term_leaves_the_queue_only_when_it_is_translated_again(database):
    add(database, [{"vocabulary": "erp", "term": "Telex", "identifier": "T"}])
    with database.write() as session:
        terms_.set_concept_state(session, ACME, "T", active=False)
        unknown_terms.note_gaps(session, [Gap("erp", "Telex", GapKind.INACTIVE)])
    add(database, [{"vocabulary": "erp", "term": "Telex", "definition": "Gone."}])
    with database.write() as session:
        assert unknown_terms.count_unknown(session, ACME) == 1
        terms_.set_concept_state(session, ACME, "T", active=True)
        assert unknown_terms.count_unknown(session, ACME) == 0


def test_the_terms_of_an_earlier_schema_are_found(tmp_path):
    database = Database(f"sqlite:///{tmp_path / 'fcd.db'}")
    start_at(database, "0001")
    with database.engine.begin() as connection:
        for row in [
            "vocabularies VALUES ('erp', 'o', 'de', false, 1)",
            "concepts VALUES ('C', 'o', true)",
            "terms VALUES ('erp', 'firma', 'de', 'Firma', 'C', null, true, true)",
        ]:
            connection.exec_driver_sql(f"INSERT INTO {row}")
    bring_up_to_date(database)
    with database.read() as session:
        assert search_terms(session, OPERATOR, "irm", None, Paging()).items[0].term == "Firma"
    database.close()
