"""What text in other encodings looks like as Windows-1252, and Western text does not."""

import re

_OTHER_SCRIPTS = (
    "[À-ÿ]{4}",  # a run of accents
    r"(?:[\x81-\x9f][\x80-\xff]){2}",
    r"[\xa1-\xbf][\xa1-\xff]{3}",
)
_CENTRAL_EUROPEAN = (
    "[a-z][³¹¿][a-z]|£ó",  # Wrocław, Łódź
    "[A-Za-z][ìù][a-z]|[A-Z][ÌÙ][A-Z]",  # Město: Italian and French have these only at the end
    "[èøÈØ][áíÁÍ]",  # Příbram, číslo
    r"\b[B-DF-HJ-NP-TV-XZ][B-DFGJKMNPQSTV-XZ]È(?![A-Z])",  # PSČ
    "[a-z]{2}[ºþ]ti",  # București
)
_MAC_ROMAN = (
    "[a-z][ŠŒŽŸ]|[A-Z][ŠŽŸ][a-z]",  # Café, Müller: a capital inside a word
    r"[A-Za-z][\x87-\x89\x8b\x98\x9b][a-z]|[a-z]§[a-z]",  # Málaga, São, Straße
    "[B-DF-HJ-NP-TV-XZ]š[b-df-hj-np-tv-xz]",  # Köln
)


def _as_bytes(signs: tuple[str, ...]) -> re.Pattern[bytes]:
    return re.compile("|".join(signs).encode("windows-1252"))


_SIGNS = {
    "windows-1251 or shift_jis": _as_bytes(_OTHER_SCRIPTS),
    "windows-1250": _as_bytes(_CENTRAL_EUROPEAN),
    "mac_roman": _as_bytes(_MAC_ROMAN),
}
# Only what stands around the bytes outside ASCII is searched, which is far less than the file.
_ACCENTED = re.compile(rb"[\x80-\xff]+")
_CONTEXT = 3


def foreign_sign(content: bytes) -> tuple[int, str] | None:
    """Where the first sign is, and the encodings that it suggests."""
    seen = set()
    for run in _ACCENTED.finditer(content):
        around = content[max(run.start() - _CONTEXT, 0) : run.end() + _CONTEXT]
        if around not in seen:
            seen.add(around)
            for encodings, sign in _SIGNS.items():
                if sign.search(around):
                    return run.start(), encodings
    return None
