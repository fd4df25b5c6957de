"""How the suppliers of five countries write their names, streets and VAT numbers."""

from collections.abc import Callable
from dataclasses import dataclass

from stdnum import luhn
from stdnum.iso7064 import mod_11_10


def german_vat(digits):
    return digits + mod_11_10.calc_check_digit(digits)


def french_vat(digits):
    siren = digits + luhn.calc_check_digit(digits)
    return f"{(12 + 3 * int(siren)) % 97:02}{siren}"


def italian_vat(digits):
    number = f"{digits[:7]}0{digits[7]}1"  # the last three digits name a tax office
    return number + luhn.calc_check_digit(number)


def british_vat(digits):
    total = sum(int(digit) * weight for digit, weight in zip(digits, range(8, 1, -1), strict=True))
    return f"{digits}{-total % 97:02}"


def dutch_vat(digits):
    # ISO 7064 over the whole of NL...B.., in which N, L and B count as 23, 21 and 11.
    return f"{digits}B{98 - int(f'2321{digits}1100') % 97:02}"


@dataclass(frozen=True)
class Country:
    code: str
    share: int
    calling_code: int
    vat: Callable[[str], str]
    vat_digits: int  # those that are free to choose
    postcode: str
    name_endings: str
    town_endings: str
    trades: str
    streets: tuple[str, ...]
    legal_forms: tuple[tuple[str, ...], ...]  # the spellings of each


COUNTRIES = (
    Country(
        code="DE",
        share=35,
        calling_code=49,
        vat=german_vat,
        vat_digits=8,
        postcode="{number:05}",
        name_endings="er mann ke ner inger bach hoff müller städt ling",
        town_endings="burg heim dorf hausen stadt brück",
        trades="Bau Logistik Maschinenbau Elektrotechnik Handel Spedition Druck Verpackungen "
        "Stahlhandel Kunststofftechnik Gebäudereinigung Werkzeuge Metallbau Systeme Chemie",
        streets=("{word}straße {number}", "{word}er Straße {number}", "{word}weg {number}"),
        legal_forms=(
            ("GmbH", "G.m.b.H.", "Gesellschaft mbH"),
            ("GmbH & Co. KG", "GmbH u. Co KG"),
            ("AG", "Aktiengesellschaft"),
        ),
    ),
    Country(
        code="GB",
        share=20,
        calling_code=44,
        vat=british_vat,
        vat_digits=7,
        postcode="{letters}{district} {sector}{unit}",
        name_endings="son ley ton ford well wood ett by ham s",
        town_endings="bury field mouth chester bridge wick",
        trades="Services Engineering Construction Logistics Manufacturing Supplies Technologies "
        "Packaging Consulting Electrical Foods Plastics Industries Print Haulage",
        streets=("{number} {word} Road", "{number} {word} Street", "{number} {word} Avenue"),
        legal_forms=(("Ltd", "Limited", "Ltd."), ("PLC", "p.l.c."), ("LLP", "L.L.P.")),
    ),
    Country(
        code="FR",
        share=20,
        calling_code=33,
        vat=french_vat,
        vat_digits=8,
        postcode="{number:05}",
        name_endings="ard eau ier et ot in oux ère é and",
        town_endings="ville court ac y mont -sur-Mer",
        trades="Transports Services Bâtiment Distribution Conseil Industrie Mécanique Emballages "
        "Électricité Imprimerie Équipements Nettoyage",
        streets=("{number} rue {word}", "{number} avenue {word}", "{number} boulevard {word}"),
        legal_forms=(("SARL", "S.A.R.L."), ("SAS", "S.A.S."), ("SA", "S.A.", "Société Anonyme")),
    ),
    Country(
        code="IT",
        share=15,
        calling_code=39,
        vat=italian_vat,
        vat_digits=8,
        postcode="{number:05}",
        name_endings="i ini etti elli one ucci ari o ato esi",
        town_endings="ano ate ago ia ona ello",
        trades="Costruzioni Trasporti Impianti Meccanica Servizi Imballaggi Alimentari Forniture "
        "Elettronica Tessile",
        streets=("Via {word} {number}", "Viale {word} {number}", "Piazza {word} {number}"),
        legal_forms=(("S.r.l.", "SRL"), ("S.p.A.", "SpA"), ("S.n.c.", "SNC")),
    ),
    Country(
        code="NL",
        share=10,
        calling_code=31,
        vat=dutch_vat,
        vat_digits=9,
        postcode="{short} {unit}",
        name_endings="sen stra ma ink huis veld man kamp s en",
        town_endings="dam hoven wijk zand drecht loo",
        trades="Techniek Transport Bouw Groothandel Advies Installaties Verpakkingen Metaal",
        streets=("{word}straat {number}", "{word}weg {number}", "{word}laan {number}"),
        legal_forms=(("B.V.", "BV"), ("V.O.F.", "vof"), ("N.V.", "NV")),
    ),
)

ABBREVIATIONS = {
    **{"straße": "str.", "Straße": "Str.", "straat": "str.", "Piazza": "P.za", "Viale": "V.le"},
    **{"Road": "Rd", "Street": "St", "Avenue": "Ave", "avenue": "av.", "boulevard": "bd"},
    **{"International": "Intl.", "Services": "Svcs", "Engineering": "Eng.", " & ": " + "},
    **{"Manufacturing": "Mfg", "Technologies": "Tech", "Construction": "Constr."},
    **{"Maschinenbau": "Masch.bau", "Elektrotechnik": "Elektro", "Distribution": "Distrib."},
    **{"Costruzioni": "Costr.", "Groothandel": "Grooth."},
}
