"""The standard's patterns (ECMA-262) and date formats (Java's), in the syntax of rule files."""

import re

from fcd.rules.document import Node
from fcd.values.dates import check_date_format

_TOKEN = re.compile(r"\\.|\[\^?(?:\\.|[^\]\\])*\]|.", re.DOTALL)
_ANYTHING = "(?s:.*)"
# In ECMA-262 words are ASCII, and the last two are plain characters, not the ends of a word.
_ESCAPES = {
    r"\w": "[0-9A-Za-z_]",
    r"\W": "[^0-9A-Za-z_]",
    r"\b": r"(?-u:\b)",
    r"\B": r"(?-u:\B)",
    r"\<": "<",
    r"\>": ">",
}
_ONLY_IN_RUST = re.compile(r"\\[pPwWbBAzZ<>]|\\[xu]\{|\(\?(?!:)|\[[^\]]*(?:\[|&&|--|~~)")

_DATE_FIELDS = {
    **{"yyyy": "%Y", "uuuu": "%Y", "YYYY": "%Y", "yy": "%y", "uu": "%y"},
    **{"MMMM": "%B", "MMM": "%b", "MM": "%m", "M": "%m", "dd": "%d", "d": "%d", "DD": "%d"},
    **{"EEEE": "%A", "EEE": "%a", "HH": "%H", "H": "%H", "hh": "%I", "h": "%I", "a": "%p"},
    **{"mm": "%M", "ss": "%S"},
    **{"S" * digits: "%f" for digits in range(1, 7)},
    **{letter * times: "%z" for letter in "XxZ" for times in (1, 2, 3)},
}


def whole_value_pattern(pattern: str) -> str:
    """The standard's patterns match anywhere unless they are anchored, and FCD's always whole."""
    tokens = [_with_own_escapes(token) for token in _TOKEN.findall(pattern)]
    is_anchored = len(tokens) > 2 and tokens[0] == "^" and tokens[-1] == "$"
    if not is_anchored or "|" in _outermost(tokens):
        return f"{_ANYTHING}(?:{''.join(tokens)}){_ANYTHING}"
    inner = tokens[1:-1]
    if inner[:3] == list("(?:") and _outermost(inner) == ["(", ")"]:
        inner = inner[3:-1]
    return "".join(inner)


def anchored_pattern(pattern: str) -> str | None:
    """None if ECMA-262 would read it otherwise."""
    if _ONLY_IN_RUST.search(pattern):
        return None
    anchored = f"^(?:{pattern})$" if "|" in pattern or "(?:" in pattern else f"^{pattern}$"
    return anchored if whole_value_pattern(anchored) == pattern else None


def _with_own_escapes(token: str) -> str:
    return re.sub(r"\\.", lambda escape: _ESCAPES.get(escape[0], escape[0]), token)


def _outermost(tokens: list[str]) -> list[str]:
    """The tokens that stand in no group."""
    depth, outside = 0, []
    for token in tokens:
        depth -= token == ")"
        if depth == 0:
            outside.append(token)
        depth += token == "("
    return outside


def strftime_of(java_format: Node) -> str:
    def translate(token: re.Match[str]) -> str:
        if token[0].startswith("'"):
            return token[0][1:-1].replace("%", "%%") or "'"
        if token[0] in ("%", "T"):  # many leave the T of ISO 8601 without its quotes
            return token[0].replace("%", "%%")
        if token[0] not in _DATE_FIELDS:
            raise java_format.error(f"FCD cannot read '{token[0]}' in {java_format.text()}")
        return _DATE_FIELDS[token[0]]

    date_format = re.sub(r"'[^']*'|([A-Za-z])\1*|[%\[\]]", translate, java_format.text().strip())
    try:
        check_date_format(date_format)
    except ValueError as error:
        raise java_format.error(f"FCD cannot read {java_format.text()}: {error}") from error
    return date_format
