"""The quarantine's part of the console's benchmark: many open cases, and the pages to time."""

import json
import random
from urllib.parse import urlencode

import polars as pl
from exchange import fcd

FEED = "vendors"

RULES = r"""name: vendors
key: [id]
sensitive: [iban]
rules:
  - {term: id, unique: true}
  - {term: name, required: true}
  - {term: country, required: true, source: iso3166-1}
  - {term: currency, source: iso4217}
  - {term: terms, values: [NET30, NET60, PREPAID]}
  - {term: vat, pattern: '[A-Z]{2}[0-9]{9}'}
  - {term: iban, format: iban}
  - {term: email, required: true, format: email}
  - {term: postcode, source: vendor-postcodes.csv#code}
  - {term: credit_limit, type: number, min: 0}
"""
POSTCODES = [str(10000 + number) for number in range(50_000)]
FAULTS = {
    "name": lambda _right: None,
    "country": lambda right: {"DE": "Germany", "FR": "fr", "ES": "ESP"}[right],
    "currency": lambda _right: "Euro",
    "vat": lambda right: f"{right[:2]} {right[2:]}",
    "iban": lambda right: f"{right[:-1]}1",
    "email": lambda right: right.replace("@", " at "),
    "postcode": lambda right: f"{right}-",
}
RARE_ONE_IN = 2000


def key_of(number):
    return f"V{number:07}"


def vendor(number, chance):
    country = chance.choice(["DE", "FR", "ES"])
    record = {
        "id": key_of(number),
        "name": f"{chance.choice(['Nordic', 'Atlas', 'Müller', 'Orion'])} Trading {number}",
        "country": country,
        "currency": "EUR",
        "terms": "NET 30" if number % RARE_ONE_IN == 0 else "NET30",
        "vat": f"{country}{chance.randrange(10**8, 10**9)}",
        "iban": "DE89370400440532013000",
        "email": f"contact{number}@vendor.example",
        "city": chance.choice(["Berlin", "Lyon", "Ciudad Real"]),
        "postcode": chance.choice(POSTCODES),
        "credit_limit": str(chance.randrange(100, 10**6)),
    }
    for term in chance.sample(list(FAULTS), chance.choice([1, 1, 2])):
        record[term] = FAULTS[term](record[term])
    return record


def open_cases(folder, count=100_000):
    """One message, in which every record fails. FCD_HOME's server must be running.

    The keys are shuffled, so that a page's cases lie all over the stored batches.
    Returns the message's id.
    """
    chance = random.Random(8)
    records = [vendor(number, chance) for number in chance.sample(range(count), count)]
    pl.DataFrame(records, infer_schema_length=None).write_csv(folder / "vendors.csv")
    pl.DataFrame({"code": POSTCODES}).write_csv(folder / "vendor-postcodes.csv")
    (folder / "vendors.yaml").write_text(RULES)
    for name in ("purchasing", "payables"):
        fcd("app", "add", name)
    ends = ["--from", "purchasing", "--to", "payables"]
    fcd("feed", "add", FEED, *ends, "--rules", folder / "vendors.yaml")
    message_id = fcd("publish", folder / "vendors.csv", "--as", "purchasing", "--to", "payables")
    while not json.loads(fcd("case", "counts", "--feed", FEED, "--json")):
        pass  # the command itself brings history up to date, once the message is done
    return message_id


def pages(message_id):
    """By what it shows, each page's address."""

    def quarantine(**wanted):
        return f"/console/quarantine?{urlencode({'feed': FEED, **wanted})}"

    return {
        "quarantine": quarantine(),
        "quarantine, every feed": "/console/quarantine",
        "quarantine, a frequent check": quarantine(check="country.source"),
        "quarantine, a check on a long list": quarantine(check="postcode.source"),
        "quarantine, a rare check": quarantine(check="terms.values"),
        "quarantine, a term": quarantine(term="vat"),
        "quarantine, a filter that nothing matches": quarantine(check="name.required", term="city"),
        "quarantine, by value": f"/console/quarantine/values?feed={FEED}",
        "quarantine, closed cases": quarantine(state="closed"),
        "a record": f"/console/records?feed={FEED}&key={key_of(7)}",
        "messages": f"/console/messages?feed={FEED}",
        "a message": f"/console/messages/{message_id}",
        "audit log": "/console/audit",
        "dead letters": "/console/dead-letters",
    }
