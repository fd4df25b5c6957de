"""The spelling of regular records, which is one of those that the schema allows.

Split at its quotes, their text is a joint, a name, a joint, a value, a joint, a name, and so on.
"""

import re
import unicodedata
from collections.abc import Iterable

END_OF_RECORD = "</data>"
MOST_CELLS = 300_000

_SPACE = r"(?:[ \t\n]|\r\n)*"
_OPEN_PAIR = f"{_SPACE}<property-value property-ref="
_CLOSE_PAIR = f"{_SPACE}(?:/>|></controlled-value>){_SPACE}</property-value>"
_FIRST = re.compile(f"<data>{_OPEN_PAIR}")
_BEFORE_VALUE = re.compile(f">{_SPACE}<controlled-value value-ref=")
_BEFORE_NAME = re.compile(f"{_CLOSE_PAIR}(?:{_SPACE}</data>{_SPACE}<data>)?{_OPEN_PAIR}")
_LAST = re.compile(f"{_CLOSE_PAIR}{_SPACE}</data>")

_NOT_LITERAL = re.compile("[\x00-\x1f<\ufffe\uffff]")
_OTHER_REFERENCE = re.compile("&(?!(?:lt|gt|quot|apos|amp);)")
# The ampersand comes last, or what it gives would be unescaped again.
ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}


def are_regular(
    first: str, before_values: Iterable[str], before_names: Iterable[str], last: str
) -> bool:
    return bool(
        _FIRST.fullmatch(first)
        and _LAST.fullmatch(last)
        and all(map(_BEFORE_VALUE.fullmatch, before_values))
        and all(map(_BEFORE_NAME.fullmatch, before_names))
    )


def needs_a_parser(texts: str) -> bool:
    """Of names or values, joined by quotes."""
    return bool(_NOT_LITERAL.search(texts) or _OTHER_REFERENCE.search(texts))


def are_tidy(values: str) -> bool:
    """Of values joined by quotes. Among all of Unicode's spaces only the plain one is printable."""
    has_outer_space = ' "' in f'{values}"' or '" ' in f'"{values}'
    return values.isprintable() and not has_outer_space and unicodedata.is_normalized("NFC", values)


def unescaped(text: str) -> str:
    for entity, character in ENTITIES.items() if "&" in text else ():
        text = text.replace(entity, character)
    return text
