"""Each value gets a plain spelling, in which the ways to write one thing are equal.

A spelling is lower-case words with one space between them, or null where the value says nothing.
It may come with a qualifier, such as a legal form, which counts only where two differ.
"""

import re
from collections.abc import Callable
from functools import cache

import polars as pl

from fcd.cleaning.codes import sure_names
from fcd.cleaning.safe import PLACEHOLDER
from fcd.matching import customary_words as customary
from fcd.values.dates import read_dates
from fcd.values.text import clean_texts, map_distinct, map_where

Spelling = tuple[pl.Series, pl.Series | None]
"""These are the plain values, and their qualifiers if the kind has any."""

LONGEST = 400
"""Characters past these are not compared."""

_RETIRED = "do not use|nicht verwenden|deleted|obsolete|duplicate|blocked|gesperrt"
_NO_VALUE = (
    PLACEHOLDER.removesuffix(")$")
    + r"|\\N|[\W_]*|x{3,}|z{3,}|test|dummy|tba|todo|n\.? ?n\.?|unbekannt|keine?|inconnu|onbekend"
    rf"|no ?name|anonymous|not (?:provided|given)|\W*(?:{_RETIRED})\W*|cash (?:sales?|customer)"
    r"|walk.?in(?: customer)?|one.?time (?:vendor|supplier|customer))$"
)
_REPEATED_DIGIT = "|".join(f"{digit}+" for digit in range(10))
_NO_CODE = rf"^(?:[a-z]{{0,3}}(?:0+|9{{6,}}|1{{6,}})|{_REPEATED_DIGIT}|0?123456789?0?)$"
_NO_MAILBOX = r"^(?:no[-_.]?(?:e?mail|reply|ne)?|n/?a|unknown|test|dummy|x+)@"
_NO_DATES = ("00010101", "18991230", "19000101", "19700101", "99991231")
_LETTERS = {
    **dict(zip("àáâãäåçèéêëìíîïñòóôõöùúûüøłđð", "aaaaaaceeeeiiiinooooouuuuoldd", strict=True)),
    **{"ß": "ss", "æ": "ae", "œ": "oe", "\u0131": "i", "\xb4": "'"},
}
"""The usual accents are here because that is quicker than decomposing, which the others need."""
_REMARK = (
    r"( (?:[bn]\.? ?v|gmbh|a\.?g|inc|ltd|llc|plc|s\.?a|s\.?p\.?a|s\.?r\.?l)\.?), ?\D{2,}$"
    rf"|[(*\[-]+ ?(?:old|alt)\W*$|^\W*(?:{_RETIRED})\W|\W(?:{_RETIRED})\W*$"
)
_EDGE = r"(?-u:\b)"
_NO_WORD = r"[^\p{L}\p{N}\p{M}]{2,}|[^\p{L}\p{N}\p{M} ]"
_STREET_ENDINGS = {
    **{f"{gap}{end} ": " st " for gap in ("", " ") for end in ("strasse", "straat", "str")},
    **{f"{digit}{end} ": f"{digit} " for digit in range(10) for end in ("st", "nd", "rd", "th")},
}
_DOTTED = {"p.za": "piazza", "p.zza": "piazza", "v.le": "viale", "c.so": "corso"}
_APOSTROPHES = dict.fromkeys("'`\u2019", "")
_UMLAUTS = {"ae": "a", "oe": "o", "ue": "u", **_APOSTROPHES}
"""With these `Mueller` equals `Müller`, whose accent is gone by then."""


def folded(texts: pl.Series) -> pl.Series:
    """Give the texts in lower case and without accents, and null for blanks and placeholders."""
    texts = texts.str.strip_chars()
    if (texts.str.len_bytes() > LONGEST).any():
        texts = texts.str.head(LONGEST)
    texts = texts.str.to_lowercase()
    return _unless(_where_wide(texts, _without_accents), _NO_VALUE)


def organization(texts: pl.Series) -> Spelling:
    """Take out the legal form, a seat that follows it, and a remark such as `(old)`."""
    words = _words(_where_wide(texts, _with_latin_forms).str.replace(_REMARK, "$1"), _UMLAUTS)
    return _apart(words.str.strip_prefix("the "), customary.LEGAL_FORMS, customary.legal_forms())


def employer(texts: pl.Series) -> Spelling:
    return organization(texts)[0], None


def person(texts: pl.Series) -> Spelling:
    """Put a given name that follows a comma first."""
    words = _words(texts.str.replace(r"^([^,]+), ?([^,]+)$", "$2 $1"), _UMLAUTS)
    words = _without(words, customary.any_of(customary.TITLES))
    return _apart(words, customary.GENERATIONS, customary.any_of(customary.GENERATIONS))


def address(texts: pl.Series) -> Spelling:
    """Take out the type of street, which German and Dutch join to its name."""
    padded = (" " + _words(texts, _UMLAUTS | _DOTTED) + " ").str.replace_many(_STREET_ENDINGS)
    types = {f" {word} ": meaning for word, meaning in customary.STREET_TYPES.items()}
    first = padded.str.extract_many(list(types)).list.first()
    words = padded.str.replace_many(dict.fromkeys(types, " ")).str.strip_chars(" ")
    return words.replace("", None), first.replace(types)


def title(texts: pl.Series) -> Spelling:
    """Keep a model's code in one word, and a measure's decimal mark."""
    marked = texts.str.replace_all(r"([0-9])[.,/]([0-9])", f"${{1}}{customary.MARK}${{2}}")
    for _ in range(2):  # the second and third of three dimensions overlap
        marked = marked.str.replace_all(r"([0-9]) ?[x\xd7*] ?([0-9])", "${1}x${2}")
    joined = marked.str.replace_all(rf"([0-9]) ((?:{customary.UNITS}){_EDGE})", "$1$2")
    joined = joined.str.replace_all(r"([0-9]\p{L}*)-(\w)", "$1$2")
    return _words(joined.str.replace_all(r"(\w)-(\p{L}*[0-9])", "$1$2")), None


def text(texts: pl.Series) -> Spelling:
    return _words(texts), None


def city(texts: pl.Series) -> Spelling:
    return _squashed(texts.str.replace_many(_UMLAUTS)), None


def category(texts: pl.Series) -> Spelling:
    return _squashed(texts), None


def feature(texts: pl.Series) -> Spelling:
    """Spell a brand without its legal form, and a sex by one letter."""
    return _squashed(organization(texts)[0]).replace(customary.SEXES), None


def code(texts: pl.Series) -> Spelling:
    """Drop separators and the zeros in front, which a spreadsheet loses."""
    codes = _unless(_squashed(texts.str.strip_suffix(".0")), _NO_CODE)
    return codes.str.strip_chars_start("0"), None


def postcode(texts: pl.Series) -> Spelling:
    bare = texts.str.replace(r"^(?:[a-z]{1,2}-([0-9]{4,5})|([0-9]{5})-[0-9]{4})$", "$1$2")
    return _squashed(bare.str.strip_suffix(".0").str.strip_chars_start("0")), None


def phone(texts: pl.Series) -> Spelling:
    """Keep the digits without a prefix for the trunk or for calls abroad, and any extension."""
    digits = texts.str.replace_all(r"\(0\)|[a-z]+\.? ?[0-9]{1,5}$|\.0$|[^0-9]", "")
    digits = digits.str.strip_chars_start("0")
    return _unless(digits, rf"^[0-9]{{0,4}}$|0{{7}}|9{{7}}|{_NO_CODE}"), None


def email(texts: pl.Series) -> Spelling:
    addresses = _unless(texts.str.strip_prefix("mailto:"), rf"{_NO_MAILBOX}|^[^@]*$|^@|@$")
    return addresses.str.replace_many({" ": "", "@": " "}), None


def website(texts: pl.Series) -> Spelling:
    return texts.str.replace_all(r"^(?:https?://)?(?:www\.)?|/+$", "").replace("", None), None


def country(texts: pl.Series) -> Spelling:
    def as_code(name: str) -> str:
        return name if len(name) == 2 and name != "uk" else _countries().get(name, name)

    return map_distinct(_squashed(texts), as_code, pl.String()), None


def date(texts: pl.Series) -> Spelling:
    """Write a date as eight digits. Where day and month are open, the comparison allows both."""
    texts = texts.str.replace(r"^([0-9]{4}) ([0-9]{1,2}) ([0-9]{1,2})$", "$1-$2-$3")
    day_first, month_first = read_dates(texts.str.to_uppercase(), None)
    digits = day_first.fill_null(month_first).dt.to_string("%Y%m%d").fill_null(_squashed(texts))
    return _unless(digits, f"^(?:{'|'.join(_NO_DATES)})$"), None


def number(texts: pl.Series) -> Spelling:
    bare = texts.str.replace_all(r"[^0-9.,-]", "").str.replace_all(",", ".", literal=True)
    return _unless(bare.str.replace(r"\.0+$|(\.[0-9]*[1-9])0+$", "$1"), "^0?$"), None


@cache
def _countries() -> dict[str, str]:
    names, codes = zip(*sure_names("iso3166-1"), strict=True)
    return dict(zip(_squashed(folded(pl.Series(names))), map(str.lower, codes), strict=True))


def _without_accents(texts: pl.Series) -> pl.Series:
    def thoroughly(rest: pl.Series) -> pl.Series:
        bare = clean_texts(rest).str.normalize("NFKD").str.replace_all(r"[\u0300-\u036f]", "")
        return bare.str.replace_many(_LETTERS).str.normalize("NFC").str.to_lowercase()

    return _where_wide(texts.str.replace_many(_LETTERS), thoroughly)


def _with_latin_forms(texts: pl.Series) -> pl.Series:
    for pattern, form in customary.FORMS_IN_OTHER_SCRIPTS.items():
        texts = texts.str.replace_all(pattern, form)
    return texts


def _where_wide(texts: pl.Series, change: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Change the texts that are not ASCII."""
    is_wide = texts.str.len_bytes() != texts.str.len_chars()
    return map_where(texts, is_wide, change).fill_null(texts) if is_wide.any() else texts


def _words(texts: pl.Series, respelt: dict[str, str] = _APOSTROPHES) -> pl.Series:
    spaced = texts.str.replace_many(respelt).str.replace_all(_NO_WORD, " ")
    return spaced.str.strip_chars(" ").replace("", None)


def _squashed(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(r"[^\p{L}\p{N}\p{M}]+", "").replace("", None)


def _unless(texts: pl.Series, pattern: str) -> pl.Series:
    return texts.set(texts.str.contains(pattern).fill_null(False), None)


def _without(words: pl.Series, pattern: str) -> pl.Series:
    """Drop these words, unless the value is nothing else."""
    left = words.str.replace_all(pattern, "").str.strip_chars(" ").replace("", None)
    return left.fill_null(words).str.replace_all("  +", " ")


def _apart(words: pl.Series, meanings: dict[str, str], pattern: str) -> Spelling:
    """Take out the words of a pattern, and give what they mean as the qualifier."""

    def meaning(found: str) -> str | None:
        meant = {meanings.get(re.sub(" ", "", each)) for each in found.split(",")}
        return " ".join(sorted(filter(None, meant))) or None

    found = words.str.extract_all(pattern).list.join(",")
    return _without(words, pattern), map_distinct(found, meaning, pl.String())
