"""XML cannot carry some characters, and writes some others as references."""

import re

NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

# A parser turns tabs and line ends in an attribute into spaces, unless they are references.
ESCAPES = {
    "&": "&amp;",
    "<": "&lt;",
    ">": "&gt;",
    '"': "&quot;",
    "\t": "&#9;",
    "\n": "&#10;",
    "\r": "&#13;",
}
_ESCAPING = str.maketrans(ESCAPES)


def escaped(text: str) -> str:
    return text.translate(_ESCAPING)
