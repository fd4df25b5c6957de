"""A large dictionary, and the console's pages on it that are timed.

`erp` and `crm` name every concept, so their comparison finds no gap; `shop` lacks a tenth.
"""

import itertools
import random
from types import SimpleNamespace
from urllib.parse import urlencode

import polars as pl

from fcd.errors import Place
from fcd.lexicon import Gap, GapKind
from fcd.limits import NO_LIMITS
from fcd.rules.document import Node
from fcd_dictionary.lists.reference_lists import register_rows
from fcd_dictionary.rule_sets.rule_sets import register_rules
from fcd_dictionary.terms.likeness import sort_keys
from fcd_dictionary.terms.search_index import write_pages
from fcd_dictionary.terms.tables import Concept, Term, TermKey
from fcd_dictionary.terms.unknown_terms import note_gaps
from fcd_dictionary.terms.vocabularies import VocabularySettings, set_vocabulary
from fcd_runtime.callers import DEFAULT_ORGANIZATION, Caller, Right
from fcd_runtime.storage.bulk import insert_frame

THINGS = """account actuator adapter axle battery bearing belt blade boiler bolt bracket brake cable
    carrier chain clamp clutch coil compressor connector container cooler coupling customer
    cylinder damper drill engine fan filter flange fuse gasket gear heater hinge hose housing
    invoice lamp lever motor nozzle order pallet piston plant pump relay rotor seal sensor shaft
    spring supplier switch tank valve"""
KINDS = """actual allowed annual average axial basic billing core default delivery design effective
    external front gross idle initial inlet inner internal lateral legal local lower maximum
    measured minimum net nominal outer outlet packed peak planned primary radial rated rear
    secondary service static thermal total upper"""
PROPERTIES = """address angle area capacity category class code colour cost count country currency
    current date density depth diameter flow force frequency grade height identifier length
    lifetime load mass material name number origin power pressure price quantity speed status
    temperature thickness tolerance torque voltage volume weight width"""

SPELLINGS = {
    "erp": lambda thing, kind, what: f"{thing[:6]}_{kind[:6]}_{what}".upper(),
    "crm": lambda thing, kind, what: f"{thing}{kind.title()}{what.title()}",
    "shop": lambda thing, kind, what: f"{kind.title()} {what} of {thing}",
}
UNKNOWN_TERMS, LIST_ROWS, RULES = 1000, 50_000, 100


def fill(database, concepts=100_000, organization=DEFAULT_ORGANIZATION):
    """Also a queue of misspelt terms, and two versions each of a long list and a rule set."""
    steward = Caller("bench", organization, Right.STEWARD, "person")
    meanings = list(itertools.product(THINGS.split(), KINDS.split(), PROPERTIES.split()))
    meanings = random.Random(1).sample(meanings, concepts)
    with database.write(durable=False) as session:
        for name in SPELLINGS:
            set_vocabulary(session, steward, name, VocabularySettings())
        identifiers = pl.DataFrame({"identifier": map(identifier, range(concepts))})
        owned = identifiers.with_columns(organization=pl.lit(organization), active=True)
        insert_frame(session, Concept, owned)
        terms = terms_for(meanings)
        insert_frame(session, Term, terms)
        insert_frame(session, TermKey, keys_for(terms["term"], organization))
        for (name,), own in terms.group_by("vocabulary"):
            write_pages(session, name, (SimpleNamespace(**row) for row in own.to_dicts()))
        names = [misspelt(SPELLINGS["crm"](*each)) for each in meanings[:UNKNOWN_TERMS]]
        note_gaps(session, [Gap("shop", name, GapKind.UNKNOWN) for name in names])
        for version in (1, 2):
            codes = [f"P{number:06}" for number in range(version * 100, version * 100 + LIST_ROWS)]
            rows = pl.DataFrame({"code": codes, "name": [f"Part {code}" for code in codes]})
            register_rows(session, steward, "bench-parts", rows, Place("the list"))
            rules = [{"term": f"term{n}", "max_length": 40 * version} for n in range(RULES)]
            document = Node.of({"rules": [*rules, {"term": "code", "source": "bench-parts"}]})
            register_rules(session, steward, "bench-parts", document, NO_LIMITS)


def identifier(number):
    return f"9999-FCD#02-{number * 2654435761 % 2**48:012X}#1"


def terms_for(meanings):
    rows = [
        (name, spell(*meaning), identifier(number), definition_of(*meaning))
        for number, meaning in enumerate(meanings)
        for name, spell in SPELLINGS.items()
        if name != "shop" or number % 10
    ]
    terms = pl.DataFrame(rows, ["vocabulary", "term", "identifier", "definition"], orient="row")
    folded = pl.col("term").str.to_lowercase()
    return terms.with_columns(folded=folded, language=pl.lit("en"), active=True, preferred=True)


def definition_of(thing, kind, what):
    return f"The {kind} {what} of the {thing}, as its data sheet states it."


def keys_for(terms, organization):
    keys = pl.DataFrame({"term": terms, "sort_key": [list(sort_keys(term)) for term in terms]})
    ordered = keys.explode("sort_key").sort("sort_key")
    return ordered.with_columns(organization=pl.lit(organization))


def misspelt(name):
    place = random.Random(name).randrange(len(name))
    return name[:place] + name[place + 1 :]


def page(path, **query):
    return f"/console/{path}?{urlencode(query)}".removesuffix("?")


URLS = [
    page("dictionary"),
    page("dictionary", q="e"),
    page("dictionary", q="pump"),
    page("dictionary", q="rated pump speed"),
    page("dictionary", q="there is no such term"),
    page("dictionary", q="überhaupt"),
    page("dictionary/concept", identifier=identifier(7)),
    page("dictionary/vocabularies"),
    page("dictionary/vocabulary", name="erp"),
    page("dictionary/compare", left="erp", right="crm"),
    page("dictionary/compare", left="erp", right="crm", show="gaps"),
    page("dictionary/compare", left="erp", right="shop", show="gaps"),
    page("dictionary/unknown"),
    page("dictionary/choose", vocabulary="shop", term="pumpRatedSped", q="pump"),
    page("rules"),
    page("rules/bench-parts"),
    page("rules/bench-parts/edit"),
    page("rules/bench-parts/versions/1"),
    page("lists"),
    page("lists/bench-parts"),
    page("lists/bench-parts", q="no such row"),
    page("lists/bench-parts/compare", old=1, new=2),
]
