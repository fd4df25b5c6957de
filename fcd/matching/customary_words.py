"""These words of names and addresses have customary short forms, or say little.

All are spelt as `spelling` leaves them: without accents and dots, and with `u` for `ue`.
"""

import re
from collections.abc import Iterable
from functools import cache


def _meanings(groups: str) -> dict[str, str]:
    """Read groups such as `ltd limited`, in which each word means the first."""
    return {word: group.split()[0] for group in groups.split(",") for word in group.split()}


_PHRASES = {
    "gesellschaft mit beschrankter haftung": "gmbh",
    "gesellschaft mbh": "gmbh",
    "limited liability company": "llc",
    "public limited company": "plc",
    "societe anonyme": "sa",
    "sociedad anonima": "sa",
    "sociedad limitada": "sl",
    "societa per azioni": "spa",
    "besloten vennootschap": "bv",
    "naamloze vennootschap": "nv",
    "kabushiki kaisha": "kk",
}
# These are no other word, wherever they stand.
_SURE_FORMS = _meanings(
    "ltd limited ltda limitada, inc incorporated corp corporation, llc, llp, plc, pty, pte, pvt,"
    "gmbh mbh gesmbh, ag aktiengesellschaft, kg kommanditgesellschaft, kgaa, ohg, gbr, bv, nv, vof,"
    "bvba, sprl, sarl, eurl, sasu, srl, spzoo, sro, kft, zrt, oyj, aps, ooo, oao, zao, sdn, bhd"
)
# These are legal forms only at the end of a name.
_LAST_FORMS = _meanings(
    "sa, sas, spa, snc, sl, slu, lda, se, ug, ek, ev, eg, cv, ab aktiebolag, oy, as, asa, kk, lp,"
    "doo, pllc, pc"
)
_FILLERS = ("and", "und", "u co", "et", "co", "company", "cie", "haftungsbeschrankt")
LEGAL_FORMS = {
    **_SURE_FORMS,
    **_LAST_FORMS,
    **{phrase.replace(" ", ""): form for phrase, form in _PHRASES.items()},
}

FORMS_IN_OTHER_SCRIPTS = {
    r"\bооо\b": " ooo ",  # noqa: RUF001
    r"\b[озп]?ао\b": " oao ",  # noqa: RUF001
    "(?:股份)?有限(?:责任)?公司|有限会社": " ltd ",
    r"株式会社|주식회사|\([株주]\)": " inc ",
}
"""Each pattern has the Latin form that stands for it."""

TITLES = ("mr", "mrs", "ms", "miss", "mx", "dr", "prof", "herr", "frau", "mme", "mlle", "phd")
GENERATIONS = _meanings("jr junior jnr, sr senior snr, ii, iii, iv")
STREET_TYPES = _meanings(
    "st street str strasse straat saint, rd road, ave avenu av avenida, blvd boulevard bd bld,"
    "dr drive, ln lane, pl place platz plaza, ct court, cres crescent, sq square, hwy highway,"
    "pkwy parkway, ter terrace, cir circle, cct circuit, ru, via, viale, piazza pza, corso,"
    "calle, weg, gasse, laan, alle allee"
)

SHORT_FORMS = _meanings(
    "n north, s south, e east, w west, ne northeast, nw northwest, se southeast, sw southwest,"
    "st saint sankt, mt mount, ft fort, ste suite, apt apartment, bros brothers, gebr gebruder,"
    "intl int international, natl national, mfg manufacturing, ctr center centre, dept department,"
    "svc svcs service services, mgmt management, assn association, grp group,"
    "hldg holding holdings, 1 first one, 2 second two, 3 third three, 4 fourth four, 5 fifth five"
)
MINOR_WORDS = frozenset(
    _meanings(
        "the of and for in at on with by, de la le les du des et en, del di,"
        "der die das den von van und fur, no nr"
    )
)
NICKNAMES = _meanings(
    "william bill billy will liam, robert bob bobby rob bert, richard dick rick ricky,"
    "james jim jimmy jamie, john jack johnny jon, joseph jo joey, michal mike mick,"
    "thomas tom tommy, charles chuck charlie, edward ed eddie ted, anthony tony, andrew andy drew,"
    "david dave, stephen steven steve stefan, nicholas nick, henry harry hank, lawrence larry,"
    "gerald jerry, elizabeth liz beth betty lizzie, margaret maggie peggy meg,"
    "katherine catherine kathryn kate katie kathy cathy, susan su susie, jennifer jenny,"
    "patricia patty trish, rebecca becky, deborah debbie, victoria vicky, johannes johann hans,"
    "josef sepp, francisco paco, jose pepe, alexander sasha, jacob jake,"
    "timothy tim, mohammed muhammad"
)
GIVEN_NAMES = frozenset(NICKNAMES).union(
    _meanings(
        "mary maria marie anna anne sarah laura emma emily julia linda lisa sophie paul peter mark "
        "daniel matthew joshua christopher benjamin martin andreas stefan klaus jurgen wolfgang "
        "ursula monika petra sabine jean pierre michel philippe nathalie isabelle jan juan carlos "
        "antonio luis ana carmen giuseppe marco giovanni francesca piotr ahmed ali olga "
        "jane joan mario eric erica christian christina christine oliver olivia simon simone"
    )
)
"""A column in which these are frequent has people's names."""
MAIL_PROVIDER = re.compile(
    r"(?:gmail|googlemail|yahoo|hotmail|outlook|live|icloud|aol|gmx|web|t-online|orange|free"
    r"|proton(?:mail)?|mail|yandex|qq|example)\."
)
"""A small table cannot show that these are common."""
POST_BOX = re.compile("(?:p ?o ?box|postfach|postbus|b ?p|boite postale|apartado) ?[0-9]")
SEXES = _meanings("m male man mannlich homme, f w female woman weiblich femme")

MARK = "\u02cc"
"""This letter stands for a number's decimal mark, so that the number stays one word."""
UNITS = "mm|cm|ml|cl|kg|mg|kw|gb|tb|mb|oz|lb|bar|[mlgvwa]"
MULTIPLES = {
    **{"kg": (1000, "g"), "l": (1000, "ml"), "cl": (10, "ml")},
    **{"m": (1000, "mm"), "cm": (10, "mm"), "kw": (1000, "w")},
}

_EDGE = r"(?-u:\b)"


def any_of(words: Iterable[str]) -> str:
    """Give a pattern for any of these as a whole word."""
    return f"{_EDGE}(?:{'|'.join(sorted(words, key=len, reverse=True))}){_EDGE}"


@cache
def legal_forms() -> str:
    """Give a pattern for legal forms, which may have had dots between their letters."""

    def dotted(forms: Iterable[str]) -> list[str]:
        return [" ?".join(form) if len(form) <= 5 else form for form in forms]

    anywhere = any_of([*_PHRASES, *dotted(_SURE_FORMS), *_FILLERS])
    return f"{anywhere}|{any_of(dotted(_LAST_FORMS))}$"
