"""The nearest valid values that a case's cells offer."""

import polars as pl
import pytest

from fcd.cleaning.lists import ListSpellings
from fcd.readers.source import Source
from fcd_manager.publish import submit
from fcd_manager.quarantine.cards import CaseQueries
from fcd_manager.quarantine.cases import CaseFilter
from fcd_manager.submissions.submission import Submission
from fcd_runtime.callers import OPERATOR, Caller, Right
from fcd_runtime.storage.pages import Paging
from tests.support.cranked import APP
from tests.support.dictionaries import SUPPLIERS


def offers(wall, caller=OPERATOR):
    cards = CaseQueries(wall.manager.logs, caller, "f").open_cases(CaseFilter(), Paging()).items
    failing = ((card, cell) for card in cards for cell in card.cells if cell.findings)
    return {(card.title, cell.term): cell.suggestions for card, cell in failing}


@pytest.mark.parametrize(
    ("wrong", "values", "nearest"),
    [
        ("net 30", ["NET30", "NET60"], ["NET30"]),
        ("NET35", ["NET30", "NET60"], []),
        ("Sao Paolo", ["São Paulo", "Salvador"], ["São Paulo"]),
        ("1067", ["01067", "10670"], ["01067"]),
        ("10671", ["01067", "10670"], []),
        ("mw", ["mW", "MW", "kW"], ["MW", "mW"]),
        ("KGX", ["KGA", "KGB", "KGC", "KGD"], []),
        ("M1.6", ["M16", "M2"], []),
        ("12", ["1/2"], []),
        ("XE", ["DE", "FR"], []),
        ("?", ["-", "A"], []),
    ],
)
def test_what_is_near(wrong, values, nearest):
    no_names = pl.DataFrame(schema={"name": pl.String, "value": pl.String})
    assert ListSpellings(pl.Series(values), None, no_names).nearest(wrong) == nearest


@pytest.mark.slow
@pytest.mark.parametrize("key", [["id"], []])
def test_safe_repairs_and_the_vote_are_offered_without_cleaning(wall, key):
    rules = [
        {"term": "unit", "values": ["KG", "L"]},
        {"term": "city", "required": True, "determined_by": ["zip"], "ignore_case": True},
    ]
    wall.add_feed({"key": key, "rules": rules})
    wall.publish(
        "id,unit,zip,city\n1,n/a,1,Graz\n2,,1,Graz\n3,,1,\n4,,1,Linz\n5,,2,\n6,,3,Wels\n7,,3,Steyr\n"
    )
    cards = CaseQueries(wall.manager.logs, OPERATOR, "f").open_cases(CaseFilter(), Paging()).items
    found = {
        card.cells[0].value: cell.suggestions
        for card in cards
        for cell in card.cells
        if cell.findings
    }
    assert found == {"1": [""], "3": ["Graz"], "4": ["Graz"], "5": [], "6": [], "7": []}


@pytest.mark.slow
def test_the_batch_votes_before_the_feed(wall):
    wall.add_feed(
        {"key": ["id"], "rules": [{"term": "city", "required": True, "determined_by": "zip"}]}
    )
    wall.publish("id,zip,city\n1,1,Old\n2,1,Old\n3,1,Old\n4,2,Wels\n")
    wall.publish("id,zip,city\n5,1,New\n6,1,New\n7,1,Odd\n8,2,\n")
    assert offers(wall) == {("7", "city"): ["New"], ("8", "city"): ["Wels"]}


@pytest.mark.slow
def test_an_offer_passes_all_the_checks_of_its_term(wall):
    rules = [
        {"term": "country", "source": "iso3166-1"},
        {"term": "country", "id": "trade", "check": "country <> 'KP'"},
        {"term": "vat", "pattern": "[A-Z]{2}[0-9]{4}", "when": "country = 'DE'"},
        {"term": "pieces", "pattern": "[0-9]+"},
        {"term": "city", "determined_by": ["zip"]},
        {"term": "region", "values": ["DE-BY"], "when": "zip = '9'"},
        {"term": "phone", "required": True, "when": "zip = '9'"},
    ]
    derived = {"region": "country || '-' || city"}
    wall.add_feed({"key": ["id"], "derive": derived, "rules": rules})
    wall.publish(
        "id,country,vat,pieces,zip,city\n"
        "1,Allemagne,,,1,Graz\n2,ESP,,,1,Graz\n3,North Korea,,,1,Gratz\n"
        "4,DE,de 12.34,1.5,,\n5,DE,,,9,XX\n"
    )
    assert offers(wall) == {
        ("1", "country"): ["DE"],
        ("2", "country"): ["ES"],
        ("3", "country"): [],
        ("3", "city"): ["Graz"],
        ("4", "vat"): ["DE1234"],
        ("4", "pieces"): [],
        **{("5", term): [] for term in ("country", "city", "phone")},
    }


def test_an_offer_is_in_the_providers_words_and_from_no_strangers_list(wall):
    wall.fcd("dictionary", "import", wall.fcd.write("terms.csv", SUPPLIERS))
    wall.fcd("app", "set", "app", "--vocabulary", "erp")
    wall.fcd("app", "add", "buyer", "--vocabulary", "crm", "--organization", "other")
    rules = [{"term": "country", "source": "iso3166-1"}, {"term": "name", "source": "customers"}]
    document = {
        "vocabulary": "crm",
        "key": ["id"],
        "rules": rules,
        "lists": {"customers": ["Ibis"]},
    }
    wall.set_feed(document, "--from", "app", "--to", "buyer", verb="add")

    source = Source("in.csv", b"id,Firma,Land\n1,ibis,Deutchland\n")
    submit.submit(wall.manager.intake, APP, Submission(source, to="buyer"))
    wall.run()
    provider, receiver = (Caller("ann", each, Right.STEWARD) for each in ("default", "other"))
    assert offers(wall, receiver) == {("1", "Firma"): ["Ibis"], ("1", "Land"): ["Deutschland"]}
    assert offers(wall, provider) == {("1", "Firma"): [], ("1", "Land"): ["Deutschland"]}
