"""The example's suppliers, products and customers are invented, with the mistakes of real ones."""

from collections.abc import Callable
from random import Random

from stdnum import ean, iban

DAYS = 30
BAD_DAY_OF_PRODUCTS, BIG_DAY_OF_CUSTOMERS = 22, 26

Record = dict[str, str]

_BIRDS = ("Heron", "Crane", "Kestrel", "Osprey", "Puffin", "Wren", "Avocet", "Merlin", "Plover")
_PLACES = ("North", "Harbour", "Valley", "Summit", "Meadow", "Granite", "River", "Coastal")
_TRADES = ("Steel", "Packaging", "Tools", "Logistics", "Chemicals", "Textiles", "Timber", "Optics")
_SEATS = (
    ("DE", "20095", "Hamburg", "EUR", "GmbH"),
    ("DE", "50667", "Köln", "EUR", "AG"),
    ("AT", "4020", "Linz", "EUR", "GmbH"),
    ("FR", "69002", "Lyon", "EUR", "SA"),
    ("PL", "90-001", "Łódź", "PLN", "S.A."),
    ("SE", "211 20", "Malmö", "SEK", "AB"),
    ("GB", "PL1 2AA", "Plymouth", "GBP", "Ltd"),
)
_ARTICLES = ("Hex bolt", "Washer", "Wing nut", "Wood screw", "Anchor", "Threaded rod", "Rivet")
_UNITS = {"piece": 60, "box": 25, "kg": 14, "pieces": 0.6, "Box": 0.4}
_SUPPLIERS_MISTAKES: dict[str, Callable[[str], str]] = {
    "LAND1": lambda right: {"GB": "UK", "DE": "Germany"}.get(right, right.lower()),
    "WAERS": lambda right: {"EUR": "EURO"}.get(right, right.title()),
    "ZTERM": lambda right: right.replace("NET", "NET "),
    "IBAN": lambda right: right[:-2],
    "SMTP_ADDR": lambda right: right.replace("@", "(at)"),
    "NAME1": lambda _right: "",
}


def suppliers(day: int) -> list[Record]:
    """Give all suppliers, a few more each night. In the last days they gain a column."""
    records = []
    for number in range(380 + 3 * day):
        dice = Random(f"supplier {number}")
        name, domain, (country, postcode, city, currency, _) = _company(dice)
        account = f"DE00{dice.randrange(10**17, 10**18)}"
        record = {
            "LIFNR": f"S{1000 + number}",
            "NAME1": name,
            "LAND1": country,
            "PSTLZ": postcode,
            "ORT01": city,
            "WAERS": currency,
            "ZTERM": dice.choice(("NET14", "NET30", "NET60")),
            "IBAN": f"DE{iban.calc_check_digits(account)}{account[4:]}",
            "SMTP_ADDR": f"orders@{domain}" if dice.random() < 0.7 + day / 150 else "",
        }
        for term, spoil in _SUPPLIERS_MISTAKES.items():
            if Random(f"{term} {number}").random() < 0.02:
                record[term] = spoil(record[term])
        records.append(record | ({"WEB_SITE": f"https://{domain}"} if day >= DAYS - 3 else {}))
    return records


def products(day: int) -> list[Record]:
    """Give the day's new articles. On the bad day, a spreadsheet has damaged their barcodes."""
    dice, records = Random(f"products {day}"), []
    for number in range(dice.randrange(70, 110)):
        digits = f"20{day:04}{number:06}"
        code = digits + ean.calc_check_digit(digits)
        is_mangled = day == BAD_DAY_OF_PRODUCTS and dice.random() < 0.4
        record = {
            "sku": f"A-{day:02}{number:03}",
            "title": f"{dice.choice(_ARTICLES)} M{dice.randrange(4, 24, 2)}",
            "ean": f"{int(code):.2E}" if is_mangled else code,
            "unit": dice.choices(list(_UNITS), list(_UNITS.values()))[0],
            "weight_kg": f"{dice.uniform(0.01, 4):.2f}" if dice.random() < 0.9 else "",
            "made_in": dice.choice(_SEATS)[0] if dice.random() < 0.8 else "",
        }
        records.append(record)
    return records


def customers(day: int) -> list[Record]:
    """Give the day's new accounts, which are better filled as the weeks go by."""
    dice, records = Random(f"customers {day}"), []
    for number in range(160 if day == BIG_DAY_OF_CUSTOMERS else dice.randrange(35, 55)):
        name, domain, (country, postcode, city, *_) = _company(dice)
        at = "@" if dice.random() < 0.985 else " at "
        optional = {
            "Billing Postcode": postcode,
            "Billing City": city,
            "Email": f"info{at}{domain}",
        }
        record = {"Account Number": f"C{day:02}{number:03}", "Account Name": name}
        record["Billing Country"] = country
        record |= {t: v if dice.random() < 0.6 + day / 90 else "" for t, v in optional.items()}
        records.append(record)
    return records


def _company(dice: Random) -> tuple[str, str, tuple[str, str, str, str, str]]:
    words, seat = [dice.choice(each) for each in (_PLACES, _BIRDS, _TRADES)], dice.choice(_SEATS)
    return " ".join([*words, seat[-1]]), "-".join(words[:2]).lower() + ".example", seat
