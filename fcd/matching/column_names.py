"""A column's name hints at its kind, in several languages and in SAP's short names."""

import re

from fcd.rules.match import Kind
from fcd.values.text import words_of_name

GIVEN = r"(?:first|given|fore|christian|middle|f|m) ?name|vorname|pr[eé]nom|voornaam|namev|^first$"
FAMILY = r"(?:last|family|sur|l|nach|familien|zu|maiden) ?name|apellidos?|cognome|achternaam|^last$"
JUST_A_NAME = "name|nom|naam|nombre"
CONTACT = "contact|ansprechpartner"
OWN_ID = (
    r"(?:id|key|pk|uuid|guid|index|row|no|nr|num|number|num[eé]ro|ref|code|\w*nummer|\w+nr)$"
    r"|^(?:partner$|sku$|id)"
)
BOOKKEEPING = (
    r"created?|creation|changed?|updated?|modified|timestamp|loaded|erdat|ernam|aedat|laeda|ersda"
    r"|ge[aä]ndert|angelegt|source|system|sysid|mandt|status|comments?|notes?|remarks?|bemerkung"
)
DESCRIPTION = "description|desc|beschreibung|text|authors?"

# The first pattern that a name has as whole words gives its kind.
_KINDS = {
    Kind.BIRTH_DATE: r"dob|birth ?(?:date|day)|date of birth|born|geburts(?:datum|tag)|gbdat"
    r"|naissance|geboortedatum|nacimiento",
    Kind.EMAIL: r"e ?mail[0-9]?|mail|courriel|smtp addr",
    Kind.WEBSITE: r"web ?site|url|homepage|www|domain",
    Kind.PHONE: r"(?:tele|cell)?phone[0-9]?|tel|telefon\w*|t[eé]l[eé](?:phone|fono)|mobile?|fax"
    r"|telf[12x]|handy",
    Kind.ACCOUNT: r"iban|bank account|bankn|kontonummer",
    Kind.IDENTIFIER: r"vat\w*|tax ?(?:id|no|number|code)|u ?st ?id\w*|stceg|stcd[1-4]|tva|btw|iva"
    r"|steuernummer|lei|duns|gtin\w*|ean\w*|upc|barcode|isbn|ein|tin|abn|sire[nt]|kvk|ssn|nino|npi"
    r"|soc(?:ial)? sec\w*|passport|national id|(?:registration|company) (?:no|number)|mpn|mfrpn"
    r"|(?:manufacturer|mfr|mfg) part|serial|herstellerteilenummer",
    Kind.POSTCODE: r"post(?:al)? ?code|zip\w*|plz|pstlz|postleitzahl|code postal|cp|cap",
    Kind.COUNTRY: r"country|land1?|pays|pa[ií]s",
    Kind.CITY: r"city|town|suburb|locality|ort|ort01|wohnort|stadt|ville|commune|ciudad|plaats",
    Kind.FEATURE: r"gender|sex|geschlecht|brand|marke|marque|manufacturer|mfr|mfrnr|hersteller"
    r"|fabricant|colou?r|farbe|couleur|size|gr[oö]e?(?:ss|ß)e|taille",
    Kind.CATEGORY: r"state|province|region|regio|county|type|category|group|class|unit|uom|meins"
    r"|matkl|currency|salutation|anrede|job title",
    Kind.ADDRESS: r"(?:house|building|haus) ?(?:no|nr|num|number|nummer)|hsnm1|addr(?:ess)?[0-9]?"
    r"|street[0-9]?|stra(?:ss|ß)e|stras|adress?e|anschrift|rue|straat|adres|calle|direcci[oó]n"
    r"|indirizzo",
    Kind.NUMBER: r"price|preis|prix|amount|weight|quantity|year|age",
    Kind.PERSON: rf"{GIVEN}|{FAMILY}|full ?name|person|(?:{CONTACT})(?: name)?$|patient",
    Kind.TITLE: r"title|titel|titre|product|item|material|artikel\w*|maktx|short text|kurztext"
    r"|bezeichnung|d[eé]signation|libell[eé]",
    Kind.ORGANIZATION: r"company|organi[sz]ation|org|firma|firmenname|vendor|supplier|lieferant"
    rf"|raison sociale|soci[eé]t[eé]|employer|business|name[1-4]|{JUST_A_NAME}",
    Kind.TEXT: DESCRIPTION,
}


def says(name: str, pattern: str) -> bool:
    """Tell whether a column's name has the pattern as whole words."""
    return re.search(f"(?:^| )(?:{pattern})(?: |$)", words_of_name(name)) is not None


def kind_by_name(name: str) -> Kind | None:
    return next((kind for kind, pattern in _KINDS.items() if says(name, pattern)), None)
