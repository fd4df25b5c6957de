"""A column's name hints at its kind, in several languages and in SAP's short names."""

import re

from fcd.rules.match import Kind
from fcd.values.text import words_of_name

GIVEN = r"(?:first|given|fore|christian|middle|f|m) ?name|vorname|pr[eé]nom|voornaam|namev|^first$"
FAMILY = r"(?:last|family|sur|l|nach|familien|zu|maiden) ?name|apellidos?|cognome|achternaam|^last$"
JUST_A_NAME = "name|nom|naam|nombre"
CONTACT = "contact|ansprechpartner"
IN_CHARGE = "owner|manager|rep|representative|buyer|clerk|betreuer|sachbearbeiter"
OF_GOODS = r"price|preis|prix|uom|meins|sku|matnr|gtin|ean\w*|mpn|(?:part|item) (?:no|number)"
JOB = "job(?: title)?|position|role|department|funktion|abteilung"
OWN_ID = (
    r"(?:id|key|pk|uuid|guid|index|row|no|nr|num|number|num[eé]ro|ref|code|\w*nummer|\w+nr)$"
    r"|^(?:partner$|sku$|id)"
)
BOOKKEEPING = (
    r"created?|creation|changed?|updated?|modified|timestamp|loaded|erdat|ernam|aedat|laeda|ersda"
    r"|ge[aä]ndert|angelegt|source|system|sysid|mandt|status|comments?|notes?|remarks?|bemerkung"
)
CHANGED = "changed|updated?|modified|aedat|laeda|ge[aä]e?ndert"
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
    r"|matkl|currency|salutation|anrede|job title|product (?:line|family|range)",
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

# These languages have only their commonest words here.
_ELSEWHERE = {
    Kind.EMAIL: "почта|邮箱|メール|이메일",
    Kind.PHONE: r"телефон|\w*(?:电话|電話)\w*|手机|전화번호|τηλέφωνο|(?:ال)?هاتف|telefoon",
    Kind.IDENTIFIER: "инн|огрн|税号|统一社会信用代码|法人番号|nip|cnpj|nif|cif|αφμ",
    Kind.POSTCODE: "индекс|邮编|邮政编码|郵便番号|우편번호|cep|kod pocztowy|código postal",
    Kind.COUNTRY: "страна|国家|kraj|ülke|paese",
    Kind.CITY: "город|城市|市区町村|도시|πόλη|(?:ال)?مدينة|miasto|cidade|città|şehir",
    Kind.ADDRESS: r"адрес|улица|\w*地址|住所|주소|διεύθυνση|(?:ال)?عنوان|ulica|endereço",
    Kind.PERSON: "фио|фамилия|имя|отчество|姓名|氏名|성명|imię|nazwisko",
    Kind.ORGANIZATION: r"контрагент|поставщик|公司名称|供应商名称|会社名|회사명|επωνυμία"
    "|razão social|razón social|ragione sociale",
}


def says(name: str, pattern: str) -> bool:
    """Tell whether a column's name has the pattern as whole words."""
    return re.search(f"(?:^| )(?:{pattern})(?: |$)", words_of_name(name)) is not None


def kind_by_name(name: str) -> Kind | None:
    patterns = (*_KINDS.items(), *_ELSEWHERE.items())
    return next((kind for kind, pattern in patterns if says(name, pattern.casefold())), None)
