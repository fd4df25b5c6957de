"""A column's name is near a term if it may be that term under another spelling."""

import re
import unicodedata
from collections.abc import Sequence

_WORD = re.compile(r"[A-Z]?[^\W\d_A-Z]+|[A-Z]+(?![^\W\d_A-Z])|\d+")
_CONTRACTION = re.compile("[a-z][^aeiou]{2,}")  # as `qty` and `acct` are
_FOR_ID = {"no", "nr", "num", "number", "nummer", "numero", "code", "cd", "key", "iso"}
# These words only happen to start or end with a usual term. In doubt a name is near.
_OWN_WORDS = {
    "city": {"capacity", "electricity", "ethnicity", "opacity", "velocity", "toxicity"},
    "count": {"account", "discount", "country", "county"},
    "date": {"update", "candidate", "mandate", "validate"},
    "id": {"valid", "invalid", "paid", "prepaid", "void", "grid", "hybrid", "liquid", "fluid"},
    "port": {"import", "export", "transport", "report", "support"},
    "state": {"estate", "statement"},
    "type": {"prototype"},
}


def is_near(term: str, column: str) -> bool:
    """Tell whether one name may be the other, but for a typing error, a short form or a word."""
    if term.casefold().startswith(f"{column.casefold()}/"):
        return False  # an empty object, in place of the one that would hold the term
    ours, theirs = _words(term), _words(column)
    if not (ours and theirs):
        return False
    for some, others in ((ours, theirs), (theirs, ours)):
        if any(_OWN_WORDS.get(word, set()) & {*others} for word in {*some} - {*others}):
            return False
    if column.isupper() and len(own := "".join(ours)) > 1 and theirs[-1].endswith(own):
        return True  # capitals hide where a word begins, as in `SWIFTBIC`
    alike = (["id" if word in _FOR_ID else word for word in words] for words in (ours, theirs))
    return _are_near(ours, theirs) or _are_near(*alike)


def _are_near(ours: Sequence[str], theirs: Sequence[str]) -> bool:
    from rapidfuzz.distance import OSA, LCSseq

    if "".join(ours) == "".join(theirs):
        return True
    rests = ("".join(w for w in a if w not in b) for a, b in ((ours, theirs), (theirs, ours)))
    short, long = sorted(rests, key=len)
    if not short or short.isdigit() or long.isdigit():
        return not short  # `phone` may be `phone1`, but `phone2` is another
    if len(short) > 2 and (long.startswith(short) or (len(short) > 3 and long.endswith(short))):
        return True
    is_within = LCSseq.similarity(short, long) == len(short)
    if is_within and (short[0], short[-1]) == (long[0], long[-1]) and _CONTRACTION.fullmatch(short):
        return True
    if len(long) < 8 and short[0] != long[0]:
        return False  # `date` is not `rate`
    errors = 2 if len(short) > 6 else 1 if len(long) > 3 else 0
    return sorted(short) == sorted(long) if not errors else OSA.distance(short, long) <= errors


def _words(name: str) -> list[str]:
    letters = (c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
    return [word.casefold() for word in _WORD.findall("".join(letters))]
