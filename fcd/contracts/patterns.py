"""Patterns are translated between the standard's syntax, ECMA-262, and that of rule files."""

import re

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


def whole_value_pattern(pattern: str) -> str:
    """Translate a pattern that matches anywhere unless it is anchored. FCD's match whole."""
    tokens = [_with_own_escapes(token) for token in _TOKEN.findall(pattern)]
    is_anchored = len(tokens) > 2 and tokens[0] == "^" and tokens[-1] == "$"
    if not is_anchored or "|" in _outermost(tokens):
        return f"{_ANYTHING}(?:{''.join(tokens)}){_ANYTHING}"
    inner = tokens[1:-1]
    if inner[:3] == list("(?:") and _outermost(inner) == ["(", ")"]:
        inner = inner[3:-1]
    return "".join(inner)


def anchored_pattern(pattern: str) -> str | None:
    """Translate one of FCD's patterns, or give None if ECMA-262 would read it otherwise."""
    if _ONLY_IN_RUST.search(pattern):
        return None
    anchored = f"^(?:{pattern})$" if "|" in pattern or "(?:" in pattern else f"^{pattern}$"
    return anchored if whole_value_pattern(anchored) == pattern else None


def _with_own_escapes(token: str) -> str:
    return re.sub(r"\\.", lambda escape: _ESCAPES.get(escape[0], escape[0]), token)


def _outermost(tokens: list[str]) -> list[str]:
    """Give the tokens that stand in no group."""
    depth, outside = 0, []
    for token in tokens:
        depth -= token == ")"
        if depth == 0:
            outside.append(token)
        depth += token == "("
    return outside
