"""match_workload.py ROWS FILE.csv: write suppliers with duplicates, and FILE.truth.csv beside it.

Seeded. 5% of the rows repeat a supplier in another spelling. Of the suppliers, 2% each are a
sister company, a namesake or a neighbour of another one, and are no duplicates.
"""

import csv
import gc
import itertools
import random
import re
import sys
import unicodedata
from pathlib import Path
from typing import NamedTuple

from match_countries import ABBREVIATIONS, COUNTRIES, Country

COLUMNS = ("id", "name", "street", "postcode", "city", "country", "vat", "phone", "email")
DUPLICATES = 0.05
ONSETS = "b br ch d dr f fr g gr h j k kl l m n p pr r s st t tr v w z"
VOWELS = "a e i o u ei au"
CODAS = ("", "", "l", "n", "r", "s", "m", "nd", "rt", "ck")
SISTERS = ("Holding", "International", "Finance", "Immo", "Export")
MAILBOXES = ("info", "info", "sales", "office", "accounts")
LETTERS = "ABCDEFGHJKLMNPRSTUW"
UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ß": "ss"})


class Supplier(NamedTuple):
    country: Country
    stem: str
    trade: str
    legal_form: tuple[str, ...]
    address: tuple[str, str, str]
    vat: str
    phone: str
    domain: str


def without_accents(text):
    if text.isascii():
        return text
    return unicodedata.normalize("NFKD", text.translate(UMLAUTS)).encode("ascii", "ignore").decode()


def abbreviated(text):
    for word, short in ABBREVIATIONS.items():
        text = text.replace(word, short)
    return text


class Suppliers:
    """Draws suppliers and their records. The vocabulary is the same for any number of them."""

    def __init__(self, seed, words=60_000):
        self.random = random.Random(seed)
        self.taken = set()
        self.syllables = list(
            map("".join, itertools.product(ONSETS.split(), VOWELS.split(), CODAS))
        )
        self.countries = [country for country in COUNTRIES for _ in range(country.share)]
        self.names, self.towns, self.trades = {}, {}, {}
        for country in COUNTRIES:
            endings = country.name_endings.split()
            self.names[country.code] = [self.word(endings) for _ in range(words)]
            self.towns[country.code] = [self.town(country, rank) for rank in range(words // 20)]
            self.trades[country.code] = country.trades.split()

    def chance(self, share):
        return self.random.random() < share

    def pick(self, values):
        return values[int(self.random.random() * len(values))]

    def pick_by_rank(self, values, offset=3):
        """By Zipf's law: the chance of a value falls as 1 / (its rank + offset)."""
        rank = offset * (1 + len(values) / offset) ** self.random.random() - offset
        return values[int(rank)]

    def word(self, endings):
        syllables = self.pick(self.syllables) + self.pick(self.syllables) * self.chance(0.7)
        return syllables.capitalize() + self.pick(endings)

    def town(self, country, rank):
        first, letters = self.random.randrange(1000, 99000), self.letters(2)
        postcodes = [
            country.postcode.format(
                number=first + step,
                short=1000 + (first + step) % 9000,
                letters=letters,
                district=1 + step % 30,
                sector=step % 9,
                unit=self.letters(2),
            )
            for step in range(2 + 600 // (rank + 3))
        ]
        return self.word(country.town_endings.split()), postcodes

    def letters(self, length):
        return "".join(self.random.choices(LETTERS, k=length))

    def unused(self, draw):
        while (value := draw()) in self.taken:
            pass
        self.taken.add(value)
        return value

    def digits(self, length):
        return str(self.pick(range(10 ** (length - 1), 10**length)))

    def vat(self, country):
        return self.unused(lambda: country.code + country.vat(self.digits(country.vat_digits)))

    def phone(self):
        return self.unused(lambda: self.digits(9))

    def domain(self, country, stem, trade):
        ending = ".co.uk" if country.code == "GB" else f".{country.code.lower()}"
        name = without_accents(stem).lower().replace(" & ", "-").replace(" ", "")
        if name + ending in self.taken:
            name += "-" + without_accents(trade).lower()
        if name + ending in self.taken:
            return self.unused(lambda: name + self.digits(4) + ending)
        return self.unused(lambda: name + ending)

    def address(self, country):
        city, postcodes = self.pick_by_rank(self.towns[country.code])
        word = self.pick_by_rank(self.names[country.code], 10)
        street = self.pick(country.streets).format(
            word=word, number=self.pick_by_rank(range(1, 250))
        )
        return street, self.pick(postcodes), city

    def stem(self, country):
        names, draw = self.names[country.code], self.random.random()
        if draw < 0.05:
            return self.letters(3)
        if draw < 0.3:
            return self.word(("a", "ex", "is", "on", "tec", "via"))
        name = self.pick_by_rank(names, 50)
        if draw < 0.55:
            return name + self.pick((" & ", " ")) + self.pick_by_rank(names, 50)
        return name

    def supplier(self, earlier):
        """A new supplier, which may resemble one of the earlier ones."""
        draw = self.random.random() if earlier else 1
        other = self.pick(earlier) if draw < 0.06 else None
        country = other.country if other else self.pick(self.countries)
        if draw < 0.02:  # a sister company
            trade = self.pick([word for word in SISTERS if word != other.trade])
            phone = other.phone if self.chance(0.5) else self.phone()
            return other._replace(trade=trade, vat=self.vat(country), phone=phone)
        if draw < 0.04:  # a namesake
            stem, trade = other.stem, other.trade
        else:
            stem, trade = self.stem(country), self.pick_by_rank(self.trades[country.code])
        address = other.address if 0.04 <= draw < 0.06 else self.address(country)  # a neighbour
        legal_form = self.pick_by_rank(country.legal_forms, 0.2)
        numbers = self.vat(country), self.phone()
        domain = self.domain(country, stem, trade)
        return Supplier(country, stem, trade, legal_form, address, *numbers, domain)

    def typo(self, text):
        """A letter is lost, doubled, replaced, or swapped with the next."""
        places = [found.start() for found in re.finditer("(?=[a-z]{2})", text)]
        if not places:
            return text
        at = self.pick(places)
        one, two = text[at : at + 2]
        slip = self.pick((two, one + one + two, self.pick("aeinrst") + two, two + one))
        return text[:at] + slip + text[at + 2 :]

    def record(self, supplier, name=None):
        country, phone = supplier.country, supplier.phone
        if self.chance(0.6):
            phone = f"+{country.calling_code} {phone[:3]} {phone[3:]}"
        else:
            phone = f"0{phone[:2]} {phone[2:5]}-{phone[5:]}"
        return [
            name or f"{supplier.stem} {supplier.trade} {supplier.legal_form[0]}",
            *supplier.address,
            country.code,
            supplier.vat if self.chance(0.65) else "",
            phone if self.chance(0.75) else "",
            f"{self.pick(MAILBOXES)}@{supplier.domain}" if self.chance(0.6) else "",
        ]

    def other_name(self, supplier):
        words = [supplier.stem, supplier.trade]
        name = " ".join(reversed(words) if self.chance(0.1) else words)
        if self.chance(0.3):
            name = abbreviated(name)
        if self.chance(0.25):
            name = self.typo(name)
        if self.chance(0.8):
            name += self.pick((" ", " ", ", ")) + self.pick(supplier.legal_form)
        return name

    def duplicate(self, supplier):
        """The record of a supplier as someone else entered it, perhaps years later."""
        moved = self.chance(0.1)
        street, postcode, city = self.address(supplier.country) if moved else supplier.address
        address = (
            self.typo(street) if self.chance(0.15) else street,
            "" if self.chance(0.08) else postcode,
            self.typo(city) if self.chance(0.05) else city,
        )
        if self.chance(0.5):
            address = (abbreviated(address[0]), *address[1:])
        if self.chance(0.1):
            domain = self.domain(supplier.country, supplier.stem, supplier.trade)
            supplier = supplier._replace(domain=domain)
        vat = supplier.vat
        supplier = supplier._replace(
            address=address,
            vat=self.pick((vat, vat, vat, vat[2:], f"{vat[:2]} {vat[2:]}")),
            phone=self.phone() if self.chance(0.5 if moved else 0.15) else supplier.phone,
        )
        record = self.record(supplier, self.other_name(supplier))
        if self.chance(0.25):
            record[:4] = [without_accents(value).upper() for value in record[:4]]
        return record

    def records(self, rows):
        """Pairs of an entity's number and a record, shuffled."""
        suppliers, repeats = [], round(rows * DUPLICATES)
        for _ in range(rows - repeats):
            suppliers.append(self.supplier(suppliers))
        records = list(enumerate(map(self.record, suppliers)))
        for entity in self.random.choices(range(len(suppliers)), k=repeats):
            records.append((entity, self.duplicate(suppliers[entity])))
        self.random.shuffle(records)
        return records


def write(records, path):
    with (
        path.open("w", encoding="utf-8", newline="") as table_file,
        path.with_suffix(".truth.csv").open("w", newline="") as truth_file,
    ):
        table, truth = csv.writer(table_file), csv.writer(truth_file)
        table.writerow(COLUMNS)
        truth.writerow(("id", "entity"))
        for number, (entity, record) in enumerate(records, 1):
            table.writerow((f"S{number:08}", *record))
            truth.writerow((f"S{number:08}", entity))


if __name__ == "__main__":
    gc.disable()  # there are millions of objects, and no cycles
    write(Suppliers(seed=42).records(int(sys.argv[1])), Path(sys.argv[2]))
