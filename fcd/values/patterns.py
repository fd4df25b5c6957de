"""Users' regular expressions are compiled to run only in Polars' linear-time engine."""

import re
import unicodedata
from functools import lru_cache

import polars as pl

# Rust allows a class inside a class, so these also hold between brackets.
_ESCAPES = {r"\d": "[0-9]", r"\D": "[^0-9]", r"\Z": r"\z", r"\<": "<", r"\>": ">"}

# A class cannot be the end of a range, so a hyphen beside one is a hyphen. `--` subtracts.
_CLASS = r"\\(?:[dDsSwW]|[pP]\{[^}]*\}|[pP][A-Z])"
_BESIDE_A_CLASS = re.compile(rf"({_CLASS})-(?!-)|(?<!-)-(?={_CLASS})|(\\.)")


@lru_cache(256)
def compile_pattern(pattern: str, *, whole: bool = True, ignore_case: bool = False) -> str:
    """Give the pattern as Polars takes it. Raise ValueError with the cause if it cannot run."""
    composed = _BESIDE_A_CLASS.sub(_with_literal_hyphen, unicodedata.normalize("NFC", pattern))
    body = re.sub(r"\\.", lambda escape: _ESCAPES.get(escape[0], escape[0]), composed)
    flags = "(?i)" if ignore_case else ""
    compiled = f"{flags}^(?:{body})$" if whole else flags + body
    # The bare pattern is tried too: `a)|(b` would slip out of the anchors.
    for attempt in (body, compiled):
        try:
            pl.Series([""]).str.contains(attempt)
        except pl.exceptions.PolarsError as error:
            raise ValueError(_cause(str(error))) from error
    return compiled


def _with_literal_hyphen(match: re.Match[str]) -> str:
    before, other_escape = match.groups(default="")
    return other_escape or rf"{before}\-"


def compile_replacement(replacement: str) -> str:
    r"""Give SQL's replacement as Polars takes it: `\1` is a group, `\&` the match, `$` itself."""
    tokens = {"$": "$$", r"\&": "${0}", "\\\\": "\\"}
    tokens |= {rf"\{group}": f"${{{group}}}" for group in range(10)}
    return re.sub(r"\$|\\[0-9&\\]", lambda token: tokens[token[0]], replacement)


def like_pattern(like: str, *, ignore_case: bool, escape: str | None = None) -> str:
    """Write SQL's LIKE as a regular expression."""
    wildcards = {"%": ".*", "_": "."}
    token = f"{re.escape(escape)}.|." if escape else "."
    parts = [
        wildcards.get(piece) or pl.escape_regex(piece[-1])
        for piece in re.findall(token, like, re.DOTALL)
    ]
    return f"(?{'i' if ignore_case else ''}s)^{''.join(parts)}$"


def _cause(complaint: str) -> str:
    causes: list[str] = re.findall(r"^error: (.+)$", complaint, re.MULTILINE)
    return causes[0] if causes else complaint.splitlines()[0]
